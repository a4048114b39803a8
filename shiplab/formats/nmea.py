"""NMEA 0183 sentences."""

from functools import reduce
from operator import xor


def checksum(body: str) -> int:
    """The checksum of what stands between a sentence's first character and its `*`."""
    return reduce(xor, body.encode(), 0)
