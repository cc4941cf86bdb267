"""What each kind of correction does to a layout. These only work the changes out."""

from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import Any

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.fix import Finding
from qaknn.core.layout import Changes, Layout, Zone, free_ap_id
from qaknn.core.names import Floor, floor_named, listing, name_key

Polygon = Sequence[Sequence[float]]
ZoneEntry = tuple[str, dict[str, Any]]  # a zone's name, and its entry for one floor


def find(kind: str, spelling: str, names: Collection[str]) -> str:
    """The site's own spelling of a name."""
    if spelling in names:
        return spelling
    for name in names:
        if name_key(name) == name_key(spelling):
            return name
    raise SiteError(f"There is no {kind} {spelling}. The site has {listing(names) or 'none'}.")


def free_name(stem: str, taken: Iterable[str]) -> str:
    """The stem with the lowest number that is not in use."""
    keys = set(map(name_key, taken))
    return next(name for number in count(1) if name_key(name := f"{stem}{number}") not in keys)


def unused_name(name: str, taken: Iterable[str]) -> str:
    name = " ".join(name.split())
    if name_key(name) in map(name_key, taken):
        raise SiteError(f"The name {name} is in use. Choose another.")
    return name


def floor_for(layout: Layout, floor: Floor) -> Floor:
    """The floor of something new, which need not be named where there is only one."""
    floors = layout.floors()
    if floor is None and len(floors) == 1 and is_on_floors(layout):
        return floors[0]
    return floor_named(floor)


def is_on_floors(layout: Layout) -> bool:
    """An AP may have a floor in a site whose RPs have none."""
    return bool(layout.floors()) and all(rp.floor is not None for rp in layout.rps.values())


def writing_ids(layout: Layout, aps: Iterable[str]) -> Changes:
    """Once an AP is in a capture, its id must no longer depend on its name."""
    return {"aps": {ap: {"id": layout.columns[ap].ap_id} for ap in aps if not layout.aps[ap].id}}


def new_identity(layout: Layout, ap: str) -> dict[str, Any]:
    """The fields that part an AP from the readings that it has so far."""
    entry = layout.aps.get(ap) or layout.retired_aps[ap]
    old_ids = [*entry.old_ids, *dict(entry.shifts_db), entry.id or layout.columns[ap].ap_id]
    return {"id": free_ap_id(ap, layout.taken_ap_ids()), "old_ids": old_ids, "shifts_db": None}


def accepting(layout: Layout, finding: Finding) -> Changes:
    aps = [find("AP", ap, layout.aps) for ap in finding.aps]
    ap = aps[0]
    if finding.kind == "swapped":
        # Each name stays with its board, since scans may come under either.
        return {"aps": {ap: _place_of(layout, aps[1]), aps[1]: _place_of(layout, ap)}}
    if finding.kind == "moved":
        return {"aps": {ap: {"x": finding.x, "y": finding.y, **new_identity(layout, ap)}}}
    earlier = [*layout.aps[ap].shifts_db, (layout.columns[ap].ap_id, 0.0)]
    shifts_db = [[ap_id, round(db + (finding.shift_db or 0), 1)] for ap_id, db in earlier]
    return {"aps": {ap: {"id": free_ap_id(ap, layout.taken_ap_ids()), "shifts_db": shifts_db}}}


def _place_of(layout: Layout, ap: str) -> dict[str, Any]:
    """The fields that say where an AP is, and which survey was made of it there."""
    written = _with_id(layout, ap)
    return {key: written.get(key) for key in ("x", "y", "z", "floor", "id", "old_ids", "shifts_db")}


def _with_id(layout: Layout, ap: str) -> dict[str, Any]:
    written = layout.aps[ap].model_dump(mode="json", exclude_defaults=True)
    return written | {"id": layout.columns[ap].ap_id}


