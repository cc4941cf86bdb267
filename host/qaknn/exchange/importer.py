"""What a file of surveyed scans would add to a site: its new APs, RPs and scans."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qaknn.core.assembly import Contents
from qaknn.core.capture import AtRp, Capture, Column
from qaknn.core.errors import SiteError
from qaknn.core.layout import SAME_PLACE_M, Changes, Layout, Rp, free_ap_id
from qaknn.core.limits import MAX_RPS
from qaknn.core.names import Floor, bssid, listing, name_key
from qaknn.core.scan import Array, Scans
from qaknn.exchange.positions import Entry, place_scans, read_ap_positions, read_point_positions
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.repeats import Stored, Visit, without_doubles, without_stored
from qaknn.exchange.scan_file import ScanFile, group_rows, read_scan_file

log = logging.getLogger(__name__)

_NEW_STAY_AFTER_S = 4 * 3600

_Spot = tuple[float, float, Floor]


@dataclass(frozen=True)
class Addition:
    """What a file would add to a site."""

    changes: Changes
    captures: list[Capture]
    aps: tuple[str, ...]
    rps: int
    repeated_scans: int  # in the site already, or twice in the file, and so left out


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
    layout = contents.layout
    file, ap_entries = _read_scans(contents, survey, aps, options)
    point_entries = read_point_positions(points, options) if points else {}
    placed = place_scans(file, layout, point_entries, options)
    if len(placed) > MAX_RPS:
        raise SiteError(f"{survey} has more than {MAX_RPS:,} RPs, the limit. Leave some out.")

    labelled = {prefix + label: placing for label, placing in placed.items()}
    truths, new_rps, rows_by_rp = _match_rps(contents, labelled, test, survey)
    visits = list(_visits(file, rows_by_rp))
    stored = _stored_by_spot(contents, test)
    fresh = []
    for visit in without_doubles(visits):
        rest = without_stored(visit, stored.get(_spot(truths[visit.rp]), []))
        if len(rest.scans):
            fresh.append(rest)

    if new_rps and not fresh and np.isnan(file.scans.times).all():
        raise SiteError(
            f"{survey} has {listing(new_rps, 3)} where the site has other RPs with the very same "
            "readings, so it seems to be a copy. Nothing was imported. If these are other scans, "
            "give the file a time column."
        )
    # A copy of what the site has must not leave empty twins of its RPs and APs behind.
    occupied = {_spot(rp) for rp in layout.rps.values()}
    visited = {visit.rp for visit in fresh}
    rp_changes = {
        name: entry
        for name, entry in new_rps.items()
        if name in visited or _spot(truths[name]) not in occupied
    }
    used_aps = tuple(ap for ap in file.scans.aps if fresh or ap in layout.aps)
    if unused := [ap for ap in file.scans.aps if ap not in used_aps]:
        log.warning("%s: left out, as the site has every scan: %s.", survey.name, listing(unused))
    columns, ap_changes = _columns(layout, used_aps, ap_entries)
    columns_of = {
        listened: tuple(columns[ap] for ap in listened)
        for listened in {visit.scans.aps for visit in fresh}
    }
    captures = [
        Capture(
            truth=truths[visit.rp],
            wsta=visit.wsta,
            columns=columns_of[visit.scans.aps],
            rssi_dbm=visit.scans.rssi_dbm,
            times=visit.scans.times,
        )
        for visit in fresh
    ]
    return Addition(
        changes={"aps": ap_changes, "rps": rp_changes},
        captures=captures,
        aps=used_aps,
        rps=len(truths),
        repeated_scans=sum(len(visit.scans) for visit in visits) - sum(map(len, captures)),
    )


def _read_scans(
    contents: Contents, survey: Path, aps: Path | None, options: ReadOptions
) -> tuple[ScanFile, dict[str, Entry]]:
    """The scans and the APs' positions, under the site's names and without its retired APs."""
    layout = contents.layout
    former = _former_ap_spellings(contents)
    known = former | layout.ap_spellings
    entries = {}
    for name, entry in (read_ap_positions(aps) if aps else {}).items():
        spelt = known.setdefault(name_key(name), name)
        entries[spelt] = entry
        if "bssid" in entry:
            known.setdefault(name_key(entry["bssid"]), spelt)
    file = read_scan_file(survey, known, options)

    for title in file.table.headings:
        key = name_key(title.ap)
        if key not in layout.ap_spellings and former.get(key) in layout.aps:
            log.warning(
                "%s: %s is taken as the AP now named %s.", survey.name, title.ap, known[key]
            )
    retired = layout.retired_aps.keys() - layout.aps.keys()
    if strays := [ap for ap in entries if ap not in {*layout.aps, *retired, *file.scans.aps}]:
        log.warning(
            "Left out of the APs, as %s has no such column: %s.", survey.name, listing(strays)
        )
    if left_out := [ap for ap in file.scans.aps if ap in retired]:
        if len(left_out) == len(file.scans.aps):
            raise SiteError(
                f"{survey} has only retired APs: {listing(left_out)}. If these are other APs, "
                "give their columns new names."
            )
        log.warning("%s: left out, as retired: %s.", survey.name, listing(left_out))
        file = file.without_aps(left_out)
    return file, entries


def _former_ap_spellings(contents: Contents) -> dict[str, str]:
    """The present name of each AP, retired ones too, by the names and BSSIDs that it has had."""
    layout = contents.layout
    names_by_id = {ap.id: name for name, ap in layout.retired_aps.items()}
    names_by_id |= {column.ap_id: name for name, column in layout.columns.items()}
    spellings = {}
    for columns in dict.fromkeys(capture.columns for capture in contents.captures):
        for column in columns:
            if name := names_by_id.get(column.ap_id):
                spellings[name_key(column.name)] = name
                spellings[name_key(column.bssid or column.name)] = name
    for name, ap in layout.retired_aps.items():
        spellings[name_key(name)] = name
        spellings[name_key(ap.bssid or name)] = name
    return spellings


def _columns(
    layout: Layout, aps: tuple[str, ...], entries: dict[str, Entry]
) -> tuple[dict[str, Column], dict[str, Entry]]:
    """Each AP's column in a capture, and the changes that the layout's APs need."""
    taken_ids = {*layout.written_ap_ids(), *(column.ap_id for column in layout.columns.values())}
    changes = {ap: dict(entry) for ap, entry in entries.items() if ap in layout.aps}
    columns = {}
    for ap in aps:
        if ap in layout.aps:
            ap_id = layout.columns[ap].ap_id
        else:
            ap_id = free_ap_id(ap, taken_ids)
            radio: Entry = {"bssid": ap, "existing": True} if bssid(ap) else {}
            changes[ap] = radio | entries.get(ap, {})
        if ap not in layout.aps or not layout.aps[ap].id:
            changes.setdefault(ap, {})["id"] = ap_id
        columns[ap] = Column(ap_id, ap, bssid(ap))
    return columns, changes


def _match_rps(
    contents: Contents, placed: dict[str, tuple[Entry, Array]], test: bool, path: Path
) -> tuple[dict[str, AtRp], dict[str, Entry], list[tuple[str, Array]]]:
    """Where each of the file's RPs is, which of them are new, and their rows."""
    layout = contents.layout
    bearers: dict[str, list[str]] = {key: [name] for key, name in layout.rp_spellings.items()}
    for name, captures in contents.captures_by_rp.items():
        for former_name in {capture.truth.name for capture in captures} - {name}:
            if layout.rps[name].test == test:
                bearers.setdefault(name_key(former_name), []).append(name)
    truths = {}
    new_rps = {}
    rows_by_rp = []
    for label, (entry, rows) in placed.items():
        key = name_key(label)
        there = (name for name in bearers.get(key, ()) if _is_at(layout.rps[name], entry))
        name = next(there, layout.rp_spellings.get(key, label))
        if rp := layout.rps.get(name):
            _refuse_clash(name, rp, entry, test, path)
            truths[name] = AtRp(name, rp.x, rp.y, rp.floor)
        else:
            new_rps[name] = entry | ({"test": True} if test else {})
            truths[name] = AtRp(name, entry["x"], entry["y"], entry.get("floor"))
        rows_by_rp.append((name, rows))
    return truths, new_rps, rows_by_rp


