"""radio-map on a case's trials, through the real import and with the default settings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from inspect import getsource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Capture
from qaknn.core.motion import Leg, Odometry
from qaknn.core.routes import helpful_order
from qaknn.core.scan import Array
from qaknn.core.survey import Receiver
from qaknn.evaluation.scores import centre_of
from qaknn.methods.method import Estimate
from qaknn.methods.radio_map import (
    fitting,
    gaussian_process,
    grid,
    neighbours,
    propagation,
    settings,
)
from qaknn.methods.radio_map.expected_error import expected_error_m
from qaknn.methods.radio_map.method import RadioMap
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tools.accuracy.cases import Mode, Trial
from tools.accuracy.recordings import Recording

_FEWEST_RPS = 4
_QUICK_SCANS = 5
_MAPS_KEPT = 64  # more than all the cases have surveys
_FITTING_CODE = "".join(map(getsource, (fitting, gaussian_process, grid, neighbours, propagation)))
_FITTING_SETTINGS = sorted(set(re.findall(r"settings\.([A-Z]\w+)", _FITTING_CODE)))

_Outcome = tuple[float, bool, float, bool]  # of one fix, in the order of Figures


@dataclass(frozen=True)
class Figures:
    error_m: float
    in_circle: float
    radius_m: float
    flagged: float
    expected_m: float  # the error that the survey promises, or NaN for a walk


def measure(trials: list[Trial], mode: Mode, with_expected: bool = True) -> Figures:
    """Each trial counts the same, however many fixes it has."""
    by_trial = []
    for trial in trials:
        fitted, centre = fitted_to(trial)
        outcomes = np.mean(list(_outcomes(RadioMap(fitted.model), centre, trial, mode)), axis=0)
        is_promised = with_expected and mode == "locate"
        by_trial.append([*outcomes, _expected_m(fitted) if is_promised else np.nan])
    return Figures(*np.mean(by_trial, axis=0).tolist())


def fitted_to(trial: Trial) -> tuple[RadioMap, Estimate]:
    values = tuple(getattr(settings, name) for name in _FITTING_SETTINGS)
    return _fitted(trial.survey, trial.left_out, trial.surveyed_share, trial.of_tags, values)


@cache
def _expected_m(method: RadioMap) -> float:
    return expected_error_m(method.model)


def _outcomes(method: RadioMap, centre: Estimate, trial: Trial, mode: Mode) -> Iterator[_Outcome]:
    for asked in trial.asked:
        if mode == "locate":
            yield _outcome(method.locate(asked.scans.columns(method.aps)) or centre, asked.xy[0])
            continue
        fixes = estimates(method, asked, mode, trial.with_odometry)
        for estimate, true_xy in zip(fixes, asked.xy, strict=True):
            yield _outcome(estimate or centre, true_xy)


def estimates(
    method: RadioMap, walk: Recording, mode: Mode, with_odometry: bool
) -> Iterator[Estimate | None]:
    times = walk.scans.times
    rssi_dbm = walk.scans.columns(method.aps)
    legs = Odometry.of(walk.poses if with_odometry else []).legs(walk.scans)
    if mode == "smooth":
        return method.smooth(times, rssi_dbm, drive=legs)
    return _tracked(method, times, rssi_dbm, legs)


def _tracked(
    method: RadioMap, times: Array, rssi_dbm: Array, legs: Iterator[Leg]
) -> Iterator[Estimate | None]:
    tracker = method.tracker()
    for time, scan, leg in zip(times.tolist(), rssi_dbm, legs, strict=True):
        if leg.poses:
            tracker.move(leg.poses)
        yield tracker.update(time, scan)


def _outcome(estimate: Estimate, true_xy: Array) -> _Outcome:
    error_m = float(np.hypot(*(true_xy - (estimate.x, estimate.y))))
    radius_m = estimate.radius_m or 0.0
    return error_m, error_m <= radius_m, radius_m, estimate.status != "ok"


@cache
def _snapshot(survey: Path, left_out: frozenset[str]) -> Snapshot:
    aps = survey.with_name("aps.csv")
    with TemporaryDirectory() as scratch:
        site = Path(scratch, "site")
        for path in sorted(survey.glob("*.csv")) or [survey]:
            lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
            given = Path(scratch, path.name)
            kept = (line for line in lines if line.partition(",")[0] not in left_out)
            given.write_text("".join(kept), encoding="utf-8")
            import_survey(site, given, aps if aps.exists() else None)
        return Site(site).snapshot()


@lru_cache(_MAPS_KEPT)
def _fitted(
    path: Path,
    left_out: frozenset[str],
    share: float,
    of_tags: bool,
    _setting_values: tuple[object, ...],
) -> tuple[RadioMap, Estimate]:
    """With what stands in for a missing fix: a flagged guess of the centre.

    The values are part of the cache's key, so that a change to one makes a new fit.
    """
    snapshot = _snapshot(path, left_out)
    survey = snapshot.survey
    x, y = centre_of(survey).tolist()
    if share < 1:
        layout = snapshot.layout
        count = max(int(share * len(layout.rps)), _FEWEST_RPS) if share else 0
        first = helpful_order(Snapshot(layout), list(layout.rps))[:count]
        captures = [_first_scans(snapshot.captures_by_rp[name][0]) for name in first]
        survey = Snapshot(layout, captures).survey
    if of_tags:
        survey = replace(survey, receivers=(Receiver(),) * len(survey.aps))
    return RadioMap(survey), Estimate(x, y, status="no-signal")


def _first_scans(capture: Capture) -> Capture:
    rows = slice(_QUICK_SCANS)
    return replace(capture, rssi_dbm=capture.rssi_dbm[rows], times=capture.times[rows])
