"""Each case has a process of its own, since a test runner's stray threads would rule forking out."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

START = "import os, threading, time; from shiplab.media.processes import run_apart\n"


def python(script, threads="2", **options):
    environment = os.environ | {"SHIPLAB_THREADS": threads}
    return subprocess.run(
        [sys.executable, "-c", START + script], env=environment, capture_output=True, text=True, timeout=120, **options
    )


def test_results_come_in_order_from_other_processes():
    done = python(
        "found = run_apart(lambda n: (n, os.getpid()), range(50))\n"
        "print([n for n, _ in found] == list(range(50)), os.getpid() in {pid for _, pid in found[1:]})"
    )
    assert done.stdout.split() == ["True", "False"]


def test_a_program_with_other_threads_is_not_forked():
    done = python(
        "threading.Thread(target=time.sleep, args=[100], daemon=True).start()\n"
        "print(set(run_apart(lambda n: os.getpid(), range(20))) == {os.getpid()})"
    )
    assert done.stdout.split() == ["True"]


def test_an_items_error_reaches_the_caller():
    assert "ZeroDivisionError" in python("run_apart(lambda n: 1 / (n - 30), range(50))").stderr


def test_workers_end_when_their_parent_is_killed():
    """Orphans would keep the output pipe open, and the run would time out."""
    done = python("me = os.getpid(); run_apart(lambda n: n > 4 and (os.kill(me, 9), time.sleep(500)), range(20))")
    assert done.returncode == -9


def test_a_data_set_is_the_same_from_one_process_or_several(tmp_path):
    for threads in ("1", "3"):
        script = f"import shiplab; shiplab.dataset(count=8, output='{threads}', size=(128, 96), quality='draft')"
        assert python(script, threads, cwd=tmp_path).returncode == 0
    one, several = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.j*")}
        for folder in (tmp_path / "1", tmp_path / "3")
    )
    assert len(one) > 16
    assert one == several
