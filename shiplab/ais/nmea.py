"""AIS as NMEA sentences. Lines are timed, joined and sifted here, and pyais decodes the messages that are wanted."""

import binascii
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from shiplab.ais.reports import AisLog, Report, Vessel, Window
from shiplab.formats.nmea import checksum
from shiplab.formats.times import logged_time

SENTENCE = re.compile(r"![A-Z-]{2}VD[MO],(\d),(\d),(\d*),(\w?),([0-W`-w]+),\d?\*[0-9A-Fa-f]{2}", re.ASCII)
OUTSIDE = "outside the time or area"

_TAG_TIME = re.compile(r"[\\,]c:([\d.]+)")
_TAG_GROUP = re.compile(r"[\\,](?:g:\d+-\d+-|\d+G\d+:)(\w+)")  # NMEA 4.10's form, and IEC 62320-1's
_TAG_SOURCE = re.compile(r"[\\,]s:([^,*]*)")
_TAG_BLOCK = re.compile(r"\\([^\\*]*)\*([0-9A-Fa-f]{2})(?=\\)")
_LOOSE_TIME = re.compile(
    r"(?<![\w.])(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?|\d{8}T\d{6}|\d{10,19}(?:\.\d+)?)"
)
_GATEHOUSE = re.compile(r"\$(PGHP,1,(\d+),(\d+),(\d+),(\d+),(\d+),(\d+),(\d+),[^*]*)\*([0-9A-Fa-f]{2})")
_MOST_WAITING = 1000  # unfinished messages, and groups' times
_STATIC_COPIES = 2  # of each ship's static messages, in case the last is damaged
_SENDER_CHARACTERS = 7  # a payload's first characters: its type, its sender, and which part of a type 24 it is

_TO_BASE64 = bytes.maketrans(
    bytes([*range(48, 88), *range(96, 120)]), b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
)
_PEEKED_CHARACTERS = 20
# By a payload's first character: the longitude's first bit and width, and its units a degree. The latitude follows.
_PLACE_BITS = dict.fromkeys("123", (61, 28, 600_000)) | dict.fromkeys("BC", (57, 28, 600_000)) | {"K": (44, 18, 600)}
_STATIC_TYPES = "5CH"  # 5, 19 and 24
_LONG_RANGE_TYPE = 27
_LONG_RANGE_NO_SPEED = 63

Message = tuple[float | None, list[re.Match[str]]]  # its time and its sentences


def _first_bits(payload: str) -> int:
    armoured = payload[:_PEEKED_CHARACTERS].ljust(_PEEKED_CHARACTERS, "0").encode()
    return int.from_bytes(binascii.a2b_base64(armoured.translate(_TO_BASE64)))


