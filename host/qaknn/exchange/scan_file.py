"""A file of scans: one scan to a row, or in the long form one reading to a row."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from qaknn.core.errors import Problems, TableError
from qaknn.core.layout import Layout
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array, Scan, Scans, rows_alike
from qaknn.exchange.cells import number
from qaknn.exchange.headings import ODOMETRY, Heading
from qaknn.exchange.long_form import gathered, number_aps, without_other_entities
from qaknn.exchange.mixtures import (
    refuse_shared_names,
    refuse_unnamed_long_form,
    refuse_unnamed_wstas,
)
from qaknn.exchange.pace import check_pace, check_walking_pace
from qaknn.exchange.reading_form import as_matrix, refuse_unnamed_tags, scans_of_readings
from qaknn.exchange.readings import ReadOptions, RssiCells
from qaknn.exchange.roles import NAMES_OF_AN_AP, column_option, is_history
from qaknn.exchange.rows import TableSource, not_a_table
from qaknn.exchange.table import Table
from qaknn.exchange.tag_columns import (
    has_irks,
    with_chosen_tags,
    with_receiver_column,
    with_tag_column,
)
from qaknn.exchange.times import read_times

_LABELS = ("point", "floor", "zone", "walk", "wsta", "scan")
_OF_A_SCAN = (*_LABELS, "x", "y", "time")
_NUMBERED_NAME = re.compile(r"(?:b?ssid|mac|ap|name|beacon)[ _.-]?\d+", re.IGNORECASE)
_SUMMARIES = ("total", "totals", "grandtotal", "sum", "average", "mean")
_LEVEL_IN_A_SENTENCE = re.compile(r"[ (:=,\[]-\d\d(?!\d)")


@dataclass(frozen=True)
class ScanFile:
    """`table` has one row for each scan, from which labels and coordinates are read on demand."""

    table: Table
    scans: Scans
    is_of_receivers: bool = False
    gathered: list[Scan] | None = None  # the same scans, if they were made of single readings

    @property
    def unasked(self) -> Array:
        """For each scan and AP: whether the file says that it was not listened for."""
        assert self.scans.unasked is not None
        return self.scans.unasked

    def labels(self, role: str = "point") -> list[str] | None:
        column = self.table.find(role)
        return None if column is None else self.table.names(column)

    def without_aps(self, aps: Collection[str]) -> "ScanFile":
        is_kept = [ap not in aps for ap in self.scans.aps]
        kept = tuple(compress(self.scans.aps, is_kept))
        scans = Scans(kept, self.scans.columns(kept), self.scans.times, self.unasked[:, is_kept])
        return ScanFile(self.table, scans, self.is_of_receivers)

    def by_listened(self, rows: Array) -> Iterator[tuple[tuple[str, ...], Array]]:
        """Each set of APs that some of these scans listened for, with the rows of those scans."""
        for alike in rows_alike(self.unasked[rows]):
            own = rows[alike]
            if aps := tuple(compress(self.scans.aps, (~self.unasked[own[0]]).tolist())):
                yield aps, own

    def timed_rows_by_wsta(self) -> dict[str, Array]:
        """For following each WSTA, which needs every scan to have a time, and to be in order."""
        table = self.table
        column = table.require("time")
        times = self.scans.times
        table.refuse(np.isnan(times), column, "is no time. Add it.")
        by_wsta = group_rows(table.optional_texts("wsta"))
        for rows in by_wsta.values():
            steps_s = np.diff(times[rows])
            if (steps_s < 0).sum() > max(len(steps_s) // 4, 1):
                row = int(rows[1:][steps_s < 0][0])
                raise table.error(row, column, "is before the row above. Sort the file by time.")
            if self.gathered is None:
                check_walking_pace(table, times[rows], self.scans.rssi_dbm[rows])
        return by_wsta


def group_rows(labels: list[str]) -> dict[str, Array]:
    """The rows of each label, under the spelling that came first."""
    spelling: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(spelling.setdefault(name_key(label), label), []).append(row)
    return {label: np.array(indexes) for label, indexes in rows.items()}


def read_scan_file(source: TableSource, known: Mapping[str, str], options: ReadOptions) -> ScanFile:
    """`known` gives an AP's name for the key of each of its spellings."""
    with Problems() as problems:
        return scans_in(options.read(source), known, options, problems)


