"""AIS logs: NMEA with tag blocks or `$PGHP` times, and NOAA, Danish and FVessel CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import pyais
from pyais.exceptions import AISBaseException
from pyais.messages import NMEASentenceFactory

from shiplab.errors import InputError
from shiplab.formats.tables import number, read_table
from shiplab.geometry.angles import wrap_180
from shiplab.media.files import PathLike, expand

AIS_SUFFIXES = frozenset({".nmea", ".nm4", ".ais", ".csv", ".txt", ".log"})
MAX_BYTES = 500_000_000

_COLUMNS = {
    "mmsi": (), "time": ("BaseDateTime", "Timestamp", "time_utc"), "latitude_deg": ("lat", "latitude"),
    "longitude_deg": ("lon", "longitude"), "speed_kn": ("sog", "speed"), "course_deg": ("cog", "course"),
    "heading_deg": ("heading",), "name": ("VesselName",), "ship_type": ("VesselType",), "length_m": ("length",),
    "beam_m": ("width",), "mobile": ("Type of mobile",), "a": (), "b": (), "c": (), "d": (),
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Vessel:
    """What a ship says about itself. `antenna_m` is how far its antenna is ahead of, and to port of, its centre."""

    name: str | None = None
    ship_type: int | str | None = None
    length_m: float | None = None
    beam_m: float | None = None
    antenna_m: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Report:
    """One position report. `time_s` is UTC seconds since 1970; whatever was not available is None."""

    time_s: float | None
    mmsi: int
    latitude_deg: float | None
    longitude_deg: float | None
    speed_kn: float | None
    course_deg: float | None
    heading_deg: float | None


@dataclass
class AisLog:
    """Reports in order of time, each ship's static data, and a count of what was left out, by reason."""

    reports: list[Report] = field(default_factory=list)
    vessels: dict[int, Vessel] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)

    def _add_report(self, time_s: float | None, mmsi: int, *values: float | None) -> None:
        limits = ((-90, 90.001), (-180, 180.001), (0, 102.25), (0, 359.99), (0, 359.99))
        latitude, longitude, *motion = (
            v if v is not None and low <= v < high else None for v, (low, high) in zip(values, limits, strict=True)
        )
        self.reports.append(Report(time_s, mmsi, latitude, longitude, *motion))

    def _add_static(self, mmsi: int, sides: Iterable[float | None], **facts: Any) -> None:
        bow, stern, port, starboard = (side or 0 for side in sides)
        if bow + stern:
            facts |= {"length_m": float(bow + stern), "beam_m": float(port + starboard)}
            facts["antenna_m"] = ((stern - bow) / 2, (starboard - port) / 2) if bow else None
        if known := {key: value for key, value in facts.items() if value}:
            self.vessels[mmsi] = replace(self.vessels.get(mmsi, Vessel()), **known)


def iso_time(time_s: float) -> str:
    """UTC seconds as ISO 8601."""
    return (
        datetime.fromtimestamp(time_s, UTC)
        .isoformat(timespec="milliseconds")
        .replace(".000", "")
        .replace("+00:00", "Z")
    )


def parse_start(start: str | datetime) -> float:
    """An ISO 8601 time with its zone, as UTC seconds."""
    try:
        moment = start if isinstance(start, datetime) else datetime.fromisoformat(start.strip().upper())
    except ValueError:
        raise InputError(f"--start is {start!r}; write it as 2027-01-01T10:00:00Z.") from None
    if moment.tzinfo is None:
        raise InputError(f"--start is {start}, which has no time zone. Add Z for UTC, or an offset such as +08:00.")
    return moment.timestamp()


def _epoch_s(value: float) -> float:
    return value / 1000 if value > 1e11 else value


def _messages(lines: Iterable[bytes], skipped: Counter[str]) -> Iterator[tuple[float | None, Any]]:
    """Whole messages with their times. Parts are joined by source, channel and sequence, so they may interleave."""
    waiting: dict[tuple[Any, ...], tuple[float | None, list[Any]]] = {}
    gatehouse_s = None
    for line in filter(None, map(bytes.strip, lines)):
        try:
            sentence: Any = NMEASentenceFactory.produce(line)
            if tags := sentence.tag_block:
                tags.init()
            if not sentence.is_valid or (tags and not tags.is_valid):
                skipped["bad checksum"] += 1
                gatehouse_s = None
                continue
            if sentence.TYPE == "HP":
                gatehouse_s = sentence.timestamp.replace(tzinfo=UTC).timestamp()
                continue
            time_s, gatehouse_s = (
                _epoch_s(float(tags.receiver_timestamp)) if tags and tags.receiver_timestamp else gatehouse_s,
                None,
            )
            parts = [sentence]
            if sentence.frag_cnt > 1:
                key = (
                    tags.group.group_id if tags and tags.group else tags and tags.source_station,
                    sentence.channel,
                    sentence.seq_id,
                )
                first_s, parts = waiting.pop(key, (None, []))
                if sentence.frag_num != len(parts) + 1:
                    skipped["orphan part"] += len(parts) + (sentence.frag_num != 1)
                    first_s, parts = None, []
                    if sentence.frag_num != 1:
                        continue
                time_s, parts = first_s or time_s, [*parts, sentence]
                if len(parts) < sentence.frag_cnt:
                    waiting[key] = time_s, parts
                    continue
            yield time_s, pyais.AISSentence.assemble_from_iterable(parts).decode()
        except (AISBaseException, ValueError, IndexError):
            skipped["unreadable"] += 1
    skipped["orphan part"] += sum(len(parts) for _, parts in waiting.values())


