"""How well each spot of the map explains a window."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.quartiles import fenced_mean
from qaknn.methods.radio_map.fitting import Map

OFFSET_DB = 6.0  # another receiver, or a body in the way, moves every level together
_OFFSET_CHANCE = 0.15
_WILD_READING = 2e-4  # the density, per dB, of a level that nothing explains
_SILENCE_WEIGHT = 0.4
_SILENT_BY_CHANCE = 0.2
_APS_PER_DOUBT = 7


@dataclass(frozen=True)
class Heard:
    """A window in brief. The last three have a value for each of `aps`."""

    scans: int
    aps: Array
    level_dbm: Array
    readings: Array

    @classmethod
    def of(cls, window: Array) -> Self:
        readings = np.isfinite(window).sum(axis=0)
        aps = np.flatnonzero(readings)
        levels = fenced_mean(window[:, aps]).astype(np.float32)
        return cls(len(window), aps, levels, readings[aps].astype(np.float32))


@dataclass(frozen=True)
class Match:
    """The residuals and their variances have a row for each AP heard and a column for each spot."""

    heard: Heard
    weights: Array  # of the APs
    temper: float
    residual_db: Array
    variance_db2: Array
    offset_db: Array
    log_density: Array  # of the levels alone
    log_likelihood: Array  # with the silences, and tempered


class Likelihood:
    def __init__(self, fitted: Map) -> None:
        self._map = fitted
        hearing = fitted.heard_share * (1 - _SILENT_BY_CHANCE) + 0.003
        # Where nobody listened for an AP, its silence is no surprise.
        self._log_silent = _SILENCE_WEIGHT * np.log1p(-hearing) * fitted.listened
        self._log_odds = _SILENCE_WEIGHT * np.log(hearing) - self._log_silent
        self._all_silent = self._log_silent.sum(axis=0)
        # A patchy site is one of walls and other people's routers, and usually of many receivers.
        chance = min(_OFFSET_CHANCE + (1 - _OFFSET_CHANCE) * fitted.patchiness, 0.99)
        self._log_odds_of_offset = float(np.log(chance / (1 - chance)))
        self._log_no_offset = float(np.log(1 - chance))

    def match(self, heard: Heard, dead_aps: Array) -> Match:
        fitted, aps = self._map, heard.aps
        residual = heard.level_dbm[:, None] - fitted.level_dbm[aps]
        variance = fitted.variance_db2[aps] + (fitted.scan_variance_db2 / heard.readings)[:, None]
        weights, precision = 1 / fitted.overlap[aps][:, aps].sum(axis=1), 1 / variance
        certainty = weights @ precision + OFFSET_DB**-2
        offset = weights @ (residual * precision) / certainty
        offset_cost = ((offset / OFFSET_DB) ** 2 + np.log(certainty * OFFSET_DB**2)) / 2
        levels = self._log_no_offset + np.logaddexp(
            weights @ _log_density(residual, precision),
            weights @ _log_density(residual - offset, precision)
            + (self._log_odds_of_offset - offset_cost),
        )
        silence = self._all_silent - self._log_silent[dead_aps].sum(axis=0)
        hearing = weights.mean() * (silence + (heard.readings / heard.scans) @ self._log_odds[aps])
        # There the APs' errors go together too, so their evidence does not simply add up.
        temper = 1 + fitted.patchiness * len(aps) / _APS_PER_DOUBT
        return Match(
            heard, weights, temper, residual, variance, offset, levels, (levels + hearing) / temper
        )


def _log_density(residual_db: Array, precision: Array) -> Array:
    """Student's t with 7 degrees of freedom, over a floor: one bad AP cannot veto a spot."""
    base = np.square(1 + residual_db * residual_db * precision / 7)
    return np.log(0.385 * np.sqrt(precision) / (base * base) + _WILD_READING)
