import shutil
import struct

import numpy as np
import pytest

from shiplab import InputError
from shiplab.media.images import write_image
from shiplab.media.video import Video, video_writer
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
