import numpy as np
import pytest

from shiplab.formats.labels import LabelledImage
from shiplab.media.images import mask_box, write_image
from shiplab.training.pasting import Donors, paste_ship, with_sister


def test_boxes_follow_what_can_be_seen_of_pasted_and_hidden_ships(tmp_path):
    write_image(tmp_path / "red.png", np.full((100, 200, 3), (255, 0, 0), np.uint8))
    corners = np.array([(0.1, 0.2), (0.9, 0.2), (0.9, 0.8), (0.1, 0.8)])
    donors, cut_short = Donors([LabelledImage(tmp_path / "red.png", (corners[::2].ravel(),), (corners,))]), 0
    for seed in range(60):
        image, mask = np.zeros((128, 512, 3), np.uint8), np.zeros((128, 512), np.uint8)
        image[60:80, 200:280, 1] = mask[60:80, 200:280] = 255
        boxes = paste_ship(image, mask, np.array([(199.5, 59.5, 279.5, 79.5, 1)]), donors, np.random.default_rng(seed))
        seen = [box for colour in (1, 0) if (box := mask_box(image[..., colour] > 127))]
        assert boxes[:, :4] == pytest.approx(np.array(seen), abs=1)
        cut_short += boxes[0, 2] - boxes[0, 0] < 75
    assert cut_short


def test_a_ship_seen_end_on_gets_a_sister_and_a_long_one_does_not():
    image, box = np.zeros((320, 320, 3), np.uint8), np.array([(109.5, 79.5, 209.5, 239.5)])
    image[80:240, 110:210] = 255
    for seed in range(20):
        pair, (own, sister) = with_sister(image, box, np.random.default_rng(seed))
        rows = np.flatnonzero(pair[:, int(sister[2]) - 5, 0] > 127)
        assert np.array(mask_box(pair[..., 0] > 127))[::2] == pytest.approx((own[0], sister[2]), abs=2)
        assert rows[[0, -1]] == pytest.approx(sister[1::2], abs=2)
        assert own[0] < sister[0] < own[2] + 8
    assert with_sister(image, np.array([(20.0, 150, 300, 200)]), np.random.default_rng(0)) is None
