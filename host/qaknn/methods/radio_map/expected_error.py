"""The mean error that a map expects of itself, found by locating windows that it makes up."""

from dataclasses import replace

import numpy as np

from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.health import NO_APS
from qaknn.methods.radio_map.likelihood import Heard, Likelihood
from qaknn.methods.radio_map.method import Model
from qaknn.methods.radio_map.posterior import normalised, summary


def expected_error_m(model: Model) -> float:
    """Of a fix from one window, at rest anywhere in the area."""
    return _mean_error_m(model, model.map)


def surveyed_error_m(model: Model) -> float:
    """The same once every RP is captured, if the APs stray from their trend as they seem to."""
    radio_map = model.map
    return _mean_error_m(
        model,
        replace(
            radio_map,
            variance_db2=radio_map.variance_db2.clip(max=radio_map.surveyed_variance_db2),
            sway_db=radio_map.sway_db[:0],
        ),
    )


def _mean_error_m(model: Model, radio_map: Map) -> float:
    grid = model.grid
    spots = grid.xy.view(complex)[grid.inside, 0]
    likelihood = Likelihood(radio_map)
    rng = np.random.default_rng(0)  # the same draws every time, so that only the map moves it
    chances = grid.prior[: len(grid.cells)].cumsum()
    steps = (np.arange(settings.MADE_UP_WINDOWS) + 0.5) / settings.MADE_UP_WINDOWS
    every_scan = np.full(len(model.aps), model.window, np.float32)
    errors_m = []
    believed_m = []
    for spot in chances.searchsorted(steps * chances[-1]):
        # z = mu + sqrt(v + S / m) e + G u, with e and u standard normal
        variance_db2 = radio_map.variance_db2[:, spot] + radio_map.scan_variance_db2 / model.window
        level_dbm = radio_map.level_dbm[:, spot] + rng.normal(scale=np.sqrt(variance_db2))
        level_dbm += rng.normal(size=2)[: len(radio_map.sway_db)] @ radio_map.sway_db[:, :, spot]
        readings = (model.window * radio_map.heard_share[:, spot] + rng.random(len(level_dbm))) // 1
        aps = np.flatnonzero(readings * radio_map.usable)
        log_weights = grid.log_prior
        if len(aps):
            heard = Heard(every_scan, aps, *np.array([level_dbm, readings], np.float32)[:, aps])
            log_weights = log_weights + likelihood.match(heard, NO_APS).log_likelihood[grid.inside]
        weights = normalised(log_weights)
        fix = summary(grid, model.floors, weights)
        distances_m = np.abs(spots - complex(fix.x, fix.y))
        errors_m.append(distances_m[spot])
        believed_m.append(weights @ distances_m)
    # Made-up windows are tidier than real ones, so their errors are too small. The belief allows
    # for real ones, and errs the other way. Its median ignores the few that hear next to nothing.
    return float(np.sqrt(np.mean(errors_m) * np.median(believed_m)))
