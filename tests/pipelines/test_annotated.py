import numpy as np
import pytest

import shiplab
from shiplab.media.images import write_image
from shiplab.media.video import Video
from shiplab.vision.detections import Detections


@pytest.fixture
def frames(tmp_path):
    """Thirty plain frames of an odd size, wider than the annotated video."""
    for number in range(30):
        write_image(tmp_path / "frames" / f"{number}.png", np.full((301, 2561, 3), 90, np.uint8))
    return tmp_path / "frames"


def finding_one_ship(failing_at=None, error=None):
    calls = []

    def detector(image, least_score):
        calls.append(None)
        if len(calls) == failing_at:
            raise error
        return Detections(np.array([[1000.0, 160, 1400, 240]]), np.array([0.9]))

    return detector


def hidden_files(folder):
    return [path.name for path in folder.glob(".*")]


def test_boxes_are_drawn_to_scale_up_to_a_frame_of_another_size(tmp_path, frames):
    write_image(frames / "9.png", np.zeros((40, 60, 3), np.uint8))
    run = shiplab.track(frames, tmp_path / "run", fps=5, detector=finding_one_ship(), dehaze="off")
    drawn = np.abs(next(iter(Video(run.folder / "annotated.mp4"))).image.astype(int) - 90).max(2) > 40
    assert drawn.shape == (150, 1280)
    assert np.flatnonzero(drawn[100])[[0, -1]] == pytest.approx([500, 700], abs=3)
    assert not run.complete and not hidden_files(run.folder)
    assert len(list(Video(run.folder / "annotated.mp4"))) == 9


def test_a_stopped_or_failed_run_leaves_no_copy_of_the_video(tmp_path, frames):
    run = shiplab.track(frames, tmp_path / "run", fps=5, detector=finding_one_ship(8, KeyboardInterrupt))
    assert len(run.ships) == 1 and not run.complete and not hidden_files(run.folder)
    with pytest.raises(MemoryError):
        shiplab.track(frames, tmp_path / "run", fps=5, detector=finding_one_ship(8, MemoryError))
    assert not hidden_files(run.folder)
