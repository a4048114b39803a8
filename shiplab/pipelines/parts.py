"""A monitor's parts, from what its caller may pass for them."""

from dataclasses import replace

from shiplab.ais.reports import Vessel
from shiplab.errors import InputError, check_choice, check_range
from shiplab.geometry.camera import Camera
from shiplab.library.library import Library
from shiplab.media.files import PathLike
from shiplab.pipelines.inputs import load_camera
from shiplab.tracking.outlines import NetworkOutliner, Outliner
from shiplab.tracking.ship_tracker import ShipTracker
from shiplab.tracking.trackers import BASELINES, Tracker
from shiplab.vision.detections import Thresholds
from shiplab.vision.network import BUNDLED
from shiplab.vision.scales import TRACKED_DETAIL
from shiplab.vision.viewpoint import Viewpoint, ViewpointNetwork

TRACKERS = ("ship", "deepsort", "sort", "bytetrack")


def load_tracker(tracker: str | Tracker, thresholds: Thresholds) -> Tracker:
    """One of TRACKERS by name. A tracker passes through."""
    if not isinstance(tracker, str):
        return tracker
    check_choice("--tracker", tracker, TRACKERS)
    if tracker == "ship":
        return ShipTracker(thresholds)
    return BASELINES[tracker](thresholds.ship)


def load_outliner(outliner: PathLike | Outliner | None = None, whole: bool = False) -> Outliner:
    """The bundled waterline network or a file's. A library's fit needs the `whole` outline, masts and all."""
    if callable(outliner):
        return outliner
    bundled = BUNDLED / ("segmenter.onnx" if whole else "waterline.onnx")
    return NetworkOutliner(outliner or bundled, 1.0 if whole else TRACKED_DETAIL)


def load_quick_viewpoint(model: PathLike | Viewpoint | None) -> Viewpoint:
    """A network that skips each look's mirror image, since a video gives many looks. A callable passes through."""
    if callable(model):
        return model
    network = ViewpointNetwork(model)
    return lambda image, box: next(network.looks(image, box))


def camera_over_water(camera: PathLike | Camera, water_level_m: float) -> Camera:
    """A camera whose height is above the water as it stands."""
    lens = load_camera(camera)
    check_range("the camera's height less --water-level", lens.height_m - water_level_m, 0, above=True)
    return replace(lens, height_m=lens.height_m - water_level_m)


def hull_of(library: Library, camera: Camera | None, speed_method: str) -> Vessel:
    """The size of a library's ship."""
    mesh = library.require_mesh("heading in video")
    if camera is None or speed_method != "hull" or not mesh.is_certain("length"):
        raise InputError(
            "--library needs a video, --camera, the hull speed method, and a library rendered with --length."
        )
    return Vessel(length_m=mesh.length_m, beam_m=mesh.beam_m)
