"""The mean error to expect of a map: the middle one of three estimates, as each fails somewhere.

Windows that are drawn from the map are tidier than real ones, so their errors are too small. The
error that their beliefs own to is too large, and far too large where few APs are in range. The
survey's own scans are real, but leaving their place out makes a gap that the survey does not have.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from qaknn.methods.features import sorensen_distance
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.health import NO_APS
from qaknn.methods.radio_map.likelihood import Likelihood, WindowSummary
from qaknn.methods.radio_map.method import MapModel
from qaknn.methods.radio_map.neighbours import ReferenceScans
from qaknn.methods.radio_map.posterior import point_estimate

_SIMULATED_WINDOWS = 160  # which give its mean to about 5%
_LEFT_OUT_SCANS = 60
_NEAREST_PLACES = 3


def expected_error_m(model: MapModel) -> float:
    """Of a fix from one window, at rest anywhere in the area."""
    return _mean_error_m(model, model.map)


def surveyed_error_m(model: MapModel) -> float:
    """The same once every RP is captured, if the APs stray from their trend as they seem to."""
    radio_map = model.map
    return _mean_error_m(
        model,
        replace(
            radio_map,
            variance_db2=radio_map.variance_db2.clip(max=radio_map.surveyed_variance_db2),
            trend_error_db=radio_map.trend_error_db[:0],
        ),
    )


def _mean_error_m(model: MapModel, radio_map: Map) -> float:
    grid = model.grid
    spots = grid.xy.view(complex)[grid.inside, 0]
    likelihood = Likelihood(radio_map)
    rng = np.random.default_rng(0)  # the same draws every time, so that only the map moves it
    chances = grid.prior[: len(grid.cells)].cumsum()
    steps = (np.arange(_SIMULATED_WINDOWS) + 0.5) / _SIMULATED_WINDOWS
    every_scan = np.full(len(model.aps), model.window, np.float32)
    errors_m = []
    believed_m = []
    for spot in chances.searchsorted(steps * chances[-1]):
        # z = mu + sqrt(v + S / m) e + G u, with e and u standard normal
        variance_db2 = radio_map.variance_db2[:, spot] + radio_map.scan_variance_db2 / model.window
        level_dbm = radio_map.level_dbm[:, spot] + rng.normal(scale=np.sqrt(variance_db2))
        level_dbm += (
            rng.normal(size=2)[: len(radio_map.trend_error_db)]
            @ radio_map.trend_error_db[:, :, spot]
        )
        readings = (model.window * radio_map.heard_share[:, spot] + rng.random(len(level_dbm))) // 1
        aps = np.flatnonzero(readings * radio_map.usable)
        log_weights = grid.log_prior
        if len(aps):
            summary = WindowSummary(
                every_scan, aps, *np.array([level_dbm, readings], np.float32)[:, aps]
            )
            log_weights = (
                log_weights + likelihood.match(summary, NO_APS).log_likelihood[grid.inside]
            )
        weights = softmax(log_weights)
        fix = point_estimate(grid, model.floors, weights)
        distances_m = np.abs(spots - complex(fix.x, fix.y))
        errors_m.append(distances_m[spot])
        believed_m.append(weights @ distances_m)
    simulated_m = np.mean(errors_m)
    belief_m = np.median(believed_m)  # which ignores the few windows that hear next to nothing
    if len(model.references.xy) <= _NEAREST_PLACES:
        # A map that is only a guess allows for the worst of sites, whose errors swell the mean.
        return float(np.median(errors_m) if radio_map.is_unsurveyed else simulated_m)
    return float(np.median([simulated_m, belief_m, _left_out_error_m(model.references)]))


def _left_out_error_m(references: ReferenceScans) -> float:
    """The median error of the survey's scans, each put among the other places most like it."""
    total = references.total
    shape = len(total), len(references.starts) - 1
    strengths = csc_array((references.strength, references.scan, references.starts), shape)
    scans = np.linspace(0, len(total) - 1, _LEFT_OUT_SCANS).astype(int)
    firsts = np.flatnonzero(np.diff(references.place, prepend=-1))  # the scans are in place order
    xy = references.xy[references.place[firsts]]
    errors_m = []
    for scan, own in zip(scans, strengths[scans].toarray(), strict=True):
        aps = np.flatnonzero(own)
        heard = strengths[:, aps]
        common = np.minimum(heard.data, own[aps].repeat(np.diff(heard.indptr)))
        shared = np.bincount(heard.indices, common, len(total))
        distances = sorensen_distance(shared, total + total[scan])
        place = references.place[scan]
        distances[references.place == place] = np.inf
        nearest = np.minimum.reduceat(distances, firsts).argsort()[:_NEAREST_PLACES]
        errors_m.append(np.hypot(*(xy[nearest].mean(axis=0) - references.xy[place])))
    return float(np.median(errors_m))
