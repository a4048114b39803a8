"""`shiplab calibrate` and `shiplab ais`."""

from typing import Annotated

from typer import Argument, Option

import shiplab
from shiplab.cli.options import DetectorModel, Fps, Json
from shiplab.cli.output import emit, print_table, say
from shiplab.cli.video import Ais, Detections, Start


def calibrate(
    output: Annotated[str, Option("--output", "-o", metavar="CAM.toml", help="The camera file to write.")],
    source: Annotated[str | None, Argument(metavar="IMAGE_OR_VIDEO")] = None,
    camera: Annotated[str | None, Option(metavar="ROUGH.toml", help="What is known so far.")] = None,
    points: Annotated[str | None, Option(metavar="POINTS.csv", help="Pixels with known positions.")] = None,
    horizon: Annotated[bool, Option("--horizon", help="Find the sea horizon.")] = False,
    ais: Ais = None,
    start: Start = None,
    detections: Detections = None,
    fps: Fps = None,
    detector: DetectorModel = None,
    json: Json = False,
) -> None:
    """Solve for the camera from the horizon, known points or AIS."""
    found = shiplab.calibrate(
        source,
        output,
        camera=camera,
        points=points,
        horizon=horizon,
        ais=ais,
        start=start,
        detections=detections,
        fps=fps,
        detector=detector,
    )
    if horizon and "horizon" not in found.residuals_px:
        say("note: no sea horizon was found, so it was not used.")
    if json:
        emit(
            [
                {
                    "output": output,
                    "values": found.values,
                    "sigmas": found.sigmas,
                    "undetermined": found.undetermined,
                    "residuals_px": found.residuals_px,
                }
            ],
            json,
        )
        return
    print_table(
        [
            {"quantity": k, "value": v, "sigma": found.sigmas[k], "": "undetermined" * (k in found.undetermined)}
            for k, v in found.values.items()
        ]
    )
    print_table([{"evidence": kind, "residual_px": value} for kind, value in found.residuals_px.items()])
    say(f"Wrote {output}, with an overlay beside it.")


def ais(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="NMEA or CSV files, folders or patterns.")],
    json: Json = False,
) -> None:
    """Print the position reports in AIS logs."""
    positions, skipped = shiplab.ais(paths)
    emit(positions, json)
    say(
        f"Read {len(positions):,} reports"
        + "".join(f"; left out {count:,}: {why}" for why, count in skipped.items())
        + "."
    )
