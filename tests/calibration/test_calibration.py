from dataclasses import replace

import numpy as np
import pytest

import shiplab
from shiplab import InputError
from shiplab.ais.files import read_ais
from shiplab.ais.reports import AisLog, Report, Vessel
from shiplab.formats.mot import MotRows, read_mot
from shiplab.formats.times import parse_start
from shiplab.geometry.sea import sea_to_pixels
from shiplab.geometry.site import KNOT_M_S, to_geographic
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.weather import make_weather
from support import DATA, SHORE, needs_data, sail

START = "2027-01-01T10:00:00Z"
WRONG = SHORE.nudged(np.array([4, 0.8, 0.6, 0.15, 0.04]))
FLEET = [(-130, 380, 95, 8, 30), (200, 600, 262, 7, 60), (-20, 1000, 70, 9, 100)]
PLACES = np.array([(-100, 300, 0), (90, 280, 2), (-250, 900, 0), (300, 1100, 30), (10, 520, 0), (-40, 160, 0.0)])


def log_of(fleet):
    log = AisLog()
    for time_s in range(-20, 90, 10):
        for mmsi, (east, north, course, speed, length) in enumerate(fleet, 1):
            run = speed * KNOT_M_S * time_s * np.array([np.sin(np.radians(course)), np.cos(np.radians(course))])
            log.reports.append(
                Report(
                    parse_start(START) + time_s,
                    mmsi,
                    *to_geographic((54, 8), run + (east, north))[0],
                    speed,
                    course,
                    course,
                )
            )
            log.vessels[mmsi] = Vessel(f"=SHIP {mmsi}", 70, length, length / 5, (0, 0))
    return log


def sea(scenery):
    shore = make_scenery(scenery, 1500, 0, 45, 2)
    return Stage(SHORE, make_weather("clear", 2), shore, curved=True).frame([]).image


def test_the_horizon_gives_pitch_and_roll_and_admits_the_rest(tmp_path):
    found = shiplab.calibrate(
        sea("none"), tmp_path / "cam.toml", camera=SHORE.nudged(np.array([0, 0.8, 0.6, 0, 0])), horizon=True
    )
    assert (found.camera.pitch_deg, found.camera.roll_deg) == pytest.approx((-3, 0), abs=0.06)
    assert {"azimuth_deg", "height_m"} <= set(found.undetermined) and "pitch_deg" not in found.undetermined
    assert shiplab.load_camera(tmp_path / "cam.toml") == found.camera and (tmp_path / "cam.overlay.png").exists()


def test_a_far_bank_is_not_taken_for_the_horizon():
    with pytest.raises(InputError, match="no sea horizon"):
        shiplab.calibrate(sea("harbour"), camera=WRONG, horizon=True)


@pytest.mark.parametrize("rough", [WRONG, None])
def test_known_points_give_the_whole_camera(tmp_path, rough):
    positions = to_geographic((54, 8), PLACES[:, :2]) if rough else PLACES[:, :2]
    table = np.column_stack([sea_to_pixels(SHORE, PLACES[:, :2], PLACES[:, 2]), positions, PLACES[:, 2]])
    header = "X;Y;Lat;Lon;Height" if rough else "x_px;y_px;east_m;north_m;height_m"
    (tmp_path / "a.csv").write_text(
        f"Survey\n{header}\n" + "\n".join(";".join(map(str, row)).replace(".", ",") for row in table)
    )
    camera = shiplab.calibrate(np.zeros((1080, 1920), np.uint8), camera=rough, points=tmp_path / "a.csv").camera
    assert (camera.pitch_deg, camera.height_m, camera.matrix[0, 0]) == pytest.approx((-3, 20, 2400), rel=0.02)


def test_ais_mends_a_wrong_camera_for_other_ships(tmp_path):
    camera = shiplab.calibrate(
        None, camera=WRONG, ais=log_of(FLEET), start=START, detections=sail(FLEET, 60, jitter_px=0.5), fps=5
    ).camera
    other = sail([(-100, 480, 100, 7.6, 45)], 30, jitter_px=0.5)
    before, after = (
        shiplab.track(None, tmp_path, detections=other, fps=5, camera=c, pictures=False).ships[0]
        for c in (WRONG, camera)
    )
    assert abs(after.speed_kn - 7.6) < min(0.2, 2 * after.speed_sigma_kn) < abs(before.speed_kn - 7.6)
    scored = shiplab.track(
        None, tmp_path, detections=sail(FLEET, 30), fps=5, camera=camera, ais=log_of(FLEET), start=START, pictures=False
    )
    assert [(ship.mmsi, ship.speed_error_kn) for ship in scored.ships] == [(1, None), (2, None), (3, None)]


