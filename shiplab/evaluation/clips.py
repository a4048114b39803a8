"""The clips that the video benchmarks run on: simulated scenes, or your own."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shiplab.errors import InputError, check_predictions
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.haze import HAZE_LEVELS
from shiplab.media.video import VIDEO_SUFFIXES
from shiplab.pipelines.footage import Footage
from shiplab.pipelines.monitor import Monitor
from shiplab.pipelines.simulate import simulate
from shiplab.pipelines.track import track
from shiplab.pipelines.track_files import write_rows
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS, SCENARIOS, builtin_scenario
from shiplab.tracking.ship_tracker import FAINT_SCORE
from shiplab.vision.detections import Detections
from shiplab.vision.network import BUNDLED, load_network
from shiplab.vision.ship_detector import ShipDetector

FPS = 5  # the rate at which `track` detects, so more frames would only be interpolated


@dataclass(frozen=True, slots=True)
class Clip:
    """A video or a detection file, in a folder that holds its truth."""

    scene: str
    haze: float | None
    folder: Path
    video: Path | None
    start: str | None = None

    @property
    def compares_dehazing(self) -> bool:
        """Whether it is also run without dehazing; the harder built-in scenes are not."""
        return self.video is not None and (self.haze is None or self.scene in PAPER_SCENARIOS)


class Remembering(ShipDetector):
    """The bundled detector, run once on each picture however many trackers ask."""

    def __init__(self) -> None:
        super().__init__(load_network(BUNDLED / "detector.onnx", "detector"))
        self._seen: dict[int, Detections] = {}

    def find(self, frame: np.ndarray, least_score: float, *how: Any) -> Detections:
        """What the first look at this picture found."""
        if (key := hash(frame[::3, ::3].tobytes())) not in self._seen:
            self._seen[key] = super().find(frame, FAINT_SCORE, *how)
        return self._seen[key].select(self._seen[key].scores >= least_score)


def simulated_clips(name: str, levels: Sequence[float], scenes: Path, quick: bool, seed: int) -> list[Clip]:
    """A built-in scene's clips, rendered unless an earlier benchmark left them."""
    scene = builtin_scenario(name, seed, 10 if quick else 24).model_copy(update={"fps": FPS})
    folder = scenes / f"{name}-seed{seed}-{scene.duration_s:g}s"
    clips = [
        Clip(
            name,
            level,
            folder,
            folder / (f"video-haze-{level:g}.mp4" if level else "video.mp4"),
            scene.start.isoformat(),
        )
        for level in levels
    ]
    if not all(clip.video and clip.video.exists() for clip in clips):
        simulate(scene, folder, haze=[level for level in levels if level])
    return clips


def find_clips(output: Path, data: PathLike | None, predictions: PathLike | None, quick: bool, seed: int) -> list[Clip]:
    check_predictions(predictions, data)
    if data is None:
        levels = {
            name: HAZE_LEVELS[1:2] if quick or name not in PAPER_SCENARIOS else HAZE_LEVELS
            for name in SCENARIOS[: 1 if quick else None]
        }
        made = run(
            lambda name: simulated_clips(name, levels[name], output.parent / "scenes", quick, seed),
            list(levels),
            "Simulating",
        )
        return [clip for clips in made for clip in clips]
    folder = Path(data)
    videos = files_in(folder, VIDEO_SUFFIXES) if folder.is_dir() else []
    if not (folder / "gt.txt").exists() or not (videos or (folder / "det.txt").exists()):
        raise InputError(f"{data}: must hold gt.txt, and a video or det.txt.")
    return [Clip(video.stem, None, folder, video) for video in videos] or [Clip(folder.name, None, folder, None)]


@contextmanager
def tracked(clip: Clip, fps: float | None, **options: Any) -> Iterator[Path]:
    """The folder of a run of `track`, for as long as it is needed."""
    options.setdefault("heading", False)
    source: dict[str, Any] = {"detections": clip.folder / "det.txt", "fps": fps} if clip.video is None else {}
    with tempfile.TemporaryDirectory() as scratch:
        yield track(clip.video, scratch, pictures=False, **source, **options).folder


@contextmanager
def watched(clip: Clip, **options: Any) -> Iterator[Path]:
    """A folder of the rows that a monitor gave at the time, with nothing later to go on."""
    monitor = Monitor(viewpoint=False, **options)
    frames = Footage(clip.video, None, None)
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(Path(scratch), (ship for frame in frames for ship in monitor.update(frame.picture, frame.time_s)))
        yield Path(scratch)
