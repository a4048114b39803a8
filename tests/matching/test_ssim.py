import numpy as np
import pytest

import shiplab
from shiplab import Pose
from shiplab.evaluation.raycast import raycast_mask
from shiplab.matching import scale_weights, ssim
from support import off_deg


def plain_terms(a, b):
    """Luminance, contrast and structure, as the paper writes them."""
    (va, cov), (_, vb) = np.cov(a.ravel(), b.ravel())
    luminance = (2 * a.mean() * b.mean() + ssim.C1) / (a.mean() ** 2 + b.mean() ** 2 + ssim.C1)
    return (
        luminance,
        (2 * (va * vb) ** 0.5 + ssim.C2) / (va + vb + ssim.C2),
        (cov + ssim.C2 / 2) / ((va * vb) ** 0.5 + ssim.C2 / 2),
    )


def plain_ms_ssim(a, b):
    score = 1.0
    for scale, weight in enumerate(ssim.FIXED_WEIGHTS):
        luminance, contrast, structure = plain_terms(a, b)
        score *= max(contrast * structure * (luminance if scale == 4 else 1), ssim.FLOOR) ** weight
        a, b = (x.reshape(len(x) // 2, 2, -1, 2).mean((1, 3)) for x in (a, b))
    return score


@pytest.mark.parametrize("kind", ["template", "noise", "inverted"])
def test_scores_equal_the_plain_formula(library, kind):
    query = np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8) if kind == "noise" else library.template(99)
    query = 255 - query if kind == "inverted" else query
    terms = ssim.similarity_terms(query, library)
    for index in (0, 99, 100, 400, 719):
        pair = query.astype(float), library.template(index).astype(float)
        assert ssim.ms_ssim_scores(terms)[index] == pytest.approx(plain_ms_ssim(*pair), abs=1e-9)
        assert ssim.ssim_scores(terms)[index] == pytest.approx(np.prod(plain_terms(*pair)), abs=1e-9)


@pytest.mark.parametrize("method", ["ssim", "ms-ssim"])
@pytest.mark.parametrize(("bearing", "range_m", "status"), [(0, 300, "ok"), (0, 315, "poor_fit"), (2, 300, "poor_fit")])
def test_the_papers_methods_know_when_the_ship_is_elsewhere(library, method, bearing, range_m, status):
    mask = raycast_mask(library.mesh, library.camera, Pose(130.1, bearing, range_m))
    [result] = shiplab.heading(mask, library, mask=True, method=method)
    assert result.status == status
    assert status != "ok" or off_deg(result.heading_deg, 130.1) < 0.3


def test_another_lens_is_brought_into_the_librarys_frame(library):
    camera = shiplab.Camera((2400, 1600), 1900.0, 0.5, azimuth_deg=30.0, pitch_deg=4.0, roll_deg=2.0)
    [result] = shiplab.heading(
        raycast_mask(library.mesh, camera, Pose(100, 30, 300)), library, mask=True, camera=camera, method="ms-ssim"
    )
    assert (result.status, result.reference) == ("ok", "north") and off_deg(result.heading_deg, 100) < 0.3


def test_learning_moves_weight_to_the_scale_that_tells_neighbours_apart():
    triplet = np.full((3, 5), -0.01)
    triplet[1:, 2] = -0.2
    weights = scale_weights.learn_weights([triplet] * 4)
    assert weights.sum() == pytest.approx(1) and weights.min() >= 0
    assert weights[2] > 0.6
