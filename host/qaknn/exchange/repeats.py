"""Which scans of a file are copies, of each other or of scans that a site has already.

Levels alone prove nothing, since a WSTA at rest often reads the same twice. A copy has the same
levels at the same place and moment, or, where there are no times, in a whole run of scans.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qaknn.core.scan import Array, Scans, is_date
from qaknn.exchange.drafts import Draft

_Moments = dict[int, dict[bytes, list[int]]]  # rows, by their millisecond and then their levels


class StoredCapture:
    """A capture of the site. Each of its scans accounts for one scan of the file at most."""

    def __init__(self, scans: Scans, wsta: str) -> None:
        self.scans = scans
        self.wsta = wsta
        self.unmatched = np.ones(len(scans), bool)

    def is_apart_from(self, times: Array) -> bool:
        """Whether the clock alone shows that no scan is shared. A missing time shows nothing."""
        own = self.scans.times
        return bool(own.min() > times.max() + 0.001 or own.max() < times.min() - 0.001)


def fresh_drafts(
    drafts: Sequence[Draft], stored_for: Callable[[Draft], Sequence[StoredCapture]]
) -> list[Draft]:
    """What is new in the drafts. `stored_for` gives the captures that one may be a copy of."""
    rests = (_without_stored(draft, stored_for(draft)) for draft in _without_doubles(drafts))
    return [rest for rest in rests if len(rest.scans)]


def _without_doubles(drafts: Sequence[Draft]) -> list[Draft]:
    """Each scan once, where a file has it twice, as when logs that overlap were joined."""
    doubles = []
    coarse_clocks = set()
    for draft in drafts:
        is_double = np.zeros(len(draft.scans), bool)
        doubles.append(is_double)
        times = draft.scans.times
        if not (np.diff(np.sort(times)) < 0.001).any():
            continue
        for rows_by_levels in _moments(times, _levels(draft.scans, draft.scans.aps)).values():
            if len(rows_by_levels) > 1:
                coarse_clocks.add(draft.wsta)
            for rows in rows_by_levels.values():
                _, firsts = np.unique(draft.numbers[rows], return_index=True)
                is_double[np.delete(rows, firsts)] = True
    # A clock that gives different scans one time may give it to two that read alike, too.
    return [
        draft.keeping(~is_double) if is_double.any() and draft.wsta not in coarse_clocks else draft
        for draft, is_double in zip(drafts, doubles, strict=True)
    ]


def _without_stored(draft: Draft, captures: Sequence[StoredCapture]) -> Draft:
    """What is left of the draft after the scans that these captures of its place have."""
    is_new = np.ones(len(draft.scans), bool)
    times = draft.scans.times
    for stored in captures:
        if not is_new.any():
            break
        if not stored.unmatched.any() or stored.is_apart_from(times):
            continue
        if not (aps := _comparable_aps(draft, stored)):
            continue
        levels = _levels(draft.scans, aps)
        stored_levels = _levels(stored.scans, aps)
        moments = _moments(times, levels)
        _match_by_time(moments, _moments(stored.scans.times, stored_levels), is_new, stored)
        # Without times on one side, the capture must be the very next rows of the file.
        size = min(is_new.sum(), stored.unmatched.sum())
        rows = np.flatnonzero(is_new)[:size]
        stored_rows = np.flatnonzero(stored.unmatched)[:size]
        is_untimed = np.isnan(times[rows] + stored.scans.times[stored_rows]).all()
        run = sorted(levels[row] for row in rows)
        if is_untimed and run == sorted(stored_levels[row] for row in stored_rows):
            is_new[rows] = False
            stored.unmatched[stored_rows] = False
    return draft if is_new.all() else draft.keeping(is_new)


def _comparable_aps(draft: Draft, stored: StoredCapture) -> tuple[str, ...]:
    """Those that both listened for, or none if the two cannot be of one recording."""
    if draft.wsta and stored.wsta and draft.wsta != stored.wsta:
        return ()
    stored_aps = set(stored.scans.aps)
    shared = tuple(ap for ap in draft.scans.aps if ap in stored_aps)
    return shared if 2 * len(shared) >= min(len(stored_aps), len(draft.scans.aps)) else ()


def _match_by_time(ours: _Moments, theirs: _Moments, is_new: Array, stored: StoredCapture) -> None:
    shared = ours.keys() & theirs.keys()
    # Every recording has a second 3. Two are the same one only if they never disagree.
    relative = (moment for moment in shared if not is_date(moment / 1000))
    if any(ours[moment].keys().isdisjoint(theirs[moment]) for moment in relative):
        return
    for moment in shared:
        for levels, rows in ours[moment].items():
            new_rows = [row for row in rows if is_new[row]]
            stored_rows = [row for row in theirs[moment].get(levels, ()) if stored.unmatched[row]]
            for row, stored_row in zip(new_rows, stored_rows, strict=False):
                is_new[row] = False
                stored.unmatched[stored_row] = False


def _moments(times: Array, levels: list[bytes]) -> _Moments:
    moments: _Moments = {}
    for row, time in enumerate(times.tolist()):
        if np.isfinite(time):
            millisecond = round(round(time, 3) * 1000)  # rounded as a capture's file rounds it
            moments.setdefault(millisecond, {}).setdefault(levels[row], []).append(row)
    return moments


def _levels(scans: Scans, aps: tuple[str, ...]) -> list[bytes]:
    """Each scan's readings, in a form that is equal for a copy."""
    as_stored = np.nan_to_num(scans.columns(aps).astype(float)).round(4).astype(np.float32)
    return [row.tobytes() for row in as_stored]
