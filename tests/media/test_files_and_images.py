import errno
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from shiplab import InputError
from shiplab.media import executor
from shiplab.media.files import atomic, expand, output_paths, write_csv
from shiplab.media.images import as_image, as_mask, percentiles, write_image


@pytest.fixture
def picture():
    ramp = np.linspace(0, 255, 601 * 333).reshape(333, 601)
    return np.dstack([ramp, ramp[::-1], 255 - ramp]).astype(np.uint8)


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="No space"), atomic(tmp_path / "a") as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_outputs_never_collide_or_replace_an_input(tmp_path):
    names = [path.name for path in output_paths(["x/a.jpg", "y/A.png", "a-2.png"], tmp_path, [".png"] * 3)]
    assert names == ["a.png", "A-3.png", "a-2.png"]
    (tmp_path / "b.png").touch()
    with pytest.raises(InputError, match="would be overwritten"):
        output_paths([tmp_path / "b.png"], tmp_path / ".." / tmp_path.name, [".png"])


def test_folders_patterns_and_bracketed_names_expand(tmp_path):
    for name in ("a.PNG", "b[1].png", "._a.png", "c.txt"):
        (tmp_path / name).touch()
    assert len(expand(tmp_path, {".png"})) == 2
    assert expand([tmp_path / "b[1].png", tmp_path / "b*"], {".png"}) == [str(tmp_path / "b[1].png")]


def test_formulas_stay_text_in_csv_and_negative_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": "=1+1", "east": -3.5, "none": None}])
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "'=1+1,-3.5,"


def test_batches_keep_their_order_nest_and_raise(monkeypatch):
    monkeypatch.setenv("SHIPLAB_THREADS", "3")
    assert executor.run(lambda n: sum(executor.run(abs, range(n))), range(30)) == [sum(range(n)) for n in range(30)]
    with pytest.raises(ZeroDivisionError):
        executor.run(lambda n: 1 / n, [2, 1, 0])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "CMYK"])
def test_colour_modes_and_foreign_paths_read_alike(tmp_path, picture, mode):
    path = tmp_path / "船 é" / "ø.tif"
    path.parent.mkdir()
    Image.fromarray(picture).convert(mode).save(path)
    assert np.array_equal(as_image(path), picture)


def test_sixteen_bit_grey_reads_as_eight(tmp_path, picture):
    Image.fromarray(picture[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert np.array_equal(as_image(tmp_path / "a.png")[..., 1], picture[..., 0])


def test_exif_rotation_is_applied(tmp_path, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert np.abs(as_image(tmp_path / "a.jpg") - picture.astype(int)).mean() < 1


def test_damaged_and_oversized_images_are_refused_by_name(tmp_path, picture):
    write_image(tmp_path / "a.png", picture)
    whole = (tmp_path / "a.png").read_bytes()
    (tmp_path / "cut.png").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"cut\.png: cannot be read"):
        as_image(tmp_path / "cut.png")
    for side in (12_000, 60_000):
        header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
        (tmp_path / "big.png").write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
        with pytest.raises(InputError, match="120,000,000 pixels"):
            as_image(tmp_path / "big.png")


def test_a_photo_is_not_taken_for_a_mask(picture):
    with pytest.raises(InputError, match="looks like a photo"):
        as_mask(picture[..., 0])


def test_working_ahead_keeps_order_raises_in_place_and_stops_when_left(monkeypatch):
    monkeypatch.setenv("SHIPLAB_THREADS", "2")
    made = []

    def numbers():
        for number in range(50):
            made.append(number)
            yield number
        raise InputError("the end")

    assert next(executor.ahead(numbers(), 3)) == 0 and len(made) <= 4
    early = executor.ahead(numbers(), 3)
    assert [next(early) for _ in range(50)] == list(range(50))
    with pytest.raises(InputError, match="the end"):
        next(early)


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 7, 3), (40, 33)])
def test_counted_percentiles_are_numpys(shape):
    levels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    percents = [0, 0.1, 50, 99.9, 100]
    assert percentiles(levels, percents) == pytest.approx(np.percentile(levels, percents))