def test_something_that_stands_still_is_not_taken_for_a_moored_ship_in_calibration():
    building, moored = (300, 1200, 90, 0, 60), (290, 1000, 90, 0, 60)
    given = {"ais": log_of([*FLEET, moored]), "detections": sail([*FLEET, building], 20)}
    assert shiplab.calibrate(None, camera=WRONG, start=START, fps=5, **given).camera.calibration.ais_mmsi == (1, 2, 3)


def test_tracks_get_their_mmsi_and_reported_speeds_never_feed_ours(tmp_path):
    def run(log, camera=SHORE):
        return shiplab.track(
            None, tmp_path, detections=sail(FLEET, 20), fps=5, camera=camera, ais=log, start=START, pictures=False
        )

    log = log_of(FLEET[:2])
    honest = run(log)
    assert [(ship.mmsi, ship.ais) for ship in honest.ships] == [
        (1, "matched"),
        (2, "matched"),
        (None, "silent"),
    ] and not honest.notes
    assert "'=SHIP 1" in (tmp_path / "ships.csv").read_text()
    lying = run(AisLog([replace(report, speed_kn=report.speed_kn + 1) for report in log.reports], log.vessels))
    assert [ship.speed_kn for ship in lying.ships] == [ship.speed_kn for ship in honest.ships]
    assert "disagrees with AIS" in run(log, SHORE.nudged(np.array([2.5, 0.4, 0, 0, 0]))).notes[0]


def test_a_stated_length_that_the_geometry_contradicts_is_dropped(tmp_path):
    log = log_of(FLEET)
    log.vessels[3] = replace(log.vessels[3], length_m=170)
    given = {"detections": sail(FLEET, 20), "fps": 5, "camera": SHORE.exact(), "start": START, "pictures": False}
    told, alone = (shiplab.track(None, tmp_path, ais=ais, **given).ships[2] for ais in (log, None))
    assert (told.mmsi, told.speed_kn) == (3, alone.speed_kn)


def test_a_log_from_another_time_shows_both_spans(tmp_path):
    with pytest.raises(InputError, match=r"09:59:40Z to .*10:01:20Z, but the video from .*18:00:00Z to .*18:00:20Z"):
        shiplab.track(
            None,
            tmp_path,
            detections=sail(FLEET, 20),
            fps=5,
            camera=SHORE,
            ais=log_of(FLEET),
            start="2027-01-01T18:00:00Z",
        )


@needs_data
def test_a_real_river_camera_calibrated_on_one_half_and_scored_on_the_other(tmp_path):
    folder, start = DATA / "video" / "fvessel_clip-01", "2022-06-04T04:05:12Z"
    rough = shiplab.Camera(
        (2560, 1440), (2391.26, 2446.89), 20, (1305.04, 855.214), 352, -4, None, 30.600278, 114.327222
    )
    rows, log = read_mot(folder / "gt" / "clip-01_gt_detection.txt"), read_ais(folder / "ais")
    first, second = (
        MotRows(rows.frames[k] + 1, rows.ids[k], rows.boxes[k], rows.scores[k])
        for k in (rows.frames <= 55, rows.frames > 55)
    )
    early = AisLog([report for report in log.reports if report.time_s <= parse_start(start) + 55])
    camera = shiplab.calibrate(None, camera=rough, ais=early, start=start, detections=first, fps=1).camera
    ships = shiplab.track(
        None, tmp_path, detections=second, fps=1, camera=camera, ais=log, start=start, pictures=False
    ).ships
    assert [ship.mmsi for ship in ships] == [380000000, 290000000]
    assert all(abs(ship.speed_kn - ship.ais_speed_kn) < min(0.5, 2 * ship.speed_sigma_kn) for ship in ships)
