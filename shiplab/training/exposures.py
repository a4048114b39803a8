"""Rendering what the waterline network sees in `track`: one passing ship, filmed in haze, on a panned exposure.

Its label is cut at the mean water level, so the network learns to see past the waves and wash that hide the hull.
"""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shiplab.formats.labels import LabelledImage
from shiplab.geometry.site import KNOT_M_S
from shiplab.media.executor import run
from shiplab.media.files import PathLike, claim_run, expand
from shiplab.media.images import write_image
from shiplab.media.video import Video, video_writer
from shiplab.renderer.intake import load_mesh
from shiplab.renderer.mesh_files import MESH_SUFFIXES
from shiplab.renderer.scene.coast import SCENERIES
from shiplab.renderer.scene.scenario import Scenario, ShipPlan
from shiplab.renderer.scene.simulation import Moment, Simulation
from shiplab.renderer.scene.weather import PRESETS
from shiplab.renderer.ships import BUILTIN_SHIPS
from shiplab.tracking.exposure import Exposure
from shiplab.tracking.points import STILL
from shiplab.training.footage import partly_cleared
from shiplab.vision.degradation import Degradation

_FPS, _FRAMES, _TAKES = 5, 8, 2
_WIDEST_PX = 576
_PACE_ERROR = 0.3  # pixels a second, as a tracker has
_FLEET = (*BUILTIN_SHIPS, *["barge"] * 4, "tanker", "supply", "bulker")  # low hulls are the hardest to see


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _ship(meshes: Sequence[str], rng: np.random.Generator) -> tuple[ShipPlan, np.ndarray]:
    """A ship that is yet to be placed, with its length, beam and height."""
    name, seed = str(rng.choice(meshes)), int(rng.integers(1000, 2**31))  # lower seeds are the benchmarks'
    mesh = load_mesh(name, seed=seed)
    scale = _log_uniform(min(max(65 / mesh.length_m, 0.2), 0.55), 1.05, rng)
    plan = ShipPlan(
        mesh=name,
        seed=seed,
        length_m=scale * mesh.length_m,
        draft_m=scale * mesh.draft_m * (rng.uniform(0.7, 1.1) if rng.random() < 0.4 else 1),
        east_m=0,
        north_m=0,
        course_deg=rng.choice([90, 270]) + rng.normal(0, 15 if rng.random() < 0.7 else 70),
        speed_kn=rng.uniform(2, 13) * (rng.random() < 0.9),
    )
    return plan, scale * np.array([mesh.length_m, mesh.beam_m, mesh.vertices[:, 2].max()])


def _scenario(meshes: Sequence[str], rng: np.random.Generator) -> Scenario:
    """A narrow view of one ship. Sometimes a second, which is not labelled, passes behind it."""
    plan, (length, beam, tall) = _ship(meshes, rng)
    focal, height = _log_uniform(1400, 3600, rng), rng.uniform(12, 30) if rng.random() < 0.7 else rng.uniform(3, 45)
    range_m = float(np.clip(length * focal / _log_uniform(90, 480, rng), max(3 * length, 8 * height, 120), 2000))
    zoom, course = focal / range_m, math.radians(plan.course_deg)
    across, deep = np.abs([[math.sin(course), math.cos(course)], [math.cos(course), math.sin(course)]]) @ (length, beam)
    below = 26 + 0.02 * zoom * across + 0.5 * zoom * deep * height / range_m
    wide = min(1.1 * zoom * across + 56 + max(rng.uniform(-100, 330), 0), _WIDEST_PX)  # with some of the wake
    size = [16 * math.ceil(side / 16) for side in (wide, below + 14)]
    size[1] += 16 * math.ceil(min(zoom * tall, 80) / 16)
    run_m = float(np.max(plan.speed_kn)) * KNOT_M_S * (_FRAMES - 1) / _FPS
    aside_m = rng.uniform(-0.5, 0.5) * abs(across + (60 - size[0]) / zoom)
    ships = [plan.model_copy(update={"east_m": aside_m - run_m * math.sin(course), "north_m": range_m})]
    if rng.random() < 0.3:
        other, (other_length, _, _) = _ship(meshes, rng)
        behind = (range_m + 0.6 * (length + other_length)) * _log_uniform(1, 3, rng)
        east = rng.choice([-1, 1]) * rng.uniform(0, 0.5 * other_length + 0.7 * size[0] * behind / focal)
        ships.append(other.model_copy(update={"east_m": east, "north_m": behind}))
    pitch = math.atan((size[1] / 2 - below) / focal) - math.atan(height / range_m)
    camera = {"image_size": size, "focal_px": focal, "height_m": height, "pitch_deg": math.degrees(pitch)}
    return Scenario.model_validate(
        {
            "duration_s": _FRAMES / _FPS,
            "fps": _FPS,
            "seed": int(rng.integers(1000, 2**31)),
            "preset": str(rng.choice(PRESETS, p=(0.27, 0.1, 0.02, 0.45, 0.16))),
            "scenery": str(rng.choice(SCENERIES, p=(0.25, 0.45, 0.3))),
            "camera": camera | {"azimuth_deg": 0.0, "roll_deg": rng.normal(0, 0.5)},
            "ships": ships,
        }
    )


