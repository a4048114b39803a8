import numpy as np
import pytest

from shiplab.geometry.sea import sea_to_pixels
from shiplab.motion.estimate import Headings
from shiplab.motion.waterline import with_waterline
from shiplab.tracking.observations import Observation, Outline
from support import SHORE

TIMES = np.arange(0, 20, 2.0)


def corrected(true_deg, seen_deg, camera, span_m=30):
    """The heading and sigma of a ship 300 m due north whose appearance says `seen_deg`, to 8 degrees."""
    along = np.array([np.sin(np.radians(true_deg)), np.cos(np.radians(true_deg))])
    waterline = sea_to_pixels(SHORE, (0, 300) + np.outer([-span_m / 2, 0, span_m / 2], along))
    outline = Outline(np.zeros(2), waterline[np.argsort(waterline[:, 0])], 0.5)
    track = [Observation(time_s, np.zeros(4), np.zeros(4), np.ones(4, bool), 0.9, True, outline) for time_s in TIMES]
    found = with_waterline(Headings(TIMES, np.full(10, float(seen_deg)), np.full(10, 8.0)), track, camera)
    return found.heading_deg[5], found.sigma_deg[5]


@pytest.mark.parametrize("true_deg", [80, 110, 265])
def test_a_waterline_seen_from_abeam_sharpens_the_heading(true_deg):
    heading, sigma = corrected(true_deg, true_deg + 10, SHORE.exact())
    assert heading == pytest.approx(true_deg, abs=2) and 2 < sigma < 4


def test_a_small_boats_rounder_side_counts_for_less():
    assert corrected(80, 90, SHORE.exact(), span_m=6)[1] > corrected(80, 90, SHORE.exact())[1] + 1


def test_it_counts_for_little_when_the_cameras_roll_is_in_doubt():
    heading, sigma = corrected(80, 90, SHORE.with_covariance(np.diag([0, 0, 2.0**2, 0, 0])))
    assert heading == pytest.approx(90, abs=1) and sigma > 7.5


@pytest.mark.parametrize(("true_deg", "seen_deg"), [(20, 28), (130, 85)], ids=["from ahead", "contradicted"])
def test_it_is_left_out(true_deg, seen_deg):
    assert corrected(true_deg, seen_deg, SHORE.exact()) == pytest.approx((seen_deg, 8))
