"""Heading in video with no library, on meshes that no network has seen.

python benchmarks/video_headings.py FOLDER SEED CLIPS MESH,LENGTH,DRAFT,BOW ...

Each clip shows three ships for 20 s from 20 m up. They point anywhere; half lie at rest, and the others drift by up to
10 degrees, so that their course would be 5 degrees out at the median. Clips in FOLDER are used again.
"""

import sys
from pathlib import Path

import numpy as np

import shiplab
from shiplab.evaluation.track_scores import Answers, partners
from shiplab.geometry.angles import wrap_180
from shiplab.renderer.scene.scenario import Scenario, ShipPlan
from timing import row

RANGE_IN_LENGTHS = 6.5
LEAST_RANGE_M = 200
SPEED_KN = 5.0


def _scenario(seed: int, specs: list[str]) -> Scenario:
    rng = np.random.default_rng(seed)
    ships = []
    for place, spec in enumerate(rng.choice(specs, 3, replace=False)):
        mesh, length, draft, bow = spec.split(",")
        range_m = max(RANGE_IN_LENGTHS * float(length), LEAST_RANGE_M)
        ships.append(
            ShipPlan(
                mesh=mesh,
                length_m=float(length),
                draft_m=float(draft) if draft else None,
                bow=bow,
                east_m=(place - 1) * 0.26 * range_m,
                north_m=range_m,
                course_deg=rng.uniform(0, 360),
                speed_kn=SPEED_KN * ((seed + place) % 2),
                drift_deg=rng.uniform(-10, 10),
            )
        )
    return Scenario(seed=seed, duration_s=20, fps=2, preset=str(rng.choice(["clear", "overcast"])), ships=ships)


def clip(folder: Path, seed: int, specs: list[str]) -> Path:
    """A rendered clip's folder."""
    if not (folder / str(seed) / "truth.csv").exists():
        shiplab.simulate(_scenario(seed, specs), folder / str(seed))
    return folder / str(seed)


def _rows(folder: Path) -> list[tuple[float | None, ...]]:
    """The heading and its sigma, and the true heading and speed, of each ship in each frame."""
    run = shiplab.track(folder / "video.mp4", folder / "run", camera=folder / "camera.toml", pictures=False)
    truth = Answers.read(folder, ("gt.txt", "truth.csv"))
    found = Answers.read(run.folder)
    rows = []
    for (frame, ship), track in partners(truth, found.boxes).items():
        ours = found.states[frame, track] if track else {}
        true = truth.states[frame, ship]
        rows.append((ours.get("heading_deg"), ours.get("heading_sigma_deg"), true["heading_deg"], true["speed_kn"]))
    return rows


if __name__ == "__main__":
    first, count = int(sys.argv[2]), int(sys.argv[3])
    rows = [one for seed in range(first, first + count) for one in _rows(clip(Path(sys.argv[1]), seed, sys.argv[4:]))]
    heading, sigma, truth, speed = np.array(rows, float).T
    errors = np.abs(wrap_180(heading - truth))
    print("Data: rendered")
    row("Ships", "Rows with a heading, %", "Median, deg", "Flipped, %", "Within 2 sigma, %")
    for name, chosen in (("All", speed >= 0), ("Under way", speed > 0), ("At rest", speed == 0)):
        given = chosen & np.isfinite(errors)
        shares = given[chosen], errors[given] > 90, errors[given] <= 2 * sigma[given]
        answered, flipped, covered = (100 * float(share.mean()) for share in shares)
        row(name, answered, float(np.median(errors[given])), flipped, covered)
