import re
import shlex
import subprocess
import sys

import pytest

import shiplab
from shiplab.media.images import write_image
from support import ROOT, records, run

FIELDS = (
    "image box_px status heading_deg heading_sigma_deg reference aspect_deg bearing_deg range_m draft_m method "
    "score iou alternatives library message match"
)


def test_help_imports_no_numerical_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shiplab", "--help"], capture_output=True, text=True
    )
    assert "heading" in imports.stdout and not re.search(r"\b(numpy|numba|scipy|cv2|torch|h5py)\b", imports.stderr)


def test_every_public_name_imports_without_torch():
    script = (
        "import sys, shiplab; [getattr(shiplab, name) for name in shiplab.__all__]; sys.exit('torch' in sys.modules)"
    )
    assert len(shiplab.__all__) > 30 and subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_batch_goes_on_past_a_bad_file_and_exits_with_1(tmp_path, library_file, scene):
    write_image(tmp_path / "good.png", scene[2].mask())
    (tmp_path / "bad.png").write_text("hello")
    done = run("heading", "*.png", "--mask", "--library", library_file, "--json", cwd=tmp_path)
    assert done.returncode == 1
    assert [(record["image"], record["status"], " ".join(record)) for record in records(done)] == [
        ("bad.png", "error", FIELDS),
        ("good.png", "ok", FIELDS),
    ]
    (tmp_path / "headings.jsonl").write_text(done.stdout)
    assert "good.png" in shiplab.report(tmp_path).read_text()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("render nothing.obj", "no such file"),
        ("render cargo --step 0.0001", "limit of 36,000"),
        ("render cargo --step fine", "--step"),
        ("heading a.png --mask", "needs --library"),
        ("degrade a.png --noise -1", "--noise is -1"),
        ("track a.mp4", "cannot be opened"),
        ("simulate storm", "not a built-in scenario"),
    ],
)
def test_wrong_input_is_one_line_and_exit_2(tmp_path, command, cause):
    done = run(*command.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and cause in done.stderr
    assert not list(tmp_path.iterdir())


def refusal_under_2_gb(*arguments, cwd):
    resource = pytest.importorskip("resource")
    done = run(*arguments, cwd=cwd, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)))
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1
    return done.stderr


@pytest.mark.parametrize("side", [12_000, 60_000])
@pytest.mark.parametrize("command", ["segment", "detect", "dehaze"])
def test_an_oversized_picture_is_refused_under_a_2_gb_cap(tmp_path, command, side):
    with (tmp_path / "vast.pgm").open("wb") as file:
        file.truncate(file.write(b"P5 %d %d 255\n" % (side, side)) + side**2)
    assert "120,000,000" in refusal_under_2_gb(command, "vast.pgm", cwd=tmp_path)


@pytest.mark.parametrize(("option", "limit"), [(("--step", "0.00001"), "36,000"), (("--size", "100000"), "2,048")])
def test_an_oversized_library_is_refused_under_a_2_gb_cap(tmp_path, option, limit):
    assert limit in refusal_under_2_gb("render", "cargo", *option, cwd=tmp_path)


@pytest.mark.parametrize(("name", "faces"), [("huge.stl", 8_000_000), ("vast.stl", 60_000_000)])
def test_an_oversized_mesh_is_refused_under_a_2_gb_cap(tmp_path, name, faces):
    with (tmp_path / name).open("wb") as file:
        file.write(bytes(80) + faces.to_bytes(4, "little"))
        file.truncate(84 + 50 * faces)
    assert "5,000,000" in refusal_under_2_gb("render", name, cwd=tmp_path)


def test_degrade_runs_as_typed_in_an_empty_folder(tmp_path):
    done = run("degrade", "--noise", "0.4", cwd=tmp_path)
    assert "built-in cargo ship" in done.stderr and len(list((tmp_path / "degraded").glob("cargo-*.png"))) == 8


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_the_manuals_links_hold_and_its_examples_run(tmp_path, page):
    """`console` blocks are commands, `python` blocks are programs, and a `toml` block that opens `# NAME` is a file."""
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    for kind, block in re.findall(r"```(console|python|toml)\n(.*?)```", text, re.DOTALL):
        if kind == "toml":
            (tmp_path / block.split()[1]).write_text(block)
        elif kind == "python":
            done = subprocess.run([sys.executable, "-c", block], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        for line in re.findall(r"^\$ shiplab (.*)", block.replace("\\\n", ""), re.MULTILINE):
            done = run(*shlex.split(line, comments=True), cwd=tmp_path)
            assert done.returncode == 0, f"{line}: {done.stderr}"
