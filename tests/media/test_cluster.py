import os
import signal

import pytest

import shiplab
from shiplab.media.executor import run

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, silence_logs=50) as local:
        yield local.scheduler_address


def test_a_cluster_gives_the_same_results(address, library_file, scene):
    camera, _, frame = scene
    photos = [frame.image, frame.image[:, ::-1]]
    with shiplab.cluster(address):
        assert os.getpid() not in run(lambda _: os.getpid(), range(4), "Working")
        remote = shiplab.heading(photos, library_file, camera=camera)
    local = shiplab.heading(photos, library_file, camera=camera)
    assert [r.heading_deg for r in remote] == pytest.approx([r.heading_deg for r in local], abs=1e-3)


def test_a_killed_worker_is_survived_and_finished_work_is_not_redone(address, tmp_path):
    def work(number):
        with (tmp_path / str(number)).open("a") as log:
            log.write("x")
        if number == 20 and (tmp_path / "20").read_text() == "x":
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    with shiplab.cluster(address):
        assert run(work, range(24), "Working") == [number**2 for number in range(24)]
    assert (tmp_path / "20").read_text() == "xx"
    assert {(tmp_path / str(number)).read_text() for number in range(13)} == {"x"}
