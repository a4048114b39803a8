"""shiplab beside its peers, as ratios from one run.

    python benchmarks/peers.py [PART ...] [--mesh FILE_OR_NAME ...] [--mot FOLDER]

The parts are rendering, dense, matching, heading, enhance, dehaze, detect and trackers; with none, all run.
It needs the gl, train and hub extras; the `trackers` part needs that package and a folder of FVessel's files.
"""

import argparse
import multiprocessing
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import shiplab
from shiplab.matching import ssim
from shiplab.media.executor import thread_count
from shiplab.media.haze import veil
from shiplab.pipelines.synthetic import photograph
from shiplab.renderer.framing import free_pose
from shiplab.renderer.scene.opengl import camera_node, open_renderer, solid_mesh
from shiplab.renderer.scene.solid import Solid
from shiplab.renderer.scene.stage import Placed, Stage
from shiplab.renderer.scene.weather import make_weather
from timing import command, compare, each_seconds, once, row, seconds

POSES = [shiplab.Pose.from_aspect(aspect, 1) for aspect in range(7, 360, 18)]


def _pyrender_seconds(library: shiplab.Library, size: tuple[int, int], depth_only: bool) -> float:
    """One frame of the bare ship, one-sided, with the mesh already uploaded."""
    pyrender, renderer = open_renderer(size)
    both_sides = solid_mesh(pyrender, Solid.of(library.mesh)).primitives[0]
    front = slice(len(both_sides.positions) // 2)
    scene = pyrender.Scene(ambient_light=(0.3, 0.3, 0.3))
    ship = scene.add(
        pyrender.Mesh(
            [
                pyrender.Primitive(
                    both_sides.positions[front],
                    both_sides.normals[front],
                    color_0=both_sides.color_0[front],
                    material=both_sides.material,
                )
            ]
        )
    )
    scene.add_node(camera_node(pyrender, library.camera.resized(size), 0.1 * library.range_m, 3 * library.range_m))
    scene.add(pyrender.DirectionalLight())

    def draw(pose: shiplab.Pose) -> None:
        scene.set_pose(ship, replace(pose, range_m=library.range_m).to_world())
        renderer.render(scene, pyrender.RenderFlags.DEPTH_ONLY if depth_only else 0)

    taken = each_seconds(draw, POSES)
    renderer.delete()
    return taken


def _fit_seconds(library: shiplab.Library, mesh: shiplab.ShipMesh) -> float:
    views = [free_pose(mesh, np.random.default_rng(seed)) for seed in range(20)]
    cases = [(shiplab.silhouette(mesh, camera, pose), camera) for camera, pose in views]
    return each_seconds(lambda case: shiplab.heading(case[0], library, mask=True, camera=case[1]), cases)


def _one_mesh(source: str) -> None:
    mesh = shiplab.load_mesh(source)
    library, name = shiplab.build_library(mesh), f"{mesh.name}, {len(mesh.faces):,} faces"
    sweep_s = 3600 * _pyrender_seconds(library, (512, 512), True)
    compare(f"3,600 silhouettes: {name}", "pyrender depth", seconds(lambda: shiplab.build_library(mesh), 3), sweep_s)
    with tempfile.TemporaryDirectory() as folder:
        taken_s, peak_mb = min(command("render", source, "-o", f"{folder}/a.h5") for _ in range(2))
        compare(
            f"`render`, {peak_mb:.0f} MB of memory, {Path(folder, 'a.h5').stat().st_size / 1e6:.1f} MB file",
            "pyrender depth",
            taken_s,
            sweep_s,
        )
    compare(
        "one fit at 1080p",
        "pyrender depth frame",
        _fit_seconds(library, mesh),
        _pyrender_seconds(library, (1920, 1080), True),
    )
    solid, shaded_s = Solid.of(mesh), _pyrender_seconds(library, (1920, 1080), False)
    for quality in ("standard", "draft"):
        stage = Stage(library.camera, make_weather(), quality=quality)
        ours_s = each_seconds(
            lambda p, on=stage: on.frame([Placed(solid, replace(p, range_m=library.range_m), 4)], p.heading_deg), POSES
        )
        compare(f"a whole 1080p frame, {quality}", "pyrender, bare ship", ours_s, shaded_s)
    stage, ship = (
        Stage(library.camera, make_weather(), video=True),
        Placed(solid, shiplab.Pose(80, 0, 3 * library.range_m), 4),
    )
    compare(
        "a video frame, ship at three lengths",
        "pyrender, bare ship",
        seconds(lambda: [stage.frame([ship], n / 25) for n in range(25)], 2) / 25,
        shaded_s,
    )


def rendering(options: argparse.Namespace) -> None:
    """Silhouettes, the fit and shaded frames against pyrender."""
    for source in options.mesh:
        _one_mesh(source)


def _indexed_library(mesh: shiplab.ShipMesh) -> shiplab.Library:
    library = shiplab.build_library(mesh)
    return replace(library, stored_index=library.fit_index)


def dense(options: argparse.Namespace) -> None:
    """A million faces against the same ship with few."""
    import trimesh

    light = shiplab.load_mesh(options.mesh[-1])
    vertices, faces = light.vertices, light.faces
    while len(faces) < 1_000_000:
        vertices, faces = trimesh.remesh.subdivide(
            vertices, faces, np.arange(min(len(faces), (1_000_002 - len(faces)) // 3))
        )
    vertices = vertices + np.random.default_rng(0).normal(
        0, 1e-6 * light.length_m, vertices.shape
    )  # so that none are coplanar
    heavy = replace(light, vertices=vertices.astype(np.float32), faces=faces.astype(np.int32), surface=None)
    _indexed_library(light)  # loads the compiled code
    times = []
    for mesh in (heavy, light):
        build_s, library = once(partial(_indexed_library, replace(mesh)))
        times.append((build_s, _fit_seconds(library, light)))
    for k, task in enumerate(("library", "one fit")):
        compare(f"{task} from {len(faces):,} faces", f"shiplab, {len(light.faces):,} faces", times[0][k], times[1][k])


def matching(options: argparse.Namespace) -> None:
    """MS-SSIM against a dense product over stored pyramids, which takes 5 GB."""
    for source in options.mesh:
        library = shiplab.build_library(shiplab.load_mesh(source))
        query = library.template(555)

        def pyramid(mask: np.ndarray) -> list[np.ndarray]:
            return [
                cv2.resize(mask.astype(np.float32), (512 >> s,) * 2, interpolation=cv2.INTER_AREA).ravel()
                for s in range(5)
            ]

        stored = [np.empty((len(library), (512 >> s) ** 2), np.float32) for s in range(5)]
        for index in range(len(library)):
            for level, values in zip(stored, pyramid(library.template(index)), strict=True):
                level[index] = values
        ours_s = seconds(lambda q=query, own=library: ssim.ms_ssim_scores(ssim.similarity_terms(q, own)), 50)
        theirs_s = seconds(lambda q=query, levels=stored: [a @ b for a, b in zip(levels, pyramid(q), strict=True)])
        compare(f"MS-SSIM, 3,600 templates: {library.name}", "dense float32 BLAS", ours_s, theirs_s)
        del stored


def _direct_enhance(image: np.ndarray) -> np.ndarray:
    levels = (
        cv2.bilateralFilter(cv2.convertScaleAbs(image, alpha=1.2), 9, 40 / 2**0.5, 40 / 2**0.5).astype(np.float32) + 1
    )
    retinex = (
        sum(
            np.log10(levels / cv2.GaussianBlur(levels, (0, 0), s, borderType=cv2.BORDER_REFLECT)) for s in (15, 80, 250)
        )
        / 3
    )
    restored = 2 * np.log10(1 + levels / levels.sum(2, keepdims=True)) * retinex
    return np.clip(127.5 + 51 * (restored - restored.mean()) / restored.std(), 0, 255).round().astype(np.uint8)


def _detr_seconds(image: np.ndarray) -> float:
    """DETR exported to the runtime that shiplab uses, at the size that its own processor chooses."""
    import torch

    from shiplab.vision.hub import HubDetector
    from shiplab.vision.network import load_network

    detr = HubDetector("facebook/detr-resnet-50")
    pixels = detr.processor(images=image, return_tensors="pt")["pixel_values"]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(detr.model, (pixels,), f"{folder}/detr.onnx", dynamo=False, opset_version=17)
        network = load_network(f"{folder}/detr.onnx")
        return seconds(lambda: network(pixels[0].permute(1, 2, 0).numpy()), 3)


def _photos(count: int) -> tuple[shiplab.Library, list[np.ndarray]]:
    """The cargo ship's library, and 1080p photos of it."""
    library = shiplab.build_library(shiplab.builtin_ship("cargo"), step_deg=90)
    poses = [replace(pose, range_m=300) for pose in POSES[::2][:count]]
    return library, [photograph(library.mesh, library.camera, pose, seed=n).image for n, pose in enumerate(poses)]


def _torch_seconds(network: Any, *shape: int) -> float:
    import torch

    torch.set_num_threads(thread_count())
    planes = torch.rand(shape)
    with torch.no_grad():
        return seconds(lambda: network(planes), 3)


def heading(options: argparse.Namespace) -> None:
    """Photo to heading at 1080p, against the heading paper's segmentation network alone."""
    from shiplab.training.segmenter_network import SegmenterNetwork

    library, photos = _photos(10)
    xception_s = _torch_seconds(SegmenterNetwork("tu-xception65", False, False).eval(), 1, 3, 512, 512)
    for name, known in (
        ("alone", {}),
        ("with a library", {"library": library}),
        ("with a library and a camera", {"library": library, "camera": library.camera}),
    ):
        ours_s = each_seconds(partial(shiplab.heading, **known), photos)
        compare(f"photo to heading, {name}", "Xception DeepLabV3+ alone, 512x512", ours_s, xception_s)


def enhance(options: argparse.Namespace) -> None:
    """Enhancement at 1080p, against the same formulas written directly."""
    photo = _photos(3)[1][-1]
    direct_s, direct = once(partial(_direct_enhance, photo))
    task = f"`enhance`, {cv2.PSNR(shiplab.enhance(photo), direct):.0f} dB from it"
    compare(task, "direct OpenCV", seconds(lambda: shiplab.enhance(photo)), direct_s)


def dehaze(options: argparse.Namespace) -> None:
    """Dehazing at 1080p."""
    from shiplab.training.dehazer_network import AodNetwork

    hazy = veil(_photos(3)[1][-1], 0.5)
    ours_s = seconds(lambda: shiplab.dehaze(hazy), 20)
    compare("`dehaze`", "eager AOD-Net", ours_s, _torch_seconds(AodNetwork().eval().restore, 1, 3, 1080, 1920))


def detect(options: argparse.Namespace) -> None:
    """Detection in 1080p stills."""
    photos = _photos(10)[1]
    compare("`detect`", "DETR in onnxruntime", each_seconds(shiplab.detect, photos), _detr_seconds(photos[2]))


def trackers(options: argparse.Namespace) -> None:
    """Association alone, on FVessel's detections."""
    import supervision
    import trackers as peer

    from shiplab.formats.mot import read_mot
    from shiplab.tracking.ship_tracker import ShipTracker
    from shiplab.vision.detections import Detections

    rows = read_mot(options.mot / "re_detection.txt")
    frames = {f: (rows.boxes[rows.at(f)], rows.scores[rows.at(f)]) for f in range(rows.frames[0], rows.frames[-1] + 1)}
    own = {f: Detections(*pair) for f, pair in frames.items()}
    given = {
        f: supervision.Detections(boxes, confidence=scores, class_id=np.zeros(len(scores), int))
        for f, (boxes, scores) in frames.items()
    }

    def follow_ours() -> list[Any]:
        tracker = ShipTracker()
        return [tracker.update(f, found) for f, found in own.items()]

    for name in ("SORTTracker", "ByteTrackTracker", "OCSORTTracker"):

        def follow(kind: str = name) -> dict[int, Any]:
            tracker = getattr(peer, kind)()
            return {f: tracker.update(found) for f, found in given.items()}

        compare(f"the `ship` tracker, {len(frames)} steps", name, seconds(follow_ours), seconds(follow))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rendering, dense, matching, heading, enhance, dehaze, detect, trackers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--mesh", nargs="+", default=["cargo"])
    parser.add_argument("--mot", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    row("Task", "shiplab, ms", "Peer", "Peer, ms", "Ratio")
    row(*["---"] * 5)
    for chosen in arguments.parts or [name for name in parts if name != "trackers" or arguments.mot]:
        # Each part has a process of its own: importing PyTorch's compiler after Mesa's crashes, as both bring LLVM.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(parts[chosen], arguments).result()
