import errno
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shiplab import InputError
from shiplab.media.files import claim_run, text_writer, write_text
from shiplab.media.guard import claim


@pytest.fixture(autouse=True, params=["attributes", "no attributes"])
def file_system(request, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOTSUP, "not supported")

    if request.param == "no attributes":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
        monkeypatch.setattr(os, "getxattr", unsupported, raising=False)


def write(path, text="result", command="one", **options):
    with claim(command, [path], **options):
        write_text(path, text)
    return path


def test_a_command_replaces_its_own_file_even_after_a_touch(tmp_path):
    path = write(tmp_path / "out" / "a.txt")
    os.utime(path, (1, 1))
    assert write(path, "again").read_text() == "again"


@pytest.mark.parametrize("kind", ["foreign", "edited", "other command", "renamed", "protected", "shared", "link"])
def test_anything_else_needs_force(tmp_path, kind, monkeypatch):
    path = tmp_path / "a.txt"
    if kind == "foreign":
        path.write_text("mine")
    elif kind == "edited":
        write(path).write_text("RESULT")
        os.utime(path, (5, 5))
    elif kind == "other command":
        write(path, command="two")
    elif kind == "renamed":
        write(tmp_path / "b.txt").rename(path)
    elif kind == "protected":
        write(path).chmod(0o444)
    elif kind == "shared":
        write(path)
        monkeypatch.setattr(os, "getuid", lambda: 54321)
    else:
        path.symlink_to(write(tmp_path / "elsewhere" / "a.txt"))
    before = path.read_text()
    with pytest.raises(InputError, match=r"-o.*--force"), claim("one", [path]):
        pytest.fail("the work started")
    assert path.read_text() == before
    assert write(path, "new", force=True).read_text() == "new"


def test_an_input_is_never_replaced_by_any_spelling(tmp_path):
    path = write(tmp_path / "logs" / "a.txt")
    (tmp_path / "link").symlink_to(path)
    for given in (path, str(tmp_path / "link"), str(path.parent / "*.txt"), [None, 3, [path]]):
        with pytest.raises(InputError, match="is an input"):
            write(path, "new", inputs=given, force=True)
    assert path.read_text() == "result"


def test_an_input_folder_s_files_are_inputs_but_for_the_command_s_own(tmp_path):
    for _ in range(2):
        write(tmp_path / "a.txt", inputs=tmp_path)
    (tmp_path / "b.txt").write_text("mine")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path / "b.txt", inputs=tmp_path, force=True)


def test_a_file_that_appears_during_the_run_stays_and_so_does_the_work(tmp_path):
    with pytest.raises(InputError, match="partial"), claim("one", folder=tmp_path):
        (tmp_path / "a.txt").write_text("mine")
        write_text(tmp_path / "a.txt", "result")
    assert sorted(path.read_text() for path in tmp_path.glob("a.txt*")) == ["mine", "result"]


def test_only_a_command_s_own_stale_files_are_removed(tmp_path):
    own, foreign = write(tmp_path / "a.txt"), tmp_path / "b.txt"
    foreign.write_text("mine")
    with claim("one", folder=tmp_path, force=True) as held:
        held.remove(own)
        held.remove(foreign)
    assert foreign.exists() and not own.exists()


def test_an_updated_file_keeps_its_author(tmp_path):
    path = write(tmp_path / "a.txt")
    with claim("two", updates=[path]):
        write_text(path, "extended")
    assert write(path).read_text() == "result"


def test_runs_share_a_folder_but_not_a_file(tmp_path):
    with claim("one", [tmp_path / "a.txt"]):
        write(tmp_path / "b.txt")
        with pytest.raises(InputError, match="another run"):
            write(tmp_path / "a.txt", force=True)


def test_of_runs_that_start_together_one_goes_ahead(tmp_path):
    start, decided = threading.Barrier(2), threading.Barrier(2)

    def attempt(_):
        start.wait()
        try:
            with claim("one", folder=tmp_path):
                return decided.wait() >= 0
        except InputError:
            return decided.wait() < 0

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(attempt, range(2))) == [False, True]


def test_a_killed_run_blocks_nobody_and_keeps_its_rows(tmp_path):
    script = (
        "from shiplab.media.files import *\n"
        f"with claim('one', folder={str(tmp_path)!r}), text_writer({str(tmp_path / 'rows.csv')!r}, keep=True) as f:\n"
        "    f.write('row\\n'); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with pytest.raises(InputError, match="another run"), claim("one", folder=tmp_path):
            pass
        child.send_signal(signal.SIGKILL)
    with claim("one", folder=tmp_path), text_writer(tmp_path / "rows.csv", keep=True) as file:
        file.write("new\n")
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == {
        "rows.csv.partial": "row\n",
        "rows.csv": "new\n",
    }


def test_a_run_that_fails_early_leaves_no_folder(tmp_path):
    with pytest.raises(KeyError), claim("one", [tmp_path / "a" / "b" / "c.txt"], folder=tmp_path / "a"):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_be_written_is_refused_first(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file" / "a.txt", tmp_path):
        with pytest.raises(InputError, match="another output"), claim("one", [path], force=True):
            pytest.fail("the work started")


def test_a_forced_run_does_not_resume_from_another_s_files(tmp_path):
    def start(seed, force=False):
        with claim_run("one", tmp_path, "run.json", {"seed": seed}, [tmp_path / "a.txt"], force=force):
            if not (tmp_path / "a.txt").exists():
                write_text(tmp_path / "a.txt", str(seed))
        return (tmp_path / "a.txt").read_text()

    assert start(1) == start(1) == "1"
    with pytest.raises(InputError, match="another seed"):
        start(2)
    assert start(2, force=True) == "2"
    with pytest.raises(InputError, match="other files"), claim_run("one", tmp_path, "other.json", {}, []):
        pytest.fail("the work started")
