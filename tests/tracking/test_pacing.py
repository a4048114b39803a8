"""How often, and where, the detector looks in video."""

import numpy as np
import pytest

import shiplab
from shiplab.geometry.boxes import overlaps
from shiplab.geometry.site import KNOT_M_S
from shiplab.tracking import lookout
from shiplab.vision.detector import load_detector
from support import SHORE, true_box


def looked_at(left_at, **options):
    """The times of the detector's looks in 20 s, and the rows, for a ship 40 pixels long whose left end is given."""
    times = []

    def detector(image, least_score):
        times.append(time_s)
        left = left_at(time_s)
        boxes = np.zeros((0, 4)) if left is None else np.array([[left, 50, left + 40, 62.0]])
        return shiplab.Detections(boxes, np.full(len(boxes), 0.9))

    monitor = shiplab.Monitor(detector=detector, outliner=False, viewpoint=False, dehaze="off", **options)
    for time_s in np.arange(200) / 10:
        monitor.observe(np.zeros((120, 1200, 3), np.uint8), time_s)
    return np.array(times), monitor.finish()


def test_a_steady_ship_is_looked_at_once_a_second_and_reported_in_every_frame():
    times, rows = looked_at(lambda time_s: 100 + 3 * time_s)
    assert np.diff(times[times > 2]) == pytest.approx(1)
    assert [row.box[0] for row in rows] == pytest.approx(100 + 0.3 * np.arange(200), abs=1)
    assert {row.status for row in rows} == {"no_camera"}


def test_a_fast_boat_that_arrives_later_is_followed_closely_under_one_id():
    times, rows = looked_at(lambda time_s: 10 + 60 * (time_s - 4.5) if time_s > 4.5 else None)
    assert np.diff(times[times > 8]) == pytest.approx(0.2)
    assert {row.track_id for row in rows} == {1} and len(rows) > 145


@pytest.mark.parametrize("options", [{"tracker": "sort"}, {"settings": shiplab.TrackSettings(steady_step_s=0.2)}])
def test_every_quick_step_can_be_had(options):
    assert np.diff(looked_at(lambda time_s: 100, **options)[0]) == pytest.approx(0.2)


def test_a_setting_out_of_range_is_named():
    with pytest.raises(shiplab.InputError, match="outline_s"):
        shiplab.TrackSettings(outline_s=0)


def test_a_held_frame_keeps_the_ships_of_the_still_and_is_not_checked_again(scene, monkeypatch):
    still = load_detector()(scene[2].image, 0.4)
    checks = []
    check = lookout.check
    monkeypatch.setattr(lookout, "check", lambda *given: checks.append(1) or check(*given))
    look = lookout.Lookout(load_detector(), 2)
    seen = [look(scene[2].image, time_s, 0.4) for time_s in range(2)]
    before = len(checks)
    seen.append(look(scene[2].image, 2, 0.4))
    assert len(still) and [len(found) for found in seen] == [len(still)] * 3
    assert overlaps(seen[2].boxes, still.boxes).diagonal().min() > 0.95 and len(checks) == before


def bobbing(box_at, score, frames, swing_px):
    """The rows from a camera that bobs over open sea. `box_at` takes the time and the horizon's row."""

    def detector(image, least_score):
        return shiplab.Detections(np.array([box_at(time_s, horizon)], float), np.array([score]))

    monitor = shiplab.Monitor(detector=detector, outliner=False, viewpoint=False, dehaze="off")
    for time_s in np.arange(frames) / 10:
        horizon = round(110 + swing_px * np.sin(2 * time_s))
        image = np.full((240, 320, 3), 90, np.uint8)
        image[:horizon] = 200
        monitor.observe(image, time_s)
    return monitor.finish()


def test_a_ship_keeps_its_id_when_the_camera_bobs_over_open_sea():
    rows = bobbing(lambda time_s, horizon: (150, horizon - 4, 170, horizon + 6), score=0.9, frames=100, swing_px=30)
    assert {row.track_id for row in rows} == {1}
    assert [row.box[3] for row in rows[:-1]] == pytest.approx(116 + 30 * np.sin(np.arange(99) / 5), abs=3)


def test_a_small_boat_keeps_its_id_when_the_camera_also_rolls_and_yaws():
    def box_at(time_s, horizon):
        left = 20 + 22 * time_s + 14 * np.sin(1.3 * time_s)
        bottom = horizon + 6 + 9 * np.sin(3.1 * time_s)
        return left, bottom - 8, left + 16, bottom

    rows = bobbing(box_at, score=0.6, frames=110, swing_px=20)
    assert {row.track_id for row in rows} == {1} and len(rows) > 100


@pytest.mark.parametrize("swing_px", [0, 8])
def test_sway_that_cannot_be_steadied_widens_the_sigma_to_cover_the_error(swing_px):
    camera = SHORE.for_image((960, 540)).exact()
    rng = np.random.default_rng(0)

    def detector(image, least_score):
        box = true_box(camera, -30 + 4 * time_s, 500, 90, 50) + np.tile((rng.normal(0, swing_px / 2), drop_px), 2)
        return shiplab.Detections(box[None], np.array([0.9]))

    monitor = shiplab.Monitor(camera, detector=detector, outliner=False, viewpoint=False, dehaze="off")
    for time_s in np.arange(60) / 5:
        drop_px = round(swing_px * (np.sin(5 * time_s) + np.sin(0.25 * time_s)))
        image = np.full((540, 960, 3), 90, np.uint8)
        image[: 209 + drop_px] = 200
        monitor.observe(image, time_s)
    rows = monitor.finish()
    assert all(abs(row.speed_kn - 4 / KNOT_M_S) < 2 * row.speed_sigma_kn for row in rows)
    assert (rows[30].speed_sigma_kn > 1) == bool(swing_px) == ("swayed" in " ".join(monitor.notes))
