"""A file of scans that were taken in zones, with no coordinates."""

import logging
import re
from collections.abc import Iterator
from typing import Any

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import InZone
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.limits import MAX_ZONES
from qaknn.core.names import Floor, listing, name_key
from qaknn.core.scan import Array
from qaknn.exchange.drafts import Draft, Placement, drafts_in, stretches
from qaknn.exchange.positions import rp_finder
from qaknn.exchange.repeats import StoredCapture, fresh_drafts
from qaknn.exchange.scan_file import ScanFile, group_rows

log = logging.getLogger(__name__)

_GRID_LABEL = re.compile(r"[a-z]{0,2}[\d.,_-]+")


def zone_of_each_scan(file: ScanFile, layout: Layout) -> list[str] | None:
    """None unless the file says no more than which zone each scan was taken in."""
    table = file.table
    if table.has_text("x") or table.has_text("y"):
        return None
    labels = file.labels() if table.has_text("point") else None
    are_rps = list(map(rp_finder(layout), set(labels or ())))
    if labels and all(are_rps):
        return None
    if table.has_text("zone"):
        return file.labels("zone")
    if not labels or any(are_rps):
        return None
    are_zones = set(map(name_key, labels)) <= set(map(name_key, layout.zone_names()))
    # FIND3 and whereami call a room a location. A label such as A01 is a point on a grid.
    title = table.headings[table.require("point")]
    says_location = name_key(title.text) == "location" and not title.is_declared
    are_words = not any(_GRID_LABEL.fullmatch(name_key(label)) for label in set(labels))
    return labels if are_zones or (says_location and are_words) else None


def in_zones(snapshot: Snapshot, file: ScanFile, zones: list[str]) -> Placement:
    layout = snapshot.layout
    if len(set(zones)) > MAX_ZONES:
        raise SiteError(
            f"{file.table.path} has {len(set(zones)):,} zones, and the limit is {MAX_ZONES:,}. "
            "Check that the column names rooms, or join some."
        )
    rows_by_zone = {zone_spelling(layout, zone): rows for zone, rows in group_rows(zones).items()}
    drafts = list(drafts_in(file, _captured_rows(file, zones, rows_by_zone)))
    stored: dict[str, list[StoredCapture]] = {}
    for capture in snapshot.captures:
        if isinstance(capture.truth, InZone):
            copy = StoredCapture(snapshot.scans(capture), capture.wsta)
            stored.setdefault(name_key(capture.truth.name), []).append(copy)
    # A name that the site lacks may be the former name of a zone that the file does not name.
    named = set(map(name_key, rows_by_zone))
    others = [copy for key, copies in stored.items() if key not in named for copy in copies]

    def stored_for(draft: Draft) -> list[StoredCapture]:
        return stored.get(name_key(draft.label), [] if draft.label in layout.zones else others)

    fresh = fresh_drafts(drafts, stored_for)
    captured = {draft.label for draft in fresh}
    floors = file.table.floors()
    entries = {
        zone: _entry(layout, zone, list(dict.fromkeys(floors[rows])))
        for zone, rows in rows_by_zone.items()
        if zone in captured or name_key(zone) in stored
    }
    return Placement(
        changes={"zones": {zone: entry for zone, entry in entries.items() if entry is not None}},
        offered=drafts,
        fresh=[(InZone(draft.label), draft) for draft in fresh],
        zones=tuple(rows_by_zone),
    )


def _captured_rows(
    file: ScanFile, zones: list[str], rows_by_zone: dict[str, Array]
) -> Iterator[tuple[str, Array]]:
    """A capture for each label of a point, or else for each unbroken stretch."""
    points = file.table.optional_texts("point")
    if any(points) and file.table.has_text("zone"):
        for zone, rows in rows_by_zone.items():
            for own in group_rows([points[row] for row in rows]).values():
                yield zone, rows[own]
        return
    spellings = {name_key(zone): zone for zone in rows_by_zone}
    keys = list(map(name_key, zones))
    for rows in stretches(file, keys):
        yield spellings[keys[rows[0]]], rows


def _entry(layout: Layout, zone: str, floors: list[Floor]) -> Any:
    """What the layout needs for this zone, or None if it has all that the file says."""
    floors = [floor for floor in floors if floor is not None]
    if len(floors) > 1:
        log.warning(
            "%s is on the floors %s, and counts as one zone. To tell them apart, give each its "
            "own name.",
            zone,
            listing([str(floor) for floor in floors]),
        )
    known = layout.zones.get(zone, [])
    if known and (not floors or any(each.polygon or each.floor is not None for each in known)):
        return None
    entries = [{"floor": floor} for floor in floors] or [{}]
    return entries if len(entries) > 1 else entries[0]
