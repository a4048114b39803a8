"""`shiplab track`."""

from typing import Annotated

from typer import Argument, Exit, Option

import shiplab
from shiplab.cli.options import CameraFile, ClassNames, DetectorModel, Folder, Force, Fps, Ignore, Json
from shiplab.cli.output import emit, say

Ais = Annotated[list[str] | None, Option("--ais", metavar="PATH", help="An AIS log, or a folder of them.")]
Start = Annotated[
    str | None, Option("--start", metavar="TIME", help="The first frame's time, such as 2027-01-01T10:00:00Z.")
]
Detections = Annotated[
    str | None, Option("--detections", metavar="MOT.txt", help="Another tool's boxes, in place of the detector.")
]

_COLUMNS = (
    "track_id",
    "first_s",
    "last_s",
    "status",
    "speed_kn",
    "speed_sigma_kn",
    "length_m",
    "ais",
    "mmsi",
    "name",
    "ais_speed_kn",
    "speed_error_kn",
)


def track(
    video: Annotated[str | None, Argument(help="A video, a folder of frames or a stream's address.")] = None,
    output: Folder = "run",
    detections: Detections = None,
    fps: Fps = None,
    camera: CameraFile = None,
    ais: Ais = None,
    start: Start = None,
    detector: DetectorModel = None,
    classes: ClassNames = None,
    segmenter: Annotated[str | None, Option(metavar="MODEL.onnx", help="A file from train segmenter.")] = None,
    heading: Annotated[bool, Option(help="Read each ship's heading from its appearance.")] = True,
    ignore: Ignore = None,
    min_score: Annotated[
        float | None, Option(help="The score from which a box is a ship even at rest. The detector's own by default.")
    ] = None,
    dehaze: Annotated[str, Option(help="auto, on or off.")] = "auto",
    water_level: Annotated[
        float, Option(metavar="M", help="How far the water is above the level of the camera file.")
    ] = 0.0,
    tracker: Annotated[str, Option(help="ship, deepsort, sort or bytetrack.")] = "ship",
    speed_method: Annotated[str, Option(help="hull or paper.")] = "hull",
    library: Annotated[str | None, Option(metavar="LIB.h5", help="Fit this hull for heading, turn and drift.")] = None,
    pictures: Annotated[bool, Option(help="Write the annotated video and the figures.")] = True,
    force: Force = False,
    json: Json = False,
) -> None:
    """Track ships, and measure their positions, speeds and headings."""
    run = shiplab.track(
        video,
        output,
        detections=detections,
        fps=fps,
        camera=camera,
        ais=ais,
        start=start,
        detector=detector,
        classes=classes,
        segmenter=segmenter,
        heading=heading,
        ignore=ignore,
        min_score=min_score,
        dehaze=dehaze,
        water_level_m=water_level,
        tracker=tracker,
        speed_method=speed_method,
        library=library,
        pictures=pictures,
        force=force,
    )
    emit(run.ships, json, _COLUMNS)
    for note in run.notes:
        say(f"note: {note}")
    say(f"Wrote {len(run.ships)} track{'s' * (len(run.ships) != 1)} to {run.folder}.")
    if not run.complete:
        raise Exit(1)
