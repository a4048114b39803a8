"""Whether a fit can be trusted.

IoU is a poor judge: a right but half-hidden ship and a wrong ship score alike. What separates them is that an
obstacle only ever takes mask away, and leaves the rest of the outline where the model puts it.
"""

import math
from collections.abc import Sequence

from shiplab.geometry.angles import wrap_180
from shiplab.matching.fit import Candidate

_RIVAL_DEG = 3.0  # fits nearer than this are the same answer
OK_SIGMA_DEG = 2.0
APPROXIMATE_SIGMA_DEG = 20.0
_MOST_LEAD = 0.5  # the logarithm of a rival's cost over the best's, beyond which it says no more
_MOST_DOUBT_IN_PHOTOS = 0.5
_CLASS_ALLOWANCE = 0.15


def rivals_of(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The candidates that are a different answer from the best."""
    best = candidates[0].pose.heading_deg
    return [other for other in candidates[1:] if abs(wrap_180(other.pose.heading_deg - best)) > _RIVAL_DEG]


def doubt(fit: Candidate) -> float:
    """The share of outline left unaccounted for, beyond what ragged edges explain."""
    return max(0.92 - fit.followed, 0) + max(0.99 - fit.explained, 0)


def needed_margin(best: Candidate) -> float:
    """How much costlier a rival must be to be ruled out. An imperfect fit needs more."""
    return 7.5 + 0.04 * best.cost + 45 * doubt(best)


def verdict(candidates: Sequence[Candidate]) -> tuple[str, str | None]:
    """The status of the best candidate, and the reason unless it is `ok`."""
    best = candidates[0]
    # A long, crisp match far ahead of every rival is this ship, even with drops or clutter stuck to its mask.
    lead = min((rival.cost / best.cost for rival in rivals_of(candidates)), default=1.0)
    convincing = lead > 1.45 and best.noise_px < 1.6 and best.outline_px > 900 * best.noise_px and best.followed > 0.7
    if best.excess > (0.16 if convincing else 0.06):
        return "poor_fit", f"{best.excess:.0%} of the outline lies outside the model; it may be another ship."
    if best.noise_px > min(2.2 + best.outline_px / 2500, best.outline_px / 130):
        return (
            "poor_fit",
            f"the outline strays {best.noise_px:.1f} px from the model's, too far for a ship of this size.",
        )
    if (
        best.followed < 0.58
        or best.explained < 0.68
        or (best.excess > 0.03 and best.explained < 0.85 and not convincing)
    ):
        share = min(best.followed, best.explained)
        return "poor_fit", f"only {share:.0%} of the outline matches; the ship is mostly hidden or is another ship."
    if best.outline_px < 500 * best.noise_px and doubt(best) > 0.04:
        return "poor_fit", "the outline matches only in part, and is too small to tell a hidden ship from another one."
    for rival in rivals_of(candidates):
        if is_as_good(rival, best):
            return "ambiguous", f"a heading of {rival.pose.heading_deg:.1f} deg fits about as well."
    if best.sigma_deg * (1 + 20 * doubt(best)) > OK_SIGMA_DEG:
        return "ambiguous", "what can be seen of the outline hardly changes with heading from here."
    return "ok", None


def is_as_good(rival: Candidate, best: Candidate) -> bool:
    """Whether a rival cannot be ruled out."""
    return rival.cost - best.cost < needed_margin(best)


def misleading_chance(candidates: Sequence[Candidate], has_camera: bool) -> float:
    """The chance that the fits of a photo's outline are further out than their sigmas say.

    A mesh that only resembles the ship leaves outline unexplained, and fits other directions nearly as well. The
    weights are a logistic fit to renders of exact, sister and wrong meshes, and to real photos with a class's mesh.
    """
    best = candidates[0]
    far = (c for c in candidates if abs(wrap_180(c.pose.heading_deg - best.pose.heading_deg)) > APPROXIMATE_SIGMA_DEG)
    lead = min([_MOST_LEAD, *(math.log(rival.cost / best.cost) for rival in far)])
    log_odds = 0.7 + 4.7 * doubt(best) - 8.1 * lead - 1.8 * has_camera
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def is_like_mesh(fit: Candidate) -> bool:
    """Whether a photo's outline strays from the mesh's no more than a segmenter's errors explain."""
    return doubt(fit) < _MOST_DOUBT_IN_PHOTOS


def is_another_ship(fit: Candidate, overlap: float) -> bool:
    """Whether a photo's outline, which has this IoU with the fit, is not even of the mesh's class."""
    return doubt(fit) > overlap + _CLASS_ALLOWANCE
