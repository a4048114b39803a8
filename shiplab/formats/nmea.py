"""NMEA 0183 sentences: checksums, and the tracked targets that chart plotters draw."""

import math
import re
from dataclasses import dataclass
from functools import reduce
from operator import xor

_NAUTICAL_MILE_M = 1852
_LONGEST_NAME = 20
_LONGEST_SENTENCE = 82
_NOT_PLAIN = re.compile(r"[^ -}]|[$*,!\\^]")  # what is not printable ASCII, and what NMEA reserves
_MINUTE_PARTS = 10_000


def checksum(body: str) -> int:
    """The checksum of what stands between a sentence's first character and its `*`."""
    return reduce(xor, body.encode(), 0)


@dataclass(frozen=True, slots=True)
class Target:
    """`number` is 0 to 99. `status` is T while tracked, Q while in doubt and L once lost."""

    number: int
    name: str
    status: str
    time_s: float
    east_m: float
    north_m: float
    latitude_deg: float
    longitude_deg: float
    speed_kn: float | None
    course_deg: float | None


def _sentence(before: str, name: str, after: str) -> str:
    """A sentence with a name among its fields, cut to what fits."""
    room = min(_LONGEST_SENTENCE - len(f"${before},,{after}*00\r\n"), _LONGEST_NAME)
    body = f"{before},{_NOT_PLAIN.sub(' ', name)[: max(room, 0)].strip()},{after}"
    return f"${body}*{checksum(body):02X}\r\n"


def _direction(angle_deg: float | None) -> str:
    return "" if angle_deg is None else f"{round(angle_deg, 1) % 360:.1f}"


def _coordinate(angle_deg: float, digits: int, signs: str) -> str:
    degrees, parts = divmod(round(abs(angle_deg) * 60 * _MINUTE_PARTS), 60 * _MINUTE_PARTS)
    return f"{degrees:0{digits}d}{parts / _MINUTE_PARTS:07.4f},{signs[angle_deg < 0]}"


def target_sentences(target: Target) -> list[str]:
    """TTM, whose range and bearing are from the camera, then TLL, so that a plotter elsewhere ends up right."""
    minutes, hundredths = divmod(round(target.time_s * 100) % 8_640_000, 6000)
    clock = f"{minutes // 60:02d}{minutes % 60:02d}{hundredths / 100:05.2f}"
    range_nm = math.hypot(target.east_m, target.north_m) / _NAUTICAL_MILE_M
    bearing = _direction(math.degrees(math.atan2(target.east_m, target.north_m)))
    speed = "" if target.speed_kn is None else f"{target.speed_kn:.1f}"
    motion = f"{range_nm:.3f},{bearing},T,{speed},{_direction(target.course_deg)},T,,,N"
    place = f"{_coordinate(target.latitude_deg, 2, 'NS')},{_coordinate(target.longitude_deg, 3, 'EW')}"
    return [
        _sentence(f"RATTM,{target.number:02d},{motion}", target.name, f"{target.status},,{clock},A"),
        _sentence(f"RATLL,{target.number:02d},{place}", target.name, f"{clock},{target.status},"),
    ]
