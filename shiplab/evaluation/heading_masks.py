"""The heading benchmark on ray-cast masks, which tests matching apart from segmentation."""

from dataclasses import replace

import numpy as np

from shiplab.evaluation.heading_scores import scored
from shiplab.evaluation.mask_faults import cover, roughen
from shiplab.evaluation.raycast import raycast_mask
from shiplab.formats.results import Row
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.matching import templates
from shiplab.media.executor import run
from shiplab.pipelines.heading_outline import measure
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.renderer.framing import free_pose


def methods_of(library: Library) -> list[str]:
    """The methods that a library serves."""
    return [*templates.METHODS[: 2 if library.scale_weights is None else 3], "fit"]


def off_grid_aspects(count: int, seed: int) -> np.ndarray:
    """One random aspect in each of `count` equal sectors."""
    return (np.arange(count) + np.random.default_rng([seed, 1]).random(count)) * 360 / count


def paper_pose_cases(library: Library, count: int, seed: int) -> list[Row]:
    """Every method on exact masks from the library's own camera."""
    mesh, camera, range_m = library.require_mesh("a benchmark"), library.camera, library.range_m
    assert camera and range_m

    def case(aspect_deg: float) -> list[Row]:
        pose = Pose.from_aspect(aspect_deg, range_m)
        mask = raycast_mask(mesh, camera, pose)
        results = (measure(HeadingResult(method=method), mask, [library], camera) for method in methods_of(library))
        return [{"input": "mask", "condition": "paper's pose"} | scored(pose.heading_deg, result) for result in results]

    return [row for rows in run(case, off_grid_aspects(count, seed).tolist(), "Masks, paper's pose") for row in rows]


def free_pose_cases(
    library: Library, count: int, seed: int, other: Library | None = None, methods: list[str] | None = None
) -> list[Row]:
    """Free poses: exact, ragged, ragged and covered, ragged without a camera, and ragged against `other`."""
    mesh = library.require_mesh("a benchmark")

    def case(index: int) -> list[Row]:
        rng = np.random.default_rng([seed, 2, index])
        camera, pose = free_pose(mesh, rng)
        loaded = replace(pose, heel_deg=rng.choice([-2.0, 2.0]), sink_m=mesh.draft_m * rng.uniform(-0.2, 0.2))
        exact, ragged = raycast_mask(mesh, camera, pose), roughen(raycast_mask(mesh, camera, loaded), rng)
        trials = [("exact", method, exact, library, camera) for method in methods or methods_of(library)]
        trials += [
            ("ragged", "fit", ragged, library, camera),
            ("covered", "fit", cover(ragged, 0.15, rng), library, camera),
        ]
        trials += [("wrong library", "fit", ragged, other, camera)] if other else []
        return [
            {
                "input": "mask",
                "condition": f"free pose, {name}",
                "case": index,
                "lengths_away": pose.range_m / mesh.length_m,
            }
            | scored(pose.heading_deg, measure(HeadingResult(method=method), mask, [against], known))
            for name, method, mask, against, known in [*trials, ("no camera", "fit", ragged, library, None)]
        ]

    return [row for rows in run(case, range(count), "Masks, free poses") for row in rows]