def _peeked_place(payload: str) -> tuple[float, float]:
    """A position message's latitude and longitude, at a small part of the cost of decoding it."""
    first, width, units = _PLACE_BITS[payload[0]]
    bits = _first_bits(payload) >> (6 * _PEEKED_CHARACTERS - first - 2 * width + 1)
    half = 1 << (width - 1)
    latitude = (bits + half // 2) % half - half // 2
    longitude = ((bits >> (width - 1)) + half) % (2 * half) - half
    return latitude / units, longitude / units


@lru_cache(maxsize=1024)
def _time_or_none(text: str) -> float | None:
    try:
        return logged_time(text)
    except ValueError:
        return None


def _loose_time(line: str, start: int, end: int) -> float | None:
    """The first time that stands before `start`, but not in a tag block, or after `end`."""
    loose = None if "\\" in line[:start] else _LOOSE_TIME.search(line, 0, start)
    loose = loose or _LOOSE_TIME.search(line, end)
    return _time_or_none(loose[0]) if loose else None


def _tags_are_sound(text: str) -> bool:
    return all(checksum(body) == int(stated, 16) for body, stated in _TAG_BLOCK.findall(text))


def _is_sound(sentence: re.Match[str]) -> bool:
    text = sentence[0]
    return checksum(text[1:-3]) == int(text[-2:], 16) and _tags_are_sound(sentence.string[: sentence.start()])


class Decoder:
    """Turns lines into messages, and messages into reports and vessels. `skipped` counts what it cannot use."""

    def __init__(self, skipped: Counter[str]) -> None:
        self.skipped = skipped
        self._waiting: dict[tuple[str | None, str, str], Message] = {}
        self._group_times: dict[str, float] = {}
        self._announced_s: float | None = None

    def _note_time(self, line: str) -> None:
        """Take in a line that has no AIS sentence, but may time the next one or its own group."""
        self._announced_s = None
        if gatehouse := _GATEHOUSE.search(line):
            if checksum(gatehouse[1]) != int(gatehouse[9], 16):
                self.skipped["bad checksum"] += 1
                return
            year, month, day, hour, minute, second, millisecond = map(int, gatehouse.groups()[1:8])
            try:
                moment = datetime(year, month, day, hour, minute, second, millisecond * 1000, UTC)
                self._announced_s = moment.timestamp()
            except (ValueError, OverflowError):
                self.skipped["unreadable"] += 1
        elif (group := _TAG_GROUP.search(line)) and "!" not in line and _tags_are_sound(line):
            if (tagged := _TAG_TIME.search(line)) and (time_s := _time_or_none(tagged[1])):
                self._group_times[group[1]] = time_s
            if len(self._group_times) > _MOST_WAITING:
                del self._group_times[next(iter(self._group_times))]
        elif line.strip():
            self.skipped["unreadable"] += 1

    def _joined(self, time_s: float | None, sentence: re.Match[str]) -> Message | None:
        """The whole message, if this is its last part. Parts are told apart by group or source, so may interleave."""
        count, number, sequence, channel = sentence.group(1, 2, 3, 4)
        line = sentence.string
        origin = _TAG_GROUP.search(line, 0, sentence.start()) or _TAG_SOURCE.search(line, 0, sentence.start())
        key = (origin[1] if origin else None, channel, sequence)
        if origin is None and number != "1" and key not in self._waiting:  # only the first part was tagged
            key = next((other for other in reversed(self._waiting) if other[1:] == key[1:]), key)
        first_s, parts = self._waiting.pop(key, (None, []))
        if int(number) != len(parts) + 1:
            self.skipped["orphan part"] += len(parts) + (number != "1")
            if number != "1":
                return None
            first_s, parts = None, []
        message = (first_s or time_s, [*parts, sentence])
        if number == count:
            return message
        self._waiting[key] = message
        if len(self._waiting) > _MOST_WAITING:
            self.skipped["orphan part"] += len(self._waiting.pop(next(iter(self._waiting)))[1])
        return None

    def messages(self, lines: Iterable[str]) -> Iterator[Message]:
        """The messages that these lines complete. Their checksums are not checked until they are decoded."""
        timed_by = None  # the last tag blocks that held a time, which the next lines often repeat
        tagged_s = None
        for line in lines:
            if (sentence := SENTENCE.search(line)) is None:
                if line:
                    self._note_time(line)
                continue
            start, end = sentence.span()
            if (tags := line[:start]) != timed_by and (tagged := _TAG_TIME.search(tags)):
                timed_by = tags
                tagged_s = _time_or_none(tagged[1])
            time_s = tagged_s if tags == timed_by else _loose_time(line, start, end) or self._announced_s
            self._announced_s = None
            if time_s is None and self._group_times and (group := _TAG_GROUP.search(line, 0, sentence.start())):
                time_s = self._group_times.pop(group[1], None)
            if sentence[1] == "1":
                yield time_s, [sentence]
            elif message := self._joined(time_s, sentence):
                yield message

    def finish(self) -> None:
        """Count the messages that were never completed."""
        self.skipped["orphan part"] += sum(len(parts) for _, parts in self._waiting.values())
        self._waiting.clear()

    def _decoded(self, sentences: list[re.Match[str]]) -> Any:
        import pyais

        if not all(map(_is_sound, sentences)):
            self.skipped["bad checksum"] += 1
            return None
        try:
            return pyais.decode(*(sentence[0] for sentence in sentences))
        except (pyais.exceptions.AISBaseException, ValueError, IndexError):
            self.skipped["unreadable"] += 1
            return None

    def report(self, time_s: float | None, sentences: list[re.Match[str]], window: Window) -> Report | None:
        """The message's position report, if it is one and lies in the window."""
        payload = sentences[0][5]
        if payload[0] not in _PLACE_BITS:
            return None
        if not window.covers_time(time_s) or (window.centre_deg and not window.covers_place(*_peeked_place(payload))):
            self.skipped[OUTSIDE] += 1
            return None
        if (fields := self._decoded(sentences)) is None:
            return None
        if None in (fields.lat, fields.lon, fields.course):
            self.skipped["unreadable"] += 1
            return None
        speed = None if fields.msg_type == _LONG_RANGE_TYPE and fields.speed == _LONG_RANGE_NO_SPEED else fields.speed
        heading = getattr(fields, "heading", None)
        return Report.stated(time_s, fields.mmsi, fields.lat, fields.lon, speed, fields.course, heading)

    def vessel(self, sentences: list[re.Match[str]]) -> tuple[int, Vessel] | None:
        """The MMSI and static data in the message, if it has any."""
        if sentences[0][5][0] not in _STATIC_TYPES or (fields := self._decoded(sentences)) is None:
            return None
        sides = (getattr(fields, f"to_{side}", None) for side in ("bow", "stern", "port", "starboard"))
        ship_type = int(getattr(fields, "ship_type", 0) or 0)
        return fields.mmsi, Vessel.stated(getattr(fields, "shipname", None), ship_type, sides)


def _sender(payload: str) -> int:
    """The MMSI, which is bits 8 to 37."""
    return (_first_bits(payload) >> (6 * _PEEKED_CHARACTERS - 38)) % 2**30


class NmeaReader:
    """Adds NMEA files to a log. A ship's static data counts whenever it was sent, so it is set aside until the end."""

    def __init__(self, log: AisLog, window: Window) -> None:
        self._log = log
        self._window = window
        self._decoder = Decoder(log.skipped)
        self._static: dict[str, list[str]] = {}  # each message's lines, by the start of its payload

    def _set_aside(self, sentences: list[re.Match[str]]) -> None:
        copies = self._static.setdefault(sentences[0][5][:_SENDER_CHARACTERS], [])
        copies.append("\n".join([sentence.string for sentence in sentences]))
        del copies[:-_STATIC_COPIES]

    def read(self, lines: list[str]) -> None:
        """Take in the next lines."""
        times_s = set()
        untimely = 0
        start_s, end_s = self._window.start_s, self._window.end_s
        for time_s, sentences in self._decoder.messages(lines):
            kind = sentences[0][5][0]
            times_s.add(time_s)
            if kind in _STATIC_TYPES:
                self._set_aside(sentences)
            if time_s and not start_s <= time_s <= end_s:
                untimely += kind in _PLACE_BITS
            elif report := self._decoder.report(time_s, sentences, self._window):
                self._log.reports.append(report)
        self._log.skipped[OUTSIDE] += untimely
        self._log.add_times(list(filter(None, times_s)))

    def finish(self) -> None:
        """Decode the static data of the ships that were kept."""
        self._decoder.finish()
        kept = {report.mmsi for report in self._log.reports}
        for start, copies in self._static.items():
            if self._window == Window() or _sender(start) in kept:
                for text in copies:
                    sentences = [match for line in text.split("\n") if (match := SENTENCE.search(line))]
                    if found := self._decoder.vessel(sentences):
                        self._log.add_vessel(*found)


def nmea_lines(time_s: float, fields: dict[str, Any]) -> list[str]:
    """A message, given by pyais's field names, as sentences with their time in a tag block."""
    import pyais

    stamp: Any = round(time_s)
    tags = pyais.TagBlock.create_str(receiver_timestamp=stamp)
    return [f"\\{tags}\\{sentence}\n" for sentence in pyais.encode_dict(fields, talker_id="AI", sentence_type="VDM")]
