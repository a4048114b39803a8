import csv
import itertools
from dataclasses import replace

import numpy as np
import pytest

import shiplab
from shiplab.evaluation.track_scores import tracking_scores
from shiplab.formats.mot import MotRows, read_mot
from shiplab.formats.results import column
from shiplab.motion.fit import hull_motion
from shiplab.pipelines.parts import TRACKERS
from shiplab.tracking.observations import Observation, Outline
from support import DATA, SHORE, needs_data, sail


def follow(tmp_path, detections, fps=5, **options):
    run = shiplab.track(
        None, tmp_path, detections=detections, fps=fps, pictures=False, **{"camera": SHORE.exact()} | options
    )
    with (tmp_path / "tracks.csv").open() as file:
        return run.ships, [{key: cell or None for key, cell in row.items()} for row in csv.DictReader(file)]


def only(rows, kept):
    return MotRows(rows.frames[kept], rows.ids[kept], rows.boxes[kept], rows.scores[kept])


@pytest.mark.parametrize("tracker", TRACKERS)
def test_every_tracker_keeps_two_ships_apart_over_an_empty_frame(tmp_path, tracker):
    boxes = sail([(-120, 400, 90, 8, 30), (150, 800, 270, 6, 80)], 12, jitter_px=0.5)
    ships, _ = follow(tmp_path, only(boxes, boxes.frames != 30), tracker=tracker)
    assert [ship.speed_kn for ship in ships] == pytest.approx([8, 6], abs=0.25)


@pytest.mark.parametrize(("course", "north"), [(90, 500), (130, 700), (181, 600), (20, 3000)])
def test_the_hull_fit_beats_the_papers_method_and_knows_its_error(tmp_path, course, north):
    boxes = sail([(-60, north, course, 7.6, 90)], 40, jitter_px=0.7)
    errors = {}
    for method in ("paper", "hull"):
        rows = follow(tmp_path, boxes, speed_method=method)[1]
        errors[method] = np.mean(np.abs(column(rows, "speed_kn") - 7.6))
    if north < 1000:
        assert errors["hull"] < min(0.5 * errors["paper"], 0.1 if course < 180 else 0.5)
    assert not np.any(np.abs(column(rows, "speed_kn") - 7.6) > 2 * column(rows, "speed_sigma_kn"))


def test_the_papers_method_is_right_when_the_boxes_are(tmp_path):
    rows = follow(tmp_path, sail([(-20, 600, 90, 7.6, 20)], 10), tracker="deepsort", speed_method="paper")[1]
    assert np.median(column(rows, "speed_kn")) == pytest.approx(7.6, abs=0.1)


def test_a_ship_that_leaves_a_frame_of_unknown_size_is_cut_at_its_edge(tmp_path):
    boxes = sail([(-190, 600, 270, 8, 60)], 14)
    boxes.boxes[:, 0] = boxes.boxes[:, 0].clip(-0.5)
    follow(tmp_path, boxes, camera=None)
    assert read_mot(tmp_path / "tracks.txt").boxes[:, 0].min() == pytest.approx(-0.5)


def test_a_second_box_round_a_ship_and_the_crane_behind_it_is_no_ship(tmp_path):
    boxes = sail([(-60, 600, 90, 7, 80)] * 2, 10)
    boxes.boxes[1::2, 1] -= 90
    boxes.scores[1::2] = 0.7
    assert len(follow(tmp_path, boxes)[0]) == 1


def in_halves(boxes, split):
    """Each box, or where `split` its two halves, from a detector that is in doubt."""
    rows = []
    for frame, (left, top, right, bottom), is_split in zip(boxes.frames, boxes.boxes, split, strict=True):
        ends = [left, (left + right) / 2, right] if is_split else [left, right]
        rows += [[frame, -1, a, top, b, bottom, 0.7] for a, b in itertools.pairwise(ends)]
    return MotRows.of(rows)


