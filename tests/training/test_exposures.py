import numpy as np

from shiplab.media.images import as_image
from shiplab.training.exposures import render_exposures


def test_labels_sit_on_their_ships_and_a_second_run_only_adds(tmp_path):
    first = render_exposures(["tanker"], 2, tmp_path, 1)
    written = [label.image.stat().st_mtime_ns for label in first]
    labels = render_exposures(["tanker"], 6, tmp_path, 1)
    assert len(labels) == 12 and [label.image.stat().st_mtime_ns for label in labels[:4]] == written
    shifts, agreement = np.arange(-4, 5), 0
    for label in labels:
        grey = as_image(label.image).mean(2)
        edges, rim = (np.hypot(*np.gradient(one)) for one in (grey, label.mask(grey.shape[::-1]).astype(float)))
        agreement += np.array([[np.mean(edges * np.roll(rim, (y, x), (0, 1))) for x in shifts] for y in shifts])
    assert np.unravel_index(agreement.argmax(), agreement.shape) == (4, 4)
