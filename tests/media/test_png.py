import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from shiplab.media.images import encode


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))), st.booleans())
def test_other_readers_get_back_every_pixel(pixels, mirrored):
    pixels = pixels[:, ::-1] if mirrored else pixels
    written = encode(pixels, ".PNG")
    Image.open(io.BytesIO(written)).verify()
    assert np.array_equal(Image.open(io.BytesIO(written)), pixels)
    assert np.array_equal(cv2.imdecode(np.frombuffer(written, np.uint8), cv2.IMREAD_COLOR)[..., ::-1], pixels)
