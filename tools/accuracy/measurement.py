"""radio-map on a case's trials, through the real import and with the default settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.core.scan import Array
from qaknn.engine.locator import Locator
from qaknn.evaluation.scores import centre_of
from qaknn.evaluation.walks import follow
from qaknn.methods.method import Estimate
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tools.accuracy.cases import Mode, Trial


@dataclass(frozen=True)
class Figures:
    error_m: float
    in_circle: float
    radius_m: float
    flagged: float


def measure(trials: list[Trial], mode: Mode) -> Figures:
    """Each trial counts the same, however many fixes it has."""
    by_trial = [np.mean(list(_outcomes(trial, mode)), axis=0) for trial in trials]
    return Figures(*np.mean(by_trial, axis=0).tolist())


def _outcomes(trial: Trial, mode: Mode) -> Iterator[tuple[float, bool, float, bool]]:
    locator, centre = _fitted(trial.survey, trial.left_out)
    for asked in trial.asked:
        rssi_dbm = locator.readings(asked.scans)
        if mode == "locate":
            yield _outcome(locator.method.locate(rssi_dbm) or centre, asked.xy[0])
            continue
        estimates = follow(locator.method, asked.scans.times, rssi_dbm, smooth=mode == "smooth")
        for estimate, true_xy in zip(estimates, asked.xy, strict=True):
            yield _outcome(estimate or centre, true_xy)


def _outcome(estimate: Estimate, true_xy: Array) -> tuple[float, bool, float, bool]:
    error_m = float(np.hypot(*(true_xy - (estimate.x, estimate.y))))
    radius_m = estimate.radius_m or 0.0
    return error_m, error_m <= radius_m, radius_m, estimate.status != "ok"


@cache
def _fitted(survey: Path, left_out: frozenset[str]) -> tuple[Locator, Estimate]:
    """With what stands in for a missing fix: a flagged guess of the centre."""
    aps = survey.with_name("aps.csv")
    lines = survey.read_text(encoding="utf-8").splitlines(keepends=True)
    with TemporaryDirectory() as scratch:
        given = Path(scratch, "survey.csv")
        kept = (line for line in lines if line.partition(",")[0] not in left_out)
        given.write_text("".join(kept), encoding="utf-8")
        import_survey(Path(scratch, "site"), given, aps if aps.exists() else None)
        site = Site(Path(scratch, "site"))
        x, y = centre_of(site.survey()).tolist()
        return Locator(site), Estimate(x, y, status="no-signal")
