import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from shiplab.media.exif import focal_length_px
from shiplab.media.images import as_image
from support import ROOT

PHONE = {"FocalLengthIn35mmFilm": 26, "ExifImageWidth": 4032, "ExifImageHeight": 3024}
APS_C = {"FocalLength": 50.0, "FocalPlaneXResolution": 6000 / 22.3 * 25.4, "FocalPlaneResolutionUnit": 2}
WHOLE = {"ExifImageWidth": 6000, "ExifImageHeight": 4000}


@pytest.mark.parametrize(
    ("size", "tags", "expected"),
    [
        ((400, 300), PHONE, 26 / 43.27 * 500),
        ((300, 400), PHONE, 26 / 43.27 * 500),
        ((600, 400), APS_C | WHOLE, 50 / 22.3 * 600),
        ((600, 400), APS_C | WHOLE | {"FocalLengthIn35mmFilm": 80}, 50 / 22.3 * 600),
        ((600, 400), PHONE, None),  # cropped to another shape
        ((600, 250), {"FocalLengthIn35mmFilm": 26}, None),
        ((600, 400), APS_C | {"ExifImageWidth": 600, "ExifImageHeight": 400}, None),  # cropped or scaled by an editor
        ((600, 400), APS_C | {"FocalLengthIn35mmFilm": 80}, None),
        ((400, 300), {"FocalLengthIn35mmFilm": 0, "FocalLength": 4.2}, None),
        ((400, 300), {}, None),
    ],
)
def test_the_focal_length_is_given_only_while_it_holds(tmp_path, size, tags, expected):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base[name]: value for name, value in tags.items()}
    Image.new("RGB", size).save(tmp_path / "a.jpg", exif=exif)
    assert focal_length_px(Image.open(tmp_path / "a.jpg")) == (expected and pytest.approx(expected, rel=0.002))


def test_a_crop_that_an_editor_declares_is_believed(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 26}
    Image.new("RGB", (400, 300)).save(tmp_path / "a.jpg", exif=exif, xmp=b'<x crs:HasCrop="True"/>')
    assert focal_length_px(Image.open(tmp_path / "a.jpg")) is None


def test_a_heic_photo_is_read_upright_with_its_tags():
    path = ROOT / "tests" / "fixtures" / "turned.heic"
    image = as_image(path)
    assert image.shape == (96, 64, 3) and (image[5, 30].argmax(), image[90, 30].argmax()) == (0, 2)
    assert focal_length_px(Image.open(path)) == pytest.approx(26 / 36 * 96)
