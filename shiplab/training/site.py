"""Finding one camera's scenery in its own frames, with no labels.

Time tells scenery from ships: a doubtful box that is there whenever the camera points that way, all day, is scenery.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.boxes import overlaps
from shiplab.media.executor import progress, run
from shiplab.media.files import PathLike, expand
from shiplab.media.images import IMAGE_SUFFIXES, as_image, draw_box, resize, write_image
from shiplab.media.video import Video, is_stream, is_video
from shiplab.training.album import within_limit
from shiplab.vision.detections import DEFAULT_SCORE, Detections, Detector
from shiplab.vision.network import Network
from shiplab.vision.ship_detector import ShipDetector
from shiplab.vision.site import ANYWHERE, LOOK_PX, SAME_LOOK, SAME_PLACE, SHAKE_PX, Site, likeness, look_of

_MOST_FRAMES = 80
_LEAST_SCORE = 0.25
_SURE_SCORE = 0.6
_CLOSER_GAIN = 0.05  # in sure ships, for the closer look to be worth its time
_CLOSER_LEAST_SHIPS = 4
_SAME_VIEW = 0.45  # a correlation
_LEAST_WITNESSES = 4  # frames of one view
_BOXED_SHARE = 0.4  # of the witnesses
_FIXED_SHARE = 0.85  # of the witnesses
_LEAST_LIGHT_CHANGE = 5.0  # in grey levels; with less, too little time has passed for ships to leave
_BERTHED_SCORE = 0.75  # what stays is still a ship, if it usually scores this
_TEACHER_SCORE = 0.5
_TEACHER_FRAMES = 3
_TEACHER_IOU = 0.3
_TILE_PX = 240
_TILES_ACROSS = 5

_log = logging.getLogger("shiplab")


@dataclass(frozen=True, slots=True)
class Fixture:
    """Something that is taken for a ship and never leaves, with the frames it is boxed in, the surest first."""

    box: np.ndarray
    look: np.ndarray
    frames: np.ndarray
    score: float


def _spread_through(video: Video) -> list[np.ndarray]:
    """Frames evenly through a video whose length may be unknown."""
    kept: list[np.ndarray] = []
    step = max((video.frame_count or 0) // _MOST_FRAMES, 1)
    for index, frame in enumerate(progress(video, "Reading the site", video.frame_count)):
        if index % step == 0:
            kept.append(within_limit(frame.image))
        if len(kept) == 2 * _MOST_FRAMES:
            kept, step = kept[::2], 2 * step
    return kept


def _evenly(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int)


def site_frames(site: PathLike) -> list[np.ndarray]:
    """Up to _MOST_FRAMES frames from a video, a folder of images or a pattern."""
    if is_stream(site):
        raise InputError("--site is a stream, which has no end. Record some hours of it, and give the file.")
    if is_video(site) and not Path(site).is_dir():
        frames = _spread_through(Video(site, fps=1))  # the times are not used
        return [frames[index] for index in _evenly(len(frames))]
    paths = expand(site, IMAGE_SUFFIXES)
    return run(lambda index: within_limit(as_image(paths[index])), _evenly(len(paths)))


def same_views(greys: Sequence[np.ndarray]) -> np.ndarray:
    """Which pairs of different frames show the same view, by the detail in them. Some cameras tour several."""
    small = [resize(grey, (320, 180)).astype(np.float32) for grey in greys]
    detail = np.array([cv2.GaussianBlur(np.abs(cv2.Sobel(one, -1, 1, 0)), (0, 0), 1) for one in small])
    detail = (detail - detail.mean(2, keepdims=True)).reshape(len(greys), -1)  # any two views share a band of shore
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-6
    shapes = np.array([grey.shape for grey in greys])
    return (detail @ detail.T > _SAME_VIEW) & (shapes[:, None] == shapes).all(2) & ~np.eye(len(greys), dtype=bool)


def _is_well_seen(brightness: np.ndarray) -> bool:
    """Whether these small copies of one view are enough, and far enough apart in time."""
    return len(brightness) >= _LEAST_WITNESSES and bool(np.median(np.ptp(brightness, axis=0)) >= _LEAST_LIGHT_CHANGE)


def _steady_look(frames: Sequence[np.ndarray], box: np.ndarray) -> np.ndarray | None:
    """How a box usually looks in these frames, if it nearly always looks so."""
    looks = [look_of(frame, box) for frame in frames]
    usual = np.median([look / (np.abs(look).max() + 1e-6) for look in looks], axis=0)
    usual = np.rint(99 * usual[SHAKE_PX:-SHAKE_PX, SHAKE_PX:-SHAKE_PX]).astype(int)
    is_steady = usual.any() and np.mean([likeness(look, usual) >= SAME_LOOK for look in looks]) >= _FIXED_SHARE
    return usual if is_steady else None


def find_fixtures(frames: Sequence[np.ndarray], found: Sequence[Detections]) -> list[Fixture]:
    """The boxes whose contents stay put through the changing light, the surest first."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    views = same_views(greys) | np.eye(len(frames), dtype=bool)
    brightness = np.array([resize(grey, (16, 9)) for grey in greys])
    is_known = np.array([_is_well_seen(brightness[view]) for view in views])
    if not is_known.any():
        _log.warning(
            f"No view of the site is in {_LEAST_WITNESSES} frames under changing light, so no scenery is remembered. "
            "Give frames that span hours, from a camera that is fixed or returns to the same views."
        )
    scores = np.concatenate([one.scores for one in found])
    order = np.argsort(-scores, kind="stable")
    scores = scores[order]
    boxes = np.vstack([one.boxes for one in found])[order]
    sources = np.repeat(np.arange(len(found)), [len(one) for one in found])[order]
    is_open = is_known[sources]
    fixtures = []
    for index, view in enumerate(views[sources]):
        if not is_open[index]:
            continue
        same = view[sources] & (overlaps(boxes[index, None], boxes)[0] >= SAME_PLACE)
        is_open &= ~same
        if len(set(sources[same])) < _BOXED_SHARE * view.sum():  # or a berth that is mostly empty would be scenery
            continue
        box = np.median(boxes[same], axis=0)
        if (look := _steady_look([frames[one] for one in np.flatnonzero(view).tolist()], box)) is not None:
            fixtures.append(Fixture(box, look, sources[same], float(np.median(scores[same]))))
    return fixtures


