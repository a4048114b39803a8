"""Redraw the manual's pictures, with the mitsuba extra: python docs/images/make.py"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import shiplab
from shiplab.media.images import as_image, contact_sheet, iou, resize
from shiplab.media.video import Video
from shiplab.pipelines.demo import gallery_views
from shiplab.pipelines.heading_overlay import draw_overlay
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.preview import EIGHT_VIEWS


def save(name: str, pictures: dict[str, np.ndarray], columns: int, size: tuple[int, int] = (480, 270)) -> None:
    """Write captioned pictures as one sheet."""
    sheet = contact_sheet([resize(picture, size) for picture in pictures.values()], list(pictures), columns)
    Image.fromarray(sheet).save(Path(__file__).with_name(f"{name}.jpg"), quality=84, optimize=True)


def shot(ship: str, preset: str, scenery: str, seed: int) -> np.ndarray:
    """A ship from off its bow."""
    mesh = shiplab.builtin_ship(ship, seed)
    camera = shiplab.Camera((1920, 1080), 2700.0, 0.04 * mesh.length_m + 2, pitch_deg=2.0)
    return photograph(mesh, camera, shiplab.Pose.from_aspect(55, 1.8 * mesh.length_m), preset, scenery, seed).image


views = gallery_views(shiplab.build_library(shiplab.builtin_ship("cargo"), step_deg=45))
save(
    "gallery",
    {f"aspect {a}: {name}": view for (a, name), view in zip(EIGHT_VIEWS.items(), views, strict=True)},
    4,
    (400, 225),
)
ships = {"clear": "container", "overcast": "tanker", "fog": "supply", "dusk": "cruise", "rough": "frigate"}
presets = {preset: shot(ship, preset, "coast" if preset == "dusk" else "none", 4) for preset, ship in ships.items()}
save("presets", presets | {"clear, --scenery harbour": shot("tug", "clear", "harbour", 6)}, 3)
faults = {
    "--haze 0.5": {"haze": 0.5}, "--droplets 0.15": {"droplets": 0.15}, "--blur 6": {"blur_px": 6},
    "--low-light 0.3": {"low_light": 0.3}, "--noise 0.4": {"noise": 0.4}, "--jpeg 3": {"jpeg": 3},
}  # fmt: skip
save("degradations", {name: shiplab.degrade(presets["clear"], **fault) for name, fault in faults.items()}, 3)
tug = shiplab.builtin_ship("tug", 6)
low = shiplab.Camera((1600, 900), 2000.0, 3.5, pitch_deg=2.0)
pose = shiplab.Pose.from_aspect(58, 1.7 * tug.length_m)
both = {name: photograph(tug, low, pose, "clear", "coast", 1, name) for name in ("cpu", "mitsuba")}
print("The two back ends' masks agree to an IoU of", iou(*(frame.owner > 0 for frame in both.values())))
save("backends", {f"--backend {name}": frame.image for name, frame in both.items()}, 2, (800, 450))
with tempfile.TemporaryDirectory() as folder:
    shiplab.demo(folder)
    photo = shot("frigate", "clear", "harbour", 6)[::2, ::2]
    frigate = shiplab.build_library(shiplab.builtin_ship("frigate", 6), step_deg=90)
    answers = {"a photo alone": shiplab.heading(photo), "with the ship's mesh": shiplab.heading(photo, frigate)}
    save("heading", {name: draw_overlay(photo, found) for name, found in answers.items()}, 2, (800, 450))
    scene = shiplab.simulate("daylight", f"{folder}/scene", duration_s=10, fps=5, seed=2)
    shiplab.track(
        scene.videos[0],
        f"{folder}/run",
        camera=scene.folder / "camera.toml",
        ais=scene.folder / "ais.nmea",
        start=scene.start,
    )
    tracked = list(Video(f"{folder}/run/annotated.mp4"))[25].image[110:470]
    save(
        "overview",
        {"shiplab heading": as_image(f"{folder}/overlay/photo.png")[300:840], "shiplab track": tracked},
        1,
        (1100, 309),
    )
