"""`shiplab render` and `shiplab library`."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import shiplab
from shiplab.cli.options import Folder, Force, Json, Quality, Scheduler, Seed, running_on
from shiplab.cli.output import emit, print_table, say

app = Typer(help="Describe, export or import a template library.")

LibraryFile = Annotated[str, Argument(metavar="LIB.h5")]
Size = Annotated[int, Option(help="Side of the square templates, in pixels.")]


def _describe(info: dict[str, Any], json: bool) -> None:
    if json:
        emit([info], json)
        return
    print_table([{key: value for key, value in info.items() if not isinstance(value, list)}])
    print_table([{"fact": d["name"], "value": d["value"], "how it was decided": d["how"]} for d in info["decisions"]])
    if weights := info["scale_weights"]:
        print("learned scale weights:", *(f"{weight:.4f}" for weight in weights))


def render(
    meshes: Annotated[
        list[str],
        Argument(
            metavar="MESH...", help="OBJ, STL, PLY, glTF, GLB, DAE, 3DS or FBX files, or built-in ships such as cargo."
        ),
    ],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="LIB.h5", help="The library, or a folder for several.")
    ] = None,
    length: Annotated[float | None, Option(metavar="M", help="Length overall.")] = None,
    draft: Annotated[
        float | None, Option(metavar="M", help="From the mesh's lowest point up to the waterline.")
    ] = None,
    up: Annotated[str | None, Option(metavar="AXIS", help="The mesh's up direction, such as +z.")] = None,
    bow: Annotated[str | None, Option(metavar="AXIS", help="The mesh's bow direction, such as +x.")] = None,
    step: Annotated[float, Option(help="Degrees between templates.")] = 0.1,
    camera_height: Annotated[float, Option(metavar="M", help="Above the water.")] = 0.5,
    range_m: Annotated[float | None, Option("--range", metavar="M", help="One ship length unless given.")] = None,
    size: Size = 512,
    frames: Annotated[
        str | None, Option(metavar="DIR", help="Also draw a shaded 1920x1080 frame and mask at every step.")
    ] = None,
    preset: Annotated[str, Option(help="Frames' weather: clear, overcast, fog, dusk or rough.")] = "clear",
    scenery: Annotated[str, Option(help="Frames' background: none, coast or harbour.")] = "none",
    quality: Quality = "standard",
    backend: Annotated[str, Option(help="What draws frames: cpu, mitsuba (path-traced) or pyrender.")] = "cpu",
    depth: Annotated[bool, Option("--depth", help="Write each frame's depth too.")] = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Build a template library, with a preview, from each mesh."""
    from shiplab.pipelines.render import preview_path, render_fleet

    look, failed = shiplab.Look(preset, scenery, quality, backend, depth, seed), []
    sizes = {
        "length_m": length,
        "draft_m": draft,
        "step_deg": step,
        "camera_height_m": camera_height,
        "range_m": range_m,
    }
    with running_on(scheduler):
        for info in render_fleet(
            meshes, output, up=up, bow=bow, size_px=size, frames=frames, look=look, force=force, **sizes
        ):
            if info["status"] == "error":
                failed.append(info)
                continue
            _describe(info, json)
            say(f"Wrote {info['library']}. Check {preview_path(info['library'])}: the bow must point right.")
            for fact in (d["name"] for d in info["decisions"] if d["name"] in ("up", "bow") and not d["certain"]):
                say(
                    f"The {fact} direction is a guess, so headings stay ambiguous until you render again with --{fact}."
                )
    emit(failed, json)


@app.command()
def info(libraries: Annotated[list[str], Argument(metavar="LIB.h5...")], json: Json = False) -> None:
    """Print what libraries hold."""
    from shiplab.library.store import LIBRARY_SUFFIXES
    from shiplab.media.files import expand

    for path in expand(libraries, LIBRARY_SUFFIXES):
        _describe({"library": path} | shiplab.library_info(path), json)


@app.command()
def export(
    library: LibraryFile,
    folder: Annotated[str | None, Argument(metavar="[DIR]", help="The same as --output.")] = None,
    output: Folder = "templates",
    force: Force = False,
    json: Json = False,
) -> None:
    """Write the templates as masks named by aspect."""
    emit([{"library": library, "output": str(shiplab.export_library(library, folder or output, force=force))}], json)


@app.command("import")
def import_(
    folder: Annotated[str, Argument(metavar="DIR", help="Masks named by angle, such as 12.3.png.")],
    zero: Annotated[str, Option(help="The end that faces the camera at 0: bow or stern.")],
    direction: Annotated[str, Option(help="The way the camera goes round the ship, seen from above: cw or ccw.")],
    output: Annotated[str, Option("--output", "-o", metavar="LIB.h5")],
    size: Size = 512,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make a library, for the paper's methods, from a folder of masks."""
    library = shiplab.import_library(folder, output, zero=zero, direction=direction, size_px=size, force=force)
    _describe({"library": output} | shiplab.library_info(library), json)
