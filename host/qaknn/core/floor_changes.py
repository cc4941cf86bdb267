"""What changes to floors and their plans do to a layout and its walks. These only work them out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AlongPath, Capture
from qaknn.core.capture_changes import NewTruths
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.layout import Ap, Changes, Layout, Plan, Room, Rp, Zone
from qaknn.core.layout_changes import is_on_floors, zone_entries, zones_becoming
from qaknn.core.names import Floor, floor_named, listing
from qaknn.core.routes import walked_floor
from qaknn.core.scan import Array


def walk_floor(snapshot: Snapshot, floor: Floor) -> Floor:
    """The floor of a new walk, which may be a new one. All RPs and walks have one, or none has."""
    check_floor(snapshot, "walk", floor)
    if floor is not None:
        return floor_named(floor)
    return None if is_floorless(snapshot) else walked_floor(snapshot.layout, None)


def check_floor(snapshot: Snapshot, kind: str, floor: Floor) -> None:
    if floor is not None and is_floorless(snapshot):
        raise SiteError(
            f"The {kind} is on floor {floor}, but the site's survey has no floors. Leave the "
            "floor out, or give the site floors first with `qaknn edit SITE add-floor`."
        )


def walks(snapshot: Snapshot) -> list[tuple[Capture, AlongPath]]:
    """Each capture along a path, with that path, from the oldest."""
    return [(each, each.truth) for each in snapshot.captures if isinstance(each.truth, AlongPath)]


def walked_floors(snapshot: Snapshot) -> set[Floor]:
    return {path.floor for _, path in walks(snapshot)}


def is_floorless(snapshot: Snapshot) -> bool:
    """Whether its RPs or walks are on no floor. Then no fix has one, though an AP may."""
    return None in {rp.floor for rp in snapshot.layout.rps.values()} | walked_floors(snapshot)


def refuse_mixing(before: Snapshot, layout: Layout, walked: Iterable[Floor]) -> None:
    """A change must not leave RPs on floors beside walks on none, or the other way round."""
    if _is_mixed(layout, walked) and not _is_mixed(before.layout, walked_floors(before)):
        raise SiteError(
            "Either all RPs and walks have a floor, or none has. Nothing was changed. Name the "
            "floor, or if the site has none yet, add one with `qaknn edit SITE add-floor`."
        )


def _is_mixed(layout: Layout, walked: Iterable[Floor]) -> bool:
    floors = {*walked, *(rp.floor for rp in layout.rps.values())}
    return None in floors and len(floors) > 1


def listing_floors(layout: Layout, floors: Iterable[Floor]) -> Changes:
    """A floor that has only walks on it is known by the room's list."""
    new = [floor for floor in dict.fromkeys(floors) if floor not in (None, *layout.floors())]
    return {"room": {"floors": [*layout.room.floors, *new]} if new else {}}


def placing(layout: Layout, section: str, name: str, fields: Mapping[str, Any]) -> Changes:
    """An AP or an RP may go to another of the site's floors. The floor that it leaves stays."""
    if fields.get("floor") is None:
        return {section: {name: fields}}
    is_free = section == "aps" and not is_on_floors(layout)
    floor = floor_named(fields["floor"]) if is_free else _known_floor(layout, fields["floor"])
    changes: dict[str, Any] = {section: {name: {**fields, "floor": floor}}}
    old = getattr(layout, section).get(name)
    if old and not is_free and old.floor not in (None, floor, *layout.room.floors):
        changes["room"] = {"floors": [*layout.room.floors, old.floor]}
    return changes


def adding_floor(snapshot: Snapshot, floor: Floor) -> tuple[Changes, NewTruths]:
    """What is placed, but on no floor, goes on the APs' floor, or on 0, or on 1 if 0 is added."""
    layout = snapshot.layout
    floor = _new_floor(layout, floor)
    if is_on_floors(layout):
        paths = _refloored_walks(snapshot, None, layout.floors()[0])
        return {"room": {"floors": [*layout.room.floors, floor]}}, paths
    first: Floor = 1 if floor == 0 else 0
    if len(layout.floors()) == 1:
        (first,) = layout.floors()
    changes = {**_refloored(layout, None, first), "room": {"floors": [first, floor]}}
    return changes, _refloored_walks(snapshot, None, first)


def renaming_floor(snapshot: Snapshot, old: Floor, new: Floor) -> tuple[Changes, NewTruths]:
    layout = snapshot.layout
    old = _known_floor(layout, old)
    new = _new_floor(layout, new)
    listed = [new if floor == old else floor for floor in layout.room.floors]
    changes = {**_refloored(layout, old, new), "room": {"floors": listed} if listed else {}}
    return changes, _refloored_walks(snapshot, old, new)


