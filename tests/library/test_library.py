import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

import shiplab
from shiplab import InputError, Pose
from shiplab.evaluation.raycast import raycast_mask
from shiplab.media.images import write_image
from support import off_deg


@pytest.fixture
def copy(library_file, tmp_path):
    return shutil.copy(library_file, tmp_path / "copy.h5")


@pytest.mark.parametrize(("name", "height_m"), [("cargo", 0.5), ("sailboat", 0.5), ("yacht", 50)])
def test_every_heading_stays_in_frame(name, height_m):
    library = shiplab.build_library(shiplab.builtin_ship(name), step_deg=5, camera_height_m=height_m)
    union = np.any([library.template(index) for index in range(len(library))], axis=0)
    assert not (union[[0, -1]].any() or union[:, [0, -1]].any())
    assert max(union.any(0).mean(), union.any(1).mean()) > 0.45


def test_templates_are_the_stretched_frame_and_plain_h5py_reads_them(library, library_file):
    with h5py.File(library_file) as file:
        start, stop = file["templates/offsets"][137:139]
        switches = np.bincount(file["templates/runs"][start:stop], minlength=512 * 512 + 1)
        aspect = file["templates/aspects_deg"][137]
    expected = raycast_mask(library.mesh, library.camera.resized((512, 512)), Pose.from_aspect(aspect, 300))
    assert np.array_equal(np.cumsum(switches)[:-1].reshape(512, 512) % 2 * 255, expected)


def test_a_file_holds_everything_and_its_cache_can_be_rebuilt(library, copy):
    with h5py.File(copy, "r+") as file:
        del file["cache"]
    loaded = shiplab.load_library(copy)
    assert (loaded.camera, loaded.mesh.decisions) == (library.camera, library.mesh.decisions)
    assert np.array_equal(loaded.mesh.surface.colors, library.mesh.surface.colors)
    assert np.array_equal(loaded.fit_index.sketches, library.fit_index.sketches)


def test_truncated_foreign_newer_and_corrupt_files_say_which(copy, tmp_path):
    (tmp_path / "cut.h5").write_bytes(copy.read_bytes()[:90_000])
    (tmp_path / "text.h5").write_text("hello")
    h5py.File(tmp_path / "other.h5", "w").close()
    with h5py.File(shutil.copy(copy, tmp_path / "new.h5"), "r+") as file:
        file.attrs["format_version"] = 2
    with h5py.File(copy, "r+") as file:
        file["templates/runs"][5] = 2**31
    causes = {
        "cut": "truncated",
        "text": "not a shiplab",
        "other": "not a shiplab",
        "new": "Upgrade",
        "copy": "damaged",
        "none": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            shiplab.load_library(tmp_path / f"{name}.h5")


def test_a_build_killed_half_way_leaves_the_old_file(copy):
    script = (
        "import os, sys, shiplab; os.fsync = lambda _: os._exit(9); shiplab.render('cargo', sys.argv[1], step_deg=90)"
    )
    assert subprocess.run([sys.executable, "-c", script, copy]).returncode == 9
    assert len(shiplab.load_library(copy)) == 720


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace open files")
def test_a_reader_is_undisturbed_by_a_rebuild(copy):
    with h5py.File(copy) as reader:
        shiplab.render("cargo", copy, step_deg=90)
        assert len(reader["templates/aspects_deg"][()]) == 720
    assert len(shiplab.load_library(copy)) == 4


def test_a_place_that_cannot_be_written_is_named(library, copy):
    with pytest.raises(InputError, match="cannot be written"):
        shiplab.save_library(library, copy / "inside-a-file.h5")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"step_deg": 0.001}, "36,000 templates"), ({"size_px": 500}, "multiple of 16"), ({"range_m": 100}, "inside")],
)
def test_limits_are_named(cargo, options, cause):
    with pytest.raises(InputError, match=cause):
        shiplab.build_library(cargo, **options)


def test_export_then_import_is_lossless(cargo, tmp_path):
    library = shiplab.build_library(cargo, step_deg=22.5)
    back = shiplab.import_library(
        shiplab.export_library(library, tmp_path / "masks"), tmp_path / "a.h5", zero="bow", direction="cw"
    )
    assert np.array_equal(back.runs, library.runs) and np.array_equal(back.aspects_deg, library.aspects_deg)
    with pytest.raises(InputError, match="no mesh"):
        shiplab.heading(library.template(3), tmp_path / "a.h5", mask=True)


def test_imported_angles_follow_zero_and_direction(library, tmp_path):
    for angle in range(0, 361, 30):
        write_image(tmp_path / f"{angle:03d},0.png", library.template((180 - angle) % 360 * 2))
    imported = shiplab.import_library(tmp_path, zero="stern", direction="ccw")
    [result] = shiplab.heading(library.template(120), imported, mask=True, method="ms-ssim")
    assert len(imported) == 12 and off_deg(result.aspect_deg, 60) == 0
    (tmp_path / "notes.png").touch()
    with pytest.raises(InputError, match="not named by an angle"):
        shiplab.import_library(tmp_path, zero="bow", direction="cw")
