"""The speed paper's method: displacement over time."""

import math

import numpy as np

from shiplab.geometry.camera import Camera
from shiplab.geometry.sea import pixels_to_sea
from shiplab.geometry.site import KNOT_M_S
from shiplab.motion import hull
from shiplab.motion.estimate import Motion
from shiplab.tracking.observations import Track, boxes_of, interpolated, times_of

STEP_S = 10.0  # the paper leaves it open; `shiplab benchmark speed` sweeps it
_LEAST_S = 1.0


def paper_motion(track: Track, camera: Camera, step_s: float = STEP_S) -> Motion | str:
    """The box's bottom centre on the water, differenced over a step, or over the whole of a shorter track.

    Its sigma is that of a pixel at each end.
    """
    if camera.pitch_deg is None:
        return "no_pitch"
    feet = hull.feet(boxes_of(track))
    places = pixels_to_sea(camera, feet)
    valid = np.isfinite(places[:, 0])
    if not valid.any():
        return "above_horizon"
    times = times_of(track)[valid]
    if np.ptp(times) < _LEAST_S:
        return "too_short"
    step_s = min(step_s, float(np.ptp(times)))
    places = places[valid]
    pixel_m = np.linalg.norm(places - pixels_to_sea(camera, feet[valid] + (0, 1)), axis=1)
    earlier = np.clip(times - step_s / 2, times[0], times[-1] - step_s)
    velocity = (interpolated(earlier + step_s, times, places) - interpolated(earlier, times, places)) / step_s
    speed_kn = np.linalg.norm(velocity, axis=1) / KNOT_M_S
    sigma_kn = math.sqrt(2) * pixel_m / step_s / KNOT_M_S
    range_sigma = float(np.median(pixel_m / np.linalg.norm(places, axis=1)))
    return Motion(times, places, velocity, speed_kn, sigma_kn, np.ones(len(times), bool), range_sigma)