def _take(scene: Scenario, moments: Sequence[Moment], rng: np.random.Generator) -> np.ndarray:
    """The last moment's exposure, after haze, the sensor, H.264 and clearing."""
    range_m, is_dusk = scene.ships[0].north_m, scene.preset == "dusk"
    pixels_a_metre = scene.camera["focal_px"] / range_m
    level = 0.9 * rng.random() ** 0.7
    light = rng.uniform(0.28, 0.6) if rng.random() < (0.85 if is_dusk else 0.1) else 1.0
    faults, exposure = Degradation(haze=level, low_light=light, seed=int(rng.integers(2**31))), Exposure()
    moments = moments[-int(rng.integers(1, _FRAMES) if rng.random() < 0.2 else _FRAMES) :]
    with tempfile.TemporaryDirectory() as scratch:
        quality = int(rng.integers(16, 22 if rng.random() < 0.75 else 32))
        with video_writer(path := Path(scratch, "take.mp4"), _FPS, quality=quality) as write:
            for moment in moments:
                write(faults.apply(moment.image, moment.number, moment.depth_m / range_m), moment.time_s)
        for frame in Video(path, _FPS):
            exposure.add(frame, STILL)
    ship = moments[-1].sightings[0].motion
    pace = pixels_a_metre * (ship.east_m - moments[0].sightings[0].motion.east_m) * _FPS / max(len(moments) - 1, 1)
    rates = np.multiply((1, 0, 1, 0), pace + rng.normal(0, _PACE_ERROR))
    return partly_cleared(exposure.panned(np.s_[0:, 0:], rates), level, light, rng)


def render_exposures(meshes: Sequence[PathLike], count: int, folder: Path, seed: int) -> list[LabelledImage]:
    """Film `count` passages of the meshes, or of built-in ships, under two hazes each. Running it again resumes."""
    names = [str(one) for mesh in meshes for one in expand(mesh, MESH_SUFFIXES)]

    def passage(index: int) -> list[LabelledImage]:
        mask, rng = folder / f"{index:06d}-mask.png", np.random.default_rng([seed, index])
        images = [folder / f"{index:06d}-{take}.png" for take in range(_TAKES)]
        if not mask.exists():
            scene = _scenario(names or _FLEET, rng)
            moments = list(simulation := Simulation(scene))
            for image in images:
                write_image(image, _take(scene, moments, rng))
            write_image(mask, simulation.coverage(simulation.voyages[0], moments[-1].time_s))
        return [LabelledImage(image, mask_file=mask) for image in images]

    with claim_run("train segmenter", folder, "exposures.json", {"meshes": names, "seed": seed}, outputs=[]):
        return [label for labels in run(passage, range(count), "Rendering passages") for label in labels]
