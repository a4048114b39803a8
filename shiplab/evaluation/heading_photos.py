"""The heading benchmark from pictures: render, degrade, perhaps enhance, segment and match."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiplab.evaluation.heading_masks import methods_of, off_grid_aspects
from shiplab.evaluation.heading_scores import scored
from shiplab.evaluation.sisters import sister_of
from shiplab.formats.figures import Figure, Panel
from shiplab.formats.results import Row
from shiplab.geometry.camera import Camera
from shiplab.geometry.pose import Pose
from shiplab.library.library import Library
from shiplab.matching import ssim, templates
from shiplab.media.executor import run
from shiplab.media.images import resize
from shiplab.pipelines.heading import PhotoReader, heading
from shiplab.pipelines.heading_overlay import draw_overlay
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.pipelines.synthetic import CONDITIONS, paper_photos, photograph
from shiplab.renderer.framing import free_pose, orbit_camera
from shiplab.renderer.scene.coast import SCENERIES
from shiplab.renderer.scene.weather import PRESETS
from shiplab.vision.degradation import Degradation
from shiplab.vision.enhancement import enhance_image
from shiplab.vision.segmenter import Segmenter, paste
from shiplab.vision.viewpoint import load_viewpoint

SWEEPS = {
    "range, lengths": (1, 2, 4, 8, 16), "camera height, m": (0.5, 5, 20, 50), "noise variance": (0.05, 0.2, 0.4, 0.8),
    "droplet cover": (0.05, 0.15, 0.3, 0.45),
}  # fmt: skip
_STRETCHED_SIZES = ((1440, 1080), (1920, 810), (1620, 1080))


@dataclass(frozen=True, slots=True)
class PhotoTrials:
    """One library, one segmenter and one seed."""

    library: Library
    segmenter: Segmenter
    seed: int

    def _scene_seed(self, part: int, index: int) -> int:
        return int(np.random.default_rng([self.seed, part, index]).integers(2**31, 2**32))  # above any data set's

    def _outline(self, image: np.ndarray) -> np.ndarray:
        return paste(self.segmenter(image)[:1], image.shape)

    def _answers(self, image: np.ndarray, camera: Camera | None, methods: Sequence[str]) -> list[HeadingResult]:
        """Each method's record for the largest ship. The picture is segmented once."""
        largest = self.segmenter(image)[:1]
        read = PhotoReader(lambda _: largest, load_viewpoint(), [self.library])
        return [read(HeadingResult(method=method), image, camera and camera.exact())[0] for method in methods]

    def _fit(self, image: np.ndarray, camera: Camera | None) -> HeadingResult:
        return self._answers(image, camera, ["fit"])[0]

    def paper_cases(self, count: int, enhanced_every: int) -> list[Row]:
        """The paper's protocol: every method under its three conditions. Some cases are also run enhanced."""
        aspects, camera = off_grid_aspects(count, self.seed), self.library.camera

        def case(index: int) -> list[Row]:
            pose, photos = paper_photos(self.library, aspects[index], self._scene_seed(3, index))
            rows, paired = [], index % enhanced_every == 0
            for condition, photo in photos.items():
                for enhanced in ("off", "on")[: 1 + paired]:
                    image = enhance_image(photo) if enhanced == "on" else photo
                    about = {
                        "input": "photo",
                        "condition": condition,
                        "case": index,
                        "enhancement": enhanced,
                        "paired": paired,
                    }
                    results = self._answers(image, camera, methods_of(self.library))
                    rows += [about | scored(pose.heading_deg, result) for result in results]
            return rows

        return [row for rows in run(case, range(count), "Photos, paper's protocol") for row in rows]

    def free_photo(self, index: int) -> tuple[Row, np.ndarray]:
        """One free pose in any preset, with or without a shore, and its overlay."""
        mesh, seed = self.library.require_mesh("a benchmark"), self._scene_seed(4, index)
        camera, pose = free_pose(mesh, np.random.default_rng(seed))
        preset = PRESETS[index % len(PRESETS)]
        image = photograph(mesh, camera, pose, preset, SCENERIES[index % len(SCENERIES)], seed).image
        result = self._fit(image, camera)
        row = {"input": "photo", "condition": "free pose", "case": index, "preset": preset} | scored(
            pose.heading_deg, result
        )
        return row, draw_overlay(image, [result])

    def unknown_ship_cases(self, index: int) -> list[Row]:
        """One free pose, when less is known: no mesh, a sister's mesh, and a picture that was stretched."""
        mesh = self.library.require_mesh("a benchmark")
        seed = self._scene_seed(7, index)
        rng = np.random.default_rng(seed)
        scene = (PRESETS[index % len(PRESETS)], SCENERIES[index % len(SCENERIES)], seed)
        camera, pose = free_pose(mesh, rng)
        image = photograph(mesh, camera, pose, *scene).image
        sister = sister_of(mesh, rng)
        sister_camera, sister_pose = free_pose(sister, rng)
        sister_image = photograph(sister, sister_camera, sister_pose, *scene).image
        stretched = resize(image, _STRETCHED_SIZES[index % len(_STRETCHED_SIZES)])
        trials = {
            "no mesh": (pose, heading(image)[0]),
            "a sister's mesh": (sister_pose, self._fit(sister_image, sister_camera)),
            "stretched, the exact mesh": (pose, self._fit(stretched, None)),
            "stretched, no mesh": (pose, heading(stretched)[0]),
        }
        return [
            {"input": "photo", "condition": name, "case": index} | scored(truth.aspect_deg, result, "aspect_deg")
            for name, (truth, result) in trials.items()
        ]

    def sweep_cases(self, count: int) -> list[Row]:
        """Vary one thing at a time about the library's scene, keeping its lens."""
        mesh, own = self.library.require_mesh("a benchmark"), self.library.camera
        assert own and self.library.range_m
        base_m, aspects = self.library.range_m, off_grid_aspects(count, self.seed)

        def case(trial: tuple[str, float, int]) -> Row:
            sweep, value, index = trial
            range_m = mesh.length_m * value if sweep.startswith("range") else base_m
            camera = orbit_camera(mesh, range_m, value) if sweep.startswith("camera") else own
            if sweep.startswith("range"):
                camera = replace(own, focal_px=own.matrix[0, 0] * math.sqrt(value))  # the ship shrinks, but slowly
            pose, seed = Pose.from_aspect(aspects[index], range_m), self._scene_seed(5, index)
            faults = Degradation(
                noise=value * sweep.startswith("noise"), droplets=value * sweep.startswith("droplet"), seed=seed
            )
            image = faults.apply(photograph(mesh, camera, pose, seed=seed).image)
            return {"input": "photo", "condition": "sweep", "sweep": sweep, "value": value} | scored(
                pose.heading_deg, self._fit(image, camera)
            )

        return run(
            case,
            [(sweep, value, i) for sweep, values in SWEEPS.items() for value in values for i in range(count)],
            "Sweeps",
        )

    def score_figure(self, headings_deg: Sequence[float] = (0, 60, 180, 240)) -> Figure:
        """The paper's curves of score against heading."""
        library, panels = self.library, {}
        along = (180 - library.aspects_deg) % 360
        order = np.argsort(along)[:: max(len(along) // 720, 1)]
        for index, true_deg in enumerate(headings_deg):
            for condition, photo in paper_photos(library, (180 - true_deg) % 360, self._scene_seed(6, index))[
                1
            ].items():
                terms = ssim.similarity_terms(self._outline(photo), library)
                series = {
                    m: (along[order].tolist(), templates.method_scores(terms, library, m)[order].tolist())
                    for m in methods_of(library)[:-1]
                }
                panels[condition, true_deg] = Panel(
                    f"{condition}, true heading {true_deg} deg", "heading, deg", "score", series
                )
        return Figure(
            "scores",
            [panels[condition, true_deg] for condition in CONDITIONS for true_deg in headings_deg],
            len(headings_deg),
        )
