"""Fixes for the scans in a file."""

import heapq
import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import Problems, TableError
from qaknn.core.fix import Fix
from qaknn.core.motion import Odometry
from qaknn.core.names import listing
from qaknn.core.scan import Array, Scan, rows_alike
from qaknn.exchange.ap_matching import former_ap_spellings, note_former_names
from qaknn.exchange.drafts import stays, stretches
from qaknn.exchange.odometry import read_odometry, with_delays
from qaknn.exchange.pace import COARSE_TICK_S, spread
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, group_rows, scans_in
from qaknn.exchange.table import numbered
from qaknn.sources.tag import Tag
from qaknn.store.files import odometry_beside
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.tracking.events import Motion
from qaknn.tracking.pipeline import Pipeline, follow

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 600  # within a window, however slow the scanner
_TICK_S = 0.001


def read_scans(
    snapshot: Snapshot,
    source: TableSource,
    options: ReadOptions | None,
    by_place: bool = True,
    has_poses: bool = False,
) -> ScanFile:
    """Single readings are gathered into scans `by_place`, or else just as `live` would."""
    options = options or ReadOptions()
    layout = snapshot.layout
    with Problems() as problems:
        table = options.read(source, has_poses)
        titled = {layout.ap_named(title.ap) for title in table.headings}
        former = {key: ap for key, ap in former_ap_spellings(snapshot).items() if ap not in titled}
        known = former | layout.ap_spellings
        file = scans_in(table, known, options, problems, layout=layout, by_place=by_place)
    note_former_names(file, layout, former)
    kind = "receivers" if file.is_of_receivers else "APs"
    path = file.table.path
    strangers = [ap for ap in file.scans.aps if ap not in layout.aps]
    if len(strangers) == len(file.scans.aps):
        raise TableError(
            f"{path} has the {kind} {listing(strangers)}, and the site has "
            f"{listing(list(layout.aps))}. Name them as the site does, or say which is "
            "which with --column NAME=level:AP."
        )
    if strangers:
        log.warning("%s: left out, as not %s of the site: %s.", path.name, kind, listing(strangers))
    return file if file.gathered else _with_spread_times(file)


def read_walk(
    snapshot: Snapshot,
    source: TableSource,
    options: ReadOptions,
    odometry: TableSource | None,
    clock_offset_s: float,
) -> tuple[ScanFile, dict[str, Odometry]]:
    """The scans, and the odometry of each WSTA that has any."""
    file = read_scans(snapshot, source, options, by_place=False, has_poses=odometry is not None)
    by_wsta = read_odometry(file, odometry, clock_offset_s, options)
    if not by_wsta and (recorded := odometry_beside(file.table.path)).is_file():
        try:
            by_wsta = read_odometry(file, recorded, 0.0, ReadOptions())
        except TableError as error:  # it may be left from a recording that was moved away
            log.warning("The odometry beside the walk is left out. %s", error)
    return with_delays(file) if by_wsta else file, by_wsta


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
    file = read_scans(locator.snapshot, path, options)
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
    locator: Locator,
    path: TableSource,
    options: ReadOptions | None = None,
    *,
    smooth: bool = False,
    odometry: TableSource | None = None,
    clock_offset_s: float = 0.0,
) -> Iterator[Fix]:
    """A fix for each scan, from that scan and earlier ones, or with `smooth` the whole walk.

    `odometry` has time, x, y and heading, and `clock_offset_s` is added to its times.
    """
    file, poses = read_walk(
        locator.snapshot, path, options or ReadOptions(), odometry, clock_offset_s
    )
    if poses and not locator.takes_odometry:
        log.warning("The odometry is left out: only radio-map takes it, in a site with positions.")
    fixes_of = locator.smooth if smooth else partial(follow, locator)
    observations = Observations(locator.site)
    if scans := file.gathered:
        walks = (
            _tag_fixes(
                locator,
                tag,
                [scans[row] for row in rows],
                observations.offset_db(locator.snapshot, tag),
                poses.get(tag),
                smooth,
            )
            for tag, rows in file.timed_rows_by_wsta().items()
        )
        yield from heapq.merge(*walks, key=lambda fix: fix.time or 0)
        return
    walk_of_row: dict[int, Iterator[Fix]] = {}
    for wsta, rows in file.timed_rows_by_wsta().items():
        offset_db = observations.offset_db(locator.snapshot, wsta)
        walk = fixes_of(file.scans[rows], offset_db, poses.get(wsta))
        walk_of_row |= dict.fromkeys(rows.tolist(), walk)
    for row, wsta in enumerate(file.table.optional_texts("wsta")):
        yield replace(next(walk_of_row[row]), wsta=wsta or None)


def _tag_fixes(
    locator: Locator,
    tag: str,
    scans: list[Scan],
    offset_db: float,
    odometry: Odometry | None,
    smooth: bool,
) -> Iterator[Fix]:
    """As `live` gives them, with a `lost` fix in each long silence."""
    # With no model, the pipeline only keeps the time.
    pipeline = Pipeline(None if smooth else locator, lambda model, wsta: offset_db)
    pipeline.add(tag, Tag(tag).pace)
    smoothed = locator.smooth(scans, offset_db, odometry) if smooth else None
    legs = (odometry or Odometry.of([])).legs(scans)
    for last, scan, (poses, _) in zip([scans[0], *scans], scans, legs, strict=False):
        lost_at = last.time + pipeline.sighting(tag, last.time).fresh_s + _TICK_S
        for fix in pipeline.tick(lost_at) if lost_at < scan.time else ():
            yield replace(fix, wsta=tag or None, method=locator.name)
        if poses:
            pipeline.feed(Motion(tag, poses), scan.time)
        for fix in pipeline.feed(replace(scan, wsta=tag), scan.time):
            yield replace(next(smoothed) if smoothed else fix, wsta=tag or None)
