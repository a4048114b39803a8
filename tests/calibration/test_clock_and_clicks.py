import json
from dataclasses import replace

import numpy as np
import pytest

import shiplab
from shiplab import InputError
from shiplab.ais.reports import AisLog, Report, Vessel
from shiplab.formats.times import iso_time
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.geometry.sea import CURVATURE_PER_M, sea_to_pixels
from shiplab.geometry.site import KNOT_M_S, to_geographic
from support import SHORE, records, run, sail

START_S = 1_798_797_600
TYPED = replace(SHORE, calibration=None)
EASTBOUND = [(-130, 380, 95, 8, 30), (-200, 600, 85, 11, 60)]
BOTH_WAYS = [(-130, 380, 95, 8, 30), (200, 600, 262, 7, 60), (-20, 1000, 70, 9, 100)]


def calibrated(fleet, camera, late_s):
    log = AisLog()
    for time_s in range(-200, 300, 10):
        for mmsi, (east, north, course, speed, length) in enumerate(fleet, 1):
            run_m = speed * KNOT_M_S * time_s * np.array([np.sin(np.radians(course)), np.cos(np.radians(course))])
            place = to_geographic((54, 8), run_m + (east, north))[0]
            log.reports.append(Report(START_S + time_s, mmsi, *place, speed, course, course))
            log.vessels[mmsi] = Vessel(None, 70, length, length / 5, (0, 0))
    boxes = sail(fleet, 30, fps=2, jitter_px=0.5)
    return shiplab.calibrate(None, camera=camera, ais=log, start=iso_time(START_S + late_s), detections=boxes, fps=2)


@pytest.mark.parametrize(
    ("fleet", "late_s"), [(EASTBOUND[:1], 15), (EASTBOUND, 20), (EASTBOUND, -60), (BOTH_WAYS, 120)]
)
def test_a_wrong_start_is_put_down_to_the_clock(fleet, late_s):
    found = calibrated(fleet, TYPED, late_s)
    assert found.values["clock_offset_s"] == pytest.approx(-late_s, abs=2)
    assert abs((found.camera.azimuth_deg + 180) % 360 - 180) < 0.5
    assert f"s {'late' if late_s > 0 else 'early'}: by AIS the video starts at" in found.notes[0]


def test_a_camera_that_really_is_turned_is_not_put_down_to_the_clock():
    found = calibrated(BOTH_WAYS, replace(TYPED, azimuth_deg=9.0), 0)
    assert abs(found.values["clock_offset_s"]) < 2 and not found.notes
    assert abs((found.camera.azimuth_deg + 180) % 360 - 180) < 1


def test_what_is_undetermined_keeps_its_given_value():
    given = TYPED.nudged(np.array([1, 0.5, 0.3, 0.05, 0.02]))
    found = calibrated(EASTBOUND[:1], given, 0)
    kept = [name for name in found.undetermined if hasattr(given, name)]
    assert len(kept) > 1 and all(getattr(found.camera, name) == getattr(given, name) for name in kept)
    assert found.values["clock_offset_s"] == 0


def labelme(path, shapes, scale=1.0):
    def shape(label, places_m, height_m=0.0):
        pixels = (sea_to_pixels(SHORE, np.array(places_m, float), height_m) + 0.5) * scale
        return {"label": label, "points": pixels.tolist(), "shape_type": "point" if len(pixels) == 1 else "line"}

    size = {"imageWidth": 1920 * scale, "imageHeight": 1080 * scale, "imagePath": "frame.jpg"}
    path.write_text(json.dumps(size | {"shapes": [shape(*one) for one in shapes]}))
    return path


HORIZON = ("Horizon", np.sqrt(2 * 20 / CURVATURE_PER_M) * np.array([[-0.28, 0.96], [0.28, 0.96]]))


@pytest.mark.parametrize("ends_m", [[(-50, 400), (50, 400)], [(40, 330), (-40, 270)]])
def test_a_clicked_horizon_and_a_ship_of_known_length_give_the_height(tmp_path, ends_m):
    clicks = labelme(tmp_path / "a.json", [HORIZON, ("ferry 100 m", ends_m)], scale=0.5)
    given = replace(SHORE.resized((960, 540)), calibration=None, height_m=30.0, pitch_deg=None, roll_deg=None)
    found = shiplab.calibrate(None, camera=given, labelme=clicks)
    assert found.camera.height_m == pytest.approx(20, rel=0.04)
    assert (found.camera.pitch_deg, found.camera.roll_deg) == pytest.approx((-3, 0), abs=0.03)
    assert found.camera.azimuth_deg == 0 and "azimuth_deg" in found.undetermined


def test_a_shore_at_a_known_distance_stands_in_for_the_horizon(tmp_path):
    clicks = labelme(tmp_path / "a.json", [("shore 1500 m", 1500 * np.array([[-0.28, 0.96], [0.28, 0.96]]))])
    found = shiplab.calibrate(None, camera=replace(TYPED, pitch_deg=-2.0, roll_deg=0.7), labelme=clicks)
    assert (found.camera.pitch_deg, found.camera.roll_deg) == pytest.approx((-3, 0), abs=0.05)


def test_clicked_points_give_the_whole_camera_and_no_foreign_file_is_replaced(tmp_path):
    places = [(-100, 300), (90, 280), (-250, 900), (10, 520)]
    shapes = [("buoy: {:.6f} N, {:.6f} E".format(*to_geographic((54, 8), np.array(p))[0]), [p]) for p in places]
    clicks = labelme(tmp_path / "a.json", [*shapes, ("east 300, north 1100, height 30 m", [(300, 1100)], 30.0)])
    (tmp_path / "rough.toml").write_text(camera_to_toml(TYPED.nudged(np.array([20, 1, 1, 0.2, 0.1]))))
    (tmp_path / "cam.toml").write_text("mine")
    command = ("calibrate", "--labelme", clicks, "--camera", "rough.toml", "-o", "cam.toml", "--json")
    assert "--force" in run(*command, cwd=tmp_path).stderr and (tmp_path / "cam.toml").read_text() == "mine"
    [record] = records(run(*command, "--force", cwd=tmp_path))
    assert [record["values"][key] for key in ("pitch_deg", "height_m", "focal_px")] == pytest.approx(
        [-3, 20, 2400], rel=0.02
    )


@pytest.mark.parametrize(
    ("label", "cause"), [("54,0123 8,0456", "not understood"), ("buoy", "not understood"), ("8.0, 54.0", "km from")]
)
def test_a_label_that_could_be_misread_is_refused(tmp_path, label, cause):
    with pytest.raises(InputError, match=cause):
        shiplab.calibrate(None, camera=TYPED, labelme=labelme(tmp_path / "a.json", [HORIZON, (label, [(0, 300)])]))
