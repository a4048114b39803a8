"""A mask as the fit reads it: a window of coverage, and points on its outline."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shiplab.compiled import inline, kernel
from shiplab.renderer.outline import sketch_grid, tidy

LEAST_PIXELS = 60
_RING = tuple((math.cos(k * math.pi / 8), math.sin(k * math.pi / 8)) for k in range(16))


class Evidence(NamedTuple):
    """Coordinates are the window's own. Points are rows of u, v and the outward normal."""

    coverage: np.ndarray  # from -0.5 off the ship to 0.5 on it; NaN where nothing can be seen
    origin: tuple[float, float]  # of the window in the frame
    frame: np.ndarray  # left, top, right, bottom
    box: np.ndarray
    sketch: np.ndarray
    sketch_spacing: float
    outline: np.ndarray
    spacing: float
    bias: float  # how much larger errors are than the outline's scatter suggests


def without_specks(mask: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """The ship's part of a uint8 mask and its left and top, or None if there is no ship.

    Pieces that are small or far from the largest are dropped; pieces that an obstacle cut off are kept.
    """
    solid = cv2.threshold(mask, 127, 1, cv2.THRESH_BINARY)[1]
    left, top, width, height = cv2.boundingRect(solid)
    if not width:
        return None
    rows, columns = slice(max(top - 2, 0), top + height + 2), slice(max(left - 2, 0), left + width + 2)
    part = mask[rows, columns]
    pieces = cv2.findContours(solid[rows, columns], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = np.array([cv2.contourArea(piece) + len(piece) / 2 for piece in pieces])
    if areas.max() < LEAST_PIXELS:
        return None
    boxes = np.array([cv2.boundingRect(piece) for piece in pieces])
    low, high, main = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], areas.argmax()
    apart = np.maximum(low - high[main], low[main] - high).max(1) / boxes[main, 2:].max()
    kept = (apart <= 0) | (areas / areas[main] > 0.004 + 0.4 * apart**2) & (apart < 0.7)
    if not kept.all():
        part = part.copy()
        cv2.drawContours(part, [piece for piece, keep in zip(pieces, kept, strict=True) if not keep], -1, 0, cv2.FILLED)
    (x0, y0), (x1, y1) = np.maximum(low[kept].min(0) - 2, 0), high[kept].max(0) + 2
    return part[y0:y1, x0:x1], int(columns.start + x0), int(rows.start + y0)


@inline
def coverage_at(coverage: np.ndarray, u: float, v: float) -> float:
    """Bilinear coverage. Beyond the window it is as at the window's edge: empty, or unseen past the frame."""
    u, v = min(max(u, 0.0), coverage.shape[1] - 1.001), min(max(v, 0.0), coverage.shape[0] - 1.001)
    i, j = int(u), int(v)
    upper = coverage[j, i] + (u - i) * (coverage[j, i + 1] - coverage[j, i])
    return upper + (v - j) * (coverage[j + 1, i] + (u - i) * (coverage[j + 1, i + 1] - coverage[j + 1, i]) - upper)


@kernel
def _outline(coverage: np.ndarray, spacing: float, thin: float) -> np.ndarray:
    """Outline points on the same grid as `outline.trace` uses, with normals from a ring of samples."""
    rows, columns = coverage.shape
    points, found = np.empty((16 * int((rows + columns) / spacing + 2), 4)), 0
    places, tags = np.empty(max(rows, columns)), np.empty(max(rows, columns), np.int64)
    radius = max(2.0, 0.8 * thin)
    for axis in range(2):
        for line in range(0, coverage.shape[1 - axis], int(spacing)):
            values, count = coverage[line] if axis else coverage[:, line], 0
            for i in range(len(values) - 1):
                if (values[i] > 0) != (values[i + 1] > 0):
                    share = values[i] / (values[i] - values[i + 1])
                    tags[count] = not math.isnan(share)
                    places[count] = i + (share if tags[count] else 0.5)
                    count += 1
            for i in range(tidy(places, tags, count, thin, thin)):
                u, v = (places[i], float(line)) if axis else (float(line), places[i])
                nx = ny = 0.0
                for cos, sin in _RING:
                    value = coverage_at(coverage, u + radius * cos, v + radius * sin)
                    nx, ny = nx - value * cos, ny - value * sin
                along, across = (nx, ny) if axis else (ny, nx)
                if tags[i] and found < len(points) and along * (1 if i % 2 else -1) > 0.9 * abs(across):
                    points[found, 0] = u
                    points[found, 1] = v
                    points[found, 2] = nx / math.hypot(nx, ny)
                    points[found, 3] = ny / math.hypot(nx, ny)
                    found += 1
    return points[:found]


def gather(part: np.ndarray, left: int, top: int, frame_size: tuple[int, int], sketch_points: int) -> Evidence:
    """Prepare a part of a mask, which runs from 0 to 255 and may hold NaN for pixels that are unseen."""
    height, width = part.shape
    pad = 4
    coverage = np.full((height + 2 * pad, width + 2 * pad), -0.5, np.float32)
    inner = coverage[pad:-pad, pad:-pad]
    np.multiply(part, np.float32(1 / 255), out=inner)
    inner -= np.float32(0.5)
    frame = np.array([pad - left, pad - top, frame_size[0] + pad - left, frame_size[1] + pad - top])
    coverage[:, : max(frame[0], 0)] = coverage[:, frame[2] :] = coverage[: max(frame[1], 0)] = coverage[frame[3] :] = (
        np.nan
    )
    sketch_spacing, thin = sketch_grid(width - 4, height - 4, sketch_points)
    sketch_spacing = float(max(round(sketch_spacing), 1))
    sketch = _outline(coverage, sketch_spacing, thin)
    sketch = sketch[np.linspace(0, len(sketch) - 1, min(len(sketch), 112)).astype(int)]
    spacing = float(max(round((width + height) / 330), 1))
    outline = _outline(coverage, spacing, 1.5)
    outline = outline[:: len(outline) // 4000 + 1]
    box = np.concatenate([sketch[:, :2].min(0), sketch[:, :2].max(0)]) if len(sketch) else np.zeros(4)
    for side, touches in enumerate((left == 0, top == 0, left + width == frame_size[0], top + height == frame_size[1])):
        if touches and (part[:, 0], part[0], part[:, -1], part[-1])[side].max() > 127:
            box[side] = frame[side] - 0.5
    # A wide, soft edge is a segmenter's, which is smooth but off to one side for long stretches.
    soft_px = np.count_nonzero(np.abs(coverage[::4]) < 0.48) * 4 / max(len(outline) * spacing, 1)
    bias = 1 + 0.9 * float(np.clip(soft_px - 1.5, 0, 1))
    return Evidence(
        coverage,
        (float(left - pad), float(top - pad)),
        frame - 0.5,
        box,
        sketch,
        sketch_spacing,
        outline,
        spacing,
        bias,
    )
