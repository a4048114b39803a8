import http.server
import shutil
import struct
import threading
import time
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiplab import Camera, InputError
from shiplab.media.frame_times import FrameTimes
from shiplab.media.images import write_image
from shiplab.media.video import Video, is_video, source_name, video_writer
from support import remux


def write(path, times, size=(96, 64)):
    rng = np.random.default_rng(0)
    with video_writer(path, 24000 / 1001) as add:
        for time_s in times:
            image = rng.integers(0, 60, (*size[::-1], 3), np.uint8)
            image[:16, :16] = (250, 40, 40)
            add(image, time_s)
    return path


@pytest.mark.parametrize(
    "times",
    [
        np.arange(48) * 1001 / 24000,
        np.cumsum([0] + [0.02, 0.07, 0.04] * 12),
        np.delete(np.arange(50) / 25, range(10, 30)),
    ],
    ids=["23.976 fps", "variable rate", "dropped frames"],
)
def test_times_come_from_timestamps(tmp_path, times):
    video = Video(write(tmp_path / "a.mp4", times))
    assert [frame.time_s for frame in video] == pytest.approx(times, abs=1e-3)
    assert video.loss is None


def test_odd_sizes_and_colours_survive(tmp_path):
    frame = next(iter(Video(write(tmp_path / "a.mp4", [0, 0.04], (61, 33)))))
    assert frame.image.shape == (33, 61, 3)
    assert frame.image[4, 4] == pytest.approx((250, 40, 40), abs=10)


def test_a_rotation_tag_turns_the_picture(tmp_path):
    data = bytearray(write(tmp_path / "a.mp4", [0, 0.04]).read_bytes())
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", 0, 65536, 0, -65536, 0)  # a quarter turn clockwise, as phones write it
    (tmp_path / "a.mp4").write_bytes(data)
    frame = next(iter(Video(tmp_path / "a.mp4")))
    assert frame.grey.shape == (96, 64)
    assert frame.image[4, -4, 0] > 200
    assert frame.scaled((32, 48))[2, -2, 0] > 200


