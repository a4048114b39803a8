import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import shiplab
from shiplab import InputError
from shiplab.evaluation.raycast import raycast_mask
from shiplab.media.images import as_image, write_image
from support import off_deg, save_mesh


@pytest.fixture(scope="module")
def mask(cargo, scene):
    return raycast_mask(cargo, scene[0], scene[1])


def save_as(kind, mask, path):
    if kind == "labelme":
        outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)[:, 0] + 0.5
        shapes = [
            {"label": "ship", "points": outline.tolist()},
            {"label": "sky", "points": [[0, 0], [900, 0], [0, 90]]},
        ]
        path.with_suffix(".json").write_text(json.dumps({"imageWidth": 1280, "imageHeight": 720, "shapes": shapes}))
        return path.with_suffix(".json")
    specks = mask.copy()
    specks[50:54, 30:34] = specks[700, ::40] = 255
    palette = Image.fromarray(mask // 255, "P")
    palette.putpalette([0, 0, 0, 128, 0, 0])
    pixels = {
        "ones": mask // 255,
        "16-bit": mask.astype(np.uint16) * 257,
        "soft": cv2.blur(mask, (3, 3)),
        "specks": specks,
        "inverted": 255 - mask,
    }
    pixels["alpha"] = np.dstack([0 * mask] * 3 + [mask])
    path = path.with_suffix(".jpg" if kind == "jpeg" else ".png")
    (palette if kind == "palette" else Image.fromarray(pixels.get(kind, mask))).save(path)
    return path


@pytest.mark.parametrize(
    "kind", ["ones", "16-bit", "palette", "soft", "jpeg", "labelme", "specks", "inverted", "alpha"]
)
def test_masks_as_people_save_them_give_the_same_heading(tmp_path, library, scene, mask, kind):
    [result] = shiplab.heading(save_as(kind, mask, tmp_path / "a"), library, mask=True, camera=scene[0])
    assert result.status == "ok" and off_deg(result.heading_deg, scene[1].heading_deg) < 0.1


def test_empty_and_full_masks(library, mask):
    empty, full = shiplab.heading([0 * mask, 0 * mask + 255], library, mask=True)
    assert (empty.status, empty.heading_deg, full.status) == ("no_ship", None, "poor_fit")


def test_an_exported_template_is_recognised(library):
    assert off_deg(shiplab.heading(library.template(101), library, mask=True)[0].aspect_deg, 50.5) < 0.1


def test_a_photo_gives_its_heading_and_an_overlay_at_any_size(tmp_path, library, scene):
    camera, pose, frame = scene
    write_image(tmp_path / "船 é" / "ø.png", cv2.resize(frame.image, (960, 540), interpolation=cv2.INTER_AREA))
    [result] = shiplab.heading(tmp_path / "船 é", library, camera=camera, overlay=tmp_path / "out")
    assert result.status == "ok" and off_deg(result.heading_deg, pose.heading_deg) < 0.5
    assert np.all(np.abs(as_image(tmp_path / "out" / "ø.png") - (40, 230, 90)) < 40, axis=2).sum() > 300
    with pytest.raises(InputError, match="another shape"):
        shiplab.heading(frame.image[:, :900], library, camera=camera)


def test_an_unknown_scale_gives_a_heading_but_no_metres(tmp_path, cargo, scene, mask):
    library = shiplab.render(save_mesh(tmp_path / "a.stl", cargo.vertices / 7, cargo.faces), tmp_path, step_deg=90)
    [result] = shiplab.heading(mask, library, mask=True, camera=scene[0])
    assert result.status == "ok" and off_deg(result.heading_deg, scene[1].heading_deg) < 0.1
    assert (result.range_m, result.draft_m) == (None, None) and "--length" in result.message


def test_a_guessed_bow_stays_ambiguous(library, scene, mask):
    from dataclasses import replace

    from shiplab.renderer.mesh import Decision

    guessed = replace(library, mesh=replace(library.mesh, decisions=(Decision("bow", "+x", "a guess", certain=False),)))
    [result] = shiplab.heading(mask, guessed, mask=True, camera=scene[0])
    assert result.status == "ambiguous" and "--bow" in result.message


def test_learned_weights_are_stored_and_used(tmp_path, library_file, library):
    path, query = shutil.copy(library_file, tmp_path / "a.h5"), library.template(150)
    with pytest.raises(InputError, match="train weights"):
        shiplab.heading(query, path, mask=True, method="learned")
    weights = shiplab.train_weights(path, count=2).scale_weights
    assert (
        shiplab.load_library(path).scale_weights.tolist()
        == weights.tolist()
        != [0.0448, 0.2856, 0.3001, 0.2363, 0.1333]
    )
    assert shiplab.heading(query, path, mask=True, method="learned")[0].aspect_deg == 75
