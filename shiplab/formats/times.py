"""Times as logs and people write them, and as UTC seconds since 1970."""

import re
import unicodedata
from datetime import UTC, datetime

from shiplab.errors import InputError

_EPOCH = datetime(1970, 1, 1)
_EARLIEST_S = 5e8  # 1985; a smaller number counts something else, such as a spreadsheet's days
_LATEST_S = 5e9
_NUMBER = re.compile(r"(\d+)(?:[.,](\d*))?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})[ T](\d\d?):(\d\d):(\d\d)([.,]\d+)?")
_COMPACT_DIGITS = (12, 14, 17)  # 202701311000, with seconds, with milliseconds; no Unix time of our age has as many
_UNITS_A_SECOND = {9: 1, 10: 1, 13: 1e3, 16: 1e6, 19: 1e9}  # by the number of digits
_FIX = "Save times as 2027-01-31T10:00:00."


def iso_time(time_s: float) -> str:
    """UTC seconds as ISO 8601."""
    text = datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")
    return text.replace(".000", "").replace("+00:00", "Z")


def parse_start(start: str | datetime, option: str = "--start") -> float:
    """An ISO 8601 time with its zone, as UTC seconds."""
    try:
        moment = start if isinstance(start, datetime) else datetime.fromisoformat(start.strip().upper())
    except ValueError:
        raise InputError(f"{option} is {start!r}; write it as 2027-01-01T10:00:00Z.") from None
    if moment.tzinfo is None:
        raise InputError(f"{option} is {start}, which has no time zone. Add Z for UTC, or an offset such as +08:00.")
    return moment.timestamp()


def _seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def _from_digits(whole: str, fraction: str) -> float:
    if len(whole) in _COMPACT_DIGITS and whole.startswith("20"):
        clock = whole[8:14].ljust(6, "0")
        return _seconds(datetime.fromisoformat(f"{whole[:8]}T{clock}.{whole[14:]}{fraction}0"))
    seconds = float(f"{whole}.{fraction}") / _UNITS_A_SECOND.get(len(whole), 1e99)
    if not _EARLIEST_S <= seconds < _LATEST_S:
        raise InputError(f"the time {whole!r} is not Unix time. {_FIX}")
    return seconds


def logged_time(text: str, day_first: bool = False) -> float:
    """A log's time: ISO 8601, compact, or Unix time in seconds down to nanoseconds. Without a zone it is UTC.

    Raises InputError if it could be misread, and ValueError if it is no time at all.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    if text[4:5] in ("-", "/"):
        if len(text) <= len("2027-01-31"):
            raise InputError(f"the time {text!r} has no time of day. {_FIX}")
        return _seconds(datetime.fromisoformat(text.replace("/", "-").upper().removesuffix("UTC").rstrip()))
    if digits := _NUMBER.fullmatch(text):
        return _from_digits(digits[1], digits[2] or "")
    if local := _DAY_AND_MONTH.fullmatch(text):
        if not day_first:
            raise InputError(f"the time {text!r} could be day-first or month-first. {_FIX}")
        day, month, year, hour, minute, second = map(int, local.groups()[:6])
        return _seconds(datetime(year, month, day, hour, minute, second)) + float(f"0.{(local[7] or '')[1:]}")
    return _seconds(datetime.fromisoformat(text))
