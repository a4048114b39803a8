"""Scenarios for simulated video: the file format, and the built-in ones."""

import tomllib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import Field

from shiplab.errors import InputError, check_range
from shiplab.geometry.camera_file import camera_from_table, explain
from shiplab.geometry.site import KNOT_M_S
from shiplab.media.files import PathLike, read_text
from shiplab.renderer.ships import BUILTIN_SHIPS

# One value, or [time_s, value] pairs that are joined by straight lines and held beyond their ends.
Schedule = float | Annotated[list[tuple[float, float]], Field(min_length=1)]

PAPER_SCENARIOS = ("cloudy", "sunny", "waves", "small-ships", "daylight", "low-light")
HARD_SCENARIOS = ("crossing", "turn", "speed-change", "head-on", "moored", "shake", "port")
SPEED_SCENARIOS = ("slow", "fast", "any-course")  # from 0 to 25 kn between them
SCENARIOS = (*PAPER_SCENARIOS, *HARD_SCENARIOS, *SPEED_SCENARIOS)
PAPER_SPEED_KN = 7.6

_LENGTHS_M = {
    "tug": (22, 34),
    "trawler": (14, 26),
    "yacht": (10, 20),
    "supply": (55, 80),
    "motorboat": (6, 11),
    "sailboat": (9, 15),
}
_CAMERA = {
    "image_size": [1920, 1080], "focal_px": 2400.0, "height_m": 20.0, "azimuth_deg": 0.0, "pitch_deg": -3.0,
    "roll_deg": 0.0, "latitude_deg": 54.0, "longitude_deg": 8.0,
}  # fmt: skip


