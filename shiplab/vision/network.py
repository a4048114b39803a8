"""Running an ONNX network."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.media.executor import thread_count
from shiplab.media.files import PathLike

BUNDLED = Path(__file__).parent / "weights"
FORMAT_VERSION = 1


class Network:
    """One ONNX file with one picture input. `kind` is what shiplab trained it as, or None for another tool's."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path = path
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores
        try:
            self.session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path}: is not a readable ONNX model. Export or copy it again.") from error
        self.notes: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.kind, self.input = self.notes.get("shiplab"), self.session.get_inputs()[0]
        if self.kind and int(self.notes["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path}: was made by a newer shiplab. Upgrade shiplab.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers load the file for themselves; a bundled one, from their own install."""
        return (_bundled, (self.path.name,)) if self.path.parent == BUNDLED else (load_network, (self.path,))

    def __call__(self, picture: np.ndarray, multiple: int = 1) -> list[np.ndarray]:
        """The outputs for a picture (h, w, channels), padded right and below to a multiple of this size."""
        if any(np.mod(picture.shape[:2], multiple)):
            picture = cv2.copyMakeBorder(
                picture, 0, -len(picture) % multiple, 0, -picture.shape[1] % multiple, cv2.BORDER_REPLICATE
            )
        planes = np.array([cv2.split(picture)], np.float16 if "16" in self.input.type else np.float32)
        return [output[0] for output in self.session.run(None, {self.input.name: planes})]


@lru_cache(maxsize=8)
def _load(path: Path, modified_ns: int, threads: int) -> Network:
    return Network(path, threads)


def _bundled(name: str) -> Network:
    return load_network(BUNDLED / name)


def load_network(path: PathLike, kind: str | None = None, at_once: int = 1) -> Network:
    """Load a network once. With `kind`, it must be one that `shiplab train` made for that job.

    The cores are shared among `at_once` pictures.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    network = _load(Path(path).absolute(), Path(path).stat().st_mtime_ns, max(thread_count() // at_once, 1))
    if kind and network.kind != kind:
        raise InputError(f"{path}: is not a shiplab {kind}. Make one with: shiplab train {kind}")
    return network
