"""The clips that the video benchmarks run on: simulated scenes, or your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shiplab.errors import InputError, check_predictions, check_range
from shiplab.formats.results import Row
from shiplab.media.executor import run
from shiplab.media.files import PathLike, files_in
from shiplab.media.haze import HAZE_LEVELS
from shiplab.media.video import VIDEO_SUFFIXES
from shiplab.pipelines.footage import Footage
from shiplab.pipelines.simulate import simulate
from shiplab.renderer.scene.scenario import PAPER_SCENARIOS, SCENARIOS, SPEED_SCENARIOS, builtin_scenario

FPS = 5  # the most often that `track` looks, so more frames would only be interpolated
USUAL_HAZE = HAZE_LEVELS[1]


@dataclass(frozen=True, slots=True)
class Clip:
    """A video or a detection file, in a folder that holds its truth. Only built-in scenes have `haze` and `start`."""

    scene: str
    haze: float | None
    folder: Path
    video: Path | None
    start: str | None = None
    fps: float | None = None
    is_steady: bool = False

    @property
    def camera(self) -> Path | None:
        """Its camera file, if it has one."""
        return path if (path := self.folder / "camera.toml").exists() else None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The values of `--dehaze` that it is run with. Built-in scenes other than the paper's are always dehazed."""
        compares = self.video is not None and (self.haze is None or self.scene in PAPER_SCENARIOS)
        return ("auto", "off") if compares else ("auto",)

    @property
    def about(self) -> Row:
        """The cells that name it in a table. `scenes` is the group that it is pooled with."""
        if self.haze is None:
            return {"scenes": "yours", "scene": self.scene, "haze": ""}
        others = "0 to 25 kn" if self.scene in SPEED_SCENARIOS else "harder"
        scenes = "paper's six" if self.scene in PAPER_SCENARIOS else others
        return {"scenes": scenes, "scene": self.scene, "haze": f"{self.haze:g}"}

    def footage(self) -> Footage:
        """Its frames, or its detections where it has no video."""
        return Footage(self.video, None, None) if self.video else Footage(None, self.folder / "det.txt", self.fps)


def simulated_clips(name: str, levels: Sequence[float], scenes: Path, quick: bool, seed: int) -> list[Clip]:
    """A built-in scene's clips, rendered unless an earlier benchmark left them."""
    scene = builtin_scenario(name, seed, 10 if quick else 24).model_copy(update={"fps": FPS})
    folder = scenes / f"{name}-seed{seed}-{scene.duration_s:g}s"
    videos = {level: folder / (f"video-haze-{level:g}.mp4" if level else "video.mp4") for level in levels}
    if not all(video.exists() for video in videos.values()):
        simulate(scene, folder, haze=[level for level in levels if level])
    start = scene.start.isoformat()
    return [Clip(name, level, folder, video, start, is_steady=not scene.shake_deg) for level, video in videos.items()]


def find_clips(
    output: Path, data: PathLike | None, predictions: PathLike | None, fps: float | None, quick: bool, seed: int
) -> list[Clip]:
    """Those in `data`, or the built-in scenes, which are kept in `scenes` beside the output."""
    check_predictions(predictions, data)
    check_range("--seed", seed, 0)
    if data is None:

        def clips_of(name: str) -> list[Clip]:
            levels = HAZE_LEVELS if name in PAPER_SCENARIOS and not quick else [USUAL_HAZE]
            return simulated_clips(name, levels, output.parent / "scenes", quick, seed)

        return [clip for clips in run(clips_of, SCENARIOS[: 1 if quick else None], "Simulating") for clip in clips]
    folder = Path(data)
    videos = files_in(folder, VIDEO_SUFFIXES) if folder.is_dir() else []
    if not (folder / "gt.txt").exists() or not (videos or (folder / "det.txt").exists()):
        raise InputError(f"{data}: must hold gt.txt, and a video or det.txt.")
    if not videos and fps is None:
        raise InputError(f"{data}: has det.txt and no video, so pass its frame rate with --fps.")
    return [Clip(video.stem, None, folder, video) for video in videos] or [
        Clip(folder.name, None, folder, None, fps=fps)
    ]
