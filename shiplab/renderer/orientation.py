"""Working out which way a mesh's keel, deck and bow point, and saying so when the shape does not tell."""

import cv2
import numpy as np

from shiplab.errors import InputError
from shiplab.renderer.mesh import Decision
from shiplab.renderer.proportions import extent_map, hull_span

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


def _upright_evidence(points: np.ndarray, faces: np.ndarray) -> tuple[float, str]:
    """From -1 to 1, how surely +z is up for a mesh that lies along x, and why."""
    low, high = extent_map(points, faces, [0, 1, 2], (194, 66))
    inner = cv2.erode(np.isfinite(low).view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0
    step = 0.008 * np.ptp(points[:, 0])
    below, above = (
        sum(np.count_nonzero(np.abs(np.diff(np.where(inner, side, np.nan), 2, axis)) > step) for axis in (0, 1))
        / max(inner.sum(), 1)
        for side in (low, high)
    )
    if max(above, below) > 0.06 and max(above, below) > 2 * min(above, below):
        return float((above - below) / (above + below)), "one side carries superstructure and the other is smooth"
    sides = extent_map(points, faces, [0, 2, 1], (66, 42))
    waterplane = np.nansum(sides[1] - sides[0], axis=1)
    lower, upper = waterplane[4:14].sum(), waterplane[26:36].sum()
    if min(lower, upper) < 0.2 * max(lower, upper):
        # A hull on a deep keel looks the same upside down, so this is only a hint.
        return 0.2 if lower > upper else -0.2, "the bulk lies low, under a slender top"
    if max(above, below) > 0.06 or not inner.any():
        return 0.0, ""
    if np.mean((high - low)[inner]) < 0.1 * np.ptp(points[:, 2]):
        lift = (np.mean((low + high)[np.isfinite(low) & ~inner]) - np.mean((low + high)[inner])) / np.ptp(points[:, 2])
        return float(np.clip(1.5 * lift, -1, 1)), "the hull is a shell, open on that side"
    flare = (waterplane[20:30].sum() - waterplane[10:20].sum()) / waterplane.sum()
    return float(np.clip(8 * flare, -0.25, 0.25)), "a bare hull widens towards its deck"


def _bow_evidence(points: np.ndarray, faces: np.ndarray) -> float:
    """The fullness in plan of the last tenth at +x, over that at -x."""
    bottom, deck = hull_span(points, faces)
    low, _ = extent_map(points, faces, [0, 1, 2], (402, 98))
    widths = np.count_nonzero(low < deck + 0.8 * (deck - bottom), axis=0)
    hull = np.flatnonzero(widths > 0.08 * widths.max())  # without bowsprits and rudders
    widths = widths[hull[0] : hull[-1] + 1]
    tenth = max(len(widths) // 10, 1)
    return float((widths[-tenth:].sum() + 1) / (widths[:tenth].sum() + 1))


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
        evidence, why = _upright_evidence(points[:, [along, beam, vertical]], faces)
        up = np.eye(3)[vertical] * (-1 if evidence < -0.3 else 1)
        if evidence <= 0.1 and axis_name(up) == declared_up and evidence > -0.1:
            evidence, why = 1.0, "declared by the file"
        clear_axis = asymmetry[beam] < 0.5 * asymmetry[vertical] or abs(evidence) > 0.6
        certain = clear_axis and (evidence > 0.1 or evidence < -0.3)  # files are seldom upside down
        up_decision = Decision(
            "up", axis_name(up), why if certain else "a guess; check the preview and pass --up", certain
        )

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
