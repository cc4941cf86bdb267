"""A file's scans, divided into what would each be one capture."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from qaknn.core.capture import Truth
from qaknn.core.layout import Changes
from qaknn.core.scan import Array, Scans
from qaknn.exchange.scan_file import ScanFile, group_rows

_NEW_STAY_AFTER_S = 4 * 3600


@dataclass(frozen=True)
class Visit:
    """The scans of a file that would make one capture."""

    label: str  # of its RP, walk or zone
    wsta: str
    scans: Scans
    rows: Array  # of each scan in the file
    numbers: Array  # the file's own label for each scan, or all alike if it has none

    def keeping(self, kept: Array) -> "Visit":
        return replace(
            self, scans=self.scans[kept], rows=self.rows[kept], numbers=self.numbers[kept]
        )


@dataclass(frozen=True)
class Located:
    """Where a file's scans were taken, in the site's terms."""

    changes: Changes  # that the layout needs for them
    offered: list[Visit]
    fresh: list[tuple[Truth, Visit]]  # without what the site has already
    rps: int = 0
    walks: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()


def visits_in(file: ScanFile, labelled_rows: Iterable[tuple[str, Array]]) -> Iterator[Visit]:
    """A capture has one label, one WSTA, one set of APs that were listened for, and one stay."""
    wstas = file.table.optional_texts("wsta")
    numbers = np.array(file.table.optional_texts("scan"))
    for label, rows in labelled_rows:
        for wsta, own in group_rows([wstas[row] for row in rows]).items():
            for aps, alike in file.by_listened(rows[own]):
                for stay in _stays(alike, file.scans.times):
                    scans = file.scans[stay]
                    listened = Scans(aps, scans.columns(aps), scans.times)
                    yield Visit(label, wsta, listened, stay, numbers[stay])


def _stays(rows: Array, times: Array) -> list[Array]:
    """Scans of one label that are hours apart are separate captures, as of different days."""
    moments = times[rows]
    in_order = np.sort(moments)
    stay_starts = in_order[1:][np.diff(in_order) > _NEW_STAY_AFTER_S]
    stay = np.searchsorted(stay_starts, moments, side="right")
    return [rows[stay == number] for number in range(len(stay_starts) + 1)]