def _read_nmea(data: bytes, log: AisLog) -> None:
    for time_s, message in _messages(data.splitlines(), log.skipped):
        if message.msg_type in (1, 2, 3, 18, 19, 27):
            if None in (message.lat, message.lon, message.course):
                log.skipped["unreadable"] += 1
                continue
            speed = None if message.msg_type == 27 and message.speed == 63 else message.speed
            log._add_report(
                time_s, message.mmsi, message.lat, message.lon, speed, message.course, getattr(message, "heading", None)
            )
        if message.msg_type in (5, 19, 24):
            sides = (getattr(message, f"to_{side}", None) for side in ("bow", "stern", "port", "starboard"))
            log._add_static(
                message.mmsi,
                sides,
                name=getattr(message, "shipname", None),
                ship_type=int(getattr(message, "ship_type", 0) or 0),
            )


def _csv_time(cell: str, day_first: bool, where: str) -> float:
    if re.fullmatch(r"\d+([.,]\d+)?", cell):
        if (seconds := _epoch_s(number(cell) or 0)) < 5e8:
            raise InputError(f"{where}: the time {cell!r} is not Unix time. Save times as 2027-01-31T10:00:00.")
        return seconds
    if local := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})[ T](\d\d?):(\d\d):(\d\d)", cell):
        if not day_first:
            raise InputError(
                f"{where}: the time {cell!r} could be day-first or month-first. Save times as 2027-01-31T10:00:00."
            )
        day, month, year, hour, minute, second = map(int, local.groups())
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    moment = datetime.fromisoformat(cell.replace("/", "-"))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _read_csv(path: str, text: str, log: AisLog) -> None:
    danish = bool(re.search(r"#\s*timestamp|type.of.mobile", text[:2000], re.IGNORECASE))
    for line, row in read_table(path, _COLUMNS, ("mmsi", "time", "latitude_deg", "longitude_deg"), text):
        if row.get("mobile", "class").lower().startswith(("base", "aton", "sar")):
            continue
        try:
            mmsi, time_s = int(number(row["mmsi"]) or ""), _csv_time(row["time"], danish, f"{path}: line {line}")
            latitude, longitude, speed, course, heading, length, beam, *sides = (
                number(row.get(key))
                for key in (
                    "latitude_deg",
                    "longitude_deg",
                    "speed_kn",
                    "course_deg",
                    "heading_deg",
                    "length_m",
                    "beam_m",
                    *"abcd",
                )
            )
        except InputError:
            raise
        except ValueError:
            log.skipped["unreadable"] += 1
            continue
        if course is not None and course < 0:
            course = round(course + 409.6, 1)  # older NOAA files read the 12-bit field as signed
        log._add_report(time_s, mmsi, latitude, longitude, speed, course, heading)
        kind = re.sub(r"[.,]0*$", "", row.get("ship_type", ""))
        kind_or_code = int(kind) if kind.isdecimal() else None if kind.lower() == "undefined" else kind
        log._add_static(mmsi, sides, name=row.get("name"), ship_type=kind_or_code, length_m=length, beam_m=beam)


def _without_false_zeros(reports: list[Report]) -> list[Report]:
    """Some transponders with no compass send 0 between their "not available"s, whatever they steer."""
    by_ship = defaultdict(list)
    for report in reports:
        by_ship[report.mmsi].append(report)
    faulty = set()
    for mmsi, own in by_ship.items():
        off = [
            abs(wrap_180(r.course_deg)) > 20
            for r in own
            if r.heading_deg == 0 and r.course_deg is not None and (r.speed_kn or 0) > 0.5
        ]
        if {report.heading_deg for report in own} == {0, None} and sum(off) > len(off) / 2:
            faulty.add(mmsi)
    return [replace(report, heading_deg=None) if report.mmsi in faulty else report for report in reports]


def read_ais(sources: PathLike | Iterable[PathLike]) -> AisLog:
    """Read files, folders or patterns into one log."""
    log = AisLog()
    for path in expand(sources, AIS_SUFFIXES):
        try:
            with open(path, "rb") as file:
                data = (
                    b""
                    if (too_large := file.seek(0, 2) > MAX_BYTES) or file.seek(0)
                    else file.read().removeprefix(b"\xef\xbb\xbf")
                )
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
        if too_large:
            raise InputError(
                f"{path}: is over the limit of {MAX_BYTES // 10**6} MB. Cut it down to the video's time and place."
            )
        if b"\0" in data[:4]:
            raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.")
        if re.search(rb"![A-Z]{2}VD[MO],", data[:65536]):
            _read_nmea(data, log)
        else:
            _read_csv(path, data.decode(errors="replace"), log)
    timed = list(dict.fromkeys(report for report in log.reports if report.time_s is not None))
    untimed = [report for report in log.reports if report.time_s is None]
    log.skipped["repeat"] += len(log.reports) - len(timed) - len(untimed)
    log.reports, log.skipped = (
        _without_false_zeros(sorted(timed, key=lambda r: (r.time_s, r.mmsi)) + untimed),
        +log.skipped,
    )
    if not log.reports and not log.vessels and log.skipped:
        raise InputError(
            f"no AIS report could be read ({', '.join(f'{n} {why}' for why, n in log.skipped.items())}). "
            "Check the format of its times and numbers."
        )
    return log


def nmea_lines(time_s: float, fields: dict[str, Any]) -> list[str]:
    """A message, given by pyais's field names, as sentences with their time in a tag block."""
    stamp: Any = round(time_s)
    tags = pyais.TagBlock.create_str(receiver_timestamp=stamp)
    return [f"\\{tags}\\{sentence}\n" for sentence in pyais.encode_dict(fields, talker_id="AI", sentence_type="VDM")]
