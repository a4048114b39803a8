import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import shiplab
from shiplab import Camera, InputError, Pose
from shiplab.geometry.angles import wrap_180
from shiplab.media.images import as_image, mask_box, write_image
from shiplab.pipelines.heading_blend import blend
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.mesh import Decision
from shiplab.vision.viewpoint import ASPECTS_DEG, AspectBelief, Peak, ViewpointNetwork, crop_round, load_viewpoint
from support import off_deg

CAMERA = Camera((1280, 720), 1500.0, 10.0, pitch_deg=1.0, roll_deg=0.0)
POSE = Pose.from_aspect(40, 620, 3)


@pytest.fixture(scope="module")
def photo(cargo):
    return photograph(cargo, CAMERA, POSE, "clear", "coast", 3).image


def believing(*peaks):
    """A viewpoint that always answers with these aspects and chances."""
    density = sum(chance * np.exp(-0.5 * (wrap_180(ASPECTS_DEG - aspect) / 6) ** 2) for aspect, chance in peaks)
    return lambda image, box: AspectBelief(density / density.sum(), 1.0, (np.reshape(box, (2, 2)),))


def test_a_photo_alone_gives_an_approximate_heading(photo):
    [result] = shiplab.heading(photo)
    assert (result.status, result.method, result.reference) == ("approximate", "appearance", "camera")
    assert off_deg(result.aspect_deg, 40) < 2 * result.heading_sigma_deg and 2 <= result.heading_sigma_deg < 12
    assert off_deg(result.heading_deg, result.bearing_deg + 180 - result.aspect_deg) < 1e-6


def test_a_mirrored_or_smaller_photo_gives_the_same_answer(photo):
    small = cv2.resize(photo, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    plain, mirror, smaller = shiplab.heading([photo, photo[:, ::-1].copy(), small])
    assert off_deg(plain.aspect_deg, -mirror.aspect_deg) < 3
    assert off_deg(plain.aspect_deg, smaller.aspect_deg) < plain.heading_sigma_deg


def test_a_camera_gives_the_heading_from_north(photo):
    [result] = shiplab.heading(photo, camera=replace(CAMERA, azimuth_deg=100.0))
    assert result.reference == "north" and off_deg(result.bearing_deg, 103) < 3
    assert off_deg(result.heading_deg, POSE.heading_deg + 100) < 2 * result.heading_sigma_deg


def test_the_waterline_counts_only_where_it_is_sharper_and_agrees(cargo):
    camera = replace(CAMERA, height_m=90.0, pitch_deg=-8.0).exact()
    image = photograph(cargo, camera, Pose.from_aspect(65, 600), seed=1).image
    [agreed] = shiplab.heading(image, camera=camera, viewpoint=believing((70, 1)))
    [opposed] = shiplab.heading(image, camera=camera, viewpoint=believing((125, 1)))
    assert agreed.method == "waterline" and off_deg(agreed.aspect_deg, 65) < 4
    assert opposed.method == "appearance" and off_deg(opposed.aspect_deg, 125) < 1


def test_two_likely_directions_are_ambiguous(photo):
    [result] = shiplab.heading(photo, viewpoint=believing((40, 0.6), (220, 0.4)))
    assert result.status == "ambiguous" and off_deg(result.alternatives[0].heading_deg, result.heading_deg + 180) < 1


def test_an_empty_harbour_holds_no_ship(cargo):
    image = photograph(cargo, CAMERA, replace(POSE, bearing_deg=90), "clear", "harbour", 3).image
    assert [result.status for result in shiplab.heading(image, camera=CAMERA)] == ["no_ship"]


@pytest.mark.parametrize("size", [(960, 720), (1280, 540)])
def test_a_stretched_picture_is_right_or_unsure(photo, library, size):
    [result] = shiplab.heading(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), library)
    assert off_deg(result.aspect_deg, 40) < 2 * result.heading_sigma_deg < 8 and "stretched" in result.message


def test_appearance_settles_a_guessed_bow(photo, library):
    backwards = replace(
        library.mesh,
        vertices=library.mesh.vertices * np.float32((-1, -1, 1)),
        decisions=(Decision("bow", "-x", "a guess", certain=False),),
    )
    [result] = shiplab.heading(photo, shiplab.build_library(backwards, step_deg=90), camera=CAMERA)
    assert result.status in ("ok", "approximate") and off_deg(result.heading_deg, POSE.heading_deg) < 0.6


def test_appearance_cannot_settle_a_double_ended_ship():
    ferry = shiplab.build_library(shiplab.builtin_ship("ferry"), step_deg=90)
    image = photograph(ferry.mesh, CAMERA, Pose.from_aspect(60, 2.5 * ferry.mesh.length_m), seed=1).image
    [result] = shiplab.heading(image, ferry, camera=CAMERA, viewpoint=believing((60, 1)))
    assert result.status == "ambiguous"


def test_a_wrong_library_leaves_the_appearance_heading(photo):
    [result] = shiplab.heading(photo, shiplab.build_library(shiplab.builtin_ship("sailboat"), step_deg=90))
    assert (result.status, result.method) == ("poor_fit", "appearance") and off_deg(result.aspect_deg, 40) < 15


