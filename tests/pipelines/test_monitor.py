import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import shiplab
from shiplab.ais.reports import Report, Vessel
from shiplab.geometry.site import KNOT_M_S, to_geographic
from shiplab.motion.states import COLUMNS
from shiplab.pipelines.monitor import Monitor
from shiplab.tracking.trackers import Hit
from shiplab.vision.detections import Detections
from shiplab.vision.viewpoint import AspectBelief
from support import SHORE, sail

EXACT = SHORE.exact()
EPOCH_S = 1_800_000_000.0


def steps(rows, fps=5, score=None):
    for frame in range(1, rows.frames[-1] + 1):
        own = rows.at(frame)
        yield (frame - 1) / fps, Detections(rows.boxes[own], rows.scores[own] * (score or 1))


def smoothed(monitor, rows, **options):
    states = []
    for time_s, found in steps(rows, **options):
        monitor.observe(None, time_s, found)
        states += monitor.settled()
    return states + monitor.finish()


def report_of(mmsi, ship, time_s, length_m=None):
    east, north, course_deg, speed_kn, own_m = ship
    run = speed_kn * KNOT_M_S * time_s * np.array([np.sin(np.radians(course_deg)), np.cos(np.radians(course_deg))])
    [place] = to_geographic((54, 8), (east, north) + run)
    vessel = Vessel(f"SHIP {mmsi}", None, length_m or own_m, own_m / 5, (0, 0))
    return Report(EPOCH_S + time_s, mmsi, *place, speed_kn, course_deg, course_deg, vessel)


def test_the_present_uses_nothing_later_and_keeps_its_ids_when_smoothed():
    rows = sail([(-60, 600, 100, 7, 80)], 24, jitter_px=0.5)
    whole, cut = (Monitor(EXACT, first_id=41) for _ in range(2))
    present = [whole.update(None, time_s, found) for time_s, found in steps(rows)]
    assert present[:30] == [cut.update(None, time_s, found) for time_s, found in list(steps(rows))[:30]]
    assert [ship.speed_kn for (ship,) in present[100:]] == pytest.approx([7] * 20, abs=0.15)
    assert np.diff([ship.east_m for (ship,) in present[101:105]]) == pytest.approx(0.71, abs=0.3)
    rest = whole.finish()
    assert [ship.frame for ship in rest] == list(range(1, 121)) and tuple(rest[0].record()) == COLUMNS
    assert {ship.track_id for ship in rest + present[-1]} == {41} and whole.next_id == 42


def test_a_ship_stays_hidden_for_a_while_and_its_id_is_not_reused_after_a_gap():
    monitor = Monitor(EXACT)
    passage = list(steps(sail([(-60, 600, 90, 7, 80)], 6)))
    for time_s, found in passage:
        monitor.update(None, time_s, found)
    nothing = found.select(np.zeros(1, bool))
    assert [ship.status for ship in monitor.update(None, 8, nothing)] == ["hidden"]
    assert monitor.update(None, 20, nothing) == []
    later = [monitor.update(None, 900 + time_s, found) for time_s, found in passage]
    assert [ship.track_id for ship in later[-1]] == [2]


@pytest.mark.parametrize("time_s", [1.0, 0.5, float("nan")])
def test_time_must_go_forward(time_s):
    monitor = Monitor()
    monitor.update(None, 1.0)
    with pytest.raises(shiplab.InputError, match="later than"):
        monitor.update(None, time_s)


def test_ais_that_arrives_late_names_the_ship():
    ship = (-60, 600, 90, 7, 80)
    monitor = Monitor(EXACT)
    names = []
    for time_s, found in steps(sail([ship], 12)):
        if time_s in (6, 9):
            monitor.add_ais(report_of(7, ship, time_s))
        names += [(state.mmsi, state.name) for state in monitor.update(None, EPOCH_S + time_s, found)]
    assert names[0] == (None, None) and names[-1] == (7, "SHIP 7")
    assert monitor.present()[0].time_utc.startswith("2027-01-15T08:00:11.8")


def test_memory_is_flat_though_nobody_takes_the_rows():
    def held(monitor):
        return len(pickle.dumps((monitor._history, monitor._unsettled, monitor.ais, monitor._tracker)))

    ship = (-200, 700, 90, 8, 60)
    monitor = Monitor(EXACT)
    sizes = []
    for passage in range(30):
        for time_s, found in steps(sail([ship], 100, fps=0.5), fps=0.5):
            monitor.observe(None, EPOCH_S + 100 * passage + time_s, found)
        monitor.add_ais(replace(report_of(passage + 1, ship, 0), time_s=EPOCH_S + 100 * passage))
        sizes.append(held(monitor))
    assert max(sizes[22:]) < 1.02 * max(sizes[12:21])


