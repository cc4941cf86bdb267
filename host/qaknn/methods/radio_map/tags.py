"""Weighing the scans of a tag, each of which has only the receivers whose turn it was.

A few readings cannot tell a weak tag from a far one, so the tag's offset b is carried from scan
to scan as a Gaussian. Each scan sums it out at every spot, and then narrows it.
"""

import math
from typing import NamedTuple

import numpy as np

from qaknn.core.scan import SILENCE_S, Array
from qaknn.methods.probability import StudentT, log_sum_exp
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import (
    WindowSummary,
    degrees_of_freedom,
    log_hearing,
    tempering_for,
)
from qaknn.methods.radio_map.tracking import (
    STEP_LIMITS_S,
    Evidence,
    FilterStep,
    LevelDrift,
    ScanFilter,
)


class _Weighed(NamedTuple):
    """For each spot"""

    log_likelihood: Array
    step_db: Array  # from the mean of b to its likeliest value there
    variance_db2: Array  # of b there


class TagMap:
    """The map at the spots inside, in the form that every scan of every tag needs."""

    def __init__(self, radio_map: Map, grid: Grid) -> None:
        self.map = radio_map
        self.log_prior = grid.log_prior
        inside = np.s_[:, grid.inside]
        self.level_dbm = np.ascontiguousarray(radio_map.level_dbm[inside])
        variance_db2 = radio_map.variance_db2 + np.float32(radio_map.scan_variance_db2)
        self.precision = 1 / variance_db2[inside]
        # The share of the map's error that a whole survey would remove. It follows a tag about.
        map_db2 = radio_map.variance_db2[inside][radio_map.usable].mean(axis=0)
        self.unsurveyed_share = 1 - radio_map.surveyed_variance_db2 / map_db2
        self.log_heard, self.log_silent = log_hearing(
            radio_map.heard_share[inside], radio_map.listened[inside], radio_map.sparsity
        )


