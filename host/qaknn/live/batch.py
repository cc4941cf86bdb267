"""Fixes for the scans in a file."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from qaknn.core.errors import TableError
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout
from qaknn.core.names import listing
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, group_rows, read_scan_file
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.tracking.pipeline import follow

log = logging.getLogger(__name__)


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
    return file


def locate_file(
    locator: Locator, path: TableSource, options: ReadOptions | None = None
) -> Iterator[Fix]:
    """A fix for each point label, or without labels for each consecutive window."""
    file = read_scans(locator.layout, path, options)
    if labels := file.labels():
        for label, rows in group_rows(labels).items():
            yield replace(locator.locate(file.scans[rows]), point=label)
        return
    size = locator.window
    for wsta, rows in group_rows(file.table.optional_texts("wsta")).items():
        for start in range(0, len(rows), size):
            window = file.scans[rows[start : start + size]]
            time = float(window.times[-1])
            fix = locator.locate(window)
            yield replace(fix, time=None if math.isnan(time) else time, wsta=wsta or None)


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
