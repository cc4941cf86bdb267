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
    likelihood = Likelihood(radio_map)
    rng = np.random.default_rng(0)  # the same draws every time, so that only the map moves it
    chances = grid.prior[: len(grid.cells)].cumsum()
    steps = (np.arange(settings.MADE_UP_WINDOWS) + 0.5) / settings.MADE_UP_WINDOWS
    errors_m = []
    for spot in chances.searchsorted(steps * chances[-1]):
        # z = mu + sqrt(v + S / m) e + G u, with e and u standard normal
        variance_db2 = radio_map.variance_db2[:, spot] + radio_map.scan_variance_db2 / model.window
        level_dbm = radio_map.level_dbm[:, spot] + rng.normal(scale=np.sqrt(variance_db2))
        level_dbm += rng.normal(size=2)[: len(radio_map.sway_db)] @ radio_map.sway_db[:, :, spot]
        readings = (model.window * radio_map.heard_share[:, spot] + rng.random(len(level_dbm))) // 1
        aps = np.flatnonzero(readings * radio_map.usable)
        log_weights = grid.log_prior
        if len(aps):
            heard = Heard(model.window, aps, np.float32(level_dbm[aps]), np.float32(readings[aps]))
            log_weights = log_weights + likelihood.match(heard, NO_APS).log_likelihood[grid.inside]
        fix = summary(grid, model.floors, normalised(log_weights))
        errors_m.append(np.hypot(*(grid.xy[spot] - (fix.x, fix.y))))
    return float(np.mean(errors_m))
