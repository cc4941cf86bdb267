"""Noticing where the survey has gone stale, from the misfit that tracking meets place by place.

One place proves nothing, as a body or a deep fade spoils any scan, and it would do so for as long
as the WSTA lay there. Nor does one AP, or an offset that all APs share. So those are set aside,
and most of the places in a neighbourhood must agree.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from qaknn.core.fix import Finding, Spot
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import WindowSummary

_LEAST_APART_M = 1.0  # places are as far apart as the RPs, or this far
_NEIGHBOURHOOD = 2.5  # its radius, in steps between places
_WIDE_NEIGHBOURHOOD = 5.0  # for APs that are gone, which a whole room misses
_REACH = 0.75  # the same, for the captures that a place stands for: half a diagonal
_FEWEST_PLACES = 5  # that misfit in one neighbourhood,
_SHARE_OF_PLACES = 2 / 3  # and their share of those that were visited
_FEWEST_CHECKS = 2  # at one place
_CHECKS_REMEMBERED = 8
_FEWEST_APS = 4  # with fewer, some spot explains any levels
_MOST_SQUARE = 9.0  # three sigmas
_ALLOWANCE_DB2_PER_AP = 0.3  # another make of receiver hears each AP a little differently,
_MOST_ALLOWANCE_DB2 = 9.0  # which the choice of a spot hides only while the APs are few
_SURELY_HEARD = 0.7  # the share of the survey's scans that heard an AP, for it to be missed
_GONE_SHARE = 0.4  # of those APs. Fresh surveys lose a third in a scan, but not in every scan.
_FEWEST_GONE = 3


class _Place:
    def __init__(self) -> None:
        self.misfits: deque[float] = deque(maxlen=_CHECKS_REMEMBERED)
        self.lacked_aps: deque[bool] = deque(maxlen=_CHECKS_REMEMBERED)
        self.is_stale = False

    @property
    def is_amiss(self) -> bool:
        return sum(self.misfits) > len(self.misfits) or all(self.lacked_aps)


class StalenessDetector:
    def __init__(self, radio_map: Map, grid: Grid, floors: tuple[Floor, ...]) -> None:
        self._map = radio_map
        self._grid = grid
        self._floors = floors
        self._apart_m = max(grid.spacing_m, _LEAST_APART_M)
        self._places: dict[int, _Place] = {}  # by their cells
        self.findings: tuple[Finding, ...] = ()  # one at most, with every stale place

    def weigh(self, summary: WindowSummary, is_missed: Array, weights: Array) -> None:
        """Take one check. `is_missed` marks the APs that recent scans listened for in vain."""
        if self._map.is_unsurveyed or len(summary.aps) < _FEWEST_APS:
            return
        # Not an RP itself, whose exact levels hold only within a hand's breadth.
        cell = int(weights[: len(self._grid.cells)].argmax())
        nearby = self._within(cell, 1)
        home = nearby[0] if nearby else cell
        place = self._places.setdefault(home, _Place())
        place.misfits.append(self._misfit(summary, cell))
        place.lacked_aps.append(self._lacks_aps(is_missed, cell))
        if place.is_amiss or place.is_stale:
            place.is_stale &= place.is_amiss
            self._conclude(home)

    def _misfit(self, summary: WindowSummary, cell: int) -> float:
        """The mean of (r - median r)^2 / v without the worst AP: under 1 if all is well."""
        aps = summary.aps
        residual_db = summary.level_dbm - self._map.level_dbm[aps, cell]
        noise_db2 = self._map.scan_variance_db2 / summary.readings
        allowance_db2 = min(_ALLOWANCE_DB2_PER_AP * len(aps), _MOST_ALLOWANCE_DB2)
        variance_db2 = self._map.variance_db2[aps, cell] + noise_db2 + allowance_db2
        squares = ((residual_db - np.median(residual_db)) ** 2 / variance_db2).clip(0, _MOST_SQUARE)
        return float(squares.sum() - squares.max()) / (len(aps) - 2)

    def _lacks_aps(self, is_missed: Array, cell: int) -> bool:
        is_expected = self._map.listened[:, cell] & (self._map.heard_share[:, cell] > _SURELY_HEARD)
        gone = (is_expected & is_missed).sum()
        return bool(gone >= max(_FEWEST_GONE, _GONE_SHARE * is_expected.sum()))

    def _within(self, cell: int, steps: float) -> list[int]:
        """The places on that cell's floor, the nearest first."""
        grid = self._grid
        cells = np.fromiter(self._places, int)
        cells = cells[grid.floor[cells] == grid.floor[cell]]
        apart_m = np.hypot(*(grid.xy[cells] - grid.xy[cell]).T)
        order = apart_m.argsort()
        return cells[order[apart_m[order] < steps * self._apart_m]].tolist()

    def _conclude(self, home: int) -> None:
        self._vote(self._within(home, _NEIGHBOURHOOD), lambda place: place.is_amiss)
        self._vote(self._within(home, _WIDE_NEIGHBOURHOOD), lambda place: all(place.lacked_aps))
        spots = tuple(self._spot(cell) for cell, place in self._places.items() if place.is_stale)
        finding = Finding("stale", (), spots=spots, radius_m=round(_REACH * self._apart_m, 1))
        self.findings = (finding,) if spots else ()

    def _vote(self, cells: list[int], is_amiss: Callable[[_Place], bool]) -> None:
        near = [self._places[cell] for cell in cells]
        visited = [place for place in near if len(place.misfits) >= _FEWEST_CHECKS]
        amiss = list(filter(is_amiss, visited))
        if len(amiss) >= max(_FEWEST_PLACES, _SHARE_OF_PLACES * len(visited)):
            for place in amiss:
                place.is_stale = True

    def _spot(self, cell: int) -> Spot:
        x, y = self._grid.xy[cell].round(1).tolist()
        return x, y, self._floors[self._grid.floor[cell]]
