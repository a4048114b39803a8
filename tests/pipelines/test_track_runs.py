import json
import signal
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiplab
from shiplab.formats.mot import MotRows, read_mot
from shiplab.media.images import write_image
from shiplab.motion.states import ShipState
from shiplab.pipelines.monitor import Monitor
from shiplab.pipelines.track_files import Passages, cut_at_antimeridian
from shiplab.vision.detections import Detections
from shiplab.vision.segmenter import Segment
from support import SHORE, sail

BOXES = sail([(-200, 700, 88, 3, 60)], 200, fps=0.5)


def run(folder, boxes=BOXES, **options):
    return shiplab.track(None, folder, detections=boxes, **{"fps": 0.5, "pictures": False} | options)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # one may land in a finaliser
def test_a_signal_at_any_moment_leaves_no_hole(tmp_path, monkeypatch, request):
    """The signal comes at the nth call of any Python function, counted from the first frame."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    observe = Monitor.observe
    seen = []

    def signalled(nth, number):
        calls = 0

        def count(*_):
            nonlocal calls
            calls += 1
            if calls == nth and signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
                signal.raise_signal(number)

        def counted(self, *arguments):
            sys.settrace(count)
            observe(self, *arguments)
            seen.append(None)

        seen.clear()
        monkeypatch.setattr(Monitor, "observe", counted)
        tracer = sys.gettrace()
        try:
            return run(tmp_path), calls
        finally:
            sys.settrace(tracer)

    run(tmp_path)
    total = signalled(0, None)[1]
    lengths = set()
    for k, nth in enumerate(np.random.default_rng(0).integers(total // 10, total, 50)):
        result, _ = signalled(nth, (signal.SIGINT, signal.SIGTERM)[k % 2])
        assert read_mot(tmp_path / "tracks.txt").frames.tolist() == list(range(1, len(seen) + 1))
        assert len((tmp_path / "tracks.csv").read_text().splitlines()) == len(seen) + 1
        assert result.ships[0].last_s == 2 * (len(seen) - 1) and (len(seen) == 100 or not result.complete)
        lengths.add(len(seen))
    assert len(lengths) > 10 and not list(tmp_path.glob("*.partial"))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_killed_runs_rows_outlive_a_refused_run_and_a_good_one(tmp_path):
    (tmp_path / "tracks.csv.partial").write_text("hours of rows")
    write_image(tmp_path / "frames" / "1.png", np.zeros((50, 50, 3), np.uint8))
    with pytest.raises(shiplab.InputError, match="another shape"):
        shiplab.track(tmp_path / "frames", tmp_path, fps=1, camera=SHORE)
    run(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.partial")] == ["hours of rows"]


def test_a_second_run_into_the_folder_is_refused(tmp_path, monkeypatch):
    finish = Monitor.finish
    errors = []

    def intrude():
        with pytest.raises(shiplab.InputError) as refusal:
            run(tmp_path)
        errors.append(refusal.value)

    def interrupted(self):
        (other := threading.Thread(target=intrude)).start()
        other.join()
        return finish(self)

    monkeypatch.setattr(Monitor, "finish", interrupted)
    run(tmp_path)
    assert len(errors) == 1 and len(read_mot(tmp_path / "tracks.txt")) == 100


def test_a_users_file_is_kept_unless_forced(tmp_path):
    (tmp_path / "ships.csv").write_text("mine")
    with pytest.raises(shiplab.InputError, match="--force"):
        run(tmp_path)
    assert (tmp_path / "ships.csv").read_text() == "mine" and run(tmp_path, force=True).ships


def test_boxes_from_one_frame_in_twenty_are_tracked(tmp_path):
    boxes = sail([(-60, 600, 90, 7, 80)], 16, fps=1.25, jitter_px=0.4)
    sparse = MotRows(20 * boxes.frames - 19, boxes.ids, boxes.boxes, boxes.scores)
    [ship] = run(tmp_path, sparse, fps=25, camera=SHORE.exact()).ships
    assert ship.speed_kn == pytest.approx(7, abs=0.1) and len(read_mot(tmp_path / "tracks.txt")) == 381


@pytest.mark.parametrize(
    "text",
    [
        "3,7,10,20,30,40,0.5,-1,-1,-1",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n3,7,10,20,30,40,0.5,-1,-1,-1",
        "frame,id,x1,y1,x2,y2,score\n3,7,10,20,40,60,0.5",
        "# Frame;Track ID;X1;Y1;X2;Y2;Conf\n3;7;10;20;40;60;0,5",
        "confidence xmin ymin xmax ymax track_id frame\n0.5 10 20 40 60 7 3",
        "frame,id,cx,cy,w,h,class,conf\n3,7,25,40,30,40,8,0.5",
    ],
)
def test_a_header_says_what_the_columns_are(tmp_path, text):
    (tmp_path / "det.txt").write_text(text)
    rows = read_mot(tmp_path / "det.txt")
    assert [*rows.frames, *rows.ids, *rows.boxes[0], *rows.scores] == [3, 7, 8.5, 18.5, 38.5, 58.5, 0.5]


def test_sizes_under_a_header_of_corners_are_refused(tmp_path):
    (tmp_path / "det.txt").write_text("frame,id,x1,y1,x2,y2\n1,1,500,300,80,20")
    with pytest.raises(shiplab.InputError, match="line 2"):
        read_mot(tmp_path / "det.txt")


@given(st.lists(st.tuples(st.floats(179, 181), st.floats(-60, 60)), min_size=2, max_size=8))
def test_no_part_of_a_line_crosses_180_degrees(points):
    line = [((longitude + 180) % 360 - 180, latitude) for longitude, latitude in points]
    parts = cut_at_antimeridian(line)
    assert all(len(part) > 1 and np.abs(np.diff(part, axis=0)[:, 0]).max() <= 2 for part in parts)
    assert sum(map(len, parts)) == len(line) + 2 * (len(parts) - 1)


def test_a_ship_across_180_degrees_is_a_multi_line(tmp_path):
    camera = shiplab.Camera((1920, 1080), 2400.0, 20.0, None, 0.0, -3.0, 0.0, -16.8, 180.0).exact()
    run(tmp_path, sail([(-20, 600, 90, 8, 40)], 10), fps=5, camera=camera)
    [feature] = json.loads((tmp_path / "tracks.geojson").read_text())["features"]
    west, east = feature["geometry"]["coordinates"]
    assert feature["geometry"]["type"] == "MultiLineString" and (west[-1][0], east[0][0]) == (180, -180)


@pytest.mark.parametrize(("sure", "status", "speed_kn"), [(30, "uncertain", None), (151, "ok", 35)])
def test_a_summary_is_never_surer_than_its_rows(sure, status, speed_kn):
    passages = Passages(None, None, with_ais=False)
    for k in range(181):
        known = {"speed_kn": 35, "speed_sigma_kn": 1.5} if k < sure else {}
        passages.add(ShipState(k, k, None, 1, "ok" if known else "uncertain", "north", **known))
    [ship] = passages.summaries()
    assert (ship.status, ship.speed_kn, ship.speed_sigma_kn) == (status, speed_kn, speed_kn and 1.5)


def test_a_segmenter_may_be_a_function(tmp_path):
    def segmenter(image):
        shapes.append(image.shape)
        return [Segment(np.full(image.shape[:2], 255, np.uint8), 0, 0)]

    shapes = []
    for number in range(12):
        write_image(tmp_path / "frames" / f"{number}.png", np.full((90, 160, 3), 90, np.uint8))
    result = shiplab.track(
        tmp_path / "frames",
        tmp_path / "run",
        fps=5,
        detector=lambda image, least_score: Detections(np.array([[40.0, 40, 100, 55]]), np.array([0.9])),
        segmenter=segmenter,
        heading=False,
        pictures=False,
    )
    assert len(result.ships) == 1 and len(shapes) == 3
