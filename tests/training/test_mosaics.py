import numpy as np
import pytest

from shiplab.media.images import mask_box
from shiplab.media.surfaces import LAND, SKY, WATER
from shiplab.training import mosaics
from shiplab.training.album import SHIP_BIT, SURFACE_BITS, Picture
from shiplab.training.pasting import Scraps, Tile, paste_berths, paste_land, paste_ships, ships_in

RED = (255, 0, 0)


def seaside():
    """Sky, a bank and water, with one red ship."""
    image, kinds = np.full((300, 480, 3), 150, np.uint8), np.full((300, 480), WATER, np.uint8)
    kinds[:80], kinds[80:120] = SKY, LAND
    image[80:120] = (0, 90, 0)
    image[170:200, 100:190], kinds[170:200, 100:190] = RED, SHIP_BIT
    return Picture.of(image, np.array([[99.5, 169.5, 189.5, 199.5, 1]]), kinds)


def is_red(image):
    return image[..., 0].astype(int) - image[..., 1] > 128


@pytest.mark.parametrize("seed", range(20))
def test_boxes_and_surfaces_follow_the_pixels_into_a_tile(seed):
    tile = mosaics._cut(seaside(), (200, 160), np.random.default_rng(seed))
    if box := mask_box(is_red(tile.image)):
        assert tile.boxes[0, :4] == pytest.approx(box, abs=1)
    assert np.mean(is_red(tile.image) == (tile.kinds >= SHIP_BIT)) > 0.99


def test_pasted_ships_float_and_pasted_land_covers_none():
    picture, pasted = seaside(), 0
    scraps = Scraps.of([picture])
    for seed in range(20):
        tile, rng = Tile(picture.pixels().copy(), picture.kinds.copy(), picture.boxes), np.random.default_rng(seed)
        paste_land(tile, scraps, rng)
        assert is_red(tile.image[170:200, 100:190]).all()
        paste_ships(tile, scraps, rng)
        for left, top, right, bottom in np.ceil(tile.boxes[1:, :4]).astype(int):
            assert np.mean(tile.kinds[bottom, left:right] & SURFACE_BITS == WATER) >= 0.7
            assert (tile.kinds[top:bottom, left:right] >= SHIP_BIT).all()
            pasted += 1
    assert pasted > 20


def test_berthed_boats_lie_along_a_near_bank_and_never_cover_it():
    picture, pasted = seaside(), 0
    scraps = Scraps.of([picture])
    for seed in range(20):
        tile = Tile(np.full((300, 480, 3), 150, np.uint8), np.full((300, 480), WATER, np.uint8), np.zeros((0, 5)))
        tile.kinds[220:] = LAND
        paste_berths(tile, scraps, np.random.default_rng(seed))
        assert (tile.image[220:] == 150).all() and (tile.kinds[220:] == LAND).all()
        assert np.all((tile.boxes[:, 3] > 190) & (tile.boxes[:, 3] < 220))
        for left, top, right, bottom in np.ceil(tile.boxes[:, :4]).astype(int):
            assert (tile.kinds[top:bottom, left:right] >= SHIP_BIT).any() and (tile.image[top, left:right] != 150).any()
        pasted += len(tile.boxes)
    assert pasted > 20


def test_a_ship_with_only_a_box_is_not_cut_out():
    picture = seaside()
    assert len(ships_in(picture)) == 1
    assert ships_in(Picture.of(picture.pixels(), picture.boxes, picture.kinds & SURFACE_BITS)) == []


def test_pictures_are_compressed_when_memory_is_short():
    packed = seaside().kept_among(10**9)
    assert isinstance(packed.levels, bytes)
    assert mask_box(is_red(packed.pixels())) == pytest.approx(packed.boxes[0, :4], abs=1)


def test_a_teacher_adds_only_what_the_labels_lack():
    pytest.importorskip("timm")
    from shiplab.training.teachers import with_found

    repeat, part = [101, 170, 190, 200, 0.99], [110, 172, 130, 185, 0.95]
    sure, doubtful = [300, 200, 340, 220, 0.95], [400, 200, 440, 220, 0.5]
    boxes = with_found(seaside(), np.array([repeat, part, sure, doubtful])).boxes
    assert boxes[1:].tolist() == [[*sure[:4], 1], [*doubtful[:4], 0]]
