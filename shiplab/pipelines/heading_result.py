"""A heading's record."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True, slots=True)
class Alternative:
    """A rival heading."""

    heading_deg: float
    score: float


@dataclass(frozen=True, slots=True)
class HeadingResult:
    """One ship in one picture. What cannot be known is None, and `message` says why.

    `status` is `ok`, `approximate`, `ambiguous`, `poor_fit`, `no_ship` or `error`. `match` is `ship` when the library's
    mesh fits as it is, and `class` when the ship only resembles it. `fitted` is the outline that was matched.
    """

    image: str | None = None
    box_px: tuple[float, float, float, float] | None = None
    status: str = "ok"
    heading_deg: float | None = None
    heading_sigma_deg: float | None = None
    reference: str = "camera"
    aspect_deg: float | None = None
    bearing_deg: float | None = None
    range_m: float | None = None
    draft_m: float | None = None
    method: str = "fit"
    score: float | None = None
    iou: float | None = None
    alternatives: tuple[Alternative, ...] = ()
    library: str | None = None
    message: str | None = None
    match: str | None = None
    fitted: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)

    def noting(self, note: str | None) -> "HeadingResult":
        """The same record with one more sentence in its message."""
        if not note:
            return self
        return replace(self, message=f"{self.message} {note[0].upper()}{note[1:]}" if self.message else note)
