from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiplab import Camera, InputError, Pose
from shiplab.geometry.angles import wrap_360
from shiplab.geometry.camera import Calibration
from shiplab.geometry.camera_file import camera_from_toml, camera_to_toml
from shiplab.geometry.sea import pixels_to_sea, sea_to_pixels
from shiplab.geometry.site import to_geographic, to_local
from support import SHORE, off_deg

angles = st.floats(-720, 720)
PLAIN = "image_size = [1920, 1080]\nfocal_px = 1500\nheight_m = 0.5\n"


@given(angles)
def test_wrapped_angles_stay_below_360(angle):
    assert 0 <= wrap_360(angle) < 360
    assert 0 <= wrap_360(-1e-20) < 360


@given(angles, angles)
def test_aspect_is_the_cameras_direction_from_the_bow(heading, bearing):
    pose = Pose(heading, bearing, 100)
    ahead, port, _, _ = np.linalg.inv(pose.to_world()) @ (0, 0, 0, 1)
    assert off_deg(np.degrees(np.arctan2(-port, ahead)), pose.aspect_deg) < 1e-6


def test_the_signs_of_the_camera_angles():
    level, ahead, right = Camera((101, 101), 100, 5), np.array([[0, 100, 5.0]]), np.array([[20, 100, 5.0]])
    assert level.project(ahead)[0] == pytest.approx((50, 50))
    assert replace(level, pitch_deg=5).project(ahead)[0, 1] > 50
    assert replace(level, azimuth_deg=5).project(ahead)[0, 0] < 50
    assert replace(level, roll_deg=5).project(right)[0, 1] < 50  # the right side is lowered, so the horizon rises there


@given(st.floats(-0.3, 0.3), st.floats(30, 12_000))
def test_sea_points_survive_the_round_trip_through_a_distorting_lens(across, north):
    camera, place = (
        replace(SHORE, roll_deg=2, distortion=(-0.25, 0.08, 0.001, 0, 0)),
        np.array([[across * north, north + 60]]),
    )
    assert pixels_to_sea(camera, sea_to_pixels(camera, place)) == pytest.approx(place, rel=1e-4, abs=1e-3)


def test_the_horizon_lies_below_the_level_by_the_dip():
    level = sea_to_pixels(replace(SHORE, height_m=1e-9), np.array([[0, 1.0]]))[0]
    dip_px = np.radians(1.76 / 60 * 20**0.5) * 2400  # the navigator's rule
    assert np.isnan(pixels_to_sea(SHORE, np.array([level + (0, 0.9 * dip_px)]))).all()
    assert np.isfinite(pixels_to_sea(SHORE, np.array([level + (0, 1.1 * dip_px)]))).all()


def test_a_minute_of_latitude_is_a_nautical_mile():
    assert to_local((45, 179.999), np.array([45 + 1 / 60, 179.999]))[0] == pytest.approx((0, 1852), abs=1)
    assert to_local((45, 179.999), to_geographic((45, 179.999), np.array([900, -400])))[0] == pytest.approx((900, -400))


def test_a_scaled_image_scales_the_camera_and_another_shape_is_refused():
    point = np.array([[30, 400, 3.0]])
    assert SHORE.for_image((960, 540)).project(point) == pytest.approx((SHORE.project(point) + 0.5) / 2 - 0.5)
    with pytest.raises(InputError, match="another shape"):
        SHORE.for_image((1440, 1080))


def test_a_camera_file_round_trips_and_leaves_missing_angles_unknown():
    full = replace(
        SHORE, focal_px=(2400.0, 2410.0), distortion=(0.1, 0, 0, 0, 0), calibration=Calibration(ais_mmsi=(7,))
    )
    assert camera_from_toml(camera_to_toml(full)) == full
    assert camera_from_toml(PLAIN).pitch_deg is None
    assert camera_from_toml(PLAIN.replace("focal_px = 1500", "hfov_deg = 90")).focal_px == pytest.approx(960)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "pitch = 3", "unknown key 'pitch'"),
        (PLAIN + "hfov_deg = 60", "exactly one"),
        (PLAIN + "format_version = 2", "newer"),
        (PLAIN + "roll_deg = nan", "roll_deg"),
        (PLAIN + "[calibration]\ncovariance = [[1]]", "5x5"),
        (PLAIN.replace("0.5", "0,5"), "not valid TOML"),
        (PLAIN.replace("0.5", "-2"), "height_m is -2"),
        (PLAIN.replace("height_m = 0.5", ""), "height_m is missing"),
    ],
)
def test_a_wrong_camera_file_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        camera_from_toml(text)


def test_a_typed_camera_is_as_good_as_people_can_measure_unless_it_says_otherwise():
    typed = PLAIN + "\npitch_deg = -3\nroll_deg = 0\n"
    assert np.sqrt(np.diag(camera_from_toml(typed).covariance))[1:] == pytest.approx([0.6, 0.6, 0.06, 0.03])
    stated = camera_from_toml(typed + "pitch_sigma_deg = 0.05\nheight_sigma_m = 0.01\nfocal_sigma_percent = 1\n")
    assert np.sqrt(np.diag(stated.covariance))[1:] == pytest.approx([0.05, 0.6, 0.01 / stated.height_m, 0.01])
    assert camera_from_toml(camera_to_toml(stated)) == stated
    with pytest.raises(InputError, match="pitch_sigma_deg is given but pitch_deg is not"):
        camera_from_toml(PLAIN + "\npitch_sigma_deg = 0.1")
    with pytest.raises(InputError, match="only one of"):
        camera_from_toml(typed + "exact = true\npitch_sigma_deg = 0.1")


def test_an_exact_camera_says_so_in_its_file():
    text = camera_to_toml(SHORE.exact())
    assert "exact = true" in text and not camera_from_toml(text).covariance.any()


def test_rescaling_is_always_said():
    assert SHORE.rescale_note((1920, 1080)) is None
    assert "from 1920x1080 to 960x540" in SHORE.rescale_note((960, 540))
