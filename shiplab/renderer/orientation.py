"""Working out which way a mesh's keel, deck and bow point, and saying so when the shape does not tell."""

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.renderer.mesh import Decision
from shiplab.renderer.proportions import extent_map, hull_span
from shiplab.renderer.upright import HINT, LIKELY, upright_evidence

_SYMMETRIC = 0.06  # asymmetry below which an axis can be the beam
_BOW_RATIO = 0.82  # the bow is certain when its end is no fuller than this share of the other


def parse_axis(option: str, text: str) -> np.ndarray:
    """`+x`, `-y`, `z`... as a unit vector."""
    name = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if name not in [sign + axis for sign in ("", "+", "-") for axis in "xyz"]:
        raise InputError(f"{option} is {text!r}; it must be one of +x, -x, +y, -y, +z, -z.")
    return np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1)


def axis_name(vector: np.ndarray) -> str:
    """A unit vector along an axis as `+x`, `-y`..."""
    return "-+"[int(vector.sum() > 0)] + "xyz"[int(np.abs(vector).argmax())]


def _through(points: np.ndarray, faces: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    return extent_map(points, faces, [(axis + 1) % 3, (axis + 2) % 3, axis], (130, 130))


def _asymmetry(points: np.ndarray, faces: np.ndarray, axis: int) -> float:
    """How far the mesh's two sides are from mirroring each other, over its thickness."""
    low, high = _through(points, faces, axis)
    middle, weight = np.nan_to_num((low + high) / 2), np.nan_to_num(high - low)
    if weight.sum() < 0.02 * np.isfinite(low).sum() * np.ptp(points[:, axis]):
        return 1.0  # a single sheet, as an open hull is from above
    centre = np.average(middle, weights=weight)
    return float(np.abs(middle - centre)[np.isfinite(low)].sum() / weight.sum())


def _spreads(points: np.ndarray, faces: np.ndarray, beam: int) -> np.ndarray:
    """The standard deviation of the ship's bulk along each axis. Masts and sails, having no bulk, add little."""
    low, high = _through(points, faces, beam)
    bulk, spreads = np.nan_to_num(high - low) ** 2 + 1e-12 * np.isfinite(low), np.zeros(3)
    for axis, profile in (((beam + 1) % 3, bulk.sum(0)), ((beam + 2) % 3, bulk.sum(1))):
        spreads[axis] = np.sqrt(
            np.cov(np.linspace(0, np.ptp(points[:, axis]), len(profile)), aweights=profile + 1e-30, ddof=0)
        )
    return spreads


def _facing(normal: np.ndarray, axis: int) -> np.ndarray:
    """The least rotation that lays a unit normal along an axis."""
    pivot = np.cross(normal * np.sign(normal[axis]), np.eye(3)[axis])
    return np.asarray(cv2.Rodrigues(pivot / np.sinc(np.arccos(min(abs(normal[axis]), 1)) / np.pi))[0])


def _mirror_normal(points: np.ndarray, faces: np.ndarray, axis: int) -> np.ndarray:
    """The normal of the plane midway between the two sides. Unlike the inertia, it ignores one-sided fittings."""
    low, high = _through(points, faces, axis)
    rows, columns = np.nonzero(np.isfinite(low + high))
    steps = np.roll(np.ptp(points, axis=0), -axis)[1:] / len(low)
    design = np.column_stack([np.ones(len(rows)), columns * steps[0], rows * steps[1]])
    middle, weight = (low + high)[rows, columns] / 2, np.ones(len(rows))
    for _ in range(6):
        plane = np.linalg.lstsq(design * weight[:, None], middle * weight)[0]
        weight = 1 / (np.abs(design @ plane - middle) + 1e-5 * np.ptp(points))
    normal = np.roll([1, -plane[1], -plane[2]], axis)
    return np.asarray(normal / np.linalg.norm(normal))


def square_up(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, float]:
    """Turn a mesh that lies askew so that its plane of symmetry faces an axis. Also returns the angle in degrees."""
    corners = points[faces]
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    middles = (corners + np.roll(corners, 1, axis=1)).reshape(-1, 3) / 2  # these integrate second moments exactly
    best, least = (points, 0.0), _SYMMETRIC
    for normal in np.linalg.eigh(np.cov(middles.T, aweights=np.repeat(area, 3), ddof=0))[1].T[:2]:
        axis = int(np.abs(normal).argmax())
        angle = float(np.arccos(min(abs(normal[axis]), 1)))
        if angle < np.radians(0.3):
            continue
        rough = _facing(normal, axis)
        turned = points @ _facing(_mirror_normal(points @ rough.T, faces, axis) @ rough, axis).T
        asymmetry = _asymmetry(turned, faces, axis)
        if asymmetry < min(least, 0.4 * _asymmetry(points, faces, axis)):
            best, least = (turned, float(np.degrees(angle))), asymmetry
    return best


def centre_plane_of_half(points: np.ndarray, faces: np.ndarray, up: int | None) -> tuple[int, float] | None:
    """For half a hull, the axis and place of the plane along which it was cut."""
    extents = np.ptp(points, axis=0)
    lateral = [axis for axis in np.argsort(extents, kind="stable")[:2].tolist() if axis != up]
    if any(_asymmetry(points, faces, axis) < _SYMMETRIC for axis in lateral):
        return None
    for axis in sorted(lateral):  # where an open deck would do as well, the later axis is up by convention
        outline = np.delete(points, axis, axis=1).astype(np.float32)
        whole = cv2.contourArea(cv2.convexHull(outline))
        shares = {}
        for place in (points[:, axis].min(), points[:, axis].max()):
            touching = outline[np.abs(points[:, axis] - place) < 2e-3 * extents[axis]]
            shares[float(place)] = cv2.contourArea(cv2.convexHull(touching)) / max(whole, 1e-30)
        place = max(shares, key=shares.__getitem__)
        if shares[place] > 0.75 and shares[place] > min(shares.values()) + 0.1:
            return axis, place
    return None


def _bow_evidence(points: np.ndarray, faces: np.ndarray) -> float:
    """The fullness in plan of the last tenth at +x, over that at -x."""
    bottom, deck = hull_span(points, faces)
    low, _ = extent_map(points, faces, [0, 1, 2], (402, 98))
    widths = np.count_nonzero(low < deck + 0.8 * (deck - bottom), axis=0)
    hull = np.flatnonzero(widths > 0.08 * widths.max())  # without bowsprits and rudders
    widths = widths[hull[0] : hull[-1] + 1]
    tenth = max(len(widths) // 10, 1)
    return float((widths[-tenth:].sum() + 1) / (widths[:tenth].sum() + 1))


def _find_up(
    points: np.ndarray, faces: np.ndarray, frames: list[list[int]], is_clear: bool, declared: str | None
) -> tuple[list[int], np.ndarray, Decision]:
    """Of `frames`, each the axes along, across and up, the one that the shape supports; up in it; and how.

    The first is the one that symmetry suggests, and `is_clear` says whether symmetry leaves no other.
    """
    found = [(frame, *upright_evidence(points[:, frame], faces)) for frame in frames[: 1 if is_clear else None]]
    strong = [one for one in found if abs(one[1]) > LIKELY]
    as_declared = [one for one in strong or found if declared and "xyz"[one[0][2]] == declared[1]]
    frame, evidence, why = (as_declared or strong or found)[0]
    up = np.eye(3)[frame[2]] * (-1 if evidence <= -LIKELY else 1)
    if axis_name(up) == declared and abs(evidence) < HINT / 2:
        evidence, why = HINT, "declared by the file"
    axis_holds = is_clear or len(strong) == 1 or (bool(as_declared) and abs(evidence) >= LIKELY)
    certain = axis_holds and (evidence >= HINT / 2 or evidence <= -LIKELY)  # files are seldom upside down
    how = why if certain else "a guess; check the preview and pass --up"
    return frame, up, Decision("up", axis_name(up), how, bool(certain))


def orient(
    points: np.ndarray, faces: np.ndarray, up: np.ndarray | None, bow: np.ndarray | None, declared_up: str | None
) -> tuple[np.ndarray, Decision, Decision]:
    """The rotation into the ship frame, and how up and bow were decided."""
    given = [int(np.abs(axis).argmax()) for axis in (up, bow) if axis is not None]
    if len(set(given)) < len(given):
        raise InputError("--up and --bow name the same axis; they must be at right angles.")
    longest = int(np.ptp(points, axis=0).argmax())
    asymmetry = {axis: _asymmetry(points, faces, axis) for axis in range(3) if axis not in given}
    beam = min([axis for axis in asymmetry if axis != longest] or asymmetry, key=asymmetry.__getitem__)
    others = [axis for axis in range(3) if axis != beam]
    if given:
        vertical = given[0] if up is not None else sum(others) - given[0]
    else:
        vertical = min(others, key=_spreads(points, faces, beam).__getitem__)
    along = 3 - beam - vertical
    if up is not None:
        up_decision = Decision("up", axis_name(up), "given")
    else:
        extents = np.ptp(points, axis=0)
        frames = [[along, beam, vertical]]
        for other in {beam, along} - set(given):
            level = sorted({0, 1, 2} - {other}, key=lambda axis: (axis not in given, -extents[axis]))
            frames.append([*level, other])
        is_clear = asymmetry[beam] < min(0.5 * asymmetry[vertical], _SYMMETRIC)
        (along, _, _), up, up_decision = _find_up(points, faces, frames, is_clear, declared_up)

    def frame(forward: np.ndarray) -> np.ndarray:
        return np.array([forward, np.cross(up, forward), up])

    if bow is not None:
        return frame(bow), up_decision, Decision("bow", axis_name(bow), "given")
    ratio = _bow_evidence(points @ frame(np.eye(3)[along]).T, faces)
    bow, fullness = np.eye(3)[along] * (1 if ratio <= 1 else -1), min(ratio, 1 / ratio)
    if fullness < _BOW_RATIO:
        return frame(bow), up_decision, Decision("bow", axis_name(bow), f"that end is {1 - fullness:.0%} finer in plan")
    how = "a guess, as both ends taper alike; check the preview and pass --bow"
    return frame(bow), up_decision, Decision("bow", axis_name(bow), how, certain=False)
