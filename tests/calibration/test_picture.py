from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from shiplab.calibration.horizon import find_horizon
from shiplab.calibration.picture import fit_to_picture
from shiplab.calibration.soft_horizon import rough_horizon
from shiplab.geometry.sea import above_horizon_px, pixels_to_sea, sea_to_pixels
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.weather import make_weather
from support import SHORE

TYPED = replace(SHORE, calibration=None)


@cache
def open_sea():
    return Stage(SHORE, make_weather("clear", 2), [], curved=True).frame([]).image


def range_m(camera, true=SHORE):
    return np.linalg.norm(pixels_to_sea(camera, sea_to_pixels(true, np.array([[100.0, 600.0]]))))


@pytest.mark.parametrize("pitch_deg", [-4.0, -2.0, None])
def test_the_horizon_takes_out_a_typed_pitch_and_roll(pitch_deg):
    fitted = fit_to_picture(replace(TYPED, pitch_deg=pitch_deg, roll_deg=0.8, azimuth_deg=None), open_sea())
    assert range_m(fitted.camera) == pytest.approx(range_m(SHORE), rel=0.01)
    assert fitted.camera.azimuth_deg is None and np.sqrt(fitted.camera.covariance[3, 3]) > 0.05


def test_an_exact_camera_is_left_alone_and_a_scaled_copy_is_said():
    assert fit_to_picture(SHORE.exact(), open_sea()).camera == SHORE.exact()
    fitted = fit_to_picture(TYPED, cv2.resize(open_sea(), (960, 540), interpolation=cv2.INTER_AREA))
    assert "rescaled" in fitted.notes[0] and np.sqrt(fitted.camera.covariance[4, 4]) <= 0.03


def test_a_crop_of_the_same_shape_is_found_out():
    fitted = fit_to_picture(TYPED, np.ascontiguousarray(open_sea()[270:810, 480:1440]))
    assert "may be a crop" in fitted.notes[1] and np.sqrt(fitted.camera.covariance[4, 4]) > 0.5


def test_a_horizon_that_contradicts_a_calibration_widens_it():
    fitted = fit_to_picture(replace(SHORE, pitch_deg=-2.5).exact(), open_sea())
    assert "widened" in fitted.notes[0] and np.sqrt(fitted.camera.covariance[1, 1]) == pytest.approx(0.5, abs=0.05)


def test_a_hazy_horizon_is_only_rough_and_says_how_rough():
    hazy = cv2.GaussianBlur(open_sea(), (1, 0), sigmaX=0.1, sigmaY=8)
    rough = rough_horizon(hazy)
    assert find_horizon(hazy) is None
    assert abs(above_horizon_px(SHORE, rough.pixels).mean()) < 2 * rough.sigma_px


@pytest.mark.parametrize("grey", [40, 100, 170])
@pytest.mark.parametrize(("rise_px", "hills_px"), [(8, 0), (30, 0), (25, 12), (250, 60)])
def test_no_bank_is_taken_for_the_horizon(grey, rise_px, hills_px):
    image, waterline = open_sea().copy(), 440
    rows, columns = np.indices(image.shape[:2])
    image[400:waterline] = image[399]
    skyline = waterline - rise_px + hills_px * np.sin(columns / 170) * np.cos(columns / 61)
    image[(rows > skyline) & (rows < waterline)] = grey
    assert find_horizon(image) is None


def test_a_hazy_horizon_is_found_beside_an_island_at_any_tilt():
    image = cv2.GaussianBlur(open_sea(), (1, 0), sigmaX=0.1, sigmaY=4) // 2 + 90
    rows, columns = np.indices(image.shape[:2])
    island = (rows < 440) & (rows > 440 - 0.16 * (columns - 1000) + 9 * np.sin(columns / 23))
    image[island] = np.random.default_rng(0).integers(70, 110, (island.sum(), 1))
    turn = cv2.getRotationMatrix2D((960, 540), 5, 1)
    seen = rough_horizon(cv2.warpAffine(image, turn, (1920, 1080), borderMode=cv2.BORDER_REPLICATE))
    pixels = cv2.transform(seen.pixels[None], cv2.invertAffineTransform(turn))[0]
    assert np.abs(above_horizon_px(SHORE, pixels)).max() < min(2 * seen.sigma_px, 10)


@pytest.mark.parametrize("kind", ["coast", "harbour"])
def test_a_shore_in_haze_is_not_even_a_rough_horizon(kind):
    camera = SHORE.for_image((960, 540))
    stage = Stage(camera, make_weather("overcast", 1), make_scenery(kind, 900, 0, camera.hfov_deg, 1), curved=True)
    assert rough_horizon(stage.frame([]).image // 2 + 90) is None


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 5), (360, 640)])
def test_a_blank_picture_has_no_rough_horizon(shape):
    assert rough_horizon(np.full((*shape, 3), 120, np.uint8)) is None


def test_a_low_flat_bank_is_not_even_a_rough_horizon():
    image = open_sea().copy()
    image[400:440] = image[399]
    image[428:440] = 40
    assert rough_horizon(image) is None
