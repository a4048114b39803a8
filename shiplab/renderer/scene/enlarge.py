"""Enlarging the sky and the sea, which are drawn at less than full size. OpenCV takes three times as long."""

import numpy as np

from shiplab.compiled import kernel
from shiplab.media.executor import in_bands


def _taps(source: int, target: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each target pixel, the source pixels either side and the second's weight out of 256."""
    place = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1)
    return place.astype(np.uint32), np.ceil(place).astype(np.uint32), np.rint(place % 1 * 256).astype(np.uint32)


@kernel
def _widen(
    image: np.ndarray, out: np.ndarray, first: np.ndarray, second: np.ndarray, weight: np.ndarray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        source, target = image[row], out[row]
        for column in range(len(first)):
            a, b, share = first[column], second[column], np.int32(weight[column])
            for channel in range(3):
                low = np.int32(source[a, channel])
                target[column, channel] = low + ((np.int32(source[b, channel]) - low) * share + 128 >> 8)


@kernel
def _heighten(rows: np.ndarray, out: np.ndarray, first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> None:
    for row in range(len(out)):
        upper, lower, target, share = rows[first[row]], rows[second[row]], out[row], np.uint16(weight[row])
        for i in range(len(target)):
            target[i] = np.uint16(upper[i] * np.uint16(256 - share) + lower[i] * share + 128) >> 8


def enlarge(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An RGB uint8 image at a larger (width, height), interpolated linearly."""
    wide, taps = np.empty((len(image), size[0], 3), np.uint8), _taps(image.shape[1], size[0])
    in_bands(lambda start, stop: _widen(image, wide, *taps, start, stop), len(image), 270)
    if len(image) == size[1]:
        return wide
    out = np.empty((size[1], size[0], 3), np.uint8)
    _heighten(wide.reshape(len(wide), -1), out.reshape(len(out), -1), *_taps(len(image), size[1]))
    return out


@kernel
def enlarge_nearest(values: np.ndarray, width: int, height: int) -> np.ndarray:
    """A one-channel picture at a larger size, without blending."""
    out, columns = (
        np.empty((height, width), values.dtype),
        (np.arange(width) * values.shape[1] // width).astype(np.uint32),
    )
    for row in range(height):
        source, target = values[row * len(values) // height], out[row]
        for column in range(width):
            target[column] = source[columns[column]]
    return out
