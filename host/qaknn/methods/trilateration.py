"""Sadowski's trilateration: filtered levels become distances, and distances a position."""

import numpy as np
from scipy.optimize import least_squares

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, Method
from qaknn.methods.path_loss import fit_together, loss_per_exponent_db

TOO_FEW_APS = "too-few-aps"
_DRIFT_TO_NOISE = 0.01  # the Kalman filter's process variance over its measurement variance
_THINNEST = 0.02  # APs whose spread across is under this share of their spread along are in a line


class Trilateration(Method):
    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        self._xy = survey.ap_xyz[:, :2]
        self._rise_m = survey.rise_m
        self._placed = np.isfinite(self._xy[:, 0]) & self.surveyed
        if self._placed.sum() < 3:
            raise MethodError(
                "Trilateration needs the positions of three APs or more. Give their x and y in "
                "site.toml or with `qaknn import --aps`, or choose another method."
            )
        if _in_a_line(self._xy[self._placed]):
            raise MethodError(
                "The APs are in a line, so trilateration cannot tell one side from the other. "
                "Move one off the line, or choose another method."
            )
        level, self._exponent = survey.path_loss or fit_together(
            survey.ap_distances_m(survey.xy), survey.means_dbm
        )
        self._level_1m_dbm = np.broadcast_to(level, len(self.aps))
        loudest = np.nan_to_num(survey.means_dbm, nan=-np.inf).argmax(axis=0)
        self._loudest_at = [survey.places[place] for place in loudest]

    def estimate(self, window: Array) -> Estimate:
        levels = kalman_filtered(window)
        near = self._loudest_at[np.nanargmax(levels)]
        used = np.isfinite(levels) & self._placed
        xy = self._xy[used]
        rise_m = self._rise_m[used]
        if used.sum() < 3 or _in_a_line(xy):
            return Estimate(near.x, near.y, near.floor, status=TOO_FEW_APS)
        # 10 log10(d) = (RSSI(1 m) - RSSI) / n, and on the floor r² = d² - rise²
        loss_db = (self._level_1m_dbm - levels)[used] / self._exponent
        spot = _linear_solution(xy, 10 ** (loss_db / 5) - rise_m**2)
        if len(xy) > 3:
            # In decibels, where the noise is even. In metres the farthest AP would rule.
            def misfit(at: Array) -> Array:
                return loss_per_exponent_db(np.hypot(np.hypot(*(xy - at).T), rise_m)) - loss_db

            spot = least_squares(misfit, spot.clip(xy.min(axis=0), xy.max(axis=0))).x
        return Estimate(float(spot[0]), float(spot[1]), near.floor)


def kalman_filtered(window: Array) -> Array:
    """Each AP's level after the last scan. A missed reading only lets the variance grow."""
    level = np.full(window.shape[1], np.nan)
    variance = np.ones(window.shape[1])  # in units of the measurement's, so R = 1
    for scan in window:
        heard = np.isfinite(scan)
        # predict: P = P + Q
        variance += _DRIFT_TO_NOISE
        # gain: K = P / (P + R). The first reading is taken whole.
        gain = np.where(np.isnan(level), 1, variance / (variance + 1))
        # update: x = K z + (1 - K) x, and P = (1 - K) P = K R
        level = np.where(heard, gain * scan + (1 - gain) * np.nan_to_num(level), level)
        variance = np.where(heard, gain, variance)
    return level


def _linear_solution(xy: Array, squared_ranges: Array) -> Array:
    """Taking the first circle's equation from each other one leaves straight lines."""
    offsets = xy[1:] - xy[0]
    # 2 (p_i - p_0) · (p - p_0) = r_0² - r_i² + |p_i - p_0|²
    right = squared_ranges[0] - squared_ranges[1:] + (offsets**2).sum(axis=1)
    return xy[0] + np.linalg.lstsq(2 * offsets, right)[0]


def _in_a_line(xy: Array) -> bool:
    along, across = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    return bool(across <= _THINNEST * along)
