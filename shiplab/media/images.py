"""Images and masks in and out. Images are upright RGB uint8; masks are uint8 coverage, 255 on the ship."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageOps

from shiplab.errors import InputError
from shiplab.geometry.camera import MAX_PIXELS
from shiplab.media.files import PathLike, write_bytes

IMAGE_SUFFIXES = frozenset({
    ".png", ".jpg", ".jpeg", ".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm",
    ".gif",
})  # fmt: skip
HEAVY_NOISE = 20  # as a `noise_level`

# MAX_PIXELS is the limit here; Pillow's warning starts a little below it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
pi_heif.register_heif_opener()
# glibc hands freed blocks back to the system, and faults them in again, unless it has once freed a larger one. With
# pictures that costs a tenth of a batch's time, and stalls every thread.
np.empty(30 << 20, np.uint8)


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """An image file, not yet decoded. Whatever goes wrong in reading it is an `InputError`."""
    too_large = InputError(f"{path}: is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or is not an image"
        raise InputError(f"{path}: cannot be read ({reason}).") from error


def _rgb_array(image: Image.Image) -> np.ndarray:
    """`np.array(image)`, which would copy the pixels three times and hold the interpreter lock meanwhile."""
    image.load()
    padded = np.empty((image.height, image.width, 4), np.uint8)  # as Pillow keeps RGB
    Image.frombuffer("RGBX", image.size, padded, "raw", "RGBX", 0, 1).im.paste(image.im, (0, 0, *image.size))
    return cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)


def upright_pixels(image: Image.Image) -> np.ndarray:
    """An opened file's pixels, as grey of any depth, RGB or RGBA."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "RGB":
        return _rgb_array(image)
    if image.mode in ("L", "F", "RGBA") or image.mode.startswith("I"):
        return np.array(image)
    return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _decode(path: PathLike) -> np.ndarray:
    with opened(path) as image:
        return upright_pixels(image)


def _checked(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or pixels.size == 0:
        raise InputError(f"{name} has shape {pixels.shape}; it must be rows x columns, with 1, 3 or 4 channels.")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise InputError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    if pixels.dtype.kind not in "buif" or (pixels.dtype.kind == "f" and not np.isfinite(pixels).all()):
        raise InputError(f"{name} holds values that are not finite numbers.")
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def as_image(source: PathLike | np.ndarray) -> np.ndarray:
    """A file or array as RGB uint8. Floats run from 0 to 1, and wider integers fill the bits they use."""
    pixels = _checked(source if isinstance(source, np.ndarray) else _decode(source), "the image")
    if pixels.dtype != np.uint8:
        peak = float(pixels.max())
        full = 1 if peak < 2 else max(255, 2 ** int(peak).bit_length() - 1)
        pixels = np.clip(np.rint(pixels * np.float32(255 / full)), 0, 255).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., :3])


def as_mask(source: PathLike | np.ndarray, *, either_way: bool = True) -> np.ndarray:
    """A file or array as coverage from 0 to 255, whatever levels or colours it was saved with.

    With `either_way`, a dark shape on a light ground is turned over.
    """
    name = "the mask" if isinstance(source, np.ndarray) else f"{source}:"
    pixels = _checked(source if isinstance(source, np.ndarray) else _decode(source), name)
    if pixels.ndim == 3:
        cut_out = pixels.shape[2] == 4 and pixels[..., 3].min() < pixels[..., 3].max()
        pixels = pixels[..., 3] if cut_out else np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    peak = pixels.max()
    if pixels.dtype.kind == "f" and peak <= 1:
        pixels = np.rint(np.maximum(pixels, 0) * 255).astype(np.uint8)
    elif peak < 32:  # class or instance numbers
        pixels = (pixels > 0).view(np.uint8) * np.uint8(255)
    elif peak != 255 or pixels.dtype != np.uint8:
        pixels = np.rint(np.maximum(pixels, 0) * np.float32(255 / peak)).astype(np.uint8)
    sample = pixels[::8, ::8]
    if np.mean((sample > 40) & (sample < 215)) > 0.3:
        raise InputError(f"{name} is mostly mid-grey, so it looks like a photo and not a mask.")
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    dark_on_light = either_way and np.mean(border > 127) > 0.8 and np.mean(sample < 128) > 1e-4
    return np.ascontiguousarray(255 - pixels if dark_on_light else pixels)


