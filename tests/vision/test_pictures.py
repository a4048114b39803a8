import cv2
import numpy as np
import pytest
from scipy.stats import norm

import shiplab
from shiplab.media import haze
from shiplab.vision import dehazers, enhancement
from shiplab.vision.degradation import Degradation

GREY = np.full((360, 640, 3), 128, np.uint8)


@pytest.mark.parametrize("variance", [0.002, 0.4])
def test_noise_has_its_variance_before_clipping(variance):
    noisy = shiplab.degrade(GREY, noise=variance)
    sigma = (np.quantile(noisy, 0.7) - np.quantile(noisy, 0.3)) / (2 * norm.ppf(0.7))  # clipping leaves these alone
    assert (sigma / 255) ** 2 == pytest.approx(variance, rel=0.02 if variance > 0.1 else 0.1)


def test_haze_transmits_one_minus_its_level_at_the_ship():
    depth = np.tile(np.float32([1, 2, np.inf]), (4, 1))
    black, white = (
        Degradation(haze=0.3).apply(np.full((4, 3, 3), level, np.uint8), relative_depth=depth) for level in (0, 255)
    )
    assert (white - black)[0, :, 0] / 255 == pytest.approx([0.7, 0.49, 0], abs=0.006)
    assert (shiplab.degrade(GREY + 100, haze=0.5) - shiplab.degrade(GREY, haze=0.5)).mean() == pytest.approx(
        50, abs=0.6
    )


def test_drops_cover_their_share_and_stay_on_the_lens():
    from shiplab.vision.droplets import Droplets

    assert np.mean(Droplets.scatter((640, 360), 0.15, np.random.default_rng(0)).opacity > 0.5) == pytest.approx(
        0.15, abs=0.003
    )
    drops, noise = Degradation(droplets=0.15), Degradation(noise=0.01)
    assert np.array_equal(drops.apply(GREY, 0), drops.apply(GREY, 9))
    assert not np.array_equal(noise.apply(GREY, 0), noise.apply(GREY, 9))


def test_faults_combine_alike_at_any_thread_count(scene, monkeypatch):
    def degraded(threads):
        monkeypatch.setenv("SHIPLAB_THREADS", threads)
        return shiplab.degrade(
            scene[2].image, noise=0.01, droplets=0.1, haze=0.3, low_light=0.4, blur_px=1, jpeg=60, seed=4
        )

    assert np.array_equal(degraded("1"), degraded("3"))
    assert degraded("1").mean() < 0.55 * scene[2].image.mean()


def test_msrcr_is_within_40_db_of_its_plain_formula(scene):
    image = scene[2].image[200:560, 300:940]
    levels = image.astype(np.float32) + 1
    blurs = (cv2.GaussianBlur(levels, (0, 0), sigma, borderType=cv2.BORDER_REFLECT) for sigma in (15, 80, 250))
    plain = (
        2
        * np.log10(1 + levels / levels.sum(2, keepdims=True))
        * np.mean([np.log10(levels / blur) for blur in blurs], axis=0)
    )
    plain = np.clip(127.5 + 51 * (plain - plain.mean()) / plain.std(), 0, 255).round().astype(np.uint8)
    assert cv2.PSNR(enhancement.msrcr(image), plain) > 40
    assert np.corrcoef(plain.ravel(), image.ravel())[0, 1] > 0.5  # a right picture, not an inverted one


def test_each_enhancement_step_works_alone():
    noisy = shiplab.degrade(GREY, noise=0.001)
    assert shiplab.enhance(GREY, steps=["gain"])[0, 0, 0] == 154
    assert shiplab.enhance(noisy, steps=["bilateral"]).std() < 0.5 * noisy.std()


@pytest.mark.parametrize("method", dehazers.METHODS)
def test_every_dehazer_raises_contrast_and_takes_any_size(scene, method):
    hazy = haze.veil(scene[2].image, 0.4)
    restored = shiplab.dehaze(hazy, method=method)
    assert (restored.shape, restored.dtype) == (hazy.shape, np.uint8) and restored.std() > 1.25 * hazy.std()
    assert shiplab.dehaze(hazy[:7, :5], method=method).shape == (7, 5, 3)


def test_the_default_dehazer_restores_and_leaves_clear_pictures_alone(scene):
    clear = scene[2].image
    assert (
        cv2.PSNR(shiplab.dehaze(haze.veil(clear, *haze.random_haze(0.5, (1280, 720), np.random.default_rng(0)))), clear)
        > 26
    )
    assert np.array_equal(shiplab.dehaze(clear), clear)


def test_a_dark_thing_entering_a_video_does_not_make_it_flicker(scene):
    before = haze.veil(scene[2].image, 0.4)
    after = cv2.rectangle(before.copy(), (0, 600), (90, 720), (70, 70, 70), -1)

    def jump(*times_s):
        dehazer = dehazers.make_dehazer()
        return cv2.absdiff(
            *(dehazer(frame, time_s)[:500] for frame, time_s in zip((before, after), times_s, strict=True))
        ).mean()

    assert jump(0, 0.04) < min(1, 0.2 * jump(None, None))