class TagFilter:
    def __init__(self, tag_map: TagMap, scan_filter: ScanFilter, offset_db: float) -> None:
        radio_map = tag_map.map
        self.offset_db = offset_db  # the mean of b
        self._tag_map = tag_map
        self._map = radio_map
        self._filter = scan_filter
        self._drift = LevelDrift(radio_map)
        spread_db = settings.LEVEL_SPREAD_DB if radio_map.is_unsurveyed else settings.OFFSET_DB
        self._widest_db2 = spread_db**2
        self._offset_db2 = self._widest_db2  # the variance of b
        self._unsurveyed_share = 0.0  # where the tag seems to be
        self._asked_at = np.full(len(radio_map.usable), -np.inf)
        self._heard_at = self._asked_at.copy()
        self._earlier_dbm = np.full(len(radio_map.usable), np.nan)

    def step(self, time: float, rssi_dbm: Array, listened: Array) -> FilterStep:
        # A battery runs down, and a tag is turned another way.
        forgotten = -math.expm1(-abs(time - self._asked_at.max()) / settings.OFFSET_LASTS_S)
        self._offset_db2 += forgotten * (self._widest_db2 - self._offset_db2)
        gaps_s = np.abs(time - self._asked_at).clip(*STEP_LIMITS_S)
        self._asked_at[listened] = time
        is_heard = np.isfinite(rssi_dbm)
        self._heard_at[is_heard] = time
        if not is_heard.any():
            nothing = Evidence(np.zeros(self._tag_map.level_dbm.shape[1]), weight=0.0, scans=0.0)
            return self._filter.step_with(time, nothing)
        rssi_dbm = self._without_lag(rssi_dbm, gaps_s)
        self._drift.add(rssi_dbm, float(gaps_s[is_heard].mean()))

        # A reading counts in full once its receiver has news: w = min(gap / that time, 1)
        news_s = np.maximum(settings.DECORRELATION_S, self._map.average_s / 2)
        weights = np.minimum(gaps_s / news_s, 1) * listened
        in_range = int((np.abs(time - self._heard_at) < SILENCE_S).sum())
        # The scan's weight is its share of a whole round of the receivers.
        share = float(weights[is_heard].sum()) / in_range
        weighed = self._weigh(rssi_dbm, weights, in_range, self._offset_db2)
        correlation = max(self._drift.correlation, self._unsurveyed_share)
        return self._take(time, weighed, share, correlation)

    def review(self, time: float, summary: WindowSummary) -> None:
        """Start afresh if an unknown offset explains a whole round much better than the known one.

        Else a tag that is put into a pocket would be held in a far corner, where all is weak.
        The levels of `summary` are less the known offset.
        """
        rssi_dbm = np.full(len(self._asked_at), np.nan)
        rssi_dbm[summary.aps] = summary.level_dbm + self.offset_db
        known, unknown = (
            self._weigh(rssi_dbm, np.isfinite(rssi_dbm), len(summary.aps), offset_db2)
            for offset_db2 in (self._offset_db2, self._widest_db2)
        )
        log_prior = self._tag_map.log_prior
        by_known = log_sum_exp(log_prior + known.log_likelihood)
        by_unknown = log_sum_exp(log_prior + unknown.log_likelihood)
        if by_unknown - by_known > math.log(settings.ODDS_OF_A_NEW_OFFSET):
            self._filter.restart()
            self._take(time, unknown, share=1.0, correlation=0.0)

    def _take(self, time: float, weighed: _Weighed, share: float, correlation: float) -> FilterStep:
        evidence = Evidence(weighed.log_likelihood / share, share, correlation, scans=share)
        step = self._filter.step_with(time, evidence)
        self._unsurveyed_share = float(step.belief @ self._tag_map.unsurveyed_share)
        # The mean and the variance of b, over the spots
        mean_db = float(step.belief @ weighed.step_db)
        squares_db2 = weighed.variance_db2 + (weighed.step_db - mean_db) ** 2
        self._offset_db2 = float(step.belief @ squares_db2)
        self.offset_db += mean_db
        return step

    def _without_lag(self, rssi_dbm: Array, gaps_s: Array) -> Array:
        """A mean is half its length old, so it is carried on by that long along its slope."""
        if not self._map.average_s.any():
            return rssi_dbm
        # An exponential mean of the reports follows them with the same slope, and less noise.
        gain = -np.expm1(-gaps_s / settings.DECORRELATION_S)
        rise_db = gain * np.nan_to_num(rssi_dbm - self._earlier_dbm)
        is_new = np.isnan(self._earlier_dbm)
        self._earlier_dbm = np.where(is_new, rssi_dbm, self._earlier_dbm + rise_db)
        return rssi_dbm + rise_db / gaps_s * self._map.average_s / 2

    def _weigh(self, rssi_dbm: Array, weights: Array, in_range: int, offset_db2: float) -> _Weighed:
        tag_map = self._tag_map
        weights = (weights / tempering_for(self._map, in_range)).astype(np.float32)
        is_heard = np.isfinite(rssi_dbm)
        hearing = (weights * is_heard) @ tag_map.log_heard
        hearing += (weights * ~is_heard) @ tag_map.log_silent
        weights = weights[is_heard]
        level_dbm = (rssi_dbm[is_heard] - self.offset_db).astype(np.float32)
        residual_db = level_dbm[:, None] - tag_map.level_dbm[is_heard]
        precision = tag_map.precision[is_heard]
        # Laplace's method, about the step sum(w r / v) / (sum(w / v) + 1 / var(b))
        certainty = weights @ precision + 1 / offset_db2
        step_db = weights @ (residual_db * precision) / certainty
        cost = step_db**2 / offset_db2 + np.log(certainty * offset_db2)
        freedom = degrees_of_freedom(self._map, in_range)
        errors = StudentT(precision, freedom, settings.OUTLIER_DENSITY)
        log_density = weights @ errors.log_density(residual_db - step_db) - cost / 2
        return _Weighed(log_density + hearing, step_db, 1 / certainty)
