"""Which of a data set's or a model's classes are ships.

A class is a ship unless its name says otherwise, and the last word that is known decides: `Car Ferry` is a ship and
`ship wake` is not. In a general-purpose list, such as COCO's, a class must be named as a vessel.
"""

import logging
import re
from collections.abc import Mapping, Sequence

from shiplab.errors import InputError

Classes = str | Sequence[str | int] | None  # names or numbers; in one string, with commas between

_GENERAL_FROM = 55  # classes; the longest lists of ship types have 50
_MOST_LISTED = 12
_VESSEL_ENDINGS = ("ship", "boat", "vessel", "watercraft")
_VESSELS = """barge bulker canoe catamaran corvette cruiser destroyer dinghy dredger ferry freighter frigate hovercraft
    hull jetski kayak liner submarine tanker trawler tug yacht"""
_VESSELS_IN_CONTEXT = "carrier cargo class craft cutter patrol pilot scooter ski taxi transporter"
_OTHERS = """aeroplane aircraft airplane airport animal background ball beach beacon bicycle bike bird bottle breakwater
    bridge building buoy bus car cat chair chimney cloud coast coastline court cow crane dam debris diamond diningtable
    dock dog dolphin drone field fish floater flotsam forest grass ground harbor harbour helicopter helipad horizon
    horse human iceberg ignore ignored island jacket jetty kite lake land lighthouse mast motorbike motorcycle mountain
    net obstacle ocean overpass pedestrian people person pier plane plant platform pole pool pottedplant quay reflection
    rig river road rock roundabout sea seagull shadow sheep shore shoreline sign sky sofa stadium station storagetank
    swimmer tank tower train trash tree truck turbine tvmonitor unlabeled unlabelled vehicle void wake water wave whale
    windmill"""


def _says_ship(name: str, *, general: bool) -> bool:
    vessels = _VESSELS.split() + ([] if general else _VESSELS_IN_CONTEXT.split())
    for word in reversed(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.sub(r"\(.*\)", "", name))):
        forms = {word.lower(), word.lower().removesuffix("s"), re.sub("ies$", "y", word.lower())}
        if any(form in vessels or form.endswith(_VESSEL_ENDINGS) for form in forms):
            return True
        if forms & set(_OTHERS.split()):
            return False
    return not general


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more


def _chosen(names: Mapping[int, str], wanted: Sequence[str], source: object) -> set[int]:
    chosen = set()
    for word in wanted:
        found = {number for number, name in names.items() if name.strip().casefold() == word.casefold()}
        if not (found := found or {number for number in names if str(number) == word}):
            raise InputError(f"--classes names {word!r}, but {source} has only: {_listed(list(names.values()))}.")
        chosen |= found
    return chosen


def _words(classes: Classes) -> list[str]:
    words = classes.split(",") if isinstance(classes, str) else classes or ()
    return [str(word).strip() for word in words if str(word).strip()]


def class_numbers(classes: Classes, source: object) -> list[int]:
    """`classes` for a source that has numbers for its classes, but no names."""
    if not all(word.isdecimal() for word in _words(classes)):
        raise InputError(f"{source}: does not name its classes, so --classes must give their numbers.")
    return [int(word) for word in _words(classes)]


def ship_classes(names: Mapping[int, str], classes: Classes, source: object) -> list[int]:
    """The numbers of the classes to keep: those in `classes`, or else the ships. Says which they are."""
    if wanted := _words(classes):
        kept = _chosen(names, wanted, source)
    else:
        kept = {number for number, name in names.items() if _says_ship(name, general=len(names) >= _GENERAL_FROM)}
    left_out = [name for number, name in names.items() if number not in kept]
    if names and not kept:
        raise InputError(f"{source}: none of its classes is a ship ({_listed(left_out)}). Name them with --classes.")
    if len(names) > 1:
        logging.getLogger("shiplab").log(
            logging.WARNING if left_out else logging.INFO,
            "%s: counting as ships: %s.%s%s",
            source,
            _listed([names[number] for number in sorted(kept)]),
            f" Left out: {_listed(left_out)}." * bool(left_out),
            " Choose others with --classes." * (not wanted),
        )
    return sorted(kept)
