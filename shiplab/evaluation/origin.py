"""Whether figures come from real or rendered pictures, which every benchmark's output says."""

from pathlib import Path

from shiplab.media.files import PathLike

_MANIFESTS = ("scenario.json", "dataset.json", "frames.json")  # of `simulate`, `dataset` and `render --frames`
_DEEPEST = 3  # folders between a manifest and the data, as in images/val


def origin_of(data: PathLike | None) -> str:
    """`rendered` for built-in data and for what shiplab wrote. Any other data is taken to be `real`."""
    if data is None:
        return "rendered"
    path = Path(data).resolve()
    folders = [path, *path.parents][:_DEEPEST]
    return "rendered" if any((folder / name).is_file() for folder in folders for name in _MANIFESTS) else "real"