def test_a_barge_that_is_often_boxed_in_halves_is_one_ship_of_its_full_length(tmp_path):
    boxes = sail([(-60, 600, 90, 7, 90)], 20, jitter_px=0.5)
    (ship,), _ = follow(tmp_path, in_halves(boxes, boxes.frames % 30 < 20))
    assert (ship.speed_kn, ship.length_m) == pytest.approx((7, 90), rel=0.05)
    assert read_mot(tmp_path / "tracks.txt").boxes == pytest.approx(boxes.boxes, abs=4)


@pytest.mark.parametrize(("speed_kn", "apart"), [(7, 30), (0, 20)])
def test_a_tow_and_ships_moored_in_line_stay_two(tmp_path, speed_kn, apart):
    boxes = sail([(-60, 600, 90, speed_kn, 90)], 20, jitter_px=0.5)
    assert len(follow(tmp_path, in_halves(boxes, boxes.frames % 30 < apart))[0]) == 2


@pytest.mark.parametrize(("lower_px", "ships"), [(0, 1), (35, 2)])
def test_a_wheelhouse_is_part_of_its_ship_and_a_tug_alongside_is_not(tmp_path, lower_px, ships):
    boxes = sail([(-60, 600, 90, 7, 90)] * 2, 10, jitter_px=0.3)
    boxes.boxes[::2] += (0, lower_px, -220, 2 if lower_px else -7)
    boxes.scores[1::2] = 0.8
    assert len(follow(tmp_path, boxes)[0]) == ships


def test_a_boat_hidden_behind_a_ship_keeps_its_id_and_its_speed(tmp_path):
    boxes = sail([(-110, 420, 90, 8, 60), (45, 560, 270, 3, 20)], 50, jitter_px=0.4)
    ship, boat = boxes.boxes[::2], boxes.boxes[1::2]
    ship[:, 1] -= 40
    boat[:, 0] = np.where((ship[:, 0] < boat[:, 0]) & (boat[:, 0] < ship[:, 2]), ship[:, 2], boat[:, 0])
    boat[:, 2] = np.where((ship[:, 0] < boat[:, 2]) & (boat[:, 2] < ship[:, 2]), ship[:, 0], boat[:, 2])
    seen = only(boxes, boxes.boxes[:, 2] - boxes.boxes[:, 0] > 10)
    assert len(boxes) - len(seen) > 40
    ships, rows = follow(tmp_path, seen)
    own = [row for row in rows if row["track_id"] == "2"]
    assert len(ships) == 2 and len(own) == 250 and {row["status"] for row in own} == {"ok", "hidden"}
    assert np.abs(column(own, "speed_kn") - 3).max() < 0.3


def test_a_moored_ships_interval_includes_zero(tmp_path):
    rows = follow(tmp_path, sail([(30, 600, 80, 0, 70)], 40, jitter_px=1))[1]
    assert np.all(column(rows, "speed_kn") < 2 * column(rows, "speed_sigma_kn"))
    assert column(rows, "speed_kn").max() < 0.5 and not any(row["course_deg"] for row in rows)


def test_a_far_moored_ship_whose_boxes_wander_lies_still_and_a_slow_one_does_not(tmp_path):
    boxes = sail([(30, 800, 80, 0, 40), (-200, 800, 90, 0.7, 40)], 20, jitter_px=0.3)
    boxes.boxes[::2] += np.outer(np.linspace(0, 1, 100), (-0.8, 0, 0.8, 1))
    moored, slow = follow(tmp_path, boxes)[0]
    assert moored.speed_kn < 0.3 and moored.length_m is None
    assert (slow.speed_kn, slow.length_m) == pytest.approx((0.7, 40), rel=0.1)


@pytest.mark.parametrize(("north", "speed_kn"), [(500, 1), (500, 2), (1000, 1), (2000, 2)])
def test_a_ship_that_creeps_towards_the_camera_is_never_surely_at_rest(tmp_path, north, speed_kn):
    rows = follow(tmp_path, sail([(0, north, 180, speed_kn, 80)], 20, jitter_px=0.5))[1]
    assert len(rows) == 100
    assert not np.any(np.abs(column(rows, "speed_kn") - speed_kn) > 2 * column(rows, "speed_sigma_kn"))


