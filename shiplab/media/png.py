"""Writing colour PNG files with ISA-L's deflate. With zlib's, it takes longer than most commands' own work."""

import struct

import numpy as np
from isal import isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB_TYPE = 2
_SUB_FILTER = 1  # each byte is stored less that of the pixel to its left


def _chunk(kind: bytes, data: bytes) -> list[bytes]:
    return [struct.pack(">I", len(data)), kind, data, struct.pack(">I", isal_zlib.crc32(data, isal_zlib.crc32(kind)))]


def png_bytes(pixels: np.ndarray) -> bytes:
    """RGB uint8 pixels as a PNG file."""
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _SUB_FILTER
    filtered[:, 1:4] = rows[:, :3]
    np.subtract(rows[:, 3:], rows[:, :-3], out=filtered[:, 4:])
    header = struct.pack(">IIBBBBB", width, height, 8, _RGB_TYPE, 0, 0, 0)
    packed = isal_zlib.compress(filtered.data, 1)
    return b"".join([_SIGNATURE, *_chunk(b"IHDR", header), *_chunk(b"IDAT", packed), *_chunk(b"IEND", b"")])
