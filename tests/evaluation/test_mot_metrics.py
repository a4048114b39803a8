import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiplab.evaluation.mot_metrics import mot_metrics
from shiplab.evaluation.track_scores import tracking_scores
from shiplab.formats.mot import read_mot
from support import DATA, needs_data


def test_a_switch_a_miss_and_a_false_box_are_each_counted():
    ship, nothing = np.array([7]), np.zeros(0, int)
    frames = [
        (ship, np.array([1]), np.ones((1, 1))),
        (ship, np.array([1, 5]), np.array([[1.0, 0]])),
        (ship, nothing, np.zeros((1, 0))),
        (ship, np.array([2]), np.ones((1, 1))),
    ]
    hota = 100 * np.sqrt((2 * 2 / 4 + 1 / 4) / 5)
    assert mot_metrics(frames) == pytest.approx(
        {"HOTA": hota, "MOTA": 25, "IDF1": 50, "MOTP": 100, "MT": 0, "ML": 0, "FP": 1, "FN": 1, "switches": 1}
    )
    assert not any(mot_metrics([]).values())


@needs_data
@pytest.mark.parametrize(
    ("name", "published"), [("TUD-Stadtmitte", (64.5, 56.4, 45, 452, 7)), ("TUD-Campus", (55.8, 52.6, 13, 150, 7))]
)
def test_the_published_tud_figures_are_reproduced(name, published):
    scores = tracking_scores(*(read_mot(DATA / "mot" / name / file) for file in ("gt.txt", "test.txt")))
    assert [scores[key] for key in ("IDF1", "MOTA", "FP", "FN", "switches")] == pytest.approx(published, abs=0.05)


@given(st.integers(0, 10**6), st.floats(0.2, 1), st.floats(0, 1))
def test_every_figure_is_trackevals(seed, true_share, found_share):
    metrics = pytest.importorskip("trackeval.metrics")
    rng, frames = np.random.default_rng(seed), []
    for _ in range(30):
        true, found = np.flatnonzero(rng.random(4) < true_share), np.flatnonzero(rng.random(6) < found_share)
        near = (true[:, None] == found) | (rng.random((len(true), len(found))) < 0.3)
        frames.append((true, found, near * rng.random(near.shape) ** 0.5))
    data = {"num_timesteps": len(frames), "similarity_scores": [frame[2] for frame in frames]}
    for place, side in enumerate(("gt", "tracker")):
        every = np.concatenate([frame[place] for frame in frames])
        known = np.unique(every)
        data[f"{side}_ids"] = [np.searchsorted(known, frame[place]) for frame in frames]
        data |= {f"num_{side}_ids": len(known), f"num_{side}_dets": len(every)}
    theirs = metrics.HOTA().eval_sequence(data)
    for kind in (metrics.CLEAR, metrics.Identity):
        theirs |= kind({"PRINT_CONFIG": False}).eval_sequence(data)
    counts = {"MT": "MT", "ML": "ML", "FP": "CLR_FP", "FN": "CLR_FN", "switches": "IDSW"}
    expected = {name: 100 * np.mean(theirs[name]) for name in ("HOTA", "MOTA", "IDF1", "MOTP")}
    assert mot_metrics(frames) == pytest.approx(expected | {name: theirs[key] for name, key in counts.items()})
