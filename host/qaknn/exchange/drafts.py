"""A file's scans, divided into drafts of captures: by label, by WSTA, and at breaks in time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qaknn.core.capture import Truth
from qaknn.core.layout import Changes
from qaknn.core.scan import Array, Scans
from qaknn.exchange.pace import is_one_clock
from qaknn.exchange.scan_file import ScanFile, group_rows

_NEW_STAY_AFTER_S = 4 * 3600
_SHORTEST_BREAK_S = 30
_BREAK_IN_STEPS = 5  # a slow scanner's usual pause is no break


@dataclass(frozen=True)
class Draft:
    """The scans of a file that would make one capture."""

    label: str  # of its RP, walk or zone
    wsta: str
    scans: Scans
    rows: Array  # of each scan in the file
    numbers: Array  # the file's own label for each scan, or all alike if it has none

    def keeping(self, kept: Array) -> "Draft":
        return replace(
            self, scans=self.scans[kept], rows=self.rows[kept], numbers=self.numbers[kept]
        )


@dataclass(frozen=True)
class Placement:
    """Where a file's scans were taken, in the site's terms."""

    changes: Changes  # that the layout needs for them
    offered: list[Draft]
    fresh: Sequence[tuple[Truth, Draft]]  # without what the site has already
    rps: int = 0
    walks: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()


def drafts_in(file: ScanFile, labelled_rows: Iterable[tuple[str, Array]]) -> Iterator[Draft]:
    """A capture has one label, one WSTA, one set of APs that were listened for, and one stay."""
    wstas = file.table.optional_texts("wsta")
    numbers = np.array(file.table.optional_texts("scan"))
    for label, rows in labelled_rows:
        for wsta, own in group_rows([wstas[row] for row in rows]).items():
            for aps, alike in file.by_listened(rows[own]):
                for stay in stays(alike, file.scans.times):
                    scans = file.scans[stay]
                    listened = Scans(aps, scans.columns(aps), scans.times)
                    yield Draft(label, wsta, listened, stay, numbers[stay])


def stays(rows: Array, times: Array) -> list[Array]:
    """Scans of one label that are hours apart are separate captures, as of different days."""
    moments = times[rows]
    in_order = np.sort(moments)
    stay_starts = in_order[1:][np.diff(in_order) > _NEW_STAY_AFTER_S]
    stay = np.searchsorted(stay_starts, moments, side="right")
    return [rows[stay == number] for number in range(len(stay_starts) + 1)]


def stretches(file: ScanFile, keys: Sequence[object], rows: Array | None = None) -> Iterator[Array]:
    """The rows of each run of scans by one WSTA, with one key and no break in time."""
    rows = np.arange(len(file.scans)) if rows is None else rows
    wstas = file.table.optional_texts("wsta")
    for own in group_rows([wstas[row] for row in rows]).values():
        ordered = rows[own]
        times = file.scans.times[ordered]
        if is_one_clock(times, np.diff(times)):
            ordered = ordered[np.argsort(times, kind="stable")]
        steps_s = np.diff(file.scans.times[ordered])
        in_turn = [keys[row] for row in ordered]
        changes = np.array([a != b for a, b in pairwise(in_turn)], bool)
        breaks = changes | (steps_s < 0) | (steps_s > longest_step_s(steps_s, _SHORTEST_BREAK_S))
        yield from np.split(ordered, np.flatnonzero(breaks) + 1)


def longest_step_s(steps_s: Array, least_s: float) -> float:
    """A longer step between two times is a break."""
    forward_s = np.sort(steps_s[steps_s > 0])
    usual_s = float(forward_s[(len(forward_s) - 1) // 2]) if len(forward_s) else 0
    return max(least_s, _BREAK_IN_STEPS * usual_s)
