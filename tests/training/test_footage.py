import numpy as np

from shiplab.training.footage import burn_caption, through_hazy_video

BOX = np.array([(99.5, 39.5, 199.5, 69.5)])


def test_haze_hides_the_shore_more_than_the_ship_and_the_near_sea_least():
    image, mask = np.zeros((128, 320, 3), np.uint8), np.zeros((128, 320), np.uint8)
    mask[40:70, 100:200] = 255
    hazy = np.mean([through_hazy_video(image, mask, BOX, 1, np.random.default_rng(seed)) for seed in range(20)], 0)
    shore, ship, beside, near = hazy[42:48, :90], hazy[42:48, 110:190], hazy[68:72, :90], hazy[120:]
    assert shore.mean() - 15 > ship.mean() > near.mean() + 15
    assert abs(ship.mean() - beside.mean()) < 5  # or haze alone would draw the waterline


def test_captions_never_cover_a_ship():
    written = 0
    for seed in range(60):
        image = np.full((128, 640, 3), 128, np.uint8)
        burn_caption(image, BOX, np.random.default_rng(seed))
        written += (image != 128).any()
        assert (image[41:69, 101:199] == 128).all()
    assert 20 < written < 60