@pytest.mark.parametrize(
    ("camera", "reason"),
    [
        (None, "no_camera"),
        (replace(SHORE, pitch_deg=2.0), "above_horizon"),
        (replace(SHORE, pitch_deg=None), "no_pitch"),
    ],
)
def test_where_there_is_no_speed_there_is_a_reason(tmp_path, camera, reason):
    ships, rows = follow(tmp_path, sail([(0, 600, 90, 7, 70)], 6), camera=camera)
    assert {(row["status"], row["speed_kn"]) for row in rows} == {(reason, None)} and ships[0].status == reason


def test_a_camera_at_the_waterline_gives_no_number(tmp_path):
    low = replace(SHORE, height_m=0.5, pitch_deg=0.0)
    assert follow(tmp_path, sail([(0, 900, 90, 7, 70)], 20, camera=low), camera=low)[0][0].speed_kn is None


def test_the_water_level_changes_the_scale(tmp_path):
    ships, _ = follow(tmp_path, sail([(0, 600, 90, 7, 70)], 10), camera=replace(SHORE, height_m=23), water_level_m=3)
    assert ships[0].speed_kn == pytest.approx(7, abs=0.05)


def test_a_long_track_is_whole_and_smooth_across_blocks(tmp_path):
    rows = follow(tmp_path, sail([(-200, 700, 88, 3, 60)], 240, fps=2, jitter_px=0.5), fps=2)[1]
    assert [int(row["frame"]) for row in rows] == list(range(1, 481))
    assert np.abs(column(rows, "speed_kn") - 3).max() < 0.1


def test_a_stopped_run_keeps_what_it_had(tmp_path, monkeypatch):
    from shiplab.tracking.ship_tracker import ShipTracker

    update = ShipTracker.update

    def stop_at(seconds, error):
        def stopping(self, time_s, *rest):
            if time_s >= seconds:
                raise error
            return update(self, time_s, *rest)

        monkeypatch.setattr(ShipTracker, "update", stopping)

    boxes = sail([(-200, 700, 88, 3, 60)], 120, fps=2)
    stop_at(20, KeyboardInterrupt)
    assert len(follow(tmp_path, boxes, fps=2)[1]) == 40
    stop_at(100, MemoryError)
    with pytest.raises(MemoryError):
        follow(tmp_path, boxes, fps=2)
    assert len(read_mot(tmp_path / "tracks.txt.partial")) >= 60


@needs_data
def test_sort_scores_as_published_on_tud_campus(tmp_path):
    folder = DATA / "mot" / "TUD-Campus"
    follow(tmp_path, folder / "det.txt", 25, camera=None, tracker="sort")
    scores = tracking_scores(read_mot(folder / "gt.txt"), read_mot(tmp_path / "tracks.txt"))
    assert scores["MOTA"] == pytest.approx(62.7, abs=2)


def test_a_reflection_that_passes_for_hull_at_first_is_not_read_as_speed():
    boxes, samples = sail([(-60, 900, 90, 7, 90)], 20), []
    for step, box in enumerate(boxes.boxes):
        lower_px = 20 * (step < 40)
        waterline = np.column_stack([box[0] + (box[2] - box[0]) * np.array([0.3, 0.5, 0.7]), np.full(3, box[3])])
        outline = Outline(box[::2], waterline + (0, lower_px), 10 if lower_px else 2) if step % 5 == 0 else None
        samples.append(
            Observation(step / 5, box, box + (0, 0, 0, 0.7 * lower_px), np.ones(4, bool), 0.4, True, outline)
        )
    assert hull_motion(samples, SHORE.exact()).speed_kn == pytest.approx(7, abs=0.4)