@pytest.mark.parametrize(("fps", "seconds"), [(0.2, 60), (0.05, 240)])
def test_frames_far_apart_give_one_track_and_its_speed(fps, seconds):
    states = smoothed(Monitor(EXACT), sail([(-250, 900, 90, 4, 80)], seconds, fps=fps, jitter_px=0.4), fps=fps)
    assert {state.track_id for state in states} == {1} and len(states) == 12
    assert [state.speed_kn for state in states] == pytest.approx([4] * 12, abs=0.15)


def test_a_fast_boat_is_followed_past_moored_ones_in_frames_far_apart():
    moored = [(east, 1000, 90, 0, 8) for east in (-60, -45, -30)]
    states = smoothed(Monitor(EXACT), sail([(-200, 900, 90, 20, 8), *moored], 40, fps=0.2, jitter_px=0.2), fps=0.2)
    assert len(states) == 32 and len({state.track_id for state in states}) == 4
    assert [np.ptp([state.box[0] for state in states[k::4]]) < 2 for k in range(4)] == [False, True, True, True]


def test_a_faint_ship_is_kept_if_it_moves_and_the_rest_are_counted():
    rows = sail([(-100, 600, 90, 6, 30), (150, 800, 90, 0, 60)], 15, jitter_px=0.4)
    monitor = Monitor(EXACT)
    states = smoothed(monitor, rows, score=0.25)
    assert len(states) == 75 and states[-1].east_m - states[0].east_m == pytest.approx(45.7, abs=3)
    assert monitor.notes == ["left out 1 track that scored under --min-score 0.4 and did not move steadily."]
    assert len(smoothed(Monitor(EXACT, min_score=0.2), rows, score=0.25)) == 150
    monitor = Monitor(EXACT)
    assert not smoothed(monitor, rows, score=0.1) and "150 boxes that scored under 0.15" in monitor.notes[0]


def test_ships_that_lie_still_are_all_kept_however_they_overlap():
    boxes = np.array([[100.0, 500, 400, 560], [120, 520, 180, 560], [390, 500, 600, 560], [100, 440, 400, 561]])
    monitor = Monitor()
    for step in range(25):
        ships = monitor.update(None, step / 5, Detections(boxes, np.array([0.9, 0.41, 0.5, 0.45])))
    assert np.array([ship.box for ship in ships])[np.argsort([-ship.score for ship in ships])] == pytest.approx(
        boxes[[0, 2, 3, 1]], abs=1
    )


def test_a_sure_box_that_is_gone_within_a_second_is_no_ship():
    monitor = Monitor()
    for step in range(40):
        monitor.observe(None, step / 5, Detections(FERRY[None], np.array([0.95 * (10 <= step < 15)])))
    assert not monitor.finish() and "1 track that came and went" in monitor.notes[1]


def test_a_moored_ships_own_superstructure_is_no_second_ship():
    found = Detections(np.array([[100.0, 500, 400, 560], [102, 501, 180, 560]]), np.array([0.8, 0.85]))
    monitor = Monitor()
    for step in range(25):
        monitor.observe(None, step / 5, found)
    assert {state.box for state in monitor.finish()} == {(100, 500, 400, 560)}
    assert "1 track that belonged to another ship" in monitor.notes[1]


def test_a_rough_cameras_error_is_within_the_sigma():
    rng = np.random.default_rng(0)
    misses = []
    for _ in range(40):
        typed = SHORE.nudged(np.array([0, rng.uniform(-1, 1), 0, np.log(rng.uniform(0.9, 1.1)), 0]))
        rows = sail([(-20, rng.uniform(150, 600), rng.uniform(60, 120), 8, 25)], 8, fps=2, jitter_px=0.5)
        state = smoothed(Monitor(typed), rows, fps=2)[8]
        misses += [abs(state.speed_kn - 8) / state.speed_sigma_kn] if state.status == "ok" else []
    assert len(misses) > 20 and np.mean(np.less(misses, 2)) >= 0.9 and np.mean(misses) > 0.4


@pytest.mark.parametrize("stated_m", [70, 120], ids=["right", "mistyped"])
def test_ais_lengths_win_back_a_rough_camera_for_a_silent_ship_too(stated_m):
    fleet = [(-110, 420, 90, 7, 40), (60, 900, 270, 8, 100), (150, 600, 100, 6, 70), (-20, 330, 80, 9, 25)]
    monitor = Monitor(SHORE.nudged(np.array([0, -0.7, 0, 0.08, 0])), start=EPOCH_S)
    for time_s in (0, 10):
        for mmsi, ship in enumerate(fleet[:3], 1):
            monitor.add_ais(report_of(mmsi, ship, time_s, stated_m if mmsi == 3 else None))
    states = [state for state in smoothed(monitor, sail(fleet, 12, jitter_px=0.3)) if state.frame == 30]
    assert [state.mmsi for state in states] == [1, 2, 3, None]
    assert [state.speed_kn for state in states] == pytest.approx([7, 8, 6, 9], rel=0.05)
    assert abs(states[3].speed_kn - 9) < 2 * states[3].speed_sigma_kn
    assert all(state.status == "ok" and state.speed_sigma_kn < 0.2 * state.speed_kn for state in states)


