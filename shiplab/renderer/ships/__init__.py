"""Built-in ships, generated from a seed."""

import numpy as np

from shiplab.errors import check_choice, check_range
from shiplab.renderer.mesh import Decision, ShipMesh
from shiplab.renderer.ships import merchant, special, working
from shiplab.renderer.ships.outfit import Outfit

BUILDERS = {
    builder.__name__: builder
    for builder in (
        *(merchant.cargo, merchant.bulker, merchant.container, merchant.tanker, merchant.cruise, merchant.roro),
        *(merchant.barge, working.frigate, working.supply, working.tug, working.trawler, working.yacht),
        *(working.sailboat, working.ferry, special.carrier, special.inland, special.catamaran, special.motorboat),
        special.steamer,
    )
}
BUILTIN_SHIPS = tuple(BUILDERS)


def launch(name: str, ship: Outfit) -> ShipMesh:
    """A fitted-out ship as a mesh in the ship frame."""
    vertices, faces, surface = ship.yard.launch()
    low, high = vertices.min(0), vertices.max(0)
    vertices[:, :2] -= (low + high)[:2] / 2
    facts = {"up": "+z", "bow": "+x", "length": f"{high[0] - low[0]:.4g} m", "draft": f"{-low[2]:.3g} m"}
    decisions = tuple(Decision(fact, value, "built in") for fact, value in facts.items())
    return ShipMesh(name, vertices.astype(np.float32), faces, surface, decisions)


def builtin_ship(name: str = "cargo", seed: int = 0) -> ShipMesh:
    """One of `BUILTIN_SHIPS`. The seed decides its proportions, fittings and paint."""
    check_choice("the built-in ship", name, BUILTIN_SHIPS)
    check_range("--seed", seed, 0)
    return launch(name, BUILDERS[name](np.random.default_rng([seed, *name.encode()])))
