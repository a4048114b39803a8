"""Kernels in modules of a test's own, each run in a new process."""

import gc
import logging
import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest

from shiplab.compiled import compiling, inline, kernel
from shiplab.renderer.raster import rasterize

CALLER = """
import constants
from callee import scaled
from shiplab.compiled import kernel

@kernel
def total(x):
    return scaled(x) + constants.OFFSETS[1]

print(total(10.0), sum(total.dispatcher.stats.cache_hits.values()))
"""
CALLEE = """
from constants import FACTOR
from shiplab.compiled import inline

@inline
def scaled(x):
    return FACTOR * x + {}
"""
CONSTANTS = "import numpy\nFACTOR = {}\nOFFSETS = numpy.array([0, {}])"


def test_the_cache_follows_callees_and_constants_in_other_files(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(added, factor, offset):
        (tmp_path / "callee.py").write_text(CALLEE.format(added))
        (tmp_path / "constants.py").write_text(CONSTANTS.format(factor, offset))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run(0, 2, 0) == ["20.0", "0"]
    assert run(0, 2, 0) == ["20.0", "1"]
    assert run(1, 2, 0) == ["21.0", "0"]
    assert run(1, 3, 0) == ["31.0", "0"]
    assert run(1, 3, 5) == ["36.0", "0"]


def _uncached_kernels():
    """A function with no file is never cached."""
    names = {"kernel": kernel, "inline": inline, "np": np, "__name__": "shiplab.example"}
    exec(
        "@inline\ndef filled(n, value):\n    return np.full(n, value)\n"
        "@kernel\ndef both(n):\n    return filled(n, 2).sum() + filled(n, 3).sum()\n"
        "@kernel\ndef broken(n):\n    return n.missing",
        names,
    )
    return names


@pytest.mark.parametrize("releases", [compiling._TRIED_RELEASES, ((0, 0), (0, 0))])
def test_compiling_leaves_numba_and_python_as_they_were(monkeypatch, releases):
    monkeypatch.setattr(compiling, "_TRIED_RELEASES", releases)
    kernels = _uncached_kernels()
    assert kernels["both"](4) == 20
    with pytest.raises(numba.TypingError):
        kernels["broken"](1)
    assert gc.isenabled()
    assert numba.cfunc("int64(int64)")(lambda n: np.full(n, 2).sum()).ctypes(4) == 8
    assert kernels["filled"](2, 7).tolist() == [7, 7]


def test_progress_is_shown_at_a_terminal(monkeypatch, caplog):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with caplog.at_level(logging.INFO, "shiplab"):
        _uncached_kernels()["filled"](1, 1)
    assert caplog.messages[-1].endswith(" s  example")


def test_heading_from_appearance_does_not_load_numba():
    script = "import sys, numpy, shiplab; shiplab.heading(numpy.zeros((64, 64, 3))); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False"]


def test_a_kernel_is_sent_to_other_processes_by_name():
    assert pickle.loads(pickle.dumps(rasterize)) is rasterize
