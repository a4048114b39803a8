"""A run's annotated video. It is drawn on a small copy made while tracking, so the video is decoded only once."""

import csv
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.formats.mot import box_of_row
from shiplab.media.executor import ahead, progress
from shiplab.media.images import draw_box
from shiplab.media.video import Video, VideoFrame, planes_of, video_writer
from shiplab.motion.states import ShipState

_WIDTH = 1280
_COLORS = ((70, 230, 110), (255, 200, 60), (110, 200, 255), (255, 130, 200), (255, 140, 90))
_CODED_COLORS = cv2.cvtColor(np.array([_COLORS], np.uint8), cv2.COLOR_RGB2YCrCb)[0].tolist()


class SmallCopy:
    """`frames` are the video's, while another thread writes their small copy. It is whole once they end."""

    def __init__(self, video: Video, path: Path) -> None:
        self.path = path
        self.scale = 1.0
        self.frames = ahead(self._copying(video), 12)

    def _copying(self, video: Video) -> Iterator[VideoFrame]:
        with video_writer(self.path, video.fps, preset="ultrafast", quality=22) as write, suppress(GeneratorExit):
            for frame in video.of_one_size():
                height, width = frame.grey.shape
                self.scale = min(_WIDTH / width, 1)
                size = 2 * round(width * self.scale / 2), 2 * round(height * self.scale / 2)
                write(frame.to_encode(size), frame.time_s)
                yield frame


@contextmanager
def copied(video: Video, folder: Path) -> Iterator[SmallCopy]:
    """A small copy that lasts for the block. It is kept in the run's folder, as a long video's outgrows memory."""
    with tempfile.TemporaryDirectory(prefix=".annotating-", dir=folder) as scratch:
        copy = SmallCopy(video, Path(scratch, "copy.mp4"))
        with closing(copy.frames):
            yield copy


def _label(row: Mapping[str, Any]) -> str:
    units = (("speed_kn", "{:.1f} kn"), ("heading_deg", "{:.0f} deg"), ("mmsi", "{:.0f}"))
    values = [form.format(float(row[key])) for key, form in units if row[key] not in (None, "")]
    return "  ".join([str(row["track_id"]), *values])


def draw_states(picture: np.ndarray, states: Iterable[ShipState], scale: float = 1.0) -> None:
    """Box and label ships on an RGB picture that is their frame at this scale."""
    for state in states:
        draw_box(picture, np.multiply(state.box, scale), _label(state.record()), _COLORS[state.track_id % len(_COLORS)])


def _draw_on_planes(planes: list[np.ndarray], box: np.ndarray, row: Mapping[str, Any]) -> None:
    """Draw on a frame as it is coded: the box in colour, and the label in brightness alone."""
    brightness, red, blue = _CODED_COLORS[int(row["track_id"]) % len(_COLORS)]
    draw_box(planes[0], box, _label(row), (brightness,))
    left, top, right, bottom = (np.rint(box).astype(int) // 2).tolist()
    for plane, level in zip(planes[1:], (blue, red), strict=True):
        cv2.rectangle(plane, (left, top), (right, bottom), (level,))


def annotate(copy: SmallCopy, folder: Path) -> None:
    """Draw the written rows on the small copy. They are read back in step with it, so memory stays flat."""
    video = Video(copy.path)
    with (
        (folder / "tracks.csv").open(encoding="utf-8", newline="") as table,
        (folder / "tracks.txt").open(encoding="utf-8") as boxes,
        video_writer(folder / "annotated.mp4", video.fps, preset="ultrafast", quality=25) as write,
    ):
        pairs = zip(csv.DictReader(table), csv.reader(boxes), strict=True)
        by_frame = itertools.groupby(pairs, lambda pair: int(pair[0]["frame"]))
        number, rows = next(by_frame, (np.inf, iter(())))
        for frame in progress(video, "Annotating", video.frame_count):
            frame.source.make_writable()  # the decoder predicts later frames from its own
            while number <= frame.number:
                for row, cells in rows if number == frame.number else ():
                    _draw_on_planes(planes_of(frame.source), box_of_row(*map(float, cells[2:6])) * copy.scale, row)
                number, rows = next(by_frame, (np.inf, iter(())))
            write(frame.source, frame.time_s)