def test_a_box_picks_one_ship(photo):
    pair = np.hstack([photo, photo[:, ::-1]])
    left, right = (shiplab.heading(pair, box=(x + 300, 200, x + 1000, 450)) for x in (0, 1280))
    assert len(left) == len(right) == 1
    assert off_deg(left[0].aspect_deg, 40) < 15 and off_deg(right[0].aspect_deg, 320) < 15


@pytest.mark.parametrize("box", [(5, 5, 1, 9), (1, 2, 3), (5000, 0, 6000, 100), (0, 0, np.nan, 9)])
def test_a_bad_box_is_named(photo, box):
    with pytest.raises(InputError, match="--box"):
        shiplab.heading(photo, box=box)


def test_the_exif_focal_length_gives_bearing_and_range(tmp_path, cargo, library):
    camera = Camera((1200, 800), 1200 * 50 / 36, 8.0, pitch_deg=0.0)
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    image = photograph(cargo, camera, Pose.from_aspect(50, 1100, 12), seed=2).image
    Image.fromarray(image).save(tmp_path / "a.jpg", exif=exif, quality=95)
    [result] = shiplab.heading(tmp_path / "a.jpg", library)
    assert result.range_m == pytest.approx(1100, rel=0.04) and result.bearing_deg == pytest.approx(12, abs=0.4)


def test_the_overlay_points_at_the_bow(tmp_path, photo):
    for name, aspect in (("right", 90), ("left", 270)):
        [result] = shiplab.heading(photo, viewpoint=believing((aspect, 1)), overlay=tmp_path / name)
    right, left = (as_image(tmp_path / name / "image.png").astype(int) for name in ("right", "left"))
    more_blue = (right - left)[int(result.box_px[3]) : int(result.box_px[3]) + 100, :, 2].sum(0)
    middle = int(result.box_px[0] + result.box_px[2]) // 2
    assert more_blue[middle : middle + 100].sum() > 0 > more_blue[middle - 100 : middle].sum()


def test_aspects_are_scored_without_a_library(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "data" / "a.png", photo)
    (tmp_path / "data" / "truth.csv").write_text("image;Aspect_deg\na.png;40\n")
    (tmp_path / "theirs.jsonl").write_text(json.dumps({"image": "a.png", "aspect_deg": 52}))
    ours, theirs = shiplab.benchmark_heading(data="data", predictions="theirs.jsonl").cases
    assert ours["method"] == "appearance" and ours["error_deg"] < 15 and theirs["error_deg"] == 12


@given(st.floats(0, 360), st.floats(-8, 8), st.floats(0.5, 10), st.floats(4, 12))
def test_two_readings_that_agree_blend_as_gaussians_do(aspect, offset, fit_sigma, look_sigma):
    [best] = blend([Peak(aspect + offset, look_sigma, 1.0)], [Peak(aspect, fit_sigma, 1.0)])
    assert off_deg(best.aspect_deg, aspect + offset * fit_sigma**2 / (fit_sigma**2 + look_sigma**2)) < 0.1
    assert best.sigma_deg == pytest.approx((fit_sigma**-2 + look_sigma**-2) ** -0.5, rel=0.03)


def test_appearance_chooses_between_twins_but_yields_to_a_sure_outline():
    twins = blend([Peak(145, 8, 1.0)], [Peak(40, 0.3, 0.5), Peak(140, 0.3, 0.5)])
    sure = blend([Peak(220, 8, 1.0)], [Peak(40, 0.3, 0.9999)])
    assert off_deg(twins[0].aspect_deg, 140) < 0.1 and twins[0].chance > 0.99
    assert off_deg(sure[0].aspect_deg, 40) < 0.1


@given(st.integers(20, 900), st.integers(-30, 500), st.integers(-30, 300))
def test_a_crop_puts_pixels_where_its_matrix_says(width, left, top):
    rows, columns = np.mgrid[:700, :1500].astype(np.float32)
    crop, matrix = crop_round(np.dstack([columns, rows, rows]), np.array([left, top, left + width, top + 100]))
    place = np.linalg.solve(matrix[:, :2], (170, 100) - matrix[:, 2])
    if place.min() > 12:
        assert crop[100, 170, :2] == pytest.approx(place, abs=0.2)


def test_the_bundled_viewpoint_keeps_the_contract(photo):
    belief = load_viewpoint()(photo, np.array([450, 280, 1000, 420]))
    assert belief.probabilities.shape == ASPECTS_DEG.shape and belief.probabilities.sum() == pytest.approx(1)
    assert belief.ship_chance > 0.9 and belief.peaks[0].chance > 0.9


def test_a_glance_and_a_second_look_come_to_the_same_belief_as_both_at_once(scene):
    network = ViewpointNetwork()
    image = scene[2].image
    box = np.array(mask_box(scene[2].mask() > 0))
    glance, both = network.looks(image, box)
    assert np.allclose(both.probabilities, network(image, box).probabilities, atol=1e-4)
    assert not np.array_equal(glance.probabilities, both.probabilities)
    assert glance.aspect_deg == pytest.approx(both.aspect_deg, abs=2 * both.sigma_deg)
