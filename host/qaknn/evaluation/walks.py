"""How near to the truth of a recorded walk the fixes of `qaknn track` are."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import TableError
from qaknn.core.fix import Fix
from qaknn.core.scan import Scans
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.inputs import Surveyed, floor_in
from qaknn.evaluation.scores import Centre, Score, Tick, fit, hits
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile
from qaknn.live.batch import read_scans
from qaknn.methods.method import Estimate, Method
from qaknn.store.observations import Observations
from qaknn.tracking import pipeline
from qaknn.tracking.model import Model


@dataclass(frozen=True)
class MarkedWalk:
    """One WSTA's scans, and where some of them were taken."""

    scans: Scans
    truth: list[Place | None]
    offset_db: float  # how much louder the WSTA is known to hear than the one that surveyed


def read_walks(source: TableSource, surveyed: Surveyed, options: ReadOptions) -> list[MarkedWalk]:
    """A walk for each WSTA of the file."""
    site, snapshot, survey, _ = surveyed
    file = read_scans(snapshot.layout, source, options, by_place=False)
    truth = _truth(file, survey, options)
    offset_db = partial(Observations(site).offset_db, snapshot)
    return [
        MarkedWalk(file.scans[rows], [truth[row] for row in rows], offset_db(wsta))
        for wsta, rows in file.timed_rows_by_wsta().items()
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
    return [
        None if np.isnan(x) else Place("walk", x, y, floor_in(survey, floor))
        for (x, y), floor in zip(xy.tolist(), table.floors(), strict=True)
    ]


def score_walks(
    kind: type[Method],
    k: int | None,
    snapshot: Snapshot,
    survey: Survey,
    walks: Sequence[MarkedWalk],
    tick: Tick,
) -> dict[str, Score]:
    """By test. Every scan is followed, and those that have a truth are scored."""
    useful = survey.without_idle_aps()
    model = Model(kind.__name__, fit(kind, useful, k), useful.aps, snapshot, survey)
    centre = Centre(survey).guess
    scans = sum(len(walk.truth) for walk in walks)
    done = count(1)

    def score(fixes_of: Callable[[Model, Scans, float], Iterator[Fix]]) -> Score:
        truth = []
        estimates = []
        start = time.perf_counter()
        for walk in walks:
            fixes = fixes_of(model, walk.scans, walk.offset_db)
            for place, fix in zip(walk.truth, fixes, strict=True):
                tick(next(done) / (2 * scans))
                if place:
                    truth.append(place)
                    estimates.append(centre if kind is Centre else _position(fix) or centre)
        fix_ms = 1000 * (time.perf_counter() - start) / scans
        is_hit = np.array(hits(survey, truth, estimates))
        return Score(truth, estimates, is_hit, fix_ms, on_walks=True)

    return {"walks": score(pipeline.follow), "smoothed_walks": score(Model.smooth)}


def _position(fix: Fix) -> Estimate | None:
    if fix.x is None or fix.y is None:
        return None
    return Estimate(fix.x, fix.y, fix.floor, radius_m=fix.radius_m, status=fix.status)
