"""A table with one reading of a receiver to a row, gathered into the scans that `live` makes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.layout import Ap, Layout
from qaknn.core.names import listing
from qaknn.core.reading import Reading
from qaknn.core.scan import Array, Scan, Scans, is_date, rows_alike
from qaknn.exchange import cells
from qaknn.exchange.headings import OTHER
from qaknn.exchange.mixtures import successive
from qaknn.exchange.pace import is_one_clock
from qaknn.exchange.roles import IGNORE, column_option
from qaknn.exchange.rows import check_size
from qaknn.exchange.table import Table, numbered
from qaknn.tracking.readings import gathered

_BREAK_S = 15  # with no reading at a place, after which the tag may have been elsewhere
_SHORTEST_STAY_S = 3
_ENOUGH_TURNS = 6
_LEAST_SHARE_OF_TURNS = 0.05


def scans_of_readings(
    table: Table,
    layout: Layout,
    receivers: tuple[str, ...],
    receiver: Array,
    levels_dbm: Array,
    times: Array,
    by_place: bool,
) -> tuple[Table, list[Scan]]:
    """The scans, and for each the row of its last reading. `receiver` numbers that of each row.

    With `by_place`, no scan has readings from two places.
    """
    entries = {name: layout.aps.get(name, Ap()) for name in (*layout.receivers, *receivers)}
    aps = {name: ap.model_copy(update={"receiver": name}) for name, ap in entries.items()}
    listening = Layout.model_construct(aps=aps, wstas=layout.wstas)
    tags = table.optional_texts("wsta")
    keys = [table.keys("wsta"), table.keys("walk")]
    keys += [_places(table, times)] if by_place else []
    is_heard = np.isfinite(levels_dbm)
    rows = []
    scans: list[Scan] = []
    runs = _runs(numbered(keys), receiver, times, _BREAK_S if by_place else np.inf)
    for run in sorted(runs, key=np.min):
        heard = run[is_heard[run]]
        columns = (each[heard].tolist() for each in (times, receiver, levels_dbm))
        readings = (
            Reading(time, receivers[at], tags[run[0]], dbm)
            for time, at, dbm in zip(*columns, strict=True)
        )
        own = list(gathered(readings, listening))
        while own and not own[-1].rssi_dbm:  # the end of a recording is no silence
            own.pop()
        last = np.searchsorted(times[heard], [scan.time for scan in own]) - 1
        rows += heard[last.clip(0)].tolist()
        scans += own
        check_size(table.path, cells=len(scans) * len(receivers))
    if not scans:
        raise TableError(f"{table.path} has no level in dBm. Check that it is the right file.")
    return table.only(np.array(rows)), scans


def as_matrix(scans: list[Scan], receivers: tuple[str, ...], is_survey: bool) -> Scans:
    """A capture asks all of its receivers in every scan, as it does when it is taken live."""
    asked = (receivers if is_survey or scan.listened is None else scan.listened for scan in scans)
    unasked = [[at not in listened for at in receivers] for listened in asked]
    matrix = Scans.of(scans, receivers)
    return replace(matrix, rssi_dbm=matrix.rssi_dbm.astype(np.float32), unasked=np.array(unasked))


def _places(table: Table, times: Array) -> Array:
    """Along a path, a position that changes with every few readings is no place."""
    places = table.places()
    spans_s = [np.ptp(times[rows]) for rows in rows_alike(places)]
    if table.has_text("point") or np.median(spans_s) >= _SHORTEST_STAY_S:
        return places
    return numbered([table.keys("floor"), table.keys("zone")])


def _runs(groups: Array, receiver: Array, times: Array, break_s: float) -> Iterator[Array]:
    """The rows of each unbroken recording in a group, in order of time."""
    for rows in map(np.array, rows_alike(groups)):
        before, after = successive([receiver[rows]], np.zeros(len(rows)))
        steps_s = times[rows[after]] - times[rows[before]]
        # Readings that came a little late are no sign that the clock started anew.
        is_sortable = is_one_clock(times[rows], steps_s[np.abs(steps_s) > _SHORTEST_STAY_S])
        restarts = np.flatnonzero(np.diff(times[rows]) < -_SHORTEST_STAY_S) + 1
        for recording in [rows] if is_sortable else np.split(rows, restarts):
            ordered = recording[np.argsort(times[recording], kind="stable")]
            yield from np.split(ordered, np.flatnonzero(np.diff(times[ordered]) > break_s) + 1)


def refuse_unnamed_tags(
    table: Table, used: Collection[int], receiver: Array, times: Array, by_place: bool
) -> None:
    """Names that take turns at one receiver are of tags, even if those read alike."""
    if table.find("wsta") is not None:
        return
    for column, title in enumerate(table.headings):
        is_label = title.role == "point"
        is_spare = column not in used and title.role in (None, OTHER)
        if title.is_declared or not (is_label or is_spare):
            continue
        words = table.distinct(column)
        are_measures = np.isfinite(list(map(cells.number, words))).all() and not is_label
        if are_measures or not 1 < len(words) < len(table) / _ENOUGH_TURNS:
            continue
        # A clock that is no date may start anew at each place. Then the order of rows must tell.
        may_restart = by_place and not is_date(times.min())
        keys = [receiver, table.keys("walk"), table.keys("zone")]
        keys += [] if is_label else [table.keys("point")]
        before, after = successive(keys, 0 * times if may_restart and is_label else times)
        codes = table.codes[:, column]
        turns = (codes[before] != codes[after]).sum() - len(words) * (receiver.max() + 1)
        if turns >= max(_ENOUGH_TURNS, _LEAST_SHARE_OF_TURNS * len(after)):
            raise TableError(
                f"{table.path}: the rows of {listing(words, 4)} in the column {title.text!r} take "
                f"turns. If they are tags, add {column_option(title, 'tag')}. If not, add "
                f"{column_option(title, 'point' if is_label else IGNORE)}."
            )
