"""A file of scans that were taken at RPs."""

import logging
import math
from pathlib import Path

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AtRp
from qaknn.core.errors import SiteError
from qaknn.core.layout import SAME_PLACE_M, Layout, Rp
from qaknn.core.limits import MAX_RPS
from qaknn.core.names import Floor, counted, listing, name_key
from qaknn.core.scan import Array, mean_heard
from qaknn.exchange.drafts import Draft, Placement, drafts_in
from qaknn.exchange.positions import Entry
from qaknn.exchange.repeats import StoredCapture, fresh_drafts
from qaknn.exchange.scan_file import ScanFile

log = logging.getLogger(__name__)

_UNLIKE_DB = 3
_Spot = tuple[float, float, Floor]


def at_rps(
    snapshot: Snapshot, file: ScanFile, placed: dict[str, tuple[Entry, Array]], test: bool
) -> Placement:
    """`placed` has the position and the rows of each of the file's points."""
    path = file.table.path
    if len(placed) > MAX_RPS:
        raise SiteError(f"{path} has more than {MAX_RPS:,} RPs, the limit. Leave some out.")
    layout = snapshot.layout
    bearers = _bearers(snapshot, test)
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
    drafts = list(drafts_in(file, rows_by_rp))

    def not_among(stored: dict[_Spot, list[StoredCapture]]) -> list[Draft]:
        return fresh_drafts(drafts, lambda draft: stored.get(_spot(truths[draft.label]), []))

    fresh = not_among(_stored_by_spot(snapshot, test))
    if fresh and (others := _stored_by_spot(snapshot, not test)) and not not_among(others):
        raise SiteError(
            f"The site has the scans of {path} already, at {'RPs' if test else 'test points'}. "
            "Nothing was imported, as a test needs scans that no method has learnt from."
        )
    if new_rps and not fresh and np.isnan(file.scans.times).all():
        raise SiteError(
            f"{path} has {listing(new_rps, 3)} where the site has other RPs with the very same "
            "readings, so it seems to be a copy. Nothing was imported. If these are other scans, "
            "give the file a time column."
        )
    # A copy of what the site has must not leave empty twins of its RPs behind.
    occupied = {_spot(rp) for rp in layout.rps.values()}
    captured = {draft.label for draft in fresh}
    added = {
        name: entry
        for name, entry in new_rps.items()
        if name in captured or _spot(truths[name]) not in occupied
    }
    _note_shared_spots(layout, file, {name: truths[name] for name in added}, dict(rows_by_rp), test)
    at_truths = [(truths[draft.label], draft) for draft in fresh]
    return Placement({"rps": added}, drafts, at_truths, rps=len(truths))


def _note_shared_spots(
    layout: Layout, file: ScanFile, added: dict[str, AtRp], rows: dict[str, Array], test: bool
) -> None:
    """Two labels at one place may be two ways of facing, but are as often a slip in typing."""
    first_at = {_spot(rp): name for name, rp in layout.rps.items() if rp.test == test}
    pairs = []
    for name, at in added.items():
        if (first := first_at.setdefault(_spot(at), name)) == name:
            continue
        both = (file.scans.rssi_dbm[rows.get(each, [])] for each in (first, name))
        gaps_db = np.abs(np.subtract(*map(mean_heard, both)))
        gap_db = float(np.nan_to_num(mean_heard(gaps_db[:, None])[0]))
        unlike = f", and read unlike each other, by {gap_db:.0f} dB" if gap_db >= _UNLIKE_DB else ""
        pairs.append((gap_db, f"{first} and {name} are both at ({at.x:g}, {at.y:g}){unlike}."))
    if pairs:
        pairs.sort(key=lambda pair: -pair[0])
        log.warning(
            "%s: %s%s If a position is mistyped, undo this import and correct it.",
            file.table.path.name,
            " ".join(sentence for _, sentence in pairs[:3]),
            f" So are {counted(len(pairs) - 3, 'more pair')}." if pairs[3:] else "",
        )


def _bearers(snapshot: Snapshot, test: bool) -> dict[str, list[str]]:
    """By the key of a name, the RPs that have it or had it."""
    layout = snapshot.layout
    bearers: dict[str, list[str]] = {key: [name] for key, name in layout.rp_spellings.items()}
    for name, captures in snapshot.captures_by_rp.items():
        for former_name in {capture.truth.name for capture in captures} - {name}:
            if layout.rps[name].test == test:
                bearers.setdefault(name_key(former_name), []).append(name)
    return bearers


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


def _stored_by_spot(snapshot: Snapshot, test: bool) -> dict[_Spot, list[StoredCapture]]:
    """By place and not by name. A stray counts, as an RP at its spot would bring it back."""
    by_spot: dict[_Spot, list[StoredCapture]] = {}
    for capture in snapshot.captures:
        rp = snapshot.layout.rps.get(snapshot.rp_at(capture.truth) or "")
        if not isinstance(capture.truth, AtRp):
            continue
        if rp.test == test if rp else capture.truth.x is not None:
            stored = StoredCapture(snapshot.scans(capture), capture.wsta)
            by_spot.setdefault(_spot(rp or capture.truth), []).append(stored)
    return by_spot
