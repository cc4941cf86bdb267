"""Scans in memory: the one form that files, sources and methods share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

WEAKEST_DBM = -130.0
DAY_S = 86_400
LATEST_DATE_S = 1e11  # a larger number counts milliseconds
# How long a board takes for a scan of every channel, and for one of its APs' channel alone.
PLAIN_SCAN_S = 2.1
FAST_SCAN_S = 0.15
# Receivers report in turns: Shellys every 3 s, and ESPresense every 5 s.
ROUND_S = 5.0
SILENCE_S = 2 * ROUND_S + 1  # more than a wait for its turn, even with one message lost


def is_reading(rssi_dbm: Any) -> Any:
    """Radios report 0, 31 or 127 when they have nothing to report."""
    return (rssi_dbm >= WEAKEST_DBM) & (rssi_dbm < 0)


@dataclass(frozen=True)
class Scan:
    """What one WSTA heard at one moment. `time` is in seconds.

    A source keys `rssi_dbm` by BSSID, and knows no names. Scans from elsewhere may use an AP's
    name instead: `Layout.by_name` takes both. `listened` holds the BSSIDs that were asked for,
    since "not heard" and "not asked" differ. It is None where every network would be reported.
    `delay_s` is how long before `time` the levels were heard, which matters to a robot.
    """

    time: float
    rssi_dbm: Mapping[str, float]
    wsta: str | None = None
    listened: frozenset[str] | None = None
    delay_s: float = 0.0


@dataclass(frozen=True)
class Scans:
    """A row for each scan, and a column for each AP. NaN is not heard."""

    aps: tuple[str, ...]
    rssi_dbm: Array
    times: Array  # NaN where unknown
    unasked: Array | None = None  # marks the cells of APs that were not listened for
    delays_s: Array | None = None  # of each scan, as in `Scan`

    @classmethod
    def of(cls, scans: Sequence[Scan], aps: Sequence[str]) -> Self:
        rows = [[scan.rssi_dbm.get(ap, np.nan) for ap in aps] for scan in scans]
        rssi_dbm = np.array(rows, float).reshape(len(scans), len(aps))
        times = np.array([scan.time for scan in scans], float)
        return cls(tuple(aps), np.where(is_reading(rssi_dbm), rssi_dbm, np.nan), times)

    def __len__(self) -> int:
        return len(self.rssi_dbm)

    def __getitem__(self, rows: slice | Array) -> "Scans":
        unasked = None if self.unasked is None else self.unasked[rows]
        delays_s = None if self.delays_s is None else self.delays_s[rows]
        return Scans(self.aps, self.rssi_dbm[rows], self.times[rows], unasked, delays_s)

    @property
    def each_delay_s(self) -> Array:
        return np.zeros(len(self)) if self.delays_s is None else self.delays_s

    def columns(self, aps: tuple[str, ...]) -> Array:
        """The readings of these APs, in this order."""
        return self._columns_of(self.rssi_dbm, aps, missing=np.nan)

    def listened(self, aps: tuple[str, ...]) -> Array | None:
        """Whether each scan listened for each of these APs. None if all did."""
        if self.unasked is None or not self.unasked.any():
            return None
        return ~self._columns_of(self.unasked, aps, missing=False)

    def _columns_of(self, cells: Array, aps: tuple[str, ...], missing: float) -> Array:
        if aps == self.aps:
            return cells
        column_of = {ap: column for column, ap in enumerate(self.aps)}
        padded = np.column_stack([cells, np.full(len(self), missing, cells.dtype)])
        return padded[:, [column_of.get(ap, -1) for ap in aps]]


def unheard(rssi_dbm: Array) -> Array:
    """Whether each AP is missing from all of these scans."""
    return np.asarray(np.isnan(rssi_dbm).all(axis=0))


def mean_heard(rssi_dbm: Array) -> Array:
    """Each AP's mean over the scans that heard it, or NaN where none did."""
    heard = np.isfinite(rssi_dbm)
    count = heard.sum(axis=-2)
    total = np.where(heard, rssi_dbm, 0.0).sum(axis=-2, dtype=float)
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)


def rows_alike(flags: Iterable[Array]) -> list[list[int]]:
    """The numbers of the rows that are equal, such as those that listened for the same APs."""
    groups: dict[bytes, list[int]] = {}
    for row, each in enumerate(flags):
        groups.setdefault(each.tobytes(), []).append(row)
    return list(groups.values())


def evenly(last: int, count: int) -> Array:
    """So many whole numbers, evenly spread from 0 to `last`."""
    return np.linspace(0, last, count).round().astype(int)


def is_date(seconds: float) -> bool:
    """Smaller times count from the start of a recording, and not from 1970."""
    return 1e9 < seconds < LATEST_DATE_S
