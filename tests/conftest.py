import pytest
from hypothesis import settings

import shiplab
from shiplab.pipelines.synthetic import photograph

settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cargo():
    return shiplab.builtin_ship("cargo")


@pytest.fixture(scope="session")
def library(cargo):
    return shiplab.build_library(cargo, step_deg=0.5)


@pytest.fixture(scope="session")
def library_file(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "cargo.h5"
    shiplab.save_library(library, path)
    return path


@pytest.fixture(scope="session")
def scene(cargo):
    """A camera, a pose, and the frame that they give."""
    camera = shiplab.Camera((1280, 720), 1800.0, 10.0, azimuth_deg=0.0, pitch_deg=1.0, roll_deg=0.0)
    pose = shiplab.Pose(63.7, 2.0, 560.0)
    return camera, pose, photograph(cargo, camera, pose, seed=3)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return shiplab.simulate("sunny", tmp_path_factory.mktemp("sunny"), duration_s=8, fps=5, haze=[0.5], seed=7)
