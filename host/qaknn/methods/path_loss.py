"""How the level falls with distance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array, mean_heard

Shape = Literal["log-normal", "quadratic"]

NEAREST_M = 0.1  # the model has no meaning at the antenna itself


@dataclass(frozen=True)
class Curve:
    """A polynomial in the distance, or for log-normal a line in its decibels."""

    shape: Shape
    coefficients: tuple[float, ...]  # highest power first
    r_squared: float
    sigma_db: float

    def level_dbm(self, distance_m: Array) -> Array:
        return np.polyval(self.coefficients, _along(self.shape, distance_m))


def loss_per_exponent_db(distance_m: Array) -> Array:
    """The log-normal model is RSSI(d) = RSSI(1 m) - n · 10 log10(d), with the exponent n."""
    return 10 * np.log10(np.maximum(distance_m, NEAREST_M))


def _along(shape: Shape, distance_m: Array) -> Array:
    return -loss_per_exponent_db(distance_m) if shape == "log-normal" else distance_m


def fit_curve(distance_m: Array, rssi_dbm: Array, shape: Shape = "log-normal") -> Curve:
    """Least squares. The coefficients of log-normal are the exponent and the level at 1 m."""
    known = np.isfinite(distance_m + rssi_dbm)
    along = _along(shape, distance_m[known])
    levels = rssi_dbm[known]
    if len(np.unique(along.round(6))) < 3:
        raise MethodError("A path-loss fit needs readings at three distances or more. Add some.")
    coefficients = np.polyfit(along, levels, 1 if shape == "log-normal" else 2)
    residual_squares = float(((levels - np.polyval(coefficients, along)) ** 2).sum())
    total_squares = float(levels.var()) * len(levels)
    # R² = 1 - SS_residual / SS_total
    r_squared = 1 - residual_squares / (total_squares or np.inf) if np.ptp(levels) else 0.0
    sigma_db = (residual_squares / max(len(levels) - len(coefficients), 1)) ** 0.5
    return Curve(shape, tuple(coefficients.tolist()), r_squared, sigma_db)


def fit_together(distance_m: Array, rssi_dbm: Array) -> tuple[Array, float]:
    """Each AP's level at 1 m, and one exponent for all: a few RPs cannot fix one for each."""
    known = np.isfinite(distance_m + rssi_dbm)
    loss = np.where(known, loss_per_exponent_db(distance_m), np.nan)
    spread = loss - mean_heard(loss)
    # n = -Σ (loss - its AP's mean) · RSSI / Σ (loss - its AP's mean)²
    slope = -np.nansum(spread * rssi_dbm) / (np.nansum(spread**2) or np.inf)
    exponent = max(float(slope), 1.0)  # flatter than any room, and distances would explode
    return mean_heard(rssi_dbm + exponent * loss), exponent