def removing_floor(snapshot: Snapshot, floor: Floor) -> tuple[Changes, NewTruths]:
    layout = snapshot.layout
    floor = _known_floor(layout, floor)
    unplaced = dict.fromkeys(("x", "y", "z", "floor"))
    outlines = [(name, entry) for name, entry in zone_entries(layout) if entry["floor"] != floor]
    listed = [other for other in layout.room.floors if other != floor]
    changes: Changes = {
        "room": {"floors": listed or None} if layout.room.floors else {},
        "aps": {name: unplaced for name, ap in layout.aps.items() if ap.floor == floor},
        "retired_aps": {
            name: unplaced for name, ap in layout.retired_aps.items() if ap.floor == floor
        },
        "rps": {name: None for name, rp in layout.rps.items() if rp.floor == floor},
        "plans": {name: None for name, plan in layout.plans.items() if plan.floor == floor},
        **zones_becoming(layout, outlines),
    }
    return changes, {capture: None for capture, path in walks(snapshot) if path.floor == floor}


def moving_plan(
    snapshot: Snapshot, name: str, new: Plan, carry: bool | None
) -> tuple[Changes, NewTruths]:
    """The changes to the layout, and the new path of each walk that goes along."""
    layout = snapshot.layout
    old = layout.plans[name]
    scale = new.width_m / old.width_m
    is_whole_site = old.floor is None or len(layout.floors()) <= 1

    def is_on_it(floor: Floor) -> bool:
        return is_whole_site or floor == old.floor

    def carried(xy: Any) -> Array:
        # p' = corner' + scale (p - corner)
        return np.round((new.x, new.y) + scale * (np.array(xy) - (old.x, old.y)), 3)

    def position(thing: Ap | Rp | Room) -> dict[str, Any]:
        return dict(zip("xy", carried((thing.x, thing.y)).tolist(), strict=True))

    outlines = zone_entries(layout)
    for _, entry in outlines:
        if entry["polygon"] and is_on_it(entry["floor"]):
            entry["polygon"] = carried(entry["polygon"]).tolist()
    along = dict(zones_becoming(layout, outlines))
    for section in ("aps", "retired_aps", "rps"):
        along[section] = {
            key: position(thing)
            for key, thing in getattr(layout, section).items()
            if thing.x is not None and is_on_it(thing.floor)
        }
    paths = {
        capture: replace(path, xy=carried(path.xy))
        for capture, path in walks(snapshot)
        if is_on_it(path.floor)
    }
    room = layout.room
    # All floors share the walls, so they stay for any other floor that has something in them.
    if room.width_m and room.depth_m and all(map(is_on_it, _floors_in_use(snapshot))):
        corner = {key: value or None for key, value in position(room).items()}
        sides = {"width_m": room.width_m, "depth_m": room.depth_m}
        along["room"] = corner | {key: round(scale * side_m, 3) for key, side_m in sides.items()}
    if carry is None and (paths or any(along.values())):
        raise ChoiceNeeded(
            "There are walls, APs, RPs, zones or walks on this floor. Were they placed on the "
            "plan, so that they go with it, or do they keep their coordinates?"
        )
    placed = {"plans": {name: {"x": new.x, "y": new.y, "width_m": new.width_m}}}
    return (placed | along, paths) if carry else (placed, {})


def _floors_in_use(snapshot: Snapshot) -> set[Floor]:
    layout = snapshot.layout
    placed: list[Ap | Rp | Zone] = [ap for ap in layout.aps.values() if ap.x is not None]
    placed += [*layout.rps.values(), *(zone for _, zone in layout.outlines())]
    return {thing.floor for thing in placed} | walked_floors(snapshot)


def _known_floor(layout: Layout, spelling: Floor) -> Floor:
    floor = floor_named(spelling)
    if floor not in layout.floors():
        floors = listing(layout.floors()) or "none"
        raise SiteError(
            f"There is no floor {spelling}. The site has {floors}, and `qaknn edit SITE add-floor` "
            "adds one."
        )
    return floor


def _new_floor(layout: Layout, spelling: Floor) -> Floor:
    floor = floor_named(spelling)
    if floor is None:
        raise SiteError("A floor needs a number or a name. Type one.")
    if floor in layout.floors():
        raise SiteError(f"The site has a floor {floor} already. Choose another name.")
    return floor


def _refloored(layout: Layout, old: Floor, new: Floor) -> Changes:
    outlines = zone_entries(layout)
    for _, entry in outlines:
        # A zone that is only a name may be anywhere, so nothing puts it on the first floor.
        if entry["floor"] == old and (entry["polygon"] or old is not None):
            entry["floor"] = new
    changes = dict(zones_becoming(layout, outlines))
    for section in ("aps", "retired_aps", "rps", "plans"):
        entries = getattr(layout, section).items()
        changes[section] = {name: {"floor": new} for name, thing in entries if thing.floor == old}
    return changes


def _refloored_walks(snapshot: Snapshot, old: Floor, new: Floor) -> NewTruths:
    return {each: replace(path, floor=new) for each, path in walks(snapshot) if path.floor == old}
