"""Opening ONNX Runtime sessions on the CPU or on an NVIDIA GPU."""

import logging
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from shiplab.errors import InputError

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_CUDA_OPTIONS = {
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm again for each new size of crop
    "use_tf32": "0",  # the default rounds products to ten bits
}
_PROBE = Path(__file__).parent / "weights" / "aod.onnx"
_INTEGER_OPERATORS = ("MatMulInteger", "ConvInteger", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "QGemm")


def _runtime() -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _session(model: str | bytes, threads: int, providers: list[Any]) -> Any:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores
    return _runtime().InferenceSession(model, options, providers=providers)


def cpu_session(path: Path, threads: int) -> Any:
    """A session on this many cores."""
    try:
        return _session(str(path), threads, [_CPU])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{path}: is not a readable ONNX model. Export or copy it again.") from error


def _cuda_session(model: str | bytes, threads: int) -> Any:
    with redirect_stdout(sys.stderr):  # onnxruntime prints its complaints among the results
        session = _session(model, threads, [(_CUDA, _CUDA_OPTIONS), _CPU])
    if _CUDA not in session.get_providers():  # it goes on without a provider that does not start
        raise RuntimeError("its CUDA provider did not start")
    session.disable_fallback()
    return session


def _first_line(error: Exception) -> str:
    """The gist of one of onnxruntime's long errors."""
    return str(error).strip().partition("\n")[0]


def _cuda_fault() -> str | None:
    """Why networks cannot run on a GPU, if so. A listed provider may lack its card or libraries, so one is tried."""
    if _CUDA not in _runtime().get_available_providers():
        return (
            "this ONNX Runtime has no CUDA provider. For an NVIDIA GPU, run: "
            'pip uninstall -y onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]" onnx'
        )
    try:
        with redirect_stdout(sys.stderr):
            _runtime().preload_dlls()
        probe = _cuda_session(str(_PROBE), 1)
        probe.run(None, {probe.get_inputs()[0].name: np.zeros((1, 3, 32, 32), np.float32)})
    except Exception as error:
        return f"ONNX Runtime cannot use a GPU ({_first_line(error)}). Check its CUDA libraries and the driver"
    return None


@cache
def _uses_cuda(device: str) -> bool:
    """Whether this choice of device means the GPU. Asking for one that does not work is an error."""
    if device == "cpu":
        return False
    fault = _cuda_fault()
    if fault and device == "cuda":
        raise InputError(f"--device is 'cuda' but {fault}")
    if fault and _CUDA in _runtime().get_available_providers():
        logging.getLogger("shiplab").warning("Networks run on the CPU: %s.", fault)
    return not fault


def leave_gpu(path: Path, device: str, error: Exception) -> None:
    """Say that a network goes to the CPU after failing on the GPU; or refuse, if the GPU was asked for."""
    failure = f"{path}: failed on the GPU ({_first_line(error)})."
    if device == "cuda":
        raise InputError(f"{failure} Pass --device cpu.") from error
    logging.getLogger("shiplab").warning("%s It runs on the CPU instead.", failure)


def _gpu_model(path: Path) -> str | bytes | None:
    """The file, or a copy in floats of one with integer layers. None if those cannot be rewritten."""
    model = path.read_bytes()
    if not any(name.encode() in model for name in _INTEGER_OPERATORS):
        return str(path)
    if not find_spec("onnx"):
        logging.getLogger("shiplab").warning("%s stays on the CPU. For the GPU, run: pip install onnx", path.name)
        return None
    from shiplab.vision.gpu_graph import for_gpu

    return for_gpu(model, _INTEGER_OPERATORS)


def gpu_session(path: Path, threads: int, device: str) -> Any | None:
    """A session on the GPU, or None if this network is better left on the CPU."""
    if not _uses_cuda(device):
        return None
    try:
        model = _gpu_model(path)
        return model and _cuda_session(model, threads)
    except Exception as error:
        cpu_session(path, threads)  # a broken file is not the GPU's fault
        leave_gpu(path, device, error)
        return None
