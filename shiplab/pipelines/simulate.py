"""`shiplab simulate`: labelled video with its camera file, truth and AIS log."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from shiplab.errors import check_choice
from shiplab.formats.mot import mot_line
from shiplab.formats.times import iso_time
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.media.executor import ahead, progress
from shiplab.media.files import PathLike, claim_run, csv_writer, text_writer, write_text
from shiplab.media.video import video_writer
from shiplab.renderer.scene.backends import check_backend
from shiplab.renderer.scene.scenario import Scenario, load_scenario
from shiplab.renderer.scene.simulation import Simulation
from shiplab.renderer.scene.stage import QUALITIES
from shiplab.renderer.scene.voyage import Motion
from shiplab.vision.degradation import Degradation

_SCORED_SHARE = 0.3  # a ship with less of its box in frame is marked in gt.txt as not to be scored


@dataclass(frozen=True, slots=True)
class Simulated:
    """Where a simulation was written. `videos` maps each haze level, with 0 for none, to its file."""

    folder: Path
    videos: dict[float, Path]
    start: str
    frames: int
    ships: int


def simulate(
    scenario: PathLike | Scenario,
    output: PathLike | None = None,
    *,
    haze: Sequence[float] = (),
    duration_s: float | None = None,
    fps: float | None = None,
    quality: str = "standard",
    backend: str = "cpu",
    seed: int | None = None,
    force: bool = False,
) -> Simulated:
    """Render a scenario file or a built-in one once, and lay each haze level over it from depth.

    `backend` is `cpu`, or `mitsuba` to path-trace.
    """
    check_choice("--quality", quality, QUALITIES)
    folder = Path(output or ("simulation" if isinstance(scenario, Scenario) else Path(scenario).stem))
    scene = scenario if isinstance(scenario, Scenario) else load_scenario(scenario, seed, duration_s, fps)
    faults = {
        level: Degradation(haze=level, low_light=scene.low_light, seed=scene.seed)
        for level in (0, *(haze or scene.haze))
    }
    videos = {level: folder / (f"video-haze-{level:g}.mp4" if level else "video.mp4") for level in faults}
    simulation = Simulation(scene, quality, backend)
    check_backend(backend, simulation.camera.image_size)
    outputs = [*videos.values(), *(folder / name for name in ("camera.toml", "ais.nmea", "gt.txt", "truth.csv"))]
    settings = scene.model_dump(mode="json", exclude={"haze"})
    settings["backend"] = None if backend == "cpu" else backend  # as in folders made before there was a choice
    with claim_run(
        "simulate",
        folder,
        "scenario.json",
        settings,
        outputs,
        leftovers=["video-haze-*.mp4"],
        inputs=scenario,
        force=force,
    ) as held:
        held.check(outputs)
        _film(scene, simulation, faults, videos, folder)
    return Simulated(folder, videos, iso_time(scene.start.timestamp()), simulation.frame_count, len(simulation.voyages))


def _film(
    scene: Scenario, simulation: Simulation, faults: dict[float, Degradation], videos: dict[float, Path], folder: Path
) -> None:
    start_s = scene.start.timestamp()
    write_text(folder / "camera.toml", camera_to_toml(simulation.camera.exact()))
    if lines := simulation.ais_lines():
        write_text(folder / "ais.nmea", "".join(lines))
    with ExitStack() as stack:
        writers = {level: stack.enter_context(video_writer(path, scene.fps)) for level, path in videos.items()}
        boxes = stack.enter_context(text_writer(folder / "gt.txt"))
        columns = ["frame", "time_s", "time_utc", "track_id", "mmsi", *Motion.__dataclass_fields__, "visibility"]
        write_truth = stack.enter_context(csv_writer(folder / "truth.csv", columns))
        for moment in progress(ahead(simulation, 3), "Simulating", simulation.frame_count):
            depth = moment.depth_m * np.float32(1 / simulation.range_m) if len(faults) > 1 else None
            for level, write in writers.items():
                write(faults[level].apply(moment.image, moment.number - 1, depth), moment.time_s)
            when = {
                "frame": moment.number,
                "time_s": round(moment.time_s, 6),
                "time_utc": iso_time(start_s + moment.time_s),
            }
            for seen in moment.sightings:
                if seen.box:
                    boxes.write(
                        mot_line(
                            moment.number,
                            seen.ship,
                            np.array(seen.box),
                            seen.in_frame >= _SCORED_SHARE,
                            f"1,{seen.visibility:.3f}",
                        )
                    )
                state = {
                    key: round(value, 4)
                    for key, value in (asdict(seen.motion) | {"visibility": seen.visibility}).items()
                }
                write_truth(when | {"track_id": seen.ship, "mmsi": simulation.voyages[seen.ship - 1].plan.mmsi} | state)
