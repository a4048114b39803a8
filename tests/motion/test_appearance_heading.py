import numpy as np
import pytest

from shiplab.geometry.angles import wrap_180
from shiplab.motion.estimate import Motion
from shiplab.motion.heading import appearance_headings
from shiplab.tracking.observations import Observation
from support import SHORE

BOX = np.array([860.0, 450, 1059, 500])  # due north
TIMES = np.arange(0, 40, 2.0)


def looks(headings_deg, stern_share=0.0):
    """A track whose looks each show a heading, to 5 degrees, and give its opposite a share of the belief."""
    track = []
    for time_s, heading in zip(TIMES, np.broadcast_to(headings_deg, TIMES.shape), strict=True):
        peak = np.exp(-0.5 * (wrap_180(np.arange(120) * 3.0 - (180 - heading)) / 5) ** 2)
        aspects = (1 - stern_share) * peak + stern_share * np.roll(peak, 60)
        track.append(Observation(time_s, BOX, BOX, np.ones(4, bool), 0.9, True, aspects=aspects / aspects.sum()))
    return track


def under_way(course_deg):
    velocity = np.tile([np.sin(np.radians(course_deg)), np.cos(np.radians(course_deg))], (len(TIMES), 1))
    return Motion(TIMES, velocity, 4 * velocity, TIMES * 0 + 8, TIMES * 0, TIMES >= 0, 0.01)


@pytest.mark.parametrize("stern_share", [0, 0.5, 1])
def test_the_course_picks_the_bow_but_does_not_pull_the_heading(stern_share):
    found = appearance_headings(looks(70, stern_share), SHORE, under_way(100))
    assert wrap_180(found.heading_deg - 70) == pytest.approx(0, abs=0.5)


def test_a_moored_ship_has_a_heading_unless_its_ends_look_alike():
    assert wrap_180(appearance_headings(looks(359, 0.02), SHORE, None).heading_deg + 1) == pytest.approx(0, abs=0.5)
    assert np.isnan(appearance_headings(looks(70, 0.1), SHORE, None).heading_deg).all()


def test_a_turn_is_followed_and_one_wrong_look_is_not():
    true = 340 + TIMES
    found = appearance_headings(looks(np.where(TIMES == 20, true + 180, true)), SHORE, None)
    assert np.all(np.abs(wrap_180(found.heading_deg - true)) < 2 * found.sigma_deg) and found.sigma_deg.max() < 7
