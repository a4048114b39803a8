"""The `shiplab` command."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

import shiplab
from shiplab.cli import benchmark, heading, libraries, live, making, pictures, train, video
from shiplab.cli.options import with_device
from shiplab.cli.output import say
from shiplab.errors import InputError

_RUN_NETWORKS = {"demo", "heading", "track", "watch", "calibrate", "dehaze", "segment", "detect"}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(
        heading.demo,
        libraries.render,
        heading.heading,
        video.track,
        live.watch,
        live.calibrate,
        live.ais,
        making.simulate,
        making.dataset,
    ),
    *(pictures.degrade, pictures.enhance, pictures.dehaze, pictures.segment, pictures.detect, benchmark.report),
):
    app.command()(with_device(command) if command.__name__ in _RUN_NETWORKS else command)
for registered in benchmark.app.registered_commands:
    registered.callback = registered.callback and with_device(registered.callback)
for name, module in (("library", libraries), ("train", train), ("benchmark", benchmark)):
    app.add_typer(module.app, name=name, no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"shiplab {shiplab.__version__}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Measure a ship's heading and speed with one camera."""


def main() -> None:
    """Run a command. A wrong input or option ends in one line and exit code 2."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the executor owns the cores, and matrices here are small
    atexit.register(gc.freeze)  # or Python searches all of memory for garbage on its way out
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    notices = logging.getLogger("shiplab")
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    try:
        sys.exit(app(prog_name="shiplab", standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
        say(message if message.startswith("Usage:") else f"error: {message} See --help.")
    except (InputError, OSError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
    sys.exit(2)
