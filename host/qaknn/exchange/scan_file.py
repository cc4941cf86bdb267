"""A file of scans: one scan to a row, or in the long form one reading to a row."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress, groupby
from pathlib import Path

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_APS, MAX_CELLS
from qaknn.core.names import bssid, name_key
from qaknn.core.scan import Array, Scans
from qaknn.exchange.readings import Readings, ReadOptions
from qaknn.exchange.rows import too_many_cells
from qaknn.exchange.table import Table, read_table
from qaknn.exchange.times import read_times

_SAME_WITHIN_A_SCAN = ("point", "x", "y", "floor", "zone", "walk", "time", "wsta", "scan")


@dataclass(frozen=True)
class ScanFile:
    """`table` has one row for each scan, from which labels and coordinates are read on demand."""

    table: Table
    scans: Scans
    unasked: Array  # for each scan and AP: whether the file says that it was not listened for

    def labels(self, role: str = "point") -> list[str] | None:
        column = self.table.find(role)
        if column is None:
            return None
        labels = self.table.texts(column)
        if "" in labels:
            problem = f"names no {role}. Fill the name down, so that every row has it."
            raise self.table.error(labels.index(""), column, problem)
        return labels

    def without_aps(self, aps: Collection[str]) -> "ScanFile":
        is_kept = [ap not in aps for ap in self.scans.aps]
        kept = tuple(compress(self.scans.aps, is_kept))
        scans = Scans(kept, self.scans.columns(kept), self.scans.times)
        return ScanFile(self.table, scans, self.unasked[:, is_kept])

    def by_listened(self, rows: Array) -> Iterator[tuple[tuple[str, ...], Array]]:
        """Each set of APs that some of these scans listened for, with the rows of those scans."""
        groups: dict[bytes, list[int]] = {}
        for row in rows.tolist():
            groups.setdefault(self.unasked[row].tobytes(), []).append(row)
        for alike in groups.values():
            if aps := tuple(compress(self.scans.aps, (~self.unasked[alike[0]]).tolist())):
                yield aps, np.array(alike)


def group_rows(labels: list[str]) -> dict[str, Array]:
    """The rows of each label, under the spelling that came first."""
    spelling: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(spelling.setdefault(name_key(label), label), []).append(row)
    return {label: np.array(indexes) for label, indexes in rows.items()}


def read_scan_file(path: Path, known: Mapping[str, str], options: ReadOptions) -> ScanFile:
    """`known` gives an AP's name for the key of each of its spellings."""
    table = read_table(path, options.sheet, options.ignore)
    if not len(table):
        raise TableError(f"{path} has a header but no scans. Check that it is the right file.")
    return scans_in(table, known, options)


def scans_in(table: Table, known: Mapping[str, str], options: ReadOptions) -> ScanFile:
    readings = Readings(table, options)
    rssi_column = table.find("rssi")
    if rssi_column is None:
        columns = readings.ap_columns(known)
        titles = [table.headings[column] for column in columns]
        names = [known.get(name_key(title.text)) or title.ap for title in titles]
        rssi_dbm = readings.values(columns)
        unasked = readings.not_asked(columns)
    else:
        levels_dbm = readings.values([rssi_column])[:, 0]
        table, names, cell_of_row = _widen(table, known)
        rssi_dbm = np.full((len(table), len(names)), np.nan, np.float32)
        rssi_dbm[cell_of_row] = levels_dbm
        unasked = np.zeros(rssi_dbm.shape, bool)
        unasked[cell_of_row] = readings.not_asked([rssi_column])[:, 0]
    aps = tuple(known.get(name_key(name), name) for name in names)
    _check_aps(table.path, aps)
    time_column = table.find("time")
    times = np.full(len(table), np.nan) if time_column is None else read_times(table, time_column)
    return ScanFile(table, Scans(aps, rssi_dbm, times), unasked)


def _check_aps(path: Path, aps: tuple[str, ...]) -> None:
    if not aps:
        raise TableError(f"{path} has no column of RSSI. Give each AP a column of levels in dBm.")
    key, count = Counter(map(name_key, aps)).most_common(1)[0]
    if count > 1:
        raise TableError(f"{path} has {count} columns for the AP {key}. Rename or remove one.")


def _widen(table: Table, known: Mapping[str, str]) -> tuple[Table, list[str], tuple[Array, Array]]:
    """The long form as a row for each scan, its APs, and the scan and AP of each reading."""
    by_ap = group_rows(_ap_of_each_row(table, known))
    if len(by_ap) > MAX_APS:
        raise TableError(f"{table.path} has more than {MAX_APS:,} APs, the limit. Leave some out.")
    column = np.empty(len(table), int)
    for index, rows in enumerate(by_ap.values()):
        column[rows] = index
    starts = _scan_of_each_row(table, column)
    _, first_rows, scan = np.unique(starts, return_index=True, return_inverse=True)
    if len(first_rows) * len(by_ap) > MAX_CELLS:
        raise too_many_cells(table.path)
    one_per_scan = replace(table, codes=table.codes[first_rows], lines=table.lines[first_rows])
    return one_per_scan, list(by_ap), (scan, column)


def _ap_of_each_row(table: Table, known: Mapping[str, str]) -> list[str]:
    if table.find("bssid") is None:
        table.require("ap")
    names = []
    pairs = zip(table.optional_texts("ap"), table.optional_texts("bssid"), strict=True)
    for row, (name, address) in enumerate(pairs):
        chosen = address if not name or name_key(address) in known else name
        if not chosen:
            raise TableError(f"{table.path}, line {table.lines[row]} names no AP. Fill it in.")
        names.append(bssid(chosen) or chosen)
    return names


def _scan_of_each_row(table: Table, ap: Array) -> Array:
    """Number each row by the first row of its scan. An AP's second reading opens a new scan."""
    shared = [column for role in _SAME_WITHIN_A_SCAN if (column := table.find(role)) is not None]
    moments: dict[tuple[int, ...], list[int]] = {}
    for row, key in enumerate(map(tuple, table.codes[:, shared].tolist())):
        moments.setdefault(key, []).append(row)
    scan = np.empty(len(table), int)
    for rows in moments.values():
        runs = [list(run) for _, run in groupby(rows, ap.__getitem__)]
        if len(runs) == len(set(ap[rows])):  # sorted by AP: the nth readings belong together
            longest = max(runs, key=len)
            for run in runs:
                scan[run] = longest[: len(run)]
            continue
        start = rows[0]
        seen: set[int] = set()
        for row in rows:
            if ap[row] in seen:
                start = row
                seen = set()
            seen.add(ap[row])
            scan[row] = start
    return scan