def encode(pixels: np.ndarray, suffix: str, quality: int = 95) -> bytes:
    """RGB or grey pixels as the bytes of an image file."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix.lower() in (".jpg", ".jpeg") else []
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return bytes(cv2.imencode(suffix, ordered, options)[1])


def write_image(path: PathLike, pixels: np.ndarray) -> None:
    """Write RGB or grey pixels atomically, in the format that the suffix names."""
    write_bytes(path, encode(pixels, Path(path).suffix))


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale to (width, height): by area when shrinking, so that noise averages out, else linearly."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1] and not any(np.mod(pixels.shape[:2], 2)):
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # OpenCV's fast path
    shrinking = size[0] <= pixels.shape[1] and size[1] <= pixels.shape[0]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def percentiles(levels: np.ndarray, percents: list[float]) -> np.ndarray:
    """As `np.percentile` of uint8 levels, by counting them and not by sorting."""
    counts = cv2.calcHist([levels.reshape(len(levels), -1)], [0], None, [256], [0, 256]).astype(np.int64).cumsum()
    ranks = np.multiply(percents, (levels.size - 1) / 100)
    below, above = np.searchsorted(counts, [np.floor(ranks), np.ceil(ranks)], side="right")
    return below + (above - below) * (ranks % 1)


def noise_level(image: np.ndarray) -> float:
    """The median difference between neighbouring pixels of a uint8 image."""
    rows = np.ascontiguousarray(image[:: len(image) // 48 + 1])
    return float(percentiles(cv2.absdiff(rows[:, 1:], rows[:, :-1]), [50])[0]) if image.shape[1] > 1 else 0.0


def mask_box(mask: np.ndarray) -> tuple[float, float, float, float] | None:
    """The outline's extremes (left, top, right, bottom) of a boolean mask, or None when it is empty."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return (left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5) if width else None


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union of two boolean masks; 1 when both are empty."""
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0


def draw_label(picture: np.ndarray, text: str, left: float, baseline: float, color: tuple[int, ...]) -> None:
    """Write text on a dark patch, sized to the picture and kept inside it."""
    scale = max(max(picture.shape[:2]) / 2400, 0.4)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = (
        round(max(min(left, picture.shape[1] - width - 3), 3)),
        round(min(max(baseline, height + 3), len(picture) - below)),
    )
    cv2.rectangle(picture, (x - 3, y - height - 3), (x + width + 3, y + below), (20, 24, 30), -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, color, 1, cv2.LINE_AA)


def draw_box(picture: np.ndarray, box: np.ndarray, text: str, color: tuple[int, ...]) -> None:
    """Outline a box with its label above it."""
    left, top, right, bottom = np.rint(box).astype(int).tolist()
    cv2.rectangle(picture, (left, top), (right, bottom), color, 1 + picture.shape[1] // 1200)
    draw_label(picture, text, left + 3, top - 9, color)


def contact_sheet(tiles: list[np.ndarray], captions: list[str], columns: int) -> np.ndarray:
    """Equal-sized RGB tiles in a grid, each under its caption."""
    height, width = tiles[0].shape[:2]
    sheet = np.full((-(-len(tiles) // columns) * (height + 24), columns * (width + 4), 3), 255, np.uint8)
    for index, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        top, left = index // columns * (height + 24), index % columns * (width + 4) + 2
        sheet[top + 22 : top + 22 + height, left : left + width] = tile
        cv2.putText(sheet, caption, (left + 2, top + 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (30, 30, 30), 1, cv2.LINE_AA)
    return sheet
