"""Every command, run beside foreign files that are named like its outputs, leaves them byte for byte."""

import functools
import http.server
import shlex
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import typer

import shiplab
from shiplab import InputError
from shiplab.cli.main import app
from shiplab.evaluation.guarded import written_by
from shiplab.media import executor
from shiplab.media.images import as_image, write_image
from shiplab.media.video import video_writer
from support import ROOT, remux

OLD = ROOT / "tests" / "fixtures" / "0.1.0"
SMALL = "--step 180 --size 64"
DETECTOR = "--detector ../in/detector.onnx"

# These are run to learn what they write.
QUICK = [
    f"render tug {SMALL}",
    f"render tug barge {SMALL} -o fleet",
    f"render tug {SMALL} --frames frames --quality draft",
    "heading ../in/mask.png --mask --library ../in/library.h5 --overlay .",
    "track --detections ../in/det.txt --fps 2 --camera ../in/camera.toml -o .",
    f"track ../in/clip.mp4 {DETECTOR} -o .",
    "calibrate ../in/sea.png --camera ../in/camera.toml --horizon -o camera.toml",
    "simulate sunny --duration 1 --fps 1 --quality draft -o .",
    "dataset tug --count 2 --size 128 96 --quality draft --format yolo -o .",
    "degrade ../in/sea.png ../in/clip.mp4 --blur 1 -o .",
    "enhance ../in/sea.png --step gain -o .",
    "dehaze ../in/sea.png --method stretch -o .",
    "segment ../in/mask.png --segmenter ../in/segmenter.onnx -o .",
    f"detect ../in/mask.png {DETECTOR} -o .",
    "report ../in/headings.jsonl -o .",
    "library export ../in/library.h5 -o .",
    "library import ../in/masks --zero bow --direction cw --size 64 -o a.h5",
    "benchmark segment --data ../in/set --segmenter ../in/segmenter.onnx -o .",
]
# These take too long for that, and are only started.
SLOW = {
    "demo -o .": ["cargo.h5", "cargo.preview.png", "camera.toml", "photo.jpg", "overlay/photo.png"],
    f"watch http://127.0.0.1:1/ --duration 1 {DETECTOR} -o .": ["status.json", "latest.jpg"],
    "benchmark all -o .": ["report.html", "speed/results.json", "heading/gallery.jpg"],
    **{
        f"benchmark {name} -o .": [pattern.replace("*", "a").replace("[0-9]", "1") for pattern in written_by(name)]
        for name in ("heading", "dehaze", "detect", "track", "speed")
    },
    **{
        f"train {name} -o a.onnx": ["a.onnx", "a.checkpoint.safetensors"]
        for name in ("segmenter", "detector", "dehazer", "viewpoint")
    },
}
WRITE_NOTHING_NEW = {"ais", "library info", "train weights"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    inputs = shutil.copytree(OLD, tmp_path_factory.mktemp("commands") / "in")
    mask = as_image(OLD / "mask.png")
    sea = np.full_like(mask, (200, 215, 230))
    sea[190:] = (40, 70, 100)
    write_image(inputs / "sea.png", sea)
    for name in ("masks/0.png", "masks/90.png", "set/images/a.png", "set/masks/a.png"):
        write_image(inputs / name, mask)
    with video_writer(inputs / "clip.mp4", 5) as write:
        for frame in range(10):
            write(np.roll(mask, 2 * frame, axis=1), frame / 5)
    (inputs / "det.txt").write_text("".join(f"{n},-1,{200 + 4 * n},190,80,20,1\n" for n in range(1, 17)))
    return inputs.parent


@pytest.fixture
def enter(root, monkeypatch):
    def new_folder():
        (folder := root / f"run{len(list(root.iterdir()))}").mkdir()
        monkeypatch.chdir(folder)

    return new_folder


def shell(line):
    assert not app(shlex.split(line), standalone_mode=False)


def contents():
    files = (path for path in Path().rglob("*") if path.is_file() and ".shiplab" not in path.parts)
    return {path.as_posix(): path.read_bytes() for path in files}


def check_refusals(line, names, enter):
    """Each kind of output alone, and then a random half of them."""
    kinds = {(Path(name).parent, Path(name).suffix, Path(name).stem.strip("0123456789.")): name for name in names}
    half = np.random.default_rng(0).permutation(names)[: len(names) // 2 + 1].tolist()
    for planted in [[name] for name in kinds.values()] + [half]:
        enter()
        foreign = {name: f"my own {name}".encode() for name in planted}
        for name, text in foreign.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text)
        with pytest.raises(InputError, match=r"--force|Choose another"):
            shell(line)
        assert contents() == foreign


def test_every_command_is_tried_here():
    def names(group, prefix=""):
        for name, command in group.commands.items():
            yield from names(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]

    lines = [*QUICK, *SLOW, *WRITE_NOTHING_NEW]
    assert not [name for name in names(typer.main.get_command(app)) if not any(x.startswith(name) for x in lines)]


@pytest.mark.parametrize("line", QUICK)
def test_a_command_replaces_its_own_files_and_with_force_any(line, enter):
    enter()
    shell(line)
    shell(line)
    names = sorted(contents())
    check_refusals(line, names, enter)
    Path("notes.txt").write_text("mine")
    shell(f"{line} --force")
    assert contents().pop("notes.txt") == b"mine"
    assert not [name for name, text in contents().items() if text.startswith(b"my own")]


@pytest.mark.parametrize("line", SLOW)
def test_a_long_command_refuses_before_it_starts(line, enter, monkeypatch):
    if line.startswith("train"):
        pytest.importorskip("torch")
    monkeypatch.setattr(executor, "_spread", lambda *arguments: pytest.fail("the work started"))
    check_refusals(line, SLOW[line], enter)


@pytest.mark.parametrize(
    ("source", "name", "line"),
    [
        ("sea.png", "sea.png", "dehaze sea.png --method stretch -o ."),
        ("mask.png", "mask.png", "heading . --mask --library ../in/library.h5 --overlay ."),
        ("det.txt", "tracks.txt", "track --detections tracks.txt --fps 2 -o ."),
        ("camera.toml", "camera.toml", "calibrate ../in/sea.png --camera camera.toml --horizon -o camera.toml"),
    ],
)
def test_not_even_force_replaces_an_input(root, enter, source, name, line):
    enter()
    shutil.copy(root / "in" / source, name)
    with pytest.raises(InputError, match="is an input"):
        shell(f"{line} --force")
    assert contents() == {name: (root / "in" / source).read_bytes()}


def test_a_report_leaves_the_photo_that_its_records_are_named_after(root, enter):
    enter()
    shutil.copy(OLD / "mask.png", "ship.png")
    shutil.copy(OLD / "headings.jsonl", "ship.jsonl")
    shell("report ship.jsonl")
    assert contents()["ship.png"] == (OLD / "mask.png").read_bytes() and "report.html" in contents()


def test_refused_frames_leave_the_library(enter):
    enter()
    shell(f"render tug {SMALL}")
    before = contents()
    with pytest.raises(InputError, match="--preset"):
        shell("render tug --step 90 --frames frames --preset sunny")
    assert contents() == before


def test_a_stream_s_password_reaches_no_record_message_or_file_name(root, tmp_path):
    remux(root / "in" / "clip.mp4", tmp_path / "Example9.ts")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        addresses = [
            f"http://me:Example9@127.0.0.1:{server.server_port}/Example9{end}" for end in (".ts?p=Example9", "")
        ]
        found = shiplab.detect(addresses, tmp_path / "out", detector=OLD / "detector.onnx")
        written = shiplab.enhance(addresses, tmp_path / "enhanced", steps=["gain"])
        server.shutdown()
    assert {one.status for one in found} == {one.status for one in written} == {"ok", "error"}
    assert "Example9" not in repr([found, written, list((tmp_path / "out").iterdir())])
