"""Heading and speed on path-traced pictures of real meshes, beside the built-in shader on the same cases.

    python benchmarks/traced.py FOLDER MESHES [render] [masks] [heading] [speed] [--count N]

MESHES is the folder that holds the files named in SHIPS. Renders are kept in FOLDER, and only the missing ones are
made, so scoring again is quick. Making them needs the mitsuba extra.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import shiplab
from shiplab.evaluation.heading_masks import off_grid_aspects
from shiplab.evaluation.heading_scores import scored, summary
from shiplab.evaluation.track_scores import Answers, partners
from shiplab.formats.results import Row, column, grouped
from shiplab.media.executor import run
from shiplab.media.images import as_image, iou, write_image
from shiplab.pipelines.synthetic import CONDITIONS, photograph
from shiplab.renderer.scene.backends import BACKENDS
from shiplab.renderer.scene.scenario import Scenario, ShipPlan
from shiplab.vision.degradation import Degradation
from timing import row

SEED = 1700
SHIPS = {
    "tanker": {"mesh": "tanker_westralia.ply", "length_m": 201, "draft_m": 11, "up": "+y", "bow": "-z"},
    "destroyer": {"mesh": "destroyer_daring.ply", "length_m": 131, "draft_m": 5.2, "up": "+y", "bow": "-z"},
    "supply": {"mesh": "offshore_supply.stl", "length_m": 90, "draft_m": 6, "up": "+z", "bow": "+x"},
    "fishing": {"mesh": "fishing_boat/model.gltf", "length_m": 8.5, "draft_m": 0.9, "up": "+y", "bow": "+z"},
}
# Each clip's weather and scenery, and its ships as (name, east and north in metres, course, knots).
CLIPS = {
    "sunny": ("clear", "coast", [("supply", -85, 520, 80, 7.2), ("destroyer", 170, 930, 262, 12.5)]),
    "cloudy": ("overcast", "harbour", [("tanker", 40, 900, 100, 5.4), ("fishing", -8, 240, 255, 3.6)]),
    "waves": ("rough", "none", [("destroyer", -95, 620, 70, 9.3), ("tanker", 180, 1150, 285, 8.1)]),
}
# The middle of the built-in scenarios' frame, with as many pixels to a degree.
CAMERA = {
    "image_size": [1280, 720],
    "focal_px": 2400.0,
    "height_m": 20.0,
    "azimuth_deg": 0.0,
    "pitch_deg": -0.5,
    "roll_deg": 0.0,
}
HAZE = 0.5


class Photos:
    """One ship at the heading paper's pose, in fair weather, from each back end."""

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        sizes = dict(SHIPS[name])
        mesh = shiplab.load_mesh(options.meshes / sizes.pop("mesh"), **sizes)
        self.name, self.library = name, shiplab.build_library(mesh, step_deg=30)
        self._seed = SEED + 1000 * list(SHIPS).index(name)
        self._aspects = off_grid_aspects(options.count, self._seed).tolist()
        self._folder = options.folder / f"{name}-{options.count}"

    def pose(self, index: int) -> shiplab.Pose:
        """Where the ship lies in one case."""
        return shiplab.Pose.from_aspect(self._aspects[index], self.library.range_m)

    def files(self, backend: str, index: int) -> tuple[Path, Path]:
        """A case's picture and mask, rendered if they are missing."""
        image, mask = (self._folder / backend / f"{index:03d}{part}.png" for part in ("", "-mask"))
        if not image.exists():
            preset, library = ("clear", "overcast")[index % 2], self.library
            frame = photograph(
                library.mesh, library.camera, self.pose(index), preset, "none", self._seed + index, backend
            )
            write_image(mask, frame.mask())
            write_image(image, frame.image)
        return image, mask

    def cases(self, backend: str, index: int) -> list[Row]:
        """The fit under each of the paper's conditions, and on the exact mask."""
        image, mask = map(as_image, self.files(backend, index))
        inputs = {
            name: Degradation(**faults, seed=self._seed + index).apply(image) for name, faults in CONDITIONS.items()
        }
        rows = []
        for condition, picture in (inputs | {"exact mask": mask[..., 0]}).items():
            found = shiplab.heading(picture, self.library, camera=self.library.camera.exact(), mask=picture.ndim == 2)
            about = {"ship": self.name, "backend": backend, "condition": condition, "case": index}
            rows.append(about | scored(self.pose(index).heading_deg, found[0]))
        return rows