def _surroundings(frame: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A square round a box, and the box within it."""
    side = round(max(1.6 * np.max(box[2:] - box[:2]), 96))
    middle = np.clip((box[:2] + box[2:]) / 2, 0, np.subtract(frame.shape[1::-1], 1))
    return cv2.getRectSubPix(frame, (side, side), middle.tolist()), box - np.tile(middle - (side - 1) / 2, 2)


def is_ship(fixture: Fixture, frames: Sequence[np.ndarray], teacher: Detector | None) -> bool:
    """Whether what stays is a ship at its berth, by the teacher if there is one."""
    if teacher is None:
        return fixture.score >= _BERTHED_SCORE
    for index in fixture.frames[:_TEACHER_FRAMES]:
        picture, box = _surroundings(frames[index], fixture.box)
        if overlaps(box[None], teacher(picture, _TEACHER_SCORE).boxes).max(initial=0) >= _TEACHER_IOU:
            return True
    return False


def _sheet(frames: Sequence[np.ndarray], fixtures: Sequence[Fixture], are_ships: Sequence[bool]) -> np.ndarray:
    """A numbered picture of each fixture, with what it was taken for."""
    sheet = np.zeros((-(-len(fixtures) // _TILES_ACROSS) * _TILE_PX, _TILES_ACROSS * _TILE_PX, 3), np.uint8)
    for index, (fixture, ship) in enumerate(zip(fixtures, are_ships, strict=True)):
        picture, box = _surroundings(frames[fixture.frames[0]], fixture.box)
        tile = resize(picture, (_TILE_PX, _TILE_PX))
        label, colour = ("ship", (40, 230, 90)) if ship else ("scenery", (255, 90, 70))
        draw_box(tile, box * _TILE_PX / len(picture), f"{index + 1} {label}", colour)
        top, left = np.multiply(divmod(index, _TILES_ACROSS), _TILE_PX)
        sheet[top : top + _TILE_PX, left : left + _TILE_PX] = tile
    return sheet


def closer_pays(usual: Sequence[Detections], closer: Sequence[Detections]) -> bool:
    """Whether the closer look finds more sure ships. Where it only takes waves for boats, it finds fewer."""
    before, after = (sum(np.count_nonzero(one.scores >= _SURE_SCORE) for one in found) for found in (usual, closer))
    return bool(after - before >= max(_CLOSER_GAIN * before, _CLOSER_LEAST_SHIPS))


def learn_site(
    frames: Sequence[np.ndarray], network: Network, sheet: Path, teacher: Detector | None, keep: Collection[int]
) -> Site:
    """What a detector should know of this camera. `sheet` gets a picture of the fixtures, numbered for `keep`."""

    def survey(looks_closer: bool) -> list[Detections]:
        detector = ShipDetector(network, replace(ANYWHERE, looks_closer=looks_closer))
        return run(lambda frame: detector(frame, _LEAST_SCORE), frames, "Looking at the site")

    usual, closer = survey(False), survey(True)
    looks_closer = closer_pays(usual, closer)
    found = closer if looks_closer else usual
    fixtures = find_fixtures(frames, found)
    if unknown := sorted(set(keep) - set(range(1, len(fixtures) + 1))):
        raise InputError(f"--keep {unknown[0]}: there is no such number. {len(fixtures)} things stay put at this site.")
    are_ships = [number in keep or is_ship(fixture, frames, teacher) for number, fixture in enumerate(fixtures, 1)]
    scenery = [fixture for fixture, ship in zip(fixtures, are_ships, strict=True) if not ship]
    boxes = [fixture.box / np.tile(frames[fixture.frames[0]].shape[1::-1], 2) for fixture in scenery]
    looks = np.reshape([fixture.look for fixture in scenery], (-1, LOOK_PX, LOOK_PX))
    site = Site(looks_closer, np.reshape(boxes, (-1, 4)), looks)
    if fixtures:
        write_image(sheet, _sheet(frames, fixtures, are_ships))
    else:
        sheet.unlink(missing_ok=True)
    _report(site, frames, found, sheet)
    return site


def _report(site: Site, frames: Sequence[np.ndarray], found: Sequence[Detections], sheet: Path) -> None:
    shown = [one.select(one.scores >= DEFAULT_SCORE) for one in found]
    shares = np.concatenate([site.shares_left(frame, one.boxes) for frame, one in zip(frames, shown, strict=True)])
    _log.info(f"{len(frames)} frames of the site are used, with {len(shares)} boxes in them.")
    if site.looks_closer:
        _log.info("A closer look finds more of its small ships, so the detector will take one. That doubles its time.")
    if len(site.boxes):
        _log.warning(
            f"What stayed put is now scenery in {len(site.boxes)} places, which drops {np.sum(shares < 1)} of those "
            f"boxes. Look at {sheet}. If it calls a ship scenery, run this again with --keep and the ship's number."
        )