def retiring(snapshot: Snapshot, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """An AP that was taken out of the layout by hand can be retired too."""
    layout = snapshot.layout
    entries = {column.name: {"id": column.ap_id} for column in snapshot.orphans}
    entries |= {name: _with_id(layout, name) for name in layout.aps}
    changes: dict[str, dict[str, Any]] = {"aps": {}, "retired_aps": {}}
    for spelling in names:
        if layout.ap_named(spelling) not in entries and spelling in layout.retired_aps:
            raise SiteError(f"{spelling} is retired already. `restore` brings it back.")
        name = find("AP", layout.ap_named(spelling), entries)
        key = f"{name} {entries[name]['id']}" if name in layout.retired_aps else name
        changes["aps"][name] = None
        changes["retired_aps"][key] = entries[name]
    return changes


def adding_zone(layout: Layout, name: str, polygon: Polygon | None, floor: Floor) -> Changes:
    """A zone that was only a name takes the outline, or the floor, that it lacked."""
    floor = floor_named(floor)
    outlines = zone_entries(layout)
    corners = None if polygon is None else list(map(list, polygon))
    for known, entry in outlines:
        fits = floor is None or entry["floor"] in (None, floor)
        gains = corners is not None or (entry["floor"] is None and floor is not None)
        if known == name and not entry["polygon"] and fits and gains:
            entry.update(polygon=corners, floor=entry["floor"] if floor is None else floor)
            return zones_becoming(layout, outlines)
    if name in layout.zones and corners is None and floor is None:
        raise SiteError(f"The name {name} is in use. Choose another.")
    return zones_becoming(layout, [*outlines, (name, {"polygon": corners, "floor": floor})])


def zone_spelling(layout: Layout, name: str) -> str:
    """The site's own, if it has such a zone."""
    known = (zone for zone in layout.zone_names() if name_key(zone) == name_key(name))
    return next(known, " ".join(name.split()))


def reshaping_zone(layout: Layout, name: str, polygon: Polygon, floor: Floor) -> Changes:
    outlines = zone_entries(layout)
    chosen = _chosen(outlines, find("zone", name, layout.zones), floor)
    if len(chosen) > 1:
        raise SiteError(f"{name} is on {len(chosen)} floors. Say which one to reshape.")
    chosen[0][1]["polygon"] = list(map(list, polygon))
    return zones_becoming(layout, outlines)


def renaming_zone(layout: Layout, old: str, new: str | None, floor: Floor) -> Changes:
    """With no new name it is removed."""
    old = find("zone", old, layout.zone_names())
    if layout.floors() and floor_named(floor) not in (None, *layout.floors()):
        raise SiteError(f"Floor {floor} has no zone {old}. Check the floor.")
    outlines = zone_entries(layout)
    chosen = _chosen(outlines, old, floor) if old in layout.zones else []
    floors = {z.floor for z in layout.zones.get(old, []) if z.polygon or z.floor is not None}
    if chosen and len(floors | {rp.floor for rp in layout.rps.values() if rp.zone == old}) <= 1:
        floor = None  # it is one room, so all of it goes, and its captures follow
        chosen = _chosen(outlines, old, floor)
    renamed = [(new if (name, entry) in chosen else name, entry) for name, entry in outlines]
    kept = [(name, entry) for name, entry in renamed if name is not None]
    labelled = {
        name: {"zone": new}
        for name, rp in layout.rps.items()
        if rp.zone == old and floor_named(floor) in (None, rp.floor)
    }
    standing = {
        name: {"zone": new}
        for name, ap in layout.aps.items()
        if ap.zone == old and floor_named(floor) in (None, ap.floor)
    }
    return {**zones_becoming(layout, kept), "rps": labelled, "aps": standing}


def _entry(zone: Zone) -> dict[str, Any]:
    return {"polygon": list(map(list, zone.polygon)) or None, "floor": zone.floor}


def zone_entries(layout: Layout) -> list[ZoneEntry]:
    return [(name, _entry(zone)) for name, zone in layout.named_zones()]


def _chosen(outlines: list[ZoneEntry], name: str, floor: Floor) -> list[ZoneEntry]:
    """That zone on that floor, or on all of them."""
    wanted = floor_named(floor)
    named = [outline for outline in outlines if outline[0] == name]
    on_floor = [outline for outline in named if wanted in (None, outline[1]["floor"])]
    chosen = on_floor or [outline for outline in named if outline[1]["floor"] is None]
    if not chosen:
        raise SiteError(f"Floor {floor} has no zone {name}. Check the floor.")
    return chosen


def zones_becoming(layout: Layout, outlines: list[ZoneEntry]) -> Changes:
    """The changes that leave the layout with just these outlines."""
    by_name: dict[str, list[dict[str, Any]]] = {name: [] for name in layout.zones}
    for name, entry in outlines:
        if any(other["floor"] == entry["floor"] for other in by_name.get(name, [])):
            raise SiteError(f"The name {name} is in use on that floor. Choose another.")
        by_name.setdefault(name, []).append(entry)
    changes: dict[str, Any] = {}
    for name, entries in by_name.items():
        if entries != [_entry(zone) for zone in layout.zones.get(name, [])]:
            changes[name] = entries[0] if len(entries) == 1 else entries or None
    return {"zones": changes}