class ShipPlan(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    """One ship: what it is, where it is at time 0, and how it moves. Its heading is its course plus its drift."""

    mesh: str
    seed: int = Field(default=0, ge=0)
    length_m: float | None = None
    draft_m: float | None = None
    up: str | None = None
    bow: str | None = None
    east_m: float
    north_m: float
    course_deg: float
    speed_kn: Schedule = 0.0
    turn_deg_per_min: Schedule = 0.0
    drift_deg: Schedule = 0.0
    mmsi: int | None = Field(default=None, ge=1, le=999_999_999)  # without one, the ship is silent
    name: str | None = Field(default=None, pattern=r"^[ -?A-Za-z]{0,20}$")


class Scenario(pydantic.BaseModel, extra="forbid", allow_inf_nan=False):
    """A scenario file. `camera` holds a camera file's keys."""

    duration_s: float = Field(default=30, gt=0, le=86_400)
    fps: float = Field(default=25, gt=0, le=240)
    start: pydantic.AwareDatetime = datetime(2027, 1, 1, 10, tzinfo=UTC)
    seed: int = Field(default=0, ge=0)
    preset: Literal["clear", "overcast", "fog", "dusk", "rough"] = "clear"
    scenery: Literal["none", "coast", "harbour", "port"] = "coast"
    haze: list[Annotated[float, Field(gt=0, le=0.99)]] = []
    low_light: float = Field(default=1, gt=0, le=1)
    shake_deg: float = Field(default=0, ge=0, le=2)
    camera: dict[str, Any] = _CAMERA
    ships: list[ShipPlan] = Field(default=[], max_length=200)


def _lane(rng: np.random.Generator, kind: str, range_m: float, changes_speed: bool, duration_s: float) -> ShipPlan:
    """A ship at about 7.6 kn that crosses the view near this range."""
    north, speed = range_m * rng.uniform(0.95, 1.05), rng.uniform(6.6, 8.6)
    course = rng.choice([90, 270]) + rng.uniform(-15, 15)
    half_run = speed * KNOT_M_S * duration_s / 2 * np.sin(np.radians(course))
    change = [(0.2 * duration_s, speed), (0.2 * duration_s + 25, speed + rng.choice([-1, 1]) * rng.uniform(0.8, 1.5))]
    return ShipPlan(
        mesh=kind,
        seed=int(rng.integers(1000)),
        east_m=north * rng.uniform(-0.3, 0.3) - half_run,
        north_m=north,
        course_deg=course % 360,
        length_m=rng.uniform(*_LENGTHS_M.get(kind, (70, 110))),
        speed_kn=change if changes_speed else speed,
    )


def _overlap(a: ShipPlan, b: ShipPlan, duration_s: float, paces_m_s: Sequence[float] = (3.9, 3.9)) -> float:
    """The greatest share of the narrower ship's width that the two ever share, roughly."""
    times = np.linspace(0, duration_s, 16)
    middles = [
        (s.east_m + pace * times * np.sin(np.radians(s.course_deg))) / s.north_m
        for s, pace in zip((a, b), paces_m_s, strict=True)
    ]
    halves = [(s.length_m or 0) / 2 / s.north_m for s in (a, b)]
    return float((sum(halves) - np.abs(middles[0] - middles[1]).min()) / (2 * min(halves)))


def _passing(
    rng: np.random.Generator, kinds: tuple[str, ...], ranges_m: list[float], duration_s: float
) -> list[ShipPlan]:
    """Ships in lanes, kept mostly clear of each other as in the paper's scenes. The last of many is silent."""
    ships: list[ShipPlan] = []
    for lane, range_m in enumerate(ranges_m):
        kind, silent = kinds[lane % len(kinds)], lane == len(ranges_m) - 1 > 2
        tries = (_lane(rng, kind, range_m, lane % 3 == 1, duration_s) for _ in range(25))
        ship = min(tries, key=lambda plan: max([0.0, *(_overlap(plan, other, duration_s) for other in ships)]))
        ships.append(
            ship.model_copy(
                update={"mmsi": None if silent else 999_000_001 + lane, "name": f"{kind} {lane + 1}".upper()}
            )
        )
    return ships


def _at_speeds(
    rng: np.random.Generator, lanes: Sequence[tuple[str, float, float]], swing_deg: float, duration_s: float
) -> list[ShipPlan]:
    """Ships of given kinds, ranges and speeds, on courses up to `swing_deg` from straight across the view."""
    ships: list[ShipPlan] = []
    paces_m_s = [speed_kn * KNOT_M_S for _, _, speed_kn in lanes]

    def drawn(lane: int) -> ShipPlan:
        kind, range_m, speed_kn = lanes[lane]
        course = rng.choice([90, 270]) + rng.uniform(-swing_deg, swing_deg)
        half_run_m = paces_m_s[lane] * duration_s / 2
        return ShipPlan(
            mesh=kind,
            seed=int(rng.integers(1000)),
            east_m=range_m * rng.uniform(-0.3, 0.3) - half_run_m * np.sin(np.radians(course)),
            north_m=range_m - half_run_m * np.cos(np.radians(course)),
            course_deg=course % 360,
            length_m=rng.uniform(*_LENGTHS_M.get(kind, (70, 110))),
            speed_kn=speed_kn,
            mmsi=999_000_001 + lane,
            name=f"{kind} {lane + 1}".upper(),
        )

    def crowding(plan: ShipPlan) -> float:
        pace = paces_m_s[len(ships)]
        return max([0.0, *(_overlap(plan, ship, duration_s, (pace, paces_m_s[n])) for n, ship in enumerate(ships))])

    for lane in range(len(lanes)):
        ships.append(min((drawn(lane) for _ in range(25)), key=crowding))
    return ships


def builtin_scenario(name: str, seed: int = 0, duration_s: float = 30.0) -> Scenario:
    """One of SCENARIOS. The seed decides its ships, their lanes and the details of the weather."""
    rng = np.random.default_rng([seed, *name.encode()])
    kinds = tuple(rng.permutation(["barge", "tanker", "bulker", "supply", "container"]).tolist())
    scene = Scenario(
        seed=int(rng.integers(1000)),
        duration_s=duration_s,
        ships=_passing(rng, ("tug", *kinds), [330, 600, 930], duration_s),
    )
    lone: dict[str, Any] = {"seed": int(rng.integers(1000)), "mmsi": 999_000_001}
    if name in ("cloudy", "moored"):
        scene.preset = "overcast"
    if name in ("daylight", "moored"):
        scene.scenery = "harbour"
    if name == "waves":
        scene.preset, scene.scenery = "rough", "none"
    elif name == "small-ships":
        scene.ships = _passing(rng, ("yacht", "trawler", "tug"), [320, 400, 490, 590, 700, 820], duration_s)
    elif name == "low-light":
        scene.preset, scene.low_light = "dusk", 0.4
    elif name == "crossing":
        half_m = duration_s / 2 * KNOT_M_S
        near = ShipPlan(mesh="roro", length_m=60, east_m=-8 * half_m, north_m=420, course_deg=90, speed_kn=8, **lone)
        scene.ships = [
            near,
            ShipPlan(
                mesh="trawler",
                length_m=20,
                east_m=3 * half_m,
                north_m=560,
                course_deg=270,
                speed_kn=3,
                mmsi=999_000_002,
            ),
        ]
    elif name == "turn":
        turning: dict[str, Any] = {"turn_deg_per_min": [(2, 0), (8, 90)], "drift_deg": [(2, 0), (8, 8)]}
        scene.ships = [ShipPlan(mesh="supply", east_m=-60, north_m=380, course_deg=65, speed_kn=8, **turning, **lone)]
    elif name == "speed-change":
        for ship, speeds in zip(scene.ships, ((5, 9), (9, 6), (7, 9)), strict=True):
            ship.speed_kn = [(0.1 * duration_s, speeds[0]), (0.1 * duration_s + 30, speeds[1])]
    elif name == "head-on":
        scene.ships = [
            ShipPlan(
                mesh="tanker", length_m=110, east_m=15, north_m=620, course_deg=181, speed_kn=PAPER_SPEED_KN, **lone
            )
        ]
    elif name == "moored":
        scene.ships[2].speed_kn = 0.0
    elif name == "shake":
        scene.shake_deg = 0.12
    elif name == "port":
        scene.scenery = "port"
        scene.camera = _CAMERA | {"height_m": round(rng.uniform(25, 60)), "pitch_deg": -6.0}
        scene.ships = _passing(rng, ("motorboat", "sailboat", "tug", *kinds), [300, 390, 520, 900], duration_s)
    elif name in SPEED_SCENARIOS:
        speeds_kn = {"slow": (0, 1.5, 3, 5), "fast": (11, 15, 20, 25), "any-course": (2, 9, 13, 22)}[name]
        hulls = ("tug", "trawler", "yacht", "supply") if name == "slow" else ("trawler", "yacht", "tug", kinds[0])
        lanes = list(zip(hulls, (340, 470, 620, 880), rng.permutation(speeds_kn).tolist(), strict=True))
        scene.ships = _at_speeds(rng, lanes, 90 if name == "any-course" else 15, duration_s)
    return scene


def load_scenario(
    source: PathLike, seed: int | None = None, duration_s: float | None = None, fps: float | None = None
) -> Scenario:
    """A TOML file or a built-in name, with any overrides. Mesh paths in a file are relative to it."""
    check_range("--seed", seed, 0)
    check_range("--duration", duration_s, 0, 86_400, above=True)
    check_range("--fps", fps, 0, 240, above=True)
    if str(source) in SCENARIOS and not Path(source).is_file():
        return builtin_scenario(str(source), seed or 0, duration_s or 30.0).model_copy(
            update={"fps": fps} if fps else {}
        )
    if not Path(source).is_file():
        raise InputError(f"{source}: no such file, and not a built-in scenario ({', '.join(SCENARIOS)}).")
    overrides = {
        key: value for key, value in (("seed", seed), ("duration_s", duration_s), ("fps", fps)) if value is not None
    }
    text = read_text(source)
    try:
        scenario = Scenario.model_validate(tomllib.loads(text) | overrides)
        camera_from_table(scenario.camera)
    except pydantic.ValidationError as error:
        keys = ShipPlan.model_fields if len(error.errors()[0]["loc"]) > 1 else Scenario.model_fields
        raise InputError(f"{source}: {explain(error, list(keys))}") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{source}: {error}") from error
    for ship in scenario.ships:
        ship.mesh = ship.mesh if ship.mesh in BUILTIN_SHIPS else str(Path(source).parent / ship.mesh)
    return scenario
