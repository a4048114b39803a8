import csv
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiplab
from shiplab import InputError
from shiplab.ais.nmea import nmea_lines
from shiplab.formats.nmea import Target, target_sentences
from shiplab.geometry.camera_file import camera_to_toml
from shiplab.geometry.site import KNOT_M_S, to_geographic
from shiplab.media.live_camera import StreamClock
from shiplab.media.video import Video
from shiplab.motion.states import COLUMNS, ShipState
from shiplab.pipelines.plotter import Plotter
from shiplab.pipelines.watch_files import watch_folder
from shiplab.vision.detections import Detections
from support import SHORE, true_box

CAMERA = SHORE.resized((640, 360)).exact()
SPEED_KN = 8.0
MMSI = 211_000_001


def place_m(time_s):
    return np.array([[-60 + SPEED_KN * KNOT_M_S * time_s, 300.0]])


def picture(time_s):
    left, _, right, bottom = true_box(CAMERA, *place_m(time_s)[0], 90, 30)
    image = np.full((360, 640, 3), 150, np.uint8)
    image[round(bottom) - 20 : round(bottom), round(left) : round(right)] = 10
    return image


def dark_box(image, least_score):
    x, y, width, height = cv2.boundingRect((image[..., 0] < 60).astype(np.uint8))
    return Detections(np.array([[x, y, x + width, y + height]]) - 0.5, np.array([0.95]))


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, limit_s=60):
    end_s = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < end_s
        time.sleep(0.05)


def rows_in(folder):
    return [
        row for path in sorted(folder.glob("tracks-*.csv")) for row in csv.DictReader(path.read_text().splitlines())
    ]


@contextmanager
def http_camera(start_s, drop_after_s=None):
    """Sends MJPEG at 10 frames a second, and hangs up on its first client after a while."""
    drops = [drop_after_s] if drop_after_s else []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(401 if "wrong" in self.path else 200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cam")
            self.end_headers()
            end_s = time.time() + (drops.pop() if drops else 100)
            with suppress(OSError):
                while time.time() < end_s and "wrong" not in self.path:
                    jpeg = cv2.imencode(".jpg", picture(time.time() - start_s))[1].tobytes()
                    head = b"--cam\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")
                    time.sleep(0.1)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/video?password=secret"
        server.shutdown()


def untimed_report(time_s):
    latitude, longitude = to_geographic((54, 8), place_m(time_s))[0]
    fields = {
        "type": 1,
        "mmsi": MMSI,
        "lat": latitude,
        "lon": longitude,
        "speed": SPEED_KN,
        "course": 90,
        "heading": 90,
    }
    return nmea_lines(0, fields)[0].rpartition("\\")[2].encode()


def test_it_outlasts_a_dropped_stream_and_a_restart_appends_with_new_ids(tmp_path):
    start_s, messages, states, ais_port = time.time(), [], [], free_port(socket.SOCK_DGRAM)
    with http_camera(start_s, 5) as url, socket.socket(type=socket.SOCK_DGRAM) as plotter:
        plotter.bind(("127.0.0.1", 0))

        def on_ships(ships):
            states.extend(ships)
            plotter.sendto(untimed_report(time.time() - start_s), ("127.0.0.1", ais_port))

        given = {"camera": CAMERA, "detector": dark_box, "on_ships": on_ships, "on_message": messages.append}
        nmea = f"udp://127.0.0.1:{plotter.getsockname()[1]}"
        shiplab.watch(url, tmp_path, ais=f"udp://:{ais_port}", nmea=nmea, duration_s=15, **given)
        first = list(states)
        status = json.loads((tmp_path / "status.json").read_text())
        shiplab.watch(url, tmp_path, duration_s=5, **given)
        assert plotter.recv(100).startswith(b"$RATTM,00,")
    assert (first[-1].speed_kn, first[-1].mmsi) == (pytest.approx(SPEED_KN, abs=1.5), MMSI)
    assert len({(int(state.time_s), state.track_id) for state in first}) == len(first)
    assert min(state.track_id for state in states[len(first) :]) > max(state.track_id for state in first)
    assert [float(row["time_s"]) for row in rows_in(tmp_path)] == [state.time_s for state in states]
    assert tuple(rows_in(tmp_path)[0]) == COLUMNS
    assert (status["state"], status["video"]["reconnections"]) == ("stopped", 1)
    assert any("is back" in message for message in messages)
    assert cv2.imread(str(tmp_path / "latest.jpg")).shape == (360, 640, 3)
    assert "secret" not in str([messages, status])