def test_a_truncated_file_keeps_what_decodes_and_reports_the_loss(tmp_path):
    remux(write(tmp_path / "a.mp4", np.arange(100) / 25), tmp_path / "b.mp4", movflags="faststart")
    for name in "ab":
        data = (tmp_path / f"{name}.mp4").read_bytes()
        (tmp_path / f"{name}.mp4").write_bytes(data[: len(data) // 2])
    video = Video(tmp_path / "b.mp4")
    assert 30 < len(list(video)) < 70
    assert "truncated" in video.loss
    with pytest.raises(InputError, match="cut short"):
        Video(tmp_path / "a.mp4")


def test_a_folder_of_frames_is_in_numeric_order_and_needs_a_rate(tmp_path):
    for number in (1, 2, 10):
        write_image(tmp_path / f"f{number}.png", np.full((8, 8), number, np.uint8))
    assert [(f.time_s, f.grey[0, 0]) for f in Video(tmp_path, 2)] == [(0, 1), (0.5, 2), (1, 10)]
    with pytest.raises(InputError, match="--fps"):
        Video(tmp_path)


def test_a_name_with_a_colon_is_a_file_and_not_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(write(tmp_path / "a.mp4", [0, 0.04]), "cam:1.mp4")
    assert len(list(Video("cam:1.mp4"))) == 2


def encode(path, count=12, rate=5, container=None, codec="libx264", size=(96, 64), aspect=None, title=None):
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, rate, {"x265-params": "log-level=none"} if codec == "libx265" else {})
        stream.width, stream.height = size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if title:
            file.metadata["title"] = title
        for number in range(count):
            image = np.full((*size[::-1], 3), 8 * number, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        file.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.m2ts", "libx264")])
def test_bare_video_is_timed_at_its_codecs_own_rate(tmp_path, name, codec):
    video = Video(encode(tmp_path / name, codec=codec))
    assert is_video(name) and video.fps == 5
    assert [frame.time_s for frame in video] == pytest.approx(np.arange(12) / 5)
    assert video.loss is None


def test_video_that_states_no_rate_asks_for_one(tmp_path):
    mjpeg = encode(tmp_path / "a.mjpeg", codec="mjpeg")
    with av.open(str(encode(tmp_path / "a.hevc", codec="libx265"))) as file:
        pictures = list(file.decode())
    with av.open(str(tmp_path / "b.hevc"), "w") as file:
        stream = file.add_stream("libx265", 5, {"x265-params": "log-level=none:vui-timing-info=0"}, width=96, height=64)
        for picture in [*pictures, None]:
            file.mux(stream.encode(picture))
    for path in (mjpeg, tmp_path / "b.hevc"):
        with pytest.raises(InputError, match="Pass --fps"):
            Video(path)
        assert [frame.time_s for frame in Video(path, 4)] == pytest.approx(np.arange(12) / 4)


@contextmanager
def mjpeg_camera(period_s, count):
    picture = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8))[1].tobytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cam")
            self.end_headers()
            start_s = time.monotonic()
            for number in range(count):
                time.sleep(max(start_s + number * period_s - time.monotonic(), 0))
                head = b"--cam\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
                self.wfile.write(head + picture + b"\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/cam?password=secret"


def test_a_live_stream_without_timestamps_is_timed_as_it_arrives_however_late_it_is_read():
    with mjpeg_camera(0.25, 11) as address:
        video = Video(address)
        time.sleep(1.2)
        times = [frame.time_s for frame in video]
    assert len(times) == 11 and np.median(np.diff(times)) == pytest.approx(0.25, rel=0.3)
    assert "as they arrived" in video.notes[0]


def test_a_download_without_timestamps_is_not_taken_for_a_live_stream():
    with mjpeg_camera(0, 30) as address, pytest.raises(InputError, match=r"^http://127.0.0.1:\d+: .*Pass --fps"):
        Video(address)


@given(st.integers(0, 29), st.integers(1, 3), st.sampled_from([-9e4, -40.0, 40.0, 37_600.0]))
def test_wild_timestamps_move_no_other_frame(first, run, by_s):
    true = np.arange(30) / 5
    stamps = true + 1000
    stamps[first : first + (run if 0 < first < 26 else 1)] += by_s
    times = FrameTimes(zip(stamps.tolist(), range(30), strict=True), 0.2)
    assert [time_s for time_s, _ in times] == pytest.approx(true, abs=1e-6)
    assert times.mended


def test_a_clock_set_back_runs_on_and_a_real_gap_stays():
    stamps = [5.0, 5.2, 5.4, 1.0, 1.2, 1.4, 61.4, 61.6, 61.8]
    times = [time_s for time_s, _ in FrameTimes(zip(stamps, stamps, strict=True), 0.2)]
    assert times == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1.0, 61.0, 61.2, 61.4])


def test_pixels_come_out_square_and_a_camera_for_the_stored_frame_follows(tmp_path):
    frame = next(iter(Video(encode(tmp_path / "a.mp4", size=(48, 64), aspect=Fraction(2)))))
    assert frame.image.shape[:2] == frame.grey.shape == (64, 96)
    shown = Camera((96, 64), 100.0, 10.0)
    for camera in (shown, Camera((48, 64), (50.0, 100.0), 10.0), Camera((48, 64), 50.0, 10.0)):
        assert frame.square_camera(camera).matrix == pytest.approx(shown.matrix)


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = encode(tmp_path / "a.avi", codec="mpeg4", title="TITLE!")
    path.write_bytes(path.read_bytes().replace(b"TITLE!", "摄像头".encode("gbk")))
    assert len(list(Video(path))) == 12


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:secret@10.0.0.2:554/live", "rtsp://10.0.0.2:554"),
        ("rtsp://cam.local/user=admin_password=secret.sdp", "rtsp://cam.local"),
        ("http://[::1]:81?pwd=secret#secret", "http://[::1]:81"),
        ("rtsp://admin:se@cret@cam/live", "rtsp://cam"),
        ("rtsp://admin:1234/5@cam/live", "rtsp://..."),
        ("http://cam/live?pwd=a@secret", "http://..."),
        ("rtsp:/admin:secret@cam/live", "rtsp://..."),
        ("clips/a@b.mp4", "clips/a@b.mp4"),
    ],
)
def test_an_address_is_named_by_scheme_host_and_port_alone(address, name):
    assert source_name(address) == name
