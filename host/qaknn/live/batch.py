"""Fixes for the scans in a file."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout
from qaknn.core.names import listing
from qaknn.core.scan import Array, rows_alike
from qaknn.exchange.drafts import stays, stretches
from qaknn.exchange.pace import COARSE_TICK_S, spread
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, group_rows, read_scan_file
from qaknn.exchange.table import numbered
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.tracking.pipeline import follow

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 600  # within a window, however slow the scanner


def read_scans(layout: Layout, source: TableSource, options: ReadOptions | None) -> ScanFile:
    file = read_scan_file(source, layout.ap_spellings, options or ReadOptions())
    path = file.table.path
    strangers = [ap for ap in file.scans.aps if ap not in layout.aps]
    if len(strangers) == len(file.scans.aps):
        raise TableError(
            f"{path} has the APs {listing(strangers)}, and the site has "
            f"{listing(list(layout.aps))}. Name them as the site does, or say which is "
            "which with --column NAME=level:AP."
        )
    if strangers:
        log.warning("%s: left out, as not APs of the site: %s.", path.name, listing(strangers))
    return _with_spread_times(file)


def _with_spread_times(file: ScanFile) -> ScanFile:
    """No time would seem to pass between scans that share one, and a tracker would stand still."""
    times = file.scans.times.copy()
    for rows in group_rows(file.table.optional_texts("wsta")).values():
        times[rows] = spread(times[rows])
    if (np.abs(times - file.scans.times) > COARSE_TICK_S).any():
        log.warning(
            "%s: many scans share a time, as when a spreadsheet has dropped the seconds. They are "
            "taken as evenly spaced, in the order of the file.",
            file.table.path.name,
        )
    return replace(file, scans=replace(file.scans, times=times))


def locate_file(
    locator: Locator, path: TableSource, options: ReadOptions | None = None
) -> Iterator[Fix]:
    """A fix for each stay at a labelled point, or without labels for each consecutive window."""
    file = read_scans(locator.layout, path, options)
    table = file.table
    labels = file.labels()
    wstas = table.optional_texts("wsta")
    for rows in sorted(_rows_of_fixes(file, locator.window), key=min):
        scans = file.scans[rows]
        time = float(scans.times.max())
        yield replace(
            locator.locate(scans),
            point=labels[rows[0]] if labels else None,
            time=None if math.isnan(time) else time,
            wsta=wstas[rows[0]] or None,
        )


def _rows_of_fixes(file: ScanFile, window: int) -> Iterator[Array]:
    """No fix pools the scans of two places, WSTAs or days."""
    table = file.table
    times = file.scans.times
    keys = [table.places(), table.keys("wsta"), table.keys("walk")]
    keys += [table.keys("date")] if table.find("time") is None else []
    group = numbered(keys)
    if file.labels():
        for rows in rows_alike(group):
            yield from stays(np.array(rows), times)
        return
    for stretch in stretches(file, group.tolist()):
        breaks = np.flatnonzero(np.diff(times[stretch]) > _LONGEST_PAUSE_S) + 1
        for run in np.split(stretch, breaks):
            yield from np.split(run, range(window, len(run), window))


def track_file(
    locator: Locator, path: TableSource, options: ReadOptions | None = None, *, smooth: bool = False
) -> Iterator[Fix]:
    """A fix for each row, from that row and earlier ones, or with `smooth` the whole walk."""
    file = read_scans(locator.layout, path, options)
    fixes_of = locator.smooth if smooth else partial(follow, locator)
    observations = Observations(locator.site)
    walk_of_row: dict[int, Iterator[Fix]] = {}
    for wsta, rows in file.timed_rows_by_wsta().items():
        walk = fixes_of(file.scans[rows], observations.offset_db(locator.snapshot, wsta))
        walk_of_row |= dict.fromkeys(rows.tolist(), walk)
    for row, wsta in enumerate(file.table.optional_texts("wsta")):
        yield replace(next(walk_of_row[row]), wsta=wsta or None)
