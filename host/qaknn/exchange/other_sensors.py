"""Columns that are within the range of dBm, and yet are of some other sensor.

An AP may have any name, and so may a longitude or a noise floor. So a column is compared with the
others of its file: levels from one scanner are written alike, and differ from place to place.
"""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np

from qaknn.core.names import plain
from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.table import Table

_AXIS = re.compile(r"(.+)[xyz][)\]]?")
_SERIAL = re.compile(r"\d+|(?<![^\W_])[a-z](?![^\W_])")
_MOST_DECIMALS = 3
_ENOUGH_READINGS = 6
_LEAST_SPAN_DB = 0.1  # 11 km, as degrees
_STEADY_DB = 2.5
_STEADY_SHARE = 1 / 3  # of how much the other columns differ between places
# An AP can be equally far from a few places, but seldom at the levels of noise or of a cold day.
_USUAL_DBM = (-85, -28)
_SCATTER_DB = 3  # a noise floor wavers by less
_PLACES_IF_USUAL = 6


class OtherSensors:
    """`values` has the number, or NaN, for each word of the table. `peers` may be levels."""

    def __init__(self, table: Table, values: Array, peers: list[int]) -> None:
        self._table = table
        self._values = values
        self._dbm = -np.abs(values)  # as the signs may have been dropped
        # Networks that come and go say too little, and a large survey has hundreds of them.
        is_mostly_heard = np.isfinite(values)[table.codes].mean(axis=0) >= 0.5
        self._peers = [column for column in peers if is_mostly_heard[column]]
        self._namesakes: dict[str, set[int]] = defaultdict(set)
        for column in peers:
            self._namesakes[self._pattern(column)].add(column)

    def is_certain(self, column: int) -> bool:
        """Whether it can be left out with a note."""
        if column not in self._peers:
            return False
        if not all(map(self._holds_levels, self._axes(column))):
            return True
        whole = {peer for peer in self._coarser(column) if not self._decimals[peer].any()}
        return len(whole) >= 2 and whole.isdisjoint(self._named_like(column))

    def suspicion(self, column: int) -> str | None:
        """Why the user should be asked about it."""
        if column not in self._peers:
            return None
        if 0 < np.ptp(self._levels(column)) < _LEAST_SPAN_DB:
            return "differs only in its decimals, as degrees do"
        if self._coarser(column):
            return "has more decimals than the levels beside it"
        if self._axes(column):
            return "is named like one axis of a sensor"
        if all(map(self._is_steady, self._named_like(column) | {column})):
            return "is about the same at every place, as a noise floor or a temperature is"
        return None

    def _levels(self, column: int) -> Array:
        levels = self._dbm[self._table.codes[:, column]]
        return levels[np.isfinite(levels)]

    def _pattern(self, column: int) -> str:
        """The same for AP1 and AP2, and for "node a" and "node b"."""
        return _SERIAL.sub("#", plain(self._table.headings[column].ap))

    def _named_like(self, column: int) -> set[int]:
        return self._namesakes[self._pattern(column)] - {column}

    def _holds_levels(self, column: int) -> bool:
        values = self._values[self._table.codes[:, column]]
        return bool(2 * cells.is_level(values).sum() >= np.isfinite(values).sum())

    def _axes(self, column: int) -> set[int]:
        """It and those named alike but for x, y or z, unless APs are what is named so."""
        table = self._table
        if not (axis := _AXIS.fullmatch(plain(table.headings[column].ap))):
            return set()
        axes = {
            other
            for other, title in enumerate(table.headings)
            if (found := _AXIS.fullmatch(plain(title.ap)))
            and found[1] == axis[1]
            and len(self._levels(other))
        }
        are_apart = self._named_like(column) <= axes and not axes.issuperset(self._peers)
        return axes if len(axes) > 1 and are_apart else set()

    @cached_property
    def _decimals(self) -> dict[int, Array]:
        """Of each reading, by column. A half has none, as it is the median of whole levels."""
        decimals = sum(self._dbm.round(places) != self._dbm for places in range(_MOST_DECIMALS))
        of_word = np.where(np.isnan(self._dbm), -1, np.where(self._dbm % 0.5 == 0, 0, decimals))
        of_cells = {peer: of_word[self._table.codes[:, peer]] for peer in self._peers}
        return {peer: each[each >= 0] for peer, each in of_cells.items()}

    @cached_property
    def _most_decimals(self) -> dict[int, int]:
        """A column that never changes may be a marker, which shows nothing."""
        varied = (peer for peer in self._peers if np.ptp(self._levels(peer)))
        return {peer: self._decimals[peer].max() for peer in varied}

    def _coarser(self, column: int) -> list[int]:
        """The columns that never have as many decimals as this one usually has."""
        usual = np.quantile(self._decimals[column], 0.5, method="lower")
        coarser = [peer for peer, most in self._most_decimals.items() if most < usual]
        readings = sum(len(self._decimals[peer]) for peer in coarser)
        return coarser if readings >= _ENOUGH_READINGS else []

    @cached_property
    def _place_of_row(self) -> Array:
        return self._table.places()

    @cached_property
    def _spreads_db(self) -> dict[int, float]:
        """The standard deviation of a column's means at the places."""
        spreads_db = {}
        for peer in self._peers:
            levels = self._dbm[self._table.codes[:, peer]]
            is_heard = np.isfinite(levels)
            counts = np.bincount(self._place_of_row[is_heard])
            sums = np.bincount(self._place_of_row[is_heard], levels[is_heard])
            spreads_db[peer] = float(np.std(sums[counts > 0] / counts[counts > 0]))
        return spreads_db

    def _is_steady(self, column: int) -> bool:
        levels = self._levels(column)
        if len(levels) < len(self._table):  # an AP that is far from every place is missed at times
            return False
        is_usual = _USUAL_DBM[0] < levels.mean() < _USUAL_DBM[1]
        is_like_an_ap = is_usual or levels.std() > _SCATTER_DB
        if is_like_an_ap and self._place_of_row.max() + 1 < _PLACES_IF_USUAL:
            return False
        varied_db = [spread for spread in self._spreads_db.values() if spread >= _STEADY_DB]
        most_db = min(_STEADY_DB, _STEADY_SHARE * np.median(varied_db)) if varied_db else 0
        return bool(self._spreads_db[column] < most_db)
