"""Choosing what draws a scene."""

from collections.abc import Collection, Sequence

from shiplab.errors import check_choice
from shiplab.geometry.camera import Camera
from shiplab.renderer.scene.frame import Placed
from shiplab.renderer.scene.stage import Painter, Stage
from shiplab.renderer.scene.traced.engine import check_tracer
from shiplab.renderer.scene.traced.stage import TracedStage
from shiplab.renderer.scene.weather import Weather

BACKENDS = ("cpu", "mitsuba")


def check_backend(backend: str, size: tuple[int, int], choices: Collection[str] = BACKENDS) -> None:
    """Refuse a back end that is unknown, not installed or unable to draw this size, before anything is written."""
    check_choice("--backend", backend, choices)
    if backend == "mitsuba":
        check_tracer(size)


def make_stage(
    backend: str,
    camera: Camera,
    weather: Weather,
    scenery: Sequence[Placed] = (),
    *,
    quality: str = "standard",
    curved: bool = False,
    video: bool = False,
    painter: Painter | None = None,
) -> Stage | TracedStage:
    """The path tracer for `mitsuba`, which traces every frame of a video whole; else the built-in shader."""
    if backend == "mitsuba":
        return TracedStage(camera, weather, scenery, quality=quality, curved=curved)
    return Stage(camera, weather, scenery, quality=quality, curved=curved, video=video, painter=painter)
