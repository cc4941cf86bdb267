"""Bringing a file of surveyed scans into a site: all of it or none, and never twice."""

import hashlib
import logging
import math
import secrets
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from qaknn.errors import SiteError
from qaknn.limits import MAX_RPS
from qaknn.scans import Array, Scans
from qaknn.site.captures import capture_text, file_stem
from qaknn.site.files import scratch_name, staged
from qaknn.site.layout import FORMAT, Layout
from qaknn.site.layout_file import Changes
from qaknn.site.positions import (
    SAME_PLACE_M,
    Entry,
    place_scans,
    read_ap_positions,
    read_point_positions,
)
from qaknn.site.store import LAYOUT_FILE, Site, checked, new_site
from qaknn.tables import cells
from qaknn.tables.readings import ReadOptions, listing
from qaknn.tables.scan_file import read_scan_file

log = logging.getLogger(__name__)

_NEW_STAY_AFTER_S = 4 * 3600


@dataclass(frozen=True)
class Imported:
    site: Site
    aps: tuple[str, ...]
    rps: int
    scans: int
    repeated_scans: int  # in the site already, and so not added


@dataclass(frozen=True)
class _Visit:
    rp: str
    scans: Scans
    wstas: list[str]


def import_survey(
    site: str | Path,
    survey: str | Path,
    aps: str | Path | None = None,
    points: str | Path | None = None,
    options: ReadOptions | None = None,
    *,
    prefix: str = "",
    test: bool = False,
) -> Imported:
    """Add the scans in `survey` to the site, which is created if it is not there."""
    path, options = Path(site), options or ReadOptions()
    ap_entries = read_ap_positions(Path(aps)) if aps else {}
    point_entries = read_point_positions(Path(points), options) if points else {}

    def plan(layout: Layout) -> tuple[Changes, list[_Visit]]:
        return _plan(layout, Path(survey), ap_entries, point_entries, options, prefix, test)

    if (path / LAYOUT_FILE).exists():
        opened = Site(path)
        with opened.locked():
            changes, visits = plan(opened.layout)
            fresh = _not_yet_in(opened, visits)
            _store(opened, changes, fresh)
    else:
        changes, visits = plan(Layout(format=FORMAT))
        fresh = visits
        with new_site(path, changes) as created:
            _store(created, {}, fresh)
    added, read = (sum(len(visit.scans) for visit in group) for group in (fresh, visits))
    rps = len({visit.rp for visit in visits})
    return Imported(Site(path), visits[0].scans.aps, rps, added, read - added)


def _plan(
    layout: Layout,
    path: Path,
    ap_entries: dict[str, Entry],
    point_entries: dict[str, Entry],
    options: ReadOptions,
    prefix: str,
    test: bool,
) -> tuple[Changes, list[_Visit]]:
    known = dict(layout.ap_spellings)
    ap_changes = {}
    for name, entry in ap_entries.items():
        spelt = known.setdefault(cells.name_key(name), name)
        ap_changes[spelt] = entry
        if "bssid" in entry:
            known.setdefault(cells.name_key(entry["bssid"]), spelt)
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
        name = layout.rp_spellings.get(cells.name_key(prefix + label), prefix + label)
        if name in layout.rps:
            _refuse_clash(layout, name, entry, test, path)
        else:
            rp_changes[name] = entry | ({"test": True} if test else {})
        for stay in _stays(rows, file.scans.times):
            visits.append(_Visit(name, file.scans[stay], [wstas[row] for row in stay]))
    return {"aps": ap_changes, "rps": rp_changes}, visits


def _stays(rows: Array, times: Array) -> list[Array]:
    """Scans of one RP that are hours apart are separate captures, as of different days."""
    moments = times[rows]
    stay_starts = np.sort(moments)[1:][np.diff(np.sort(moments)) > _NEW_STAY_AFTER_S]
    stay = np.searchsorted(stay_starts, moments, side="right")
    return [rows[stay == number] for number in range(len(stay_starts) + 1)]


def _new_ap(name: str) -> Entry:
    return {"bssid": name, "existing": True} if cells.bssid(name) else {}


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


def _not_yet_in(site: Site, visits: list[_Visit]) -> list[_Visit]:
    """Drop what repeats the RP's stored scans, as in a file imported before it grew longer."""
    aps = visits[0].scans.aps
    stored: dict[str, list[Scans]] = {}
    for capture in site.captures():
        stored.setdefault(capture.rp, []).append(capture.scans)
    fresh = []
    for visit in visits:
        earlier = [(_digests(scans, aps), scans.times) for scans in stored.get(visit.rp, [])]
        start = _repeated(_digests(visit.scans, aps), visit.scans.times, earlier)
        if start < len(visit.scans):
            fresh.append(_Visit(visit.rp, visit.scans[start:], visit.wstas[start:]))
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


def _store(site: Site, changes: Changes, visits: list[_Visit]) -> None:
    moment = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
    folder = site.captures_path / f"{moment}-import-{secrets.token_hex(2)}"
    scratch = scratch_name(site.path / "import")
    text = checked(site.layout_text(), changes) if changes else site.layout_text()
    try:
        # Everything is written before anything is renamed, so a full disk changes nothing.
        with staged(site.layout_path, text):
            scratch.mkdir()
            for number, visit in enumerate(visits, 1):
                content = capture_text(visit.rp, visit.wstas, visit.scans).encode()
                (scratch / f"{number:05}-{file_stem(visit.rp)}.csv").write_bytes(content)
            site.captures_path.mkdir(exist_ok=True)
        if visits:
            scratch.replace(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
