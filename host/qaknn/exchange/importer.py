"""Bringing a file of surveyed scans into a site: all of it or none, and never twice."""

import hashlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qaknn.core.assembly import Contents
from qaknn.core.capture import AtRp, Capture, Column
from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes, Layout, free_ap_id
from qaknn.core.limits import MAX_RPS
from qaknn.core.names import bssid, listing, name_key
from qaknn.core.scan import Array, Scans
from qaknn.exchange.positions import (
    SAME_PLACE_M,
    Entry,
    place_scans,
    read_ap_positions,
    read_point_positions,
)
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import group_rows, read_scan_file

log = logging.getLogger(__name__)

_NEW_STAY_AFTER_S = 4 * 3600


@dataclass(frozen=True)
class Addition:
    """What a file would add to a site."""

    changes: Changes
    captures: list[Capture]
    aps: tuple[str, ...]
    rps: int
    repeated_scans: int  # in the site already, and so left out


@dataclass(frozen=True)
class _Visit:
    rp: str
    scans: Scans
    wsta: str


def read_addition(
    contents: Contents,
    survey: Path,
    aps: Path | None,
    points: Path | None,
    options: ReadOptions,
    *,
    prefix: str,
    test: bool,
) -> Addition:
    ap_entries = read_ap_positions(aps) if aps else {}
    point_entries = read_point_positions(points, options) if points else {}
    layout = contents.layout
    changes, visits = _plan(layout, survey, ap_entries, point_entries, options, prefix, test)
    fresh = _not_yet_in(contents, visits)
    taken_ids = {*layout.written_ap_ids(), *(c.ap_id for c in layout.columns.values())}
    columns = []
    for ap in visits[0].scans.aps:
        ap_id = layout.columns[ap].ap_id if ap in layout.aps else free_ap_id(ap, taken_ids)
        columns.append(Column(ap_id, ap, bssid(ap)))
        if ap not in layout.aps or not layout.aps[ap].id:
            changes["aps"].setdefault(ap, {})["id"] = ap_id
    captures = []
    for visit in fresh:
        entry = changes["rps"].get(visit.rp) or layout.rps[visit.rp].model_dump()
        truth = AtRp(visit.rp, entry["x"], entry["y"], entry.get("floor"))
        scans = visit.scans
        captures.append(Capture(truth, visit.wsta, tuple(columns), scans.rssi_dbm, scans.times))
    repeated = sum(len(visit.scans) for visit in visits) - sum(map(len, captures))
    rps = len({visit.rp for visit in visits})
    return Addition(changes, captures, visits[0].scans.aps, rps, repeated)


def _plan(
    layout: Layout,
    path: Path,
    ap_entries: dict[str, Entry],
    point_entries: dict[str, Entry],
    options: ReadOptions,
    prefix: str,
    test: bool,
) -> tuple[dict[str, dict[str, Entry]], list[_Visit]]:
    known = dict(layout.ap_spellings)
    ap_changes = {}
    for name, entry in ap_entries.items():
        spelt = known.setdefault(name_key(name), name)
        ap_changes[spelt] = entry
        if "bssid" in entry:
            known.setdefault(name_key(entry["bssid"]), spelt)
    file = read_scan_file(path, known, options)
    if strays := [ap for ap in ap_changes if ap not in layout.aps and ap not in file.scans.aps]:
        log.warning(
            "Left out of the APs, as %s has no such column: %s.", path.name, listing(strays)
        )
    new_aps = [ap for ap in file.scans.aps if ap not in layout.aps]
    ap_changes = {ap: _new_ap(ap) | ap_changes.get(ap, {}) for ap in new_aps} | {
        ap: entry for ap, entry in ap_changes.items() if ap in layout.aps
    }
    placed = place_scans(file, layout, point_entries, options)
    if len(placed) > MAX_RPS:
        raise SiteError(f"{path} has more than {MAX_RPS:,} RPs, the limit. Leave some out.")
    wstas = file.table.optional_texts("wsta")
    rp_changes, visits = {}, []
    for label, (entry, rows) in placed.items():
        name = layout.rp_spellings.get(name_key(prefix + label), prefix + label)
        if name in layout.rps:
            _refuse_clash(layout, name, entry, test, path)
        else:
            rp_changes[name] = entry | ({"test": True} if test else {})
        for wsta, own in group_rows([wstas[row] for row in rows]).items():
            for stay in _stays(rows[own], file.scans.times):
                visits.append(_Visit(name, file.scans[stay], wsta))
    return {"aps": ap_changes, "rps": rp_changes}, visits


def _stays(rows: Array, times: Array) -> list[Array]:
    """Scans of one RP that are hours apart are separate captures, as of different days."""
    moments = times[rows]
    stay_starts = np.sort(moments)[1:][np.diff(np.sort(moments)) > _NEW_STAY_AFTER_S]
    stay = np.searchsorted(stay_starts, moments, side="right")
    return [rows[stay == number] for number in range(len(stay_starts) + 1)]


def _new_ap(name: str) -> Entry:
    return {"bssid": name, "existing": True} if bssid(name) else {}


def _refuse_clash(layout: Layout, name: str, entry: Entry, test: bool, path: Path) -> None:
    rp = layout.rps[name]
    moved = math.dist((rp.x, rp.y), (entry["x"], entry["y"])) > SAME_PLACE_M
    if moved or rp.floor != entry.get("floor", rp.floor):
        problem = f"is at ({rp.x:g}, {rp.y:g}) in the site, and somewhere else in {path}"
    elif rp.test != test:
        problem = "is a test point of the site" if rp.test else "is an ordinary RP of the site"
    else:
        return
    raise SiteError(
        f"{name} {problem}. Nothing was imported. Correct it, or set the file's points apart "
        "with --prefix TEXT."
    )


def _digests(scans: Scans, aps: tuple[str, ...]) -> list[bytes]:
    rows: Array = np.nan_to_num(scans.columns(aps).astype(float)).round(3)
    return [hashlib.sha256(row.tobytes()).digest() for row in rows]


def _not_yet_in(contents: Contents, visits: list[_Visit]) -> list[_Visit]:
    """Drop what repeats the RP's stored scans, as in a file imported before it grew longer."""
    aps = visits[0].scans.aps
    fresh = []
    for visit in visits:
        stored = map(contents.scans, contents.captures_by_rp.get(visit.rp, []))
        earlier = [(_digests(scans, aps), scans.times) for scans in stored]
        start = _repeated(_digests(visit.scans, aps), visit.scans.times, earlier)
        if start < len(visit.scans):
            fresh.append(_Visit(visit.rp, visit.scans[start:], visit.wsta))
    return fresh


def _repeated(rows: list[bytes], times: Array, earlier: list[tuple[list[bytes], Array]]) -> int:
    """How many of the leading rows are earlier captures, end to end."""
    start = 0
    for stored, stored_times in earlier:
        size = min(len(stored), len(rows) - start)
        other_time = (np.abs(times[start : start + size] - stored_times[:size]) > 0.002).any()
        if not other_time and sorted(rows[start : start + size]) == sorted(stored[:size]):
            start += size
    return start
