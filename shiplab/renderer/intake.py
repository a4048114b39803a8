"""From a file or a built-in ship's name to a mesh in the ship frame."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.media.files import PathLike
from shiplab.renderer.mesh import UNKNOWN_LENGTH_M, Decision, ShipMesh
from shiplab.renderer.mesh_files import RawMesh, read_mesh_file
from shiplab.renderer.orientation import centre_plane_of_half, orient, parse_axis, square_up
from shiplab.renderer.proportions import hull_span
from shiplab.renderer.ships import BUILTIN_SHIPS, builtin_ship


def _mirrored(raw: RawMesh, axis: int, place: float) -> RawMesh:
    other = raw.vertices.copy()
    other[:, axis] = 2 * place - other[:, axis]
    surface = raw.surface
    if surface is not None:
        per_face = {name: getattr(surface, name) for name in ("colors", "finish", "texture", "uv")}
        surface = replace(surface, **{name: np.concatenate([a, a]) for name, a in per_face.items() if a is not None})
    faces = np.concatenate([raw.faces, raw.faces + len(other)])
    return replace(raw, vertices=np.concatenate([raw.vertices, other]), faces=faces, surface=surface)


def _length(units: float, metres_per_unit: float | None, given_m: float | None) -> tuple[float, Decision]:
    if given_m is not None:
        return given_m, Decision("length", f"{given_m:g} m", "given")
    how = "the file has no unit"
    if metres_per_unit:
        declared = units * metres_per_unit
        # Exporters write "metres" whatever the model was drawn in, so that claim needs a ship's length to back it.
        if (20 if metres_per_unit == 1 else 2) <= declared <= 460:
            return declared, Decision("length", f"{declared:.4g} m", "declared by the file")
        how = f"the file's claim of {declared:.4g} m is doubtful"
    how += f", so it is drawn {UNKNOWN_LENGTH_M:g} m long and gives no metres; pass --length"
    return UNKNOWN_LENGTH_M, Decision("length", "unknown", how, certain=False)


def _estimated_draft(points: np.ndarray, faces: np.ndarray) -> float:
    """A loaded hull floats a little over half way up its side, and seldom deeper than a third of its beam."""
    bottom, deck = hull_span(points, faces)
    return bottom + min(0.58 * (deck - bottom), 0.34 * float(np.ptp(points[:, 1])))


def mesh_name(source: PathLike) -> str:
    """A mesh file's name without its suffixes."""
    path = Path(source)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def load_mesh(
    source: PathLike,
    *,
    length_m: float | None = None,
    draft_m: float | None = None,
    up: str | None = None,
    bow: str | None = None,
    seed: int = 0,
) -> ShipMesh:
    """Read a mesh file or build a built-in ship, working out whatever is not given. See `ShipMesh.decisions`."""
    check_range("--length", length_m, 0.1, 2000)
    check_range("--draft", draft_m, 0)
    up_axis = None if up is None else parse_axis("--up", up)
    bow_axis = None if bow is None else parse_axis("--bow", bow)
    path, notes, built_in = Path(source), [], None
    if str(source) in BUILTIN_SHIPS and not path.is_file():
        built_in = builtin_ship(str(source), seed)
        if (length_m, draft_m, up, bow) == (None,) * 4:
            return built_in
        raw = RawMesh(built_in.vertices.astype(float), built_in.faces, built_in.surface, 1, "+z")
        up_axis, bow_axis = np.eye(3)[2] if up_axis is None else up_axis, np.eye(3)[0] if bow_axis is None else bow_axis
        length_m = length_m or built_in.length_m
    elif not path.exists():
        raise InputError(f"{source}: no such file, and not a built-in ship ({', '.join(BUILTIN_SHIPS)}).")
    else:
        raw = read_mesh_file(path)
        if raw.left_out:
            notes.append(Decision("left out", raw.left_out, "water, wake or ground that reaches beyond the ship"))
        extents = np.ptp(raw.vertices, axis=0)
        if extents.min() <= 1e-4 * extents.max():
            raise InputError(f"{source}: is flat, so it is not a ship. Export the whole model.")
        points, turned_deg = square_up((raw.vertices - raw.vertices.min(0)) / extents.max(), raw.faces)
        raw = replace(raw, vertices=points * extents.max())
        if turned_deg:
            notes.append(
                Decision("alignment", f"{turned_deg:.1f} deg", "the mesh lay askew and was turned onto its axes")
            )
        if half := centre_plane_of_half(
            raw.vertices, raw.faces, None if up_axis is None else int(np.abs(up_axis).argmax())
        ):
            raw = _mirrored(raw, *half)
            notes.append(Decision("half hull", "mirrored", f"the mesh ends at a centre plane across {'xyz'[half[0]]}"))
    rotation, up_decision, bow_decision = orient(raw.vertices, raw.faces, up_axis, bow_axis, raw.up)
    points = raw.vertices @ rotation.T
    low, high = points.min(0), points.max(0)
    length, length_decision = _length(float(high[0] - low[0]), raw.metres_per_unit, length_m)
    scale = length / (high[0] - low[0])
    points = (points - np.append((low + high)[:2] / 2, low[2])) * scale
    if draft_m is not None:
        draft_decision = Decision("draft", f"{draft_m:g} m", "given")
        if not length_decision.certain:
            draft_decision = replace(
                draft_decision, how=f"given, on the {length:g} m that it is drawn at", certain=False
            )
    else:
        draft_m = built_in.draft_m * scale if built_in else _estimated_draft(points, raw.faces)
        how = "built in" if built_in else "estimated from the hull's depth; pass --draft if you know it"
        draft_decision = Decision("draft", f"{draft_m:.3g} m", how, certain=bool(built_in))
    if draft_m >= 0.99 * points[:, 2].max():
        raise InputError(
            f"{source}: draft {draft_m:g} m leaves nothing above water; the mesh is {points[:, 2].max():.3g} m tall. "
            "Pass a smaller --draft."
        )
    points[:, 2] -= draft_m
    decisions = (up_decision, bow_decision, length_decision, draft_decision, *notes)
    return ShipMesh(mesh_name(path), points.astype(np.float32), raw.faces, raw.surface, decisions)


def as_mesh(source: PathLike | ShipMesh) -> ShipMesh:
    """A mesh as it is, or loaded with nothing given."""
    return source if isinstance(source, ShipMesh) else load_mesh(source)
