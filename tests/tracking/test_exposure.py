import numpy as np
import pytest

from shiplab.media.video import VideoFrame
from shiplab.tracking.exposure import Exposure


def filmed(fps, pace_px_s, shake_px=0):
    """The error of a panned exposure of a striped hull in noise of 20 levels."""
    rng, exposure = np.random.default_rng(0), Exposure()
    for time_s in np.arange(3 * fps) / fps:
        corner = np.rint((50, 40) + np.multiply(pace_px_s, time_s)).astype(int)
        shake = rng.integers(-shake_px, shake_px + 1, 2)
        clean, (left, top) = np.full((160, 320, 3), 100.0), corner + shake
        clean[top : top + 20, left : left + 100] = np.where(np.arange(100) // 10 % 2, 60, 180)[:, None]
        to_steady = np.array([[1.0, 0, -shake[0]], [0, 1, -shake[1]], [0, 0, 1]])
        exposure.add(VideoFrame(1, time_s, rng.normal(clean, 20).clip(0, 255).astype(np.uint8)), to_steady)
    window = np.s_[top - 10 : top + 30, left - 10 : left + 110]
    return np.std(exposure.panned(window, np.tile(pace_px_s, 2)) - clean[window])


@pytest.mark.parametrize(("fps", "shake_px"), [(5, 0), (5, 4), (25, 0)])
def test_noise_averages_away_and_the_hull_stays_sharp(fps, shake_px):
    assert filmed(fps, (25, 0), shake_px) < 8


def test_a_ship_that_comes_closer_is_not_smeared():
    assert filmed(5, (0, 20)) == pytest.approx(20, abs=1)
