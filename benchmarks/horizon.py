"""How often `calibrate --horizon` finds a horizon in hazy renders, and whether its sigma covers the error.

python benchmarks/horizon.py [PHOTO ...] [--count 60] [--seed 0]

Real photos have no truth, so for them it only counts.
"""

import argparse
from collections import defaultdict

import numpy as np

from shiplab.calibration.horizon import find_horizon
from shiplab.calibration.soft_horizon import rough_horizon
from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import above_horizon_px
from shiplab.media import haze
from shiplab.media.images import as_image
from shiplab.renderer.scene.coast import make_scenery
from shiplab.renderer.scene.stage import Stage
from shiplab.renderer.scene.weather import make_weather
from timing import row

_KINDS = ("open sea", "half hidden by a shore", "wholly hidden by a shore")


def _view(kind: str, seed: int) -> tuple[Camera, np.ndarray]:
    """A camera 5 to 50 m up, and its picture in a visibility of 3 to 40 km."""
    rng = np.random.default_rng(seed)
    height_m, focal_px, visibility_m, shore_m = np.exp(rng.uniform(*np.log([(5, 900, 3e3, 600), (50, 2500, 4e4, 4e3)])))
    camera = Camera((1280, 720), focal_px, height_m, pitch_deg=rng.uniform(-4, 1), roll_deg=rng.uniform(-3, 3))
    weather = make_weather(rng.choice(["clear", "overcast", "dusk"]), seed)

    def picture(scenery: str) -> np.ndarray:
        shore = make_scenery(scenery, shore_m, 0, camera.hfov_deg, seed)
        frame = Stage(camera, weather, shore, curved=True).frame([])
        return haze.veil(frame.image, haze.transmission(frame.depth_m, 3.9 / visibility_m))

    image = picture(rng.choice(["coast", "harbour"]) if kind != _KINDS[0] else "none")
    if kind == _KINDS[1]:
        image[:, 640:] = picture("none")[:, 640:]
    return camera, image


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", nargs="*")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    errors = defaultdict(list)
    for index in range(options.count):
        kind = _KINDS[index % len(_KINDS)]
        camera, image = _view(kind, options.seed + index)
        if seen := find_horizon(image) or rough_horizon(image):
            errors[kind].append((abs(above_horizon_px(camera, seen.pixels).mean()), seen.sigma_px))
    row("Horizon", "Views", "Found", "Within 2 sigma", "Median error, px", "Median sigma, px")
    for kind in _KINDS:
        misses, sigmas = np.reshape(errors[kind], (-1, 2)).T
        medians = [np.median(misses), np.median(sigmas)] if len(misses) else ["", ""]
        row(kind, options.count // len(_KINDS), len(misses), np.sum(misses <= 2 * sigmas), *medians)
    if options.photos:
        found = sum(bool(find_horizon(image) or rough_horizon(image)) for image in map(as_image, options.photos))
        row("real photos", len(options.photos), found, "", "", "")
