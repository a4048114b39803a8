"""A run's annotated video. It is drawn on a small copy made while tracking, so the video is decoded only once."""

import csv
import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from shiplab.formats.mot import box_of_row
from shiplab.media.executor import ahead, progress
from shiplab.media.images import draw_box
from shiplab.media.video import Video, VideoFrame, video_writer

_SMALL_COPY = ".annotating.mp4"
_WIDTH = 1280
_COLORS = ((70, 230, 110), (255, 200, 60), (110, 200, 255), (255, 130, 200), (255, 140, 90))


def _copying(video: Video, path: Path) -> Iterator[VideoFrame]:
    with video_writer(path, video.fps, preset="ultrafast", quality=22) as write, suppress(GeneratorExit):
        for frame in video.of_one_size():
            if frame.number == 1:
                (height, width), scale = frame.grey.shape, min(_WIDTH / frame.grey.shape[1], 1)
            write(frame.scaled((2 * round(width * scale / 2), 2 * round(height * scale / 2))), frame.time_s)
            yield frame


@contextmanager
def copied(video: Video, folder: Path) -> Iterator[Iterator[VideoFrame]]:
    """The video's frames, while another thread writes their small copy. It is whole once they end."""
    try:
        with closing(ahead(_copying(video, folder / _SMALL_COPY), 12)) as frames:
            yield frames
    finally:
        (folder / _SMALL_COPY).unlink(missing_ok=True)


def annotate(folder: Path, frame_width: int) -> None:
    """Draw the written rows on the small copy. They are read back in step with it, so memory stays flat."""
    video, scale = Video(folder / _SMALL_COPY), min(_WIDTH / frame_width, 1)
    with (
        (folder / "tracks.csv").open(encoding="utf-8", newline="") as table,
        (folder / "tracks.txt").open(encoding="utf-8") as boxes,
        video_writer(folder / "annotated.mp4", video.fps, preset="ultrafast", quality=25) as write,
    ):
        by_frame = itertools.groupby(
            zip(csv.DictReader(table), csv.reader(boxes), strict=True), lambda pair: int(pair[0]["frame"])
        )
        number, rows = next(by_frame, (np.inf, iter(())))
        for frame in progress(video, "Annotating", video.frame_count):
            picture = frame.image
            while number <= frame.number:
                for row, cells in rows if number == frame.number else ():
                    speed = row["speed_kn"] and f"{float(row['speed_kn']):.1f} kn"
                    heading = row["heading_deg"] and f"{float(row['heading_deg']):.0f} deg"
                    label = "  ".join(filter(None, (row["track_id"], speed, heading, row["mmsi"])))
                    draw_box(
                        picture,
                        box_of_row(*map(float, cells[2:6])) * scale,
                        label,
                        _COLORS[int(row["track_id"]) % len(_COLORS)],
                    )
                number, rows = next(by_frame, (np.inf, iter(())))
            write(picture, frame.time_s)
