"""How near to the truth of a recorded walk the fixes of `qaknn track` are."""

import math
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product, zip_longest
from typing import Any

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.fix import Fix
from qaknn.core.motion import Odometry, wrapped
from qaknn.core.names import counted, listing
from qaknn.core.scan import Array, Scans
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.inputs import Surveyed, floor_in
from qaknn.evaluation.provenance import places_data
from qaknn.evaluation.result import TESTS, WALK_TESTS
from qaknn.evaluation.scores import Centre, Score, Tick, fit, hits
from qaknn.evaluation.variants import Variant
from qaknn.exchange.odometry import check_radians, read_angles
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile
from qaknn.live.batch import read_walk
from qaknn.methods.method import Estimate
from qaknn.store.observations import Observations
from qaknn.tracking import pipeline
from qaknn.tracking.model import Model


@dataclass(frozen=True)
class MarkedWalk:
    """One WSTA's scans, and where some of them were taken."""

    scans: Scans
    truth: list[Place | None]
    offset_db: float  # how much louder the WSTA is known to hear than the one that surveyed
    odometry: Odometry | None
    headings: Array  # the true ones, with NaN where unknown

    def data(self) -> Iterator[Any]:
        """For a digest. Times are from the start, which depends on the computer's time zone."""
        start = self.scans.times[0]
        yield [self.scans.aps, self.offset_db]
        yield from (self.scans.times - start, self.scans.rssi_dbm, self.headings)
        yield from (self.scans.each_delay_s, self.scans.listened(self.scans.aps))
        yield from places_data(self.truth)
        if self.odometry is not None:
            yield self.odometry.poses - (start, 0, 0, 0)


def read_walks(
    sources: Sequence[TableSource],
    pose_sources: Sequence[TableSource],
    clock_offset_s: float,
    surveyed: Surveyed,
    options: ReadOptions,
) -> list[MarkedWalk]:
    """A walk for each WSTA of each file."""
    site, snapshot, survey, _ = surveyed
    if (clock_offset_s or options.topic) and not sources:
        raise TableError("A clock offset or a topic is for the odometry of a walk. Give walks.")
    if len(pose_sources) not in (0, len(sources)):
        raise TableError("Give one --odometry for each --walk, in the same order.")
    marked = []
    for source, pose_source in zip_longest(sources, pose_sources):
        file, poses = read_walk(snapshot, source, options, pose_source, clock_offset_s)
        truth = _truth(file, survey, options)
        for wsta, rows in file.timed_rows_by_wsta().items():
            places = [truth[row] for row in rows]
            offset_db = Observations(site).offset_db(snapshot, wsta)
            headings = _headings(file, rows, places, is_wanted=wsta in poses)
            marked += [MarkedWalk(file.scans[rows], places, offset_db, poses.get(wsta), headings)]
    return marked


def _headings(file: ScanFile, rows: Array, places: list[Place | None], is_wanted: bool) -> Array:
    column = file.table.find("heading") if is_wanted else None
    if column is None:
        return np.full(len(rows), np.nan)
    headings = read_angles(file.table, column)[rows]
    steps = zip(file.scans.times[rows], places, headings, strict=True)
    truth = Odometry.of((time, at.x, at.y, heading) for time, at, heading in steps if at)
    check_radians(file.table, column, truth.poses)
    return headings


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
    variant: Variant,
    surveyed: Surveyed,
    walks: Sequence[MarkedWalk],
    tests: Container[str],
    tick: Tick,
) -> dict[str, Score]:
    """By test. Every scan is followed, and those that have a truth are scored."""
    _, kind, k = variant
    _, snapshot, survey, _ = surveyed
    useful = survey.without_idle_aps()
    model = Model(kind.__name__, fit(kind, useful, k), useful.aps, snapshot, survey)
    centre = Centre(survey).guess
    scans = sum(len(walk.truth) for walk in walks)
    done = count(1)
    ways = zip(WALK_TESTS, (pipeline.follow, Model.smooth), strict=True)
    wanted = {test: fixes_of for test, fixes_of in ways if test in tests}

    def score(fixes_of: Callable[[Model, Scans, float, Odometry | None], Iterator[Fix]]) -> Score:
        truth = []
        estimates = []
        errors_deg = []
        start = time.perf_counter()
        for walk in walks:
            fixes = fixes_of(model, walk.scans, walk.offset_db, walk.odometry)
            for place, heading, fix in zip(walk.truth, walk.headings, fixes, strict=True):
                tick(next(done) / (len(wanted) * scans))
                if place:
                    truth.append(place)
                    estimates.append(centre if kind is Centre else _position(fix) or centre)
                if fix.heading is not None and math.isfinite(heading):
                    errors_deg.append(abs(math.degrees(wrapped(fix.heading - heading))))
        fix_ms = 1000 * (time.perf_counter() - start) / scans
        is_hit = np.array(hits(survey, truth, estimates))
        return Score(truth, estimates, is_hit, fix_ms, on_walks=True, heading_errors_deg=errors_deg)

    return {test: score(fixes_of) for test, fixes_of in wanted.items()}


def about_odometry(
    walks: Sequence[MarkedWalk],
    variants: Mapping[str, Variant],
    scores: Mapping[str, Mapping[str, Score]],
) -> Iterator[str]:
    """Who had the help of odometry, and how good the headings were."""
    driven = sum(walk.odometry is not None for walk in walks)
    if not driven:
        return
    tests = [test for test in WALK_TESTS if test in scores]
    scored = {name for test in tests for name in scores[test]}
    users = [name for name, it in variants.items() if name in scored and it.kind.takes_odometry]
    yield (
        f"Odometry came with {counted(driven, 'walk')} of {len(walks)}, and was used by "
        + (f"{listing(users)} alone." if users else "no method, as only radio-map takes it.")
    )
    for test, method in product(tests, users):
        if errors_deg := scores[test][method].heading_errors_deg:
            yield (
                f"{TESTS[test][0]}: {method} gave a heading for {counted(len(errors_deg), 'scan')} "
                f"with a true one. Half were within {np.median(errors_deg):.1f} degrees."
            )


def _position(fix: Fix) -> Estimate | None:
    if fix.x is None or fix.y is None:
        return None
    return Estimate(fix.x, fix.y, fix.floor, radius_m=fix.radius_m, status=fix.status)
