"""The mean error that a map expects of itself, found by locating windows drawn from it."""

from dataclasses import replace

import numpy as np

from qaknn.methods.probability import softmax
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.health import NO_APS
from qaknn.methods.radio_map.likelihood import Likelihood, WindowSummary
from qaknn.methods.radio_map.method import MapModel
from qaknn.methods.radio_map.posterior import point_estimate

_SIMULATED_WINDOWS = 160  # which give its mean to about 5%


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
    # Simulated windows are tidier than real ones, so their errors are too small. The belief allows
    # for real ones, and errs the other way. Its median ignores the few that hear next to nothing.
    return float(np.sqrt(np.mean(errors_m) * np.median(believed_m)))
