"""`shiplab calibrate`, `shiplab ais` and `shiplab watch`."""

import time
from typing import Annotated

from typer import Argument, Option

import shiplab
from shiplab.cli.options import CameraFile, ClassNames, DetectorModel, Folder, Force, Fps, Ignore, Json
from shiplab.cli.output import emit, print_table, say
from shiplab.cli.video import Ais, Detections, Start
from shiplab.errors import InputError

_WATCH_COLUMNS = ("time_utc", "track_id", "status", "speed_kn", "speed_sigma_kn", "course_deg", "heading_deg", "mmsi")


def calibrate(
    output: Annotated[str, Option("--output", "-o", metavar="CAM.toml", help="The camera file to write.")],
    source: Annotated[str | None, Argument(metavar="IMAGE_OR_VIDEO")] = None,
    camera: Annotated[str | None, Option(metavar="ROUGH.toml", help="What is known so far.")] = None,
    points: Annotated[str | None, Option(metavar="POINTS.csv", help="Pixels with known positions.")] = None,
    labelme: Annotated[
        str | None, Option(metavar="CLICKS.json", help="The horizon, known points and ships' lengths, from Labelme.")
    ] = None,
    horizon: Annotated[bool, Option("--horizon", help="Find the sea horizon.")] = False,
    ais: Ais = None,
    start: Start = None,
    detections: Detections = None,
    fps: Fps = None,
    detector: DetectorModel = None,
    classes: ClassNames = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Solve for the camera from the horizon, known points and lengths, or AIS."""
    found = shiplab.calibrate(
        source,
        output,
        camera=camera,
        points=points,
        labelme=labelme,
        horizon=horizon,
        ais=ais,
        start=start,
        detections=detections,
        fps=fps,
        detector=detector,
        classes=classes,
        force=force,
    )
    for note in found.notes:
        say(f"note: {note}")
    if json:
        keys = ("values", "sigmas", "undetermined", "residuals_px", "notes")
        emit([{"output": output} | {key: getattr(found, key) for key in keys}], json)
        return
    print_table(
        [
            {"quantity": k, "value": v, "sigma": found.sigmas[k], "": "undetermined" * (k in found.undetermined)}
            for k, v in found.values.items()
        ]
    )
    print_table([{"evidence": kind, "residual_px": value} for kind, value in found.residuals_px.items()])
    say(f"Wrote {output}, with an overlay beside it.")


def _place(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--near is {text!r}; write it as LATITUDE,LONGITUDE, such as 54.01,8.25.") from None
    return latitude, longitude


def ais(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="NMEA or CSV files, packed or not; folders; patterns.")
    ],
    start: Annotated[str | None, Option(metavar="TIME", help="Keep reports from this time on.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Keep reports up to this time.")] = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Keep reports from around this place.")] = None,
    radius: Annotated[float, Option(metavar="M", help="How far around --near.")] = 40_000,
    json: Json = False,
) -> None:
    """Print the position reports in AIS logs."""
    place = None if near is None else _place(near)
    positions, skipped = shiplab.ais(paths, start=start, end=end, near=place, radius_m=radius)
    emit(positions, json)
    left_out = "".join(f"; left out {count:,}: {why}" for why, count in skipped.items())
    say(f"Read {len(positions):,} reports{left_out}.")


def watch(
    url: Annotated[str, Argument(metavar="URL", help="The camera's stream, such as rtsp://HOST/PATH.")],
    output: Folder,
    camera: CameraFile = None,
    ais: Annotated[
        str | None, Option("--ais", metavar="SOURCE", help="tcp://HOST:PORT, udp://[HOST]:PORT or a growing NMEA file.")
    ] = None,
    nmea: Annotated[str | None, Option(metavar="udp://HOST:PORT", help="Send targets to a chart plotter.")] = None,
    detector: DetectorModel = None,
    classes: ClassNames = None,
    segmenter: Annotated[str | None, Option(metavar="MODEL.onnx", help="A file from train segmenter.")] = None,
    library: Annotated[str | None, Option(metavar="LIB.h5", help="Fit this hull for heading, turn and drift.")] = None,
    ignore: Ignore = None,
    dehaze: Annotated[str, Option(help="auto, on or off.")] = "auto",
    water_level: Annotated[float, Option(metavar="M", help="How far the water is above the camera file's level.")] = 0,
    rtsp_transport: Annotated[str, Option(help="tcp, or http to tunnel RTSP.")] = "tcp",
    duration: Annotated[float | None, Option(metavar="S", help="Stop after this long.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Follow a live camera until stopped, and report each ship every second."""
    from shiplab.formats.times import iso_time

    shiplab.watch(
        url,
        output,
        camera=camera,
        ais=ais,
        nmea=nmea,
        detector=detector,
        classes=classes,
        segmenter=segmenter,
        library=library,
        ignore=ignore,
        dehaze=dehaze,
        water_level_m=water_level,
        rtsp_transport=rtsp_transport,
        duration_s=duration,
        force=force,
        on_ships=lambda states: emit((state.record() for state in states), json, _WATCH_COLUMNS),
        on_message=lambda message: say(f"{iso_time(round(time.time()))} {message}"),
    )
