"""Heading accuracy over several meshes, which `shiplab benchmark heading` takes one at a time.

python benchmarks/accuracy.py masks|photos|unknown|fleet COUNT [MESH,LENGTH,DRAFT,BOW ...]
"""

import sys

import numpy as np

import shiplab
from shiplab.evaluation.heading_masks import free_pose_cases, paper_pose_cases
from shiplab.evaluation.heading_photos import PhotoTrials
from shiplab.evaluation.heading_scores import rough_summary, summary
from shiplab.media.executor import run
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.framing import free_pose
from shiplab.renderer.scene.weather import PRESETS
from shiplab.vision.segmenter import load_segmenter
from timing import each_seconds, row

SEED = 3100
COLUMNS = ("cases", "mean_deg", "median_deg", "p95_deg", "wrong_pct", "ok_pct", "ok_and_wrong_pct", "in_2_sigma_pct")


def _library(spec: str) -> shiplab.Library:
    source, *sizes = spec.split(",")
    given = {"length_m": float(sizes[0]), "draft_m": float(sizes[1]), "bow": sizes[2]} if sizes else {}
    return shiplab.build_library(shiplab.load_mesh(source, **given), step_deg=30)


def _fleet(libraries: list[shiplab.Library], count: int) -> None:
    """Fill the fleet to 20 with built-in ships, and name the ship in free-pose photos."""
    spare = (shiplab.builtin_ship(name, seed) for seed in (1, 2) for name in shiplab.BUILTIN_SHIPS)
    fleet = libraries + [shiplab.build_library(next(spare), step_deg=90) for _ in range(20 - len(libraries))]
    fleet = [shiplab.Library(**vars(one) | {"name": str(number)}) for number, one in enumerate(fleet)]

    def photo(index: int) -> tuple[np.ndarray, shiplab.Camera, shiplab.Library]:
        library = fleet[index % len(fleet)]
        camera, pose = free_pose(library.mesh, np.random.default_rng([SEED, index]))
        return (
            photograph(library.mesh, camera, pose, PRESETS[index // len(fleet) % len(PRESETS)], seed=index).image,
            camera,
            library,
        )

    photos = run(photo, range(count))
    named = [shiplab.heading(image, fleet, camera=camera)[0].library == own.name for image, camera, own in photos]
    many_s, one_s = (
        each_seconds(lambda p, whole=whole: shiplab.heading(p[0], fleet if whole else p[2], camera=p[1]), photos[:20])
        for whole in (True, False)
    )
    print(
        f"named rightly in {np.mean(named):.1%} of {count} photos, in {many_s / one_s:.1f} times the time for one ship"
    )


def _unknown(libraries: list[shiplab.Library], count: int) -> None:
    """Photos with no mesh, with a sister's, and stretched."""
    cases = []
    for number, library in enumerate(libraries):
        trials = PhotoTrials(library, load_segmenter(), SEED + 100 + number)
        cases += [case for found in run(trials.unknown_ship_cases, range(count)) for case in found]
    lines = rough_summary(cases, "condition")
    row(*lines[0])
    for line in lines:
        row(*line.values())


if __name__ == "__main__":
    kind, count, ships = sys.argv[1], int(sys.argv[2]), [_library(spec) for spec in sys.argv[3:] or ["cargo"]]
    print("Data: rendered")
    if kind == "fleet":
        sys.exit(_fleet(ships, count))
    if kind == "unknown":
        sys.exit(_unknown(ships, count))
    cases = []
    for number, ship in enumerate(ships):
        if kind == "masks":
            found = paper_pose_cases(ship, count // 3, SEED) + free_pose_cases(
                ship, count, SEED + number, ships[number - 1] if len(ships) > 1 else None, ["fit"]
            )
        else:
            trials = PhotoTrials(ship, load_segmenter(), SEED + number)
            found = run(lambda index, on=trials: on.free_photo(index)[0], range(count))
        cases += [case | {"ship": ship.name} for case in found if case["method"] in ("fit", "appearance")]
    row("ship", "condition", *COLUMNS)
    for line in summary(cases + [case | {"ship": "all"} for case in cases], "ship", "condition"):
        row(line["ship"], line["condition"], *(line[key] for key in COLUMNS))
