"""The heading paper's triplet learning of MS-SSIM's scale weights."""

from collections.abc import Iterable

import numpy as np

from shiplab.geometry.angles import wrap_180
from shiplab.library.library import Library
from shiplab.matching.ssim import FIXED_WEIGHTS, log_terms, similarity_terms

MARGIN, RATE, STEPS = 0.15, 0.003, 500


def triplet_terms(mask: np.ndarray, aspect_deg: float, library: Library) -> np.ndarray:
    """(3, scales): a query's log terms against its true template and against the two beside that one."""
    true = int(np.abs(wrap_180(library.aspects_deg - aspect_deg)).argmin())
    return log_terms(similarity_terms(mask, library)).take([true, true - 1, true + 1], axis=1, mode="wrap").T


def learn_weights(triplets: Iterable[np.ndarray]) -> np.ndarray:
    """Descend max(S(query, neighbour) - S(query, true) + margin, 0), summed over the triplets as the paper sums it."""
    logs, weights = np.array(list(triplets)), FIXED_WEIGHTS / FIXED_WEIGHTS.sum()
    for _ in range(STEPS):
        scores = np.exp(logs @ weights)
        slopes = scores[..., None] * logs
        active = scores[:, 1:] - scores[:, :1] + MARGIN > 0
        stepped = np.maximum(weights - RATE * (slopes[:, 1:] - slopes[:, :1])[active].sum(0), 0)
        weights = stepped / stepped.sum()
    return weights
