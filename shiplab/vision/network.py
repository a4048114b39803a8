"""Running an ONNX network."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.media import executor
from shiplab.media.devices import chosen_device
from shiplab.media.files import PathLike
from shiplab.vision.sessions import cpu_session, gpu_session, leave_gpu

BUNDLED = Path(__file__).parent / "weights"
FORMAT_VERSION = 2
_MOST_IN_BATCH = 32


class Network:
    """One ONNX file with one picture input. `kind` is what shiplab trained it as, or None for another tool's."""

    def __init__(self, path: Path, threads: int, device: str = "cpu") -> None:
        self.path = path
        self._modified_ns = path.stat().st_mtime_ns
        self._threads = threads
        self._device = device
        self._lock = threading.Lock()
        self._cpu_sessions: dict[int, Any] = {}
        self._gpu_session = gpu_session(path, threads, device)
        self.session = self._gpu_session or self._cpu_session()
        self.notes: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.kind = self.notes.get("shiplab")
        self.input = self.session.get_inputs()[0]
        self._dtype = np.float16 if "16" in self.input.type else np.float32
        if self.kind and int(self.notes["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path}: was made by a newer shiplab. Upgrade shiplab.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers load the file for themselves; a bundled one, from their own install."""
        return (_bundled, (self.path.name,)) if self.path.parent == BUNDLED else (load_network, (self.path,))

    @property
    def is_on_gpu(self) -> bool:
        """Whether it runs on the GPU."""
        return self._gpu_session is not None

    def _cpu_session(self) -> Any:
        """One on all the cores; or, in a batch that fills them anyway, one that stays on its caller's thread."""
        threads = 1 if executor.is_crowded() else self._threads
        with self._lock:
            if threads not in self._cpu_sessions:
                is_unchanged = self.path.is_file() and self.path.stat().st_mtime_ns == self._modified_ns
                opened = None if is_unchanged else next(iter(self._cpu_sessions.values()), None)
                self._cpu_sessions[threads] = opened or cpu_session(self.path, threads)
            return self._cpu_sessions[threads]

    def run(self, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        """The outputs for named inputs. With the device `auto`, a GPU that fails, as when full, hands over."""
        if session := self._gpu_session:
            try:
                return session.run(None, feed)
            except Exception as error:  # onnxruntime's errors share no base class
                leave_gpu(self.path, self._device, error)
                self._gpu_session = None
        return self._cpu_session().run(None, feed)

    def _outputs(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.input.type == "tensor(uint8)":  # pictures as they are, channels last
            return self.run({self.input.name: np.stack(pictures)})
        return self.run({self.input.name: np.array([cv2.split(picture) for picture in pictures], self._dtype)})

    def __call__(self, picture: np.ndarray, multiple: int = 1) -> list[np.ndarray]:
        """The outputs for a picture (h, w, channels), padded right and below to a multiple of this size."""
        below = -len(picture) % multiple
        right = -picture.shape[1] % multiple
        if below or right:
            picture = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
        return [output[0] for output in self._outputs([picture])]

    def batch(self, pictures: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """The outputs for each of several pictures of one size.

        A GPU takes many at once, if the file leaves the size of a batch open. Otherwise each goes to its own core.
        """
        if not self.is_on_gpu or isinstance(self.input.shape[0], int):
            return executor.run(self, pictures)
        parts = (pictures[start : start + _MOST_IN_BATCH] for start in range(0, len(pictures), _MOST_IN_BATCH))
        return [list(outputs) for part in parts for outputs in zip(*self._outputs(part), strict=True)]


@lru_cache(maxsize=16)
def _load(path: Path, modified_ns: int, threads: int, device: str) -> Network:
    return Network(path, threads, device)


def _bundled(name: str) -> Network:
    return load_network(BUNDLED / name)


def load_network(path: PathLike, kind: str | None = None) -> Network:
    """Load a network once, on the chosen device. With `kind`, it must be one that `shiplab train` made for that job."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    network = _load(Path(path).absolute(), Path(path).stat().st_mtime_ns, executor.thread_count(), chosen_device())
    if kind and network.kind != kind:
        raise InputError(f"{path}: is not a shiplab {kind}. Make one with: shiplab train {kind}")
    return network


def chance(logits: np.ndarray) -> np.ndarray:
    """Probabilities from logits."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
