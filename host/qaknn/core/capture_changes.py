"""Which captures a change touches, and what becomes of them. These only work it out."""

from collections.abc import Mapping

from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.capture import AtRp, Capture, InZone, Truth
from qaknn.core.layout import Changes, Layout
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.names import Floor, floor_named, name_key
from qaknn.core.zones import Zones

# The new truth of each capture that a change touches, or None where it is to be dropped.
NewTruths = Mapping[Capture, Truth | None]


def following_rps(snapshot: Snapshot, layout: Layout, new_names: Mapping[str, str]) -> NewTruths:
    """Captures take their RP's name and place in the new layout, or leave with it."""
    truths: dict[Capture, Truth | None] = {}
    for old, captures in snapshot.captures_by_rp.items():
        name = new_names.get(old, old)
        truth = truth_at(name, layout.rps[name]) if name in layout.rps else None
        if truth != truth_at(old, snapshot.layout.rps[old]):
            truths |= dict.fromkeys(captures, truth)
    return truths


def following_zones(snapshot: Snapshot, layout: Layout, new_names: Mapping[str, str]) -> NewTruths:
    """A capture names no floor, so it stays while any floor has a zone of its name."""
    truths: dict[Capture, Truth | None] = {}
    names = layout.zone_names()
    for old, captures in snapshot.captures_by_zone.items():
        if old not in names:
            name = zone_spelling(layout, new_names.get(old, old))
            truths |= dict.fromkeys(captures, InZone(name) if name in names else None)
    return truths


def keeping_zone(snapshot: Snapshot, rp: str) -> Changes:
    """A zone with captures must outlive the RPs whose label is all that names it."""
    zone = snapshot.layout.rps[rp].zone
    if zone and zone not in snapshot.layout.zones and snapshot.captures_by_zone[zone]:
        return {"zones": {zone: {}}}
    return {}


def keeping_strays(snapshot: Snapshot) -> tuple[Changes, dict[Capture, AtRp]]:
    """Lost zones come back by name, and a capture that lost its RP goes to its namesake."""
    layout = snapshot.layout
    zones = {}
    truths = {}
    for capture in snapshot.strays:
        key = name_key(capture.truth.name)
        if isinstance(capture.truth, InZone):
            zones[key] = capture.truth.name
        elif name := layout.rp_spellings.get(key):
            truths[capture] = truth_at(name, layout.rps[name])
    return {"zones": {zone: {} for zone in zones.values()}}, truths


def last_round(snapshot: Snapshot) -> list[Capture]:
    """The latest whole capture of each of the RPs that have the most."""
    rounds = [
        [capture for capture in captures if capture.state != "partial"]
        for captures in snapshot.captures_by_rp.values()
    ]
    most = max(map(len, rounds), default=0)
    return [captures[-1] for captures in rounds if captures and len(captures) == most]


def in_zone(snapshot: Snapshot, zone: str, floor: Floor) -> list[Capture]:
    """Those of its RPs on that floor, or on all, and its own unless another floor shares them."""
    layout = snapshot.layout
    floor = floor_named(floor)
    zones = Zones(layout)
    captures = []
    for name, rp in layout.rps.items():
        if floor in (None, rp.floor) and zones.at(rp.x, rp.y, rp.floor) == zone:
            captures += snapshot.captures_by_rp[name]
    if floor is None or all(entry.floor in (None, floor) for entry in layout.zones.get(zone, [])):
        captures += snapshot.captures_by_zone[zone]
    return captures