def test_a_wrong_password_ends_it_at_once(tmp_path):
    with http_camera(0) as url, pytest.raises(InputError, match="password") as error:
        shiplab.watch(url + "-wrong", tmp_path, detector=dark_box, duration_s=30)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("clip.mp4", {}, "use shiplab track"),
        (None, {"nmea": "udp://127.0.0.1:1"}, "need a --camera with latitude_deg"),
        (None, {"camera": CAMERA, "nmea": "tcp://127.0.0.1:1"}, "udp://HOST:PORT"),
        (None, {"camera": CAMERA, "ais": "tcp://127.0.0.1"}, "tcp://HOST:PORT"),
        (None, {"camera": CAMERA, "ais": "missing.nmea"}, "no file"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_written(tmp_path, url, options, cause):
    with pytest.raises(InputError, match=cause):
        shiplab.watch(url or f"rtsp://127.0.0.1:{free_port()}/a", tmp_path / "out", detector=dark_box, **options)
    assert not (tmp_path / "out").exists()


def state(track_id, time_s=4e9, **more):
    return ShipState(1, time_s, None, track_id, "ok", "north", 100.0, 200.0, 54.0, 8.0, 7.0, 0.1, 90.0, **more)


def test_tables_turn_over_at_midnight_and_survive_a_torn_row_and_a_lost_status(tmp_path):
    midnight_s = 86_400 * 50_000
    with watch_folder(tmp_path, (), False) as folder:
        folder.append([state(7, midnight_s - 1), state(3, midnight_s)])
    with sorted(tmp_path.glob("*.csv"))[1].open("a") as file:
        file.write("12,43")
    with watch_folder(tmp_path, (), False) as folder:
        assert folder.next_id == 8
        folder.append([state(8, midnight_s + 1)])
    assert [row["track_id"] for row in rows_in(tmp_path)] == ["7", "3", None, "8"]


@pytest.mark.parametrize("name", ["status.json", "latest.jpg", "tracks-2106-11-24.csv"])
def test_foreign_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text(",".join(COLUMNS) + "\r\n")
    with pytest.raises(InputError, match="--force"), watch_folder(tmp_path, (), False):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [name]


@given(st.floats(-89, 89), st.floats(-180, 180), st.floats(0, 360), st.floats(0, 86_400), st.text(max_size=40))
def test_another_parser_reads_the_targets(latitude, longitude, course, time_s, name):
    pynmea2 = pytest.importorskip("pynmea2")
    lines = target_sentences(Target(7, name, "T", time_s, -1852.0, -1852.0, latitude, longitude, 12.34, course))
    assert all(len(line) <= 82 and line.isascii() and line.count("\n") == 1 for line in lines)
    ttm, tll = (pynmea2.parse(line, check=True) for line in lines)
    assert (ttm.target_number, ttm.status, ttm.dist_unit, tll.target_status, len(ttm.data)) == (7, "T", "N", "T", 15)
    assert list(map(float, (ttm.distance, ttm.bearing, ttm.speed))) == [1.414, 225, 12.3]
    assert abs((float(ttm.cog) - course + 180) % 360 - 180) < 0.051 and ttm.cog < 360
    assert (tll.latitude, tll.longitude) == pytest.approx((latitude, longitude), abs=1e-6)
    clock = ttm.timestamp
    assert abs((clock.hour * 3600 + clock.minute * 60 + clock.second - time_s + 2) % 86_400 - 2) < 1.01


def test_targets_keep_their_numbers_and_are_reported_lost():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        plotter = Plotter(f"udp://:{receiver.getsockname()[1]}", print)
        plotter.send([state(500), state(600, name="A,B*")])
        plotter.send([state(600), state(700)])
        plotter.close()
        fields = [receiver.recv(100).decode().split(",") for _ in range(14)][::2]
    assert [" ".join((row[1], row[11], row[12])) for row in fields] == [
        *("00 500 CAMERA T", "01 600 A B T"),
        *("00 500 CAMERA L", "01 600 CAMERA T", "02 700 CAMERA T"),
        *("01 600 CAMERA L", "02 700 CAMERA L"),
    ]


@pytest.mark.parametrize("rate", [1.0, 1.001, 0.999])
def test_frames_keep_their_spacing_and_follow_the_wall_clock(rate):
    true_s = np.arange(20_000) / 10
    arrivals_s = np.maximum.accumulate(true_s + np.random.default_rng(0).exponential(0.05, len(true_s)))
    stamps_s = true_s * rate - 5000 * (true_s > 1000)
    clock, errors_s = StreamClock(), []
    for arrival_s, stamp_s, time_s in zip(arrivals_s, stamps_s, true_s, strict=True):
        clock.add(arrival_s, stamp_s)
        errors_s.append(clock.time_s(stamp_s, arrival_s) - time_s)
    assert np.percentile(np.abs(errors_s), 99) < 0.015 and np.abs(errors_s).max() < 0.3


def test_a_frame_that_was_held_up_is_dropped_and_stamps_at_the_wrong_rate_are_given_up():
    clock = StreamClock()

    def time_s(arrival_s, stamp_s):
        clock.add(arrival_s, stamp_s)
        return clock.time_s(stamp_s, arrival_s)

    assert [time_s(100, 0), time_s(101, 1), time_s(107, 2), time_s(107, 7)] == [100, 101, None, 107]
    assert [time_s(107 + n, 7 + n / 5) for n in range(1, 41)][-1] == 147


def publish(url, scene, stop):
    """Send a looping clip to the server in real time, whenever the server is there."""
    while not stop.wait(0.1):
        with (
            suppress(av.FFmpegError, OSError),
            av.open(url, "w", "rtsp", {"rtsp_transport": "tcp", "timeout": "3000000"}) as output,
        ):
            stream = output.add_stream("libx264", 5, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
            stream.height, stream.width = scene[0].shape[:2]
            first = int(time.time() * 5)
            while not stop.wait(0.2 - time.time() % 0.2):
                now = round(time.time() * 5)
                frame = av.VideoFrame.from_ndarray(scene[now % len(scene)], "rgb24")
                frame.pts, frame.time_base = now - first, Fraction(1, 5)
                output.mux(stream.encode(frame))


def serve_ais(server, dropped, stop):
    server.settimeout(0.2)
    while not stop.is_set():
        with suppress(OSError), server.accept()[0] as client:
            while not stop.is_set() and not dropped.wait(0.3):
                client.sendall(untimed_report(0))


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs the mediamtx RTSP server")
def test_a_real_rtsp_server_that_is_stopped_stalled_and_restarted(tmp_path):
    """Set SHIPLAB_RTSP_OUTAGES for a longer run."""
    outages, port, run = int(os.environ.get("SHIPLAB_RTSP_OUTAGES", 3)), free_port(), tmp_path / "run"
    others = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    (tmp_path / "server.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths:\n  all_others:\n"
    )
    made = shiplab.simulate("sunny", tmp_path / "scene", duration_s=4, fps=5)
    scene = [frame.scaled((640, 360)) for frame in Video(made.videos[0])]
    scene += scene[::-1]
    (tmp_path / "cam.toml").write_text(camera_to_toml(shiplab.load_camera(made.folder / "camera.toml")))
    stop, dropped, url = threading.Event(), threading.Event(), f"rtsp://127.0.0.1:{port}/secret"
    with ExitStack() as stack:

        def started(command, **options):
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **options))
            stack.callback(process.kill)
            return process

        def status():
            return json.loads((run / "status.json").read_text()) if (run / "status.json").exists() else {"state": None}

        stack.callback(stop.set)
        ais = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=serve_ais, args=(ais, dropped, stop), daemon=True).start()
        threading.Thread(target=publish, args=(url, scene, stop), daemon=True).start()
        server = started(["mediamtx", "server.yml"], stdout=subprocess.DEVNULL)
        options = ["--camera", "cam.toml", "--ais", f"tcp://:{ais.getsockname()[1]}", "--json", "-o", run]
        out, err = (stack.enter_context((tmp_path / name).open("w")) for name in ("out", "err"))
        watcher = started([sys.executable, "-m", "shiplab", "watch", url, *options], stdout=out, stderr=err)
        for outage in range(outages + 1):
            count = len(rows_in(run))
            until(lambda count=count: status()["state"] == "ok" and len(rows_in(run)) > count + 6, 120)
            if outage == outages:
                break
            dropped.set()
            server.send_signal((signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL)[outage % 3])
            until(lambda: not status()["video"]["up"] and not status()["ais"]["up"] and status()["state"] == "no_video")
            dropped.clear()
            if outage % 3 == 1:
                server.send_signal(signal.SIGCONT)
            else:
                server.wait()
                server = started(["mediamtx", "server.yml"], stdout=subprocess.DEVNULL)
        watcher.terminate()
        assert watcher.wait(30) == 0
    said = (tmp_path / "err").read_text()
    assert said.count(f"{port}: is back") >= outages <= status()["ais"]["reconnections"] and "secret" not in said
    printed = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [(float(row["time_s"]), int(row["track_id"])) for row in rows_in(run)] == [
        (row["time_s"], row["track_id"]) for row in printed
    ]
