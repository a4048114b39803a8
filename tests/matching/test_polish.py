from dataclasses import replace

import pytest

from shiplab import Pose, builtin_ship
from shiplab.matching.fit import Candidate
from shiplab.matching.polish import polished
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.framing import orbit_camera
from shiplab.vision.degradation import Degradation

FRIGATE = builtin_ship("frigate", 3)
CAMERA = orbit_camera(FRIGATE, FRIGATE.length_m, 0.5)
START_ERROR_DEG = 0.8
POLISHED_DEG = 0.25


def rough_fit(pose):
    return Candidate(replace(pose, heading_deg=pose.heading_deg + START_ERROR_DEG), CAMERA, 0.5, 0, 2, 1, 1, 0, 0, 3000)


@pytest.mark.parametrize("aspect_deg", [25, 140, 300])
def test_a_rough_fit_is_sharpened_through_heavy_noise(aspect_deg):
    pose = Pose.from_aspect(aspect_deg, FRIGATE.length_m)
    noisy = Degradation(noise=0.4).apply(photograph(FRIGATE, CAMERA, pose).image)
    assert polished(rough_fit(pose), FRIGATE, noisy).pose.heading_deg == pytest.approx(
        pose.heading_deg, abs=POLISHED_DEG
    )


def test_a_clean_picture_leaves_the_fit_alone():
    pose = Pose.from_aspect(60, FRIGATE.length_m)
    assert polished(rough_fit(pose), FRIGATE, photograph(FRIGATE, CAMERA, pose).image) == rough_fit(pose)
