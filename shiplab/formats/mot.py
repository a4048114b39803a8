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
_FRAME_COLUMN = "frame frameid frameidx frameindex framenumber frameno"
_ID_COLUMN = "id trackid trackerid objectid"
_SCORE_COLUMN = "score conf confidence"
_BOX_COLUMNS = {
    "corners": ("x1 xmin minx left xtl", "y1 ymin miny top ytl", "x2 xmax maxx right xbr", "y2 ymax maxy bottom ybr"),
    "centre": ("cx xc xcenter xcentre centerx", "cy yc ycenter ycentre centery", "width w", "height h"),
    "size": ("left x1 xmin x", "top y1 ymin y", "width w", "height h"),
}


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


def _columns(path: PathLike, header: list[str]) -> tuple[str, list[int | None]]:
    """How a header gives boxes, and where its frame, id, four numbers and score are."""
    names = [re.sub(r"^b?box|^bb|[^a-z0-9]", "", name.lower()) for name in header]

    def place(spellings: str) -> int | None:
        return next((names.index(name) for name in spellings.split() if name in names), None)

    for form, spellings in _BOX_COLUMNS.items():
        if None not in (box := [place(own) for own in spellings]):
            score = place(_SCORE_COLUMN)
            unnamed = None if max(box) != 5 or place("class classid cls label") == 6 else 6  # type: ignore[type-var]
            return form, [place(_FRAME_COLUMN) or 0, place(_ID_COLUMN), *box, unnamed if score is None else score]
    if place(_BOX_COLUMNS["corners"][2]) is not None:
        raise InputError(f"{path}: its header names a box's right side, but not all of x1, y1, x2 and y2.")
    return "size", list(range(7))


def read_mot(path: PathLike) -> MotRows:
    """Read detections, tracks or truth. A header may name other columns. A missing or negative score counts as 1."""
    rows: list[list[float]] = []
    form, places = _columns(path, [])
    text = read_text(path)
    for line_number, line in enumerate(text.splitlines(), 1):
        parts = re.split(next((s for s in ";\t," if s in line), " +"), line.strip().lstrip("# "))
        cells = [cell.strip('" ') for cell in parts]
        if not rows and len(cells) > 4 and not re.fullmatch(r"[-+\d.,e]*", cells[0]):
            form, places = _columns(path, cells)
        if not any(cells) or line.startswith("#") or (not rows and not re.fullmatch(r"[-+\d.,e]+", cells[0])):
            continue
        try:
            frame, identity, *four, score = (None if k is None or k >= len(cells) else number(cells[k]) for k in places)
            first, second = np.reshape(np.array(four, float), (2, 2))
            size = second - first if form == "corners" else second
            if frame is None or frame % 1 or frame < 0 or not np.all(size + 0 * first >= 0):
                raise ValueError(line)
        except ValueError:
            raise InputError(
                f"{path}: line {line_number} must start frame, id, left, top, width, height, or be as its header "
                "says, with no negative size."
            ) from None
        box = box_of_row(*(first - size / 2 if form == "centre" else first), *size)
        rows.append([frame, -1 if identity is None else identity, *box, 1 if score is None or score < 0 else score])
    if not rows and text.strip():
        raise InputError(f"{path}: has no MOTChallenge rows of frame, id, left, top, width, height.")
    return MotRows.of(rows)


def mot_line(frame: int, identity: int, box: np.ndarray, score: float, tail: str = "-1,-1,-1") -> str:
    """One row. Truth files end in class and visibility instead of the default `tail`."""
    left, top, right, bottom = box
    place = f"{left + _ORIGIN:.2f},{top + _ORIGIN:.2f},{right - left:.2f},{bottom - top:.2f}"
    return f"{frame},{identity},{place},{score:.3g},{tail}\n"
