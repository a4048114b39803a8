import os
import subprocess
import sys

KERNEL = """
from shiplab.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.dispatcher.stats.cache_hits.values()))
"""


def python(*arguments, **environment):
    kept = {key: value for key, value in os.environ.items() if "THREADS" not in key and "CACHE" not in key}
    done = subprocess.run([sys.executable, *arguments], env=kept | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_kernels_run_and_are_cached_where_the_install_and_the_home_cannot_be_written(tmp_path):
    (tmp_path / "module.py").write_text(KERNEL)
    for blocked in ("__pycache__", "home"):  # a file in a folder's place stops even root
        (tmp_path / blocked).touch()
    places = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    assert python(tmp_path / "module.py", **places) == ["42", "0"]
    assert python(tmp_path / "module.py", **places) == ["42", "1"]
    next(tmp_path.glob("shiplab-cache-*")).chmod(0o777)
    assert python(tmp_path / "module.py", **places) == ["42", "0"]


def test_the_thread_limit_binds_opencv_and_blas():
    script = (
        "import numpy, shiplab.media.executor, scipy.linalg, cv2, threadpoolctl\n"
        "print(cv2.getNumThreads(), *(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    )
    assert set(python("-c", script, SHIPLAB_THREADS="1")) == {"1"}