def scans_in(
    table: Table,
    known: Mapping[str, str],
    options: ReadOptions,
    problems: Problems,
    adds_aps: bool = False,
    layout: Layout | None = None,
    by_place: bool = True,
) -> ScanFile:
    """What is wrong with cells goes to `problems`, and the scans are then fit only to find more.

    Unless the file `adds_aps`, one that is not `known` has no effect, and so raises no question.
    `layout` has the receivers and the tags. Their readings are gathered `by_place`, or as is.
    """
    if not len(table):
        raise TableError(
            f"{table.path} has a header but no scans. Check that it is the right file."
        )
    layout = layout or Layout()
    table = without_other_entities(table)
    table, is_of_receivers = with_receiver_column(table, layout)
    is_of_receivers = is_of_receivers or _names_receivers_alone(table, known, layout)
    if is_of_receivers:
        table = with_tag_column(table, layout)
    if is_of_receivers or options.tags or has_irks(table):
        table = with_chosen_tags(table, layout, options.tags, is_survey=adds_aps)
    rssi_cells = RssiCells(table, options)
    _refuse_log(table, rssi_cells)
    _note_misread_rows_and_columns(table, problems)
    times = _times(table, problems)
    roles = [*_OF_A_SCAN, "delay"]
    roles += ["date"] if table.find("time") is not None or not adds_aps else []
    roles += [] if by_place else ODOMETRY
    roles += [] if by_place or table.find("x") is None else ["heading"]  # the true one
    roles += NAMES_OF_AN_AP if table.find("rssi") is not None else []
    used = {column for role in roles if (column := table.find(role)) is not None}
    ap = None  # of each row, where a row is one reading
    if (rssi_column := table.find("rssi")) is None:
        _refuse_pairs(table)
        columns = rssi_cells.ap_columns(known, used, problems if adds_aps else None)
        names = [_name(table.headings[column], known) for column in columns]
    else:
        columns = [rssi_column]
        names, ap = number_aps(table, known)
    used.update(columns)
    rssi_dbm = rssi_cells.values(columns, problems, ap)
    unasked = rssi_cells.unasked[table.codes[:, columns]]
    if not any(name_key(name) in known for name in names):
        refuse_unnamed_long_form(table, columns, len(names))
    is_timed = np.isfinite(times).all()
    is_as_declared = all(table.headings[column].is_declared for column in columns)
    # In an export, receivers that take turns have left one reading in each scan.
    is_exported = is_of_receivers and table.titled("wsta") is not None
    may_be_pivoted = not is_exported and (adds_aps or (is_timed and not is_as_declared))
    if may_be_pivoted and _is_pivoted(rssi_dbm, unasked):
        ap = np.isfinite(rssi_dbm).argmax(axis=1)
    # A log of states has no row for a reading that is like the last.
    are_readings = is_of_receivers and is_timed and not is_history(table.headings)
    receiver = ap if are_readings and not table.scan_numbers().any() else None
    if receiver is not None:
        refuse_unnamed_tags(table, used, receiver, times, by_place)
    elif ap is not None:
        refuse_shared_names(table, names, ap, np.fmax.reduce(rssi_dbm, axis=1), times)
    # The true places of a walk play no part in following it.
    is_followed = is_timed and not adds_aps and table.find("point") is None
    refuse_unnamed_wstas(table, used, ap, rssi_dbm, times, by_place=not is_followed)
    rssi_cells.note_left_out(used)
    aps = tuple(known.get(name_key(name), name) for name in names)
    _refuse_twin_columns(table, aps)
    if receiver is not None:
        check_pace(table, table.require("time"), times, receiver=receiver)
        levels_dbm = np.fmax.reduce(rssi_dbm, axis=1)
        is_known = np.isin(aps, list(layout.aps))
        if is_known.any() and not adds_aps:
            levels_dbm[~is_known[receiver]] = np.nan
        problems.stop_if_any()
        table, scans = scans_of_readings(table, layout, aps, receiver, levels_dbm, times, by_place)
        return ScanFile(table, as_matrix(scans, aps, adds_aps), is_of_receivers, scans)
    if ap is not None:
        table, times, rssi_dbm, unasked = gathered(table, times, len(names), ap, rssi_dbm, unasked)
    if (time_column := table.find("time")) is not None:
        with problems.noting():
            check_pace(table, time_column, times)
    return ScanFile(table, Scans(aps, rssi_dbm, times, unasked), is_of_receivers)


