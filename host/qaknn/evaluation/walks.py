"""Recorded walks with truth, and how well a method follows them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.layout import Layout
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.scores import Centre, Score, Tick, fit, hits
from qaknn.exchange import cells
from qaknn.exchange.frames import TableSource
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import ScanFile
from qaknn.live.batch import read_scans
from qaknn.methods.method import Estimate, Method


@dataclass(frozen=True)
class Walk:
    """One WSTA's scans, with a column for each AP of the survey."""

    times: Array
    rssi_dbm: Array
    truth: list[Place | None]


def read_walks(
    source: TableSource, layout: Layout, survey: Survey, options: ReadOptions
) -> list[Walk]:
    """A walk for each WSTA of the file."""
    file = read_scans(layout, source, options)
    truth = _truth(file, survey, options)
    rssi_dbm = file.scans.columns(survey.aps)
    return [
        Walk(file.scans.times[rows], rssi_dbm[rows], [truth[row] for row in rows])
        for rows in file.timed_rows_by_wsta().values()
    ]


def _truth(file: ScanFile, survey: Survey, options: ReadOptions) -> list[Place | None]:
    table = file.table
    columns = [table.require(axis) for axis in "xy"]
    xy = np.column_stack([table.metres(column, options.unit_m) for column in columns])
    is_blank = np.isnan(xy)
    if len(halves := np.argwhere(is_blank & ~is_blank[:, ::-1])):
        row, axis = halves[0].tolist()
        raise table.error(row, columns[axis], "is blank. Give both x and y, or neither.")
    if is_blank.all():
        raise TableError(f"{table.path} has no true position. Fill in x and y where you know them.")
    floors = [cells.floor(text) for text in table.optional_texts("floor")]
    if len(survey.floors) == 1:
        floors = [survey.floors[0]] * len(xy)
    return [
        None if np.isnan(x) else Place("walk", x, y, floor)
        for (x, y), floor in zip(xy.tolist(), floors, strict=True)
    ]


def follow(
    method: Method, times: Array, rssi_dbm: Array, smooth: bool
) -> Iterator[Estimate | None]:
    """An estimate for each scan, by a tracker that knows nothing of the WSTA at the start."""
    if smooth:
        return method.smooth(times, rssi_dbm)
    return map(method.tracker().update, times.tolist(), rssi_dbm)


def score_walks(
    kind: type[Method], survey: Survey, walks: Sequence[Walk], k: int | None, tick: Tick
) -> tuple[Score, Score]:
    """Filtered, and smoothed. Every scan is followed, and those that have a truth are scored."""
    fitted = fit(kind, survey, k)
    filtered = _score(fitted, survey, walks, lambda share: tick(share / 2), smooth=False)
    smoothed = _score(fitted, survey, walks, lambda share: tick((1 + share) / 2), smooth=True)
    return filtered, smoothed


def _score(
    method: Method, survey: Survey, walks: Sequence[Walk], tick: Tick, smooth: bool
) -> Score:
    centre = Centre(survey).guess
    truth = []
    estimates = []
    scans = sum(len(walk.times) for walk in walks)
    done = 0
    start = time.perf_counter()
    for walk in walks:
        followed = follow(method, walk.times, walk.rssi_dbm, smooth)
        for place, estimate in zip(walk.truth, followed, strict=True):
            done += 1
            tick(done / scans)
            if place:
                truth.append(place)
                estimates.append(replace(estimate or centre, belief=None))  # a belief is large
    fix_ms = 1000 * (time.perf_counter() - start) / scans
    return Score(truth, estimates, np.array(hits(survey, truth, estimates)), fix_ms, on_walks=True)
