import pytest

from shiplab import InputError, Schedule
from shiplab.training.detector_run import training_pictures


def test_fleet_adds_renders_of_built_in_ships(tmp_path):
    pictures = training_pictures(["fleet"], tmp_path / "a.onnx", Schedule(renders=1), None, None, False)
    assert [picture.rendered for picture in pictures] == [True]


def test_fleet_is_not_dropped_silently_beside_a_mesh(tmp_path):
    with pytest.raises(InputError, match="fleet"):
        training_pictures(["fleet", "tug"], tmp_path / "a.onnx", Schedule(renders=1), None, None, False)