SMALL = replace(EXACT.resized((640, 360)), pitch_deg=-3.0)
FERRY = np.array([280.0, 172, 360, 190])


def shore(seed):
    noise = np.random.default_rng(seed).normal(0, 1, (720, 1920)).astype(np.float32)
    return (120 + 150 * cv2.GaussianBlur(noise, (0, 0), 1.5) + 500 * cv2.GaussianBlur(noise, (0, 0), 6)).clip(0, 255)


def filmed(views, camera=SMALL):
    """A berthed ferry, through a camera that takes each view in turn: a pan, a zoom, and which shore it faces."""
    monitor = Monitor(camera, outliner=False, viewpoint=False, dehaze="off")
    shores = [shore(0), shore(1), np.where(np.arange(720)[:, None] > 400, shore(0), 120)]
    for step, (pan_deg, zoom, facing) in enumerate(views):
        turned = SMALL.nudged(np.array([pan_deg, 0, 0, 0, np.log(zoom)]))
        shown = turned.matrix @ turned.rotation @ SMALL.rotation.T @ np.linalg.inv(SMALL.matrix)
        grey = cv2.warpPerspective(shores[facing], shown @ [[1, 0, -640], [0, 1, -180], [0, 0, 1]], (640, 360))
        box = cv2.perspectiveTransform(FERRY.reshape(1, 2, 2), shown).reshape(1, 4)
        monitor.observe(np.dstack([grey.astype(np.uint8)] * 3), step / 5, Detections(box, np.array([0.9])))
    return monitor.finish(), " ".join(monitor.notes)


@pytest.mark.parametrize(
    "move",
    [[(9, 1, 0)], [(k * 0.6, 1, 0) for k in range(1, 16)], [(3, 1.6, 0)], [(0, 1.02**k, 0) for k in range(1, 16)]],
    ids=["a jump", "a pan", "a jump in zoom", "a zoom"],
)
def test_a_berthed_ferry_keeps_its_id_and_place_when_the_camera_moves(move):
    states, notes = filmed([(0, 1, 0)] * 15 + move + move[-1:] * 35)
    assert {(state.track_id, state.status) for state in states} == {(1, "ok")} and "was followed" in notes
    assert np.ptp([(state.east_m, state.north_m) for state in states], axis=0).max() < 2
    assert max(state.speed_kn for state in states) < 0.3


def test_a_camera_with_only_a_foreground_to_go_by_is_followed():
    states, notes = filmed([(0, 1, 2)] * 30 + [(6, 1, 2)] * 20)
    assert {(state.track_id, state.status) for state in states} == {(1, "ok")} and "was followed" in notes
    assert np.ptp([(state.east_m, state.north_m) for state in states], axis=0).max() < 2


def test_positions_are_withheld_while_the_view_is_unknown():
    states, notes = filmed([(0, 1, 0)] * 15 + [(0, 1, 1)] * 10 + [(0, 1, 0)] * 10)
    assert [state.status for state in states] == ["ok"] * 15 + ["camera_moved"] * 10 + ["ok"] * 10
    assert {state.east_m for state in states[15:25]} == {None} and "withheld" in notes


def test_a_distorting_lens_is_not_followed_far():
    states, _ = filmed([(0, 1, 0)] * 15 + [(9, 1, 0)] * 10, replace(SMALL, distortion=(-0.1, 0, 0, 0)))
    assert {(state.track_id, state.status) for state in states[15:]} == {(1, "camera_moved")}


def test_every_part_can_be_ones_own_and_no_file_is_written(tmp_path, monkeypatch):
    class OneShip:
        least_score = 0.1
        fills_gaps = False

        def update(self, time_s, detections, view=None):
            return [Hit(5, 0, detections.boxes[0])]

    def outliner(picture, box):
        boxes.append(box)
        return picture[..., 0] > 200

    def viewpoint(image, box):
        aspect_bin = 20 if image[0, 0, 0] == 0 else 100  # the mark is on the right in a mirror image
        return AspectBelief(np.exp(-0.5 * (np.arange(120) - aspect_bin) ** 2))

    monkeypatch.chdir(tmp_path)
    boxes = []
    picture = np.full((360, 640, 3), 90, np.uint8)
    picture[172:190, 280:360] = 255
    picture[0, 0] = 0
    monitor = Monitor(
        SMALL,
        detector=lambda image, least_score: Detections(FERRY[None] - 0.5, np.array([0.2])),
        outliner=outliner,
        tracker=OneShip(),
        viewpoint=viewpoint,
        dehaze="off",
    )
    for step in range(20):
        [ship] = monitor.update(picture, step / 5)
    assert ship.heading_deg == pytest.approx(120, abs=0.5) and ship.speed_kn < 0.2
    assert boxes and monitor.tracks()[1][0].outline.ends_px == pytest.approx([279.5, 359.5])
    assert not list(tmp_path.iterdir())
    with pytest.raises(shiplab.InputError, match="unlike the first"):
        monitor.update(picture[:100], 10)