def _clip(options: argparse.Namespace, name: str, backend: str) -> Path:
    """A clip's folder, rendered if it is missing."""
    folder, (preset, scenery, ships) = options.folder / name / backend, CLIPS[name]
    plans = [
        ShipPlan(
            **SHIPS[ship] | {"mesh": str(options.meshes / SHIPS[ship]["mesh"])},
            **dict(zip(("east_m", "north_m", "course_deg", "speed_kn"), motion, strict=True)),
            seed=SEED + number,
        )
        for number, (ship, *motion) in enumerate(ships)
    ]
    scene = Scenario(
        duration_s=24,
        fps=5,
        seed=SEED + list(CLIPS).index(name),
        preset=preset,
        scenery=scenery,
        camera=CAMERA,
        ships=plans,
    )
    if not (folder / "video.mp4").exists():
        shiplab.simulate(scene, folder, haze=[HAZE], backend=backend)
    return folder


def render(options: argparse.Namespace) -> None:
    """Only make the pictures and clips."""
    for photos in (Photos(options, name) for name in SHIPS):
        for backend in BACKENDS:
            run(lambda index, on=photos, by=backend: on.files(by, index), range(options.count))
    for name in CLIPS:
        for backend in BACKENDS:
            _clip(options, name, backend)


def masks(options: argparse.Namespace) -> None:
    """How well the masks from Mitsuba's rays agree with the built-in rasteriser's."""
    row("ship", "cases", "mean IoU", "least IoU")
    for photos in (Photos(options, name) for name in SHIPS):
        overlaps = [
            iou(*(as_image(photos.files(backend, index)[1])[..., 0] > 0 for backend in BACKENDS))
            for index in range(options.count)
        ]
        row(photos.name, len(overlaps), f"{np.mean(overlaps):.4f}", f"{min(overlaps):.4f}")


def heading(options: argparse.Namespace) -> None:
    """The heading paper's protocol, with the fit."""
    cases = []
    for photos in (Photos(options, name) for name in SHIPS):
        for backend in BACKENDS:
            found = run(lambda index, on=photos, by=backend: on.cases(by, index), range(options.count))
            cases += [case for own in found for case in own]
    columns = ("ship", "condition", "backend", "cases", "mean_deg", "median_deg", "p95_deg", "wrong_pct", "ok_pct")
    row(*columns)
    lines = summary(cases + [case | {"ship": "all"} for case in cases], "ship", "condition", "backend")
    for line in sorted(lines, key=lambda line: (line["ship"], line["condition"])):
        row(*(line[key] for key in columns))


def _speed_cases(folder: Path, video: str) -> list[Row]:
    """Each true ship in each frame, with the speed of the track that lies on it."""
    truth, cases = Answers.read(folder, ("gt.txt", "truth.csv")), []
    with tempfile.TemporaryDirectory() as scratch:
        found = Answers.read(
            shiplab.track(folder / video, scratch, camera=folder / "camera.toml", pictures=False).folder
        )
    for (frame, ship), track in partners(truth, found.boxes).items():
        true = {"ship": ship, "true_speed_kn": truth.states[frame, ship]["speed_kn"]}
        cases.append(found.states.get((frame, track), {}) | true)
    return cases


def speed(options: argparse.Namespace) -> None:
    """`track` with its defaults and the exact camera. Errors are over the frames in which a speed was reported."""
    cases = [
        case | {"clip": name, "haze": haze, "backend": backend}
        for name in CLIPS
        for haze, video in ((0, "video.mp4"), (HAZE, f"video-haze-{HAZE}.mp4"))
        for backend in BACKENDS
        for case in _speed_cases(_clip(options, name, backend), video)
    ]
    row("clip", "haze", "backend", "mae_kn", "reported_pct", "in_2_sigma_pct", "each ship's mean error, kn")
    for about, group in grouped(cases + [case | {"clip": "all"} for case in cases], "clip", "haze", "backend").items():
        errors, ships = column(group, "speed_kn") - column(group, "true_speed_kn"), column(group, "ship")
        known = np.isfinite(errors)
        covered = np.abs(errors[known]) <= 2 * column(group, "speed_sigma_kn")[known]
        each = [
            f"{errors[known & (ships == ship)].mean():+.2f}" for ship in np.unique(ships[known]) if about[0] != "all"
        ]
        row(*about, np.abs(errors[known]).mean(), 100 * known.mean(), 100 * covered.mean(), " ".join(each))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (render, masks, heading, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--count", type=int, default=24, help="Headings for each ship.")
    arguments = parser.parse_args()
    for chosen in arguments.parts or ("masks", "heading", "speed"):
        parts[chosen](arguments)