def _names_receivers_alone(table: Table, known: Mapping[str, str], layout: Layout) -> bool:
    """Whether those of the file's APs that the site knows are its receivers."""
    if not layout.receivers:
        return False
    spellings = [_name(title, known) for title in table.headings]
    if table.find("rssi") is not None and (column := table.find("ap")) is not None:
        spellings = table.distinct(column)
    aps = {known[key] for key in map(name_key, spellings) if key in known}
    return bool(aps) and aps <= layout.receivers.keys()


def _refuse_twin_columns(table: Table, aps: tuple[str, ...]) -> None:
    for key, count in Counter(map(name_key, aps)).items():
        if count > 1:
            raise TableError(
                f"{table.path} has {count} columns for the AP {key}. If they are several radios, "
                "name each by its column's number, as with --column 5=level:hall."
            )


def _name(title: Heading, known: Mapping[str, str]) -> str:
    return title.ap if title.is_declared else known.get(name_key(title.text), title.ap)


def _times(table: Table, problems: Problems) -> Array:
    column = table.find("time")
    if column is None:
        return np.full(len(table), np.nan)
    with problems.noting():
        return read_times(table, column)
    return np.arange(len(table), dtype=float)


def _note_misread_rows_and_columns(table: Table, problems: Problems) -> None:
    for column, title in enumerate(table.headings):
        if title.role in _LABELS and not title.is_declared and table.holds_levels(column):
            problems.add(
                f"{table.path}: the column {title.text!r} seems to hold levels. If it is an AP, "
                f"give it another name with {column_option(title, 'level:NAME')}. If not, add "
                f"{column_option(title, title.role)}."
            )
        # A spreadsheet's row of totals or averages would pass for one more place.
        if title.role == "point" and not title.is_declared:
            *others, last = table.texts(column)
            if name_key(last) in _SUMMARIES and last not in others:
                problems.add(table.error(-1, column, "sums up the other rows. Delete that row."))


def _refuse_log(table: Table, rssi_cells: RssiCells) -> None:
    texts = [*table.words[:1000], *(title.text for title in table.headings)]
    is_prose = len(table.headings) == 1 and any(": " in text for text in texts)
    if not rssi_cells.heard.any() and (is_prose or any(map(_LEVEL_IN_A_SENTENCE.search, texts))):
        raise not_a_table(table.path, "is a text log: no level has a cell of its own")


def _refuse_pairs(table: Table) -> None:
    """In ssid1,rssi1,ssid2,rssi2 a column of levels is a rank, and not an AP."""
    numbered = [
        title.text
        for column, title in enumerate(table.headings)
        if _NUMBERED_NAME.fullmatch(title.text)
        and not title.is_declared
        and len(words := table.distinct(column)) > 1
        and all(math.isnan(number(word, "dbm")) and "%" not in word for word in words)
    ]
    if len(numbered) > 1:
        raise not_a_table(table.path, f"names other APs in each row, under {listing(numbered)}")


def _is_pivoted(rssi_dbm: Array, unasked: Array) -> bool:
    """With a time on each reading, a pivot gives each AP a column, and still each reading a row."""
    is_lone = np.isfinite(rssi_dbm).sum(axis=1) == 1
    aps = rssi_dbm.shape[1]
    return bool(1 < aps <= len(rssi_dbm) / 3 and is_lone.all() and not unasked.any())
