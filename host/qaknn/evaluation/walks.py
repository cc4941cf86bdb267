"""How near to the truth of a recorded walk the fixes of `qaknn track` are."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.fix import Fix
from qaknn.core.scan import Scans
from qaknn.core.survey import Survey
from qaknn.evaluation.inputs import MarkedWalk
from qaknn.evaluation.scores import Centre, Score, Tick, fit, hits
from qaknn.methods.method import Estimate, Method
from qaknn.tracking import pipeline
from qaknn.tracking.model import Model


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
    done = 0

    def score(fixes_of: Callable[[Model, Scans, float], Iterator[Fix]]) -> Score:
        nonlocal done
        truth = []
        estimates = []
        start = time.perf_counter()
        for walk in walks:
            fixes = fixes_of(model, walk.scans, walk.offset_db)
            for place, fix in zip(walk.truth, fixes, strict=True):
                done += 1
                tick(done / (2 * scans))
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
