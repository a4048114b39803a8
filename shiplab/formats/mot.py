"""MOTChallenge text: frame, id, left, top, width, height, score, then three more columns.

Its pixels count from 1, so a box that starts at the image's edge has left 1, where shiplab has -0.5.
"""

import re
from dataclasses import dataclass

import numpy as np

from shiplab.errors import InputError
from shiplab.formats.tables import number
from shiplab.media.files import PathLike, read_text

_ORIGIN = 1.5


@dataclass(frozen=True, slots=True)
class MotRows:
    """Boxes in order of frame."""

    frames: np.ndarray
    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    def at(self, frame: int) -> slice:
        """The rows of one frame."""
        return slice(*np.searchsorted(self.frames, (frame, frame + 1)))

    @classmethod
    def of(cls, rows: list[list[float]] | np.ndarray) -> "MotRows":
        """From rows of frame, id, left, top, right, bottom and score, in any order."""
        table = np.reshape(rows, (-1, 7))
        table = table[np.argsort(table[:, 0], kind="stable")]
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6])


def box_of_row(left: float, top: float, width: float, height: float) -> np.ndarray:
    """A row's four numbers as shiplab's left, top, right and bottom."""
    return np.array([left, top, left + width, top + height]) - _ORIGIN


def read_mot(path: PathLike) -> MotRows:
    """Read detections, tracks or truth. A missing or negative score counts as 1."""
    rows: list[list[float]] = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        cells = [cell.strip('" ') for cell in re.split(next((s for s in ";\t," if s in line), " +"), line.strip())]
        if not any(cells) or line.startswith("#") or (not rows and not re.fullmatch(r"[-+\d.,e]+", cells[0])):
            continue
        try:
            frame, identity, left, top, width, height, score = [*map(number, cells[:7]), None][:7]
            if None in (frame, left, top, width, height) or frame % 1 or min(frame, width, height) < 0:  # type: ignore[operator,type-var]
                raise ValueError(line)
        except ValueError:
            raise InputError(
                f"{path}: line {line_number} must start frame, id, left, top, width, height, with no negative size."
            ) from None
        box = box_of_row(left, top, width, height)  # type: ignore[arg-type]
        rows.append([frame, -1 if identity is None else identity, *box, 1 if score is None or score < 0 else score])  # type: ignore[list-item]
    if not rows and read_text(path).strip():
        raise InputError(f"{path}: has no MOTChallenge rows of frame, id, left, top, width, height.")
    return MotRows.of(rows)


def mot_line(frame: int, identity: int, box: np.ndarray, score: float, tail: str = "-1,-1,-1") -> str:
    """One row. Truth files end in class and visibility instead of the default `tail`."""
    left, top, right, bottom = box
    place = f"{left + _ORIGIN:.2f},{top + _ORIGIN:.2f},{right - left:.2f},{bottom - top:.2f}"
    return f"{frame},{identity},{place},{score:.3g},{tail}\n"