def _is_at(rp: Rp, entry: Entry) -> bool:
    is_near = math.dist((rp.x, rp.y), (entry["x"], entry["y"])) <= SAME_PLACE_M
    return is_near and rp.floor == entry.get("floor", rp.floor)


def _refuse_clash(name: str, rp: Rp, entry: Entry, test: bool, path: Path) -> None:
    if not _is_at(rp, entry):
        problem = f"is at ({rp.x:g}, {rp.y:g}) in the site, and somewhere else in {path}"
    elif rp.test != test:
        problem = "is a test point of the site" if rp.test else "is an ordinary RP of the site"
    else:
        return
    raise SiteError(
        f"{name} {problem}. Nothing was imported. Correct it, or set the file's points apart "
        "with --prefix TEXT."
    )


def _spot(place: AtRp | Rp) -> _Spot:
    """To the micrometre, as coordinates are read from a file."""
    return round(place.x or 0, 6), round(place.y or 0, 6), place.floor


def _stored_by_spot(contents: Contents, test: bool) -> dict[_Spot, list[Stored]]:
    """By place and not by name. A stray counts, as an RP at its spot would bring it back."""
    by_spot: dict[_Spot, list[Stored]] = {}
    for capture in contents.captures:
        rp = contents.layout.rps.get(contents.rp_at(capture.truth) or "")
        if not isinstance(capture.truth, AtRp):
            continue
        if rp.test == test if rp else capture.truth.x is not None:
            stored = Stored(contents.scans(capture), capture.wsta)
            by_spot.setdefault(_spot(rp or capture.truth), []).append(stored)
    return by_spot


def _visits(file: ScanFile, rows_by_rp: list[tuple[str, Array]]) -> Iterator[Visit]:
    """A capture has one RP, one WSTA, one set of APs that were listened for, and one stay."""
    wstas = file.table.optional_texts("wsta")
    numbers = np.array(file.table.optional_texts("scan"))
    for rp, rows in rows_by_rp:
        for wsta, own in group_rows([wstas[row] for row in rows]).items():
            for aps, alike in file.by_listened(rows[own]):
                for stay in _stays(alike, file.scans.times):
                    scans = file.scans[stay]
                    yield Visit(
                        rp, wsta, Scans(aps, scans.columns(aps), scans.times), numbers[stay]
                    )


def _stays(rows: Array, times: Array) -> list[Array]:
    """Scans of one RP that are hours apart are separate captures, as of different days."""
    moments = times[rows]
    in_order = np.sort(moments)
    stay_starts = in_order[1:][np.diff(in_order) > _NEW_STAY_AFTER_S]
    stay = np.searchsorted(stay_starts, moments, side="right")
    return [rows[stay == number] for number in range(len(stay_starts) + 1)]
