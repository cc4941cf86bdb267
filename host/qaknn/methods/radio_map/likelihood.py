"""How well each spot of the map explains a window."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.features import fenced_mean
from qaknn.methods.health import SILENT_BY_CHANCE
from qaknn.methods.probability import StudentT, log_add_exp
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map


@dataclass(frozen=True)
class WindowSummary:
    """A window in brief. The last two have a value for each of `aps`."""

    chances: Array  # for every AP, the number of scans that listened for it
    aps: Array  # those that were heard
    level_dbm: Array
    readings: Array

    @classmethod
    def of(cls, window: Array, listened: Array) -> Self:
        readings = np.isfinite(window).sum(axis=0)
        aps = np.flatnonzero(readings)
        levels_dbm = fenced_mean(window[:, aps]).astype(np.float32)
        return cls(
            listened.sum(axis=0, dtype=np.float32),
            aps,
            levels_dbm,
            readings[aps].astype(np.float32),
        )

    def excused(self, left_out: Array) -> Array:
        """The APs whose silence says nothing: these, and those that no scan listened for."""
        if self.chances.all():
            return left_out
        is_excused = self.chances == 0
        is_excused[left_out] = True
        return np.flatnonzero(is_excused)


@dataclass(frozen=True)
class Match:
    """The residuals and precisions have a row for each AP heard, and a column for each spot."""

    summary: WindowSummary
    weights: Array  # of the APs
    tempering: float
    residual_db: Array
    precision: Array  # 1 / dB^2
    offset_db: Array  # the likeliest that is common to all APs, if there is one
    log_density: Array  # of the levels alone
    log_likelihood: Array  # with the silences and any swaps, and tempered


def log_hearing(heard_share: Array, listened: Array, sparsity: float) -> tuple[Array, Array]:
    """The log likelihood of hearing an AP, and of missing it, where the survey shows either."""
    chance = heard_share * (1 - SILENT_BY_CHANCE) + settings.HEARD_BY_CHANCE
    weight = (
        np.float32(settings.SILENCE_WEIGHT * (1 - settings.SILENCE_OVERLAP * sparsity)) * listened
    )
    return weight * np.log(chance), weight * np.log1p(-chance)


def tempering_for(radio_map: Map, aps_heard: float) -> float:
    """Behind walls the APs' errors go together, so their evidence does not simply add up."""
    return 1 + radio_map.sparsity * aps_heard / settings.APS_PER_TEMPERING


def degrees_of_freedom(radio_map: Map, aps_heard: float) -> int:
    """Many independent APs can afford to outvote a few that have changed. Three cannot."""
    independent = aps_heard / tempering_for(radio_map, aps_heard)
    by_aps = settings.DEGREES_OF_FREEDOM
    return round(np.interp(independent, list(by_aps), list(by_aps.values())))


def offset_chance(radio_map: Map) -> float:
    """That all the levels of a window are off by the same amount."""
    if radio_map.is_of_tags:
        return 0.5  # as likely as not, it is another than the one that surveyed
    return settings.OFFSET_CHANCE + (1 - settings.OFFSET_CHANCE) * radio_map.sparsity


class Likelihood:
    def __init__(self, radio_map: Map) -> None:
        self._map = radio_map
        log_heard, self._log_silent = log_hearing(
            radio_map.heard_share, radio_map.listened, radio_map.sparsity
        )
        self._log_odds = log_heard - self._log_silent
        self._all_silent = self._log_silent.sum(axis=0)
        self._offset_chance = offset_chance(radio_map)

    def match(self, summary: WindowSummary, left_out: Array, with_swaps: bool = False) -> Match:
        """The silence of the APs in `left_out` is not held against any spot."""
        even = self._match(summary, left_out, with_swaps, self._map.variance_db2)
        if not self._map.is_unsurveyed:
            return even
        # Only a survey shows whether the APs are alike, so both kinds of site are summed over.
        # The residuals are those of the more forgiving kind.
        uneven = self._match(summary, left_out, with_swaps, self._uneven_variance_db2)
        tempering = max(len(summary.aps) / settings.APS_WITHOUT_A_SURVEY, 1)
        return replace(
            uneven,
            log_density=_log_either(even.log_density, uneven.log_density),
            log_likelihood=_log_either(even.log_likelihood, uneven.log_likelihood) / tempering,
        )

    @cached_property
    def _uneven_variance_db2(self) -> Array:
        """v + (k loss)^2: where each AP has its own exponent and walls, far ones stray most."""
        radio_map = self._map
        loss_db = np.nan_to_num(radio_map.level_1m_dbm[:, None] - radio_map.level_dbm)
        return radio_map.variance_db2 + np.square(settings.UNEVEN_LOSS_SHARE * loss_db)

    def _match(
        self, summary: WindowSummary, left_out: Array, with_swaps: bool, variance_db2: Array
    ) -> Match:
        radio_map = self._map
        aps = summary.aps
        residual_db = summary.level_dbm[:, None] - radio_map.level_dbm[aps]
        noise_db2 = radio_map.scan_variance_db2 / summary.readings
        precision = 1 / (variance_db2[aps] + noise_db2[:, None])
        weights = 1 / radio_map.overlap[aps][:, aps].sum(axis=1)  # twins share one vote
        trend_cost: Array | float = 0.0
        if radio_map.is_unsurveyed:
            weighted = weights[:, None] * precision
            residual_db, trend_cost = _about_best_trend(
                residual_db, weighted, radio_map.trend_error_db[:, aps]
            )

        # The common offset b ~ N(0, B^2) is summed out by Laplace's method, about
        # b = sum(w r / v) / (sum(w / v) + 1 / B^2)
        certainty = weights @ precision + settings.OFFSET_DB**-2
        offset_db = weights @ (residual_db * precision) / certainty
        cost = (offset_db / settings.OFFSET_DB) ** 2 + np.log(certainty * settings.OFFSET_DB**2)
        # The floor keeps one bad AP from vetoing a spot.
        errors = StudentT(
            precision, degrees_of_freedom(radio_map, len(aps)), settings.OUTLIER_DENSITY
        )
        without = weights @ errors.log_density(residual_db)
        without += math.log(1 - self._offset_chance)
        shifted = weights @ errors.log_density(residual_db - offset_db)
        shifted += math.log(self._offset_chance) - cost / 2
        log_density = log_add_exp(without, shifted)
        swaps: Array | float = 0.0
        if with_swaps and self._may_swap(len(aps)):
            expected_dbm = summary.level_dbm[:, None] - residual_db
            expected_dbm += offset_db * np.exp(shifted - log_density)
            swaps = _log_swap_factor(summary.level_dbm, expected_dbm, errors)
        log_density -= trend_cost / 2

        # log P(who is heard) = sum(share log p + (1 - share) log(1 - p))
        hearing = self._all_silent + (summary.readings / summary.chances[aps]) @ self._log_odds[aps]
        excused = summary.excused(left_out)
        if len(excused):
            hearing -= self._log_silent[excused].sum(axis=0)
        tempering = tempering_for(radio_map, len(aps))
        log_likelihood = (log_density + swaps + weights.mean() * hearing) / tempering
        return Match(
            summary=summary,
            weights=weights,
            tempering=tempering,
            residual_db=residual_db,
            precision=precision,
            offset_db=offset_db,
            log_density=log_density,
            log_likelihood=log_likelihood,
        )

    def _may_swap(self, aps: int) -> bool:
        is_small = self._map.usable.sum() <= settings.MOST_APS_TO_SWAP
        return bool(is_small and aps >= settings.FEWEST_APS_TO_COMPARE)


def _about_best_trend(residual_db: Array, precision: Array, axes_db: Array) -> tuple[Array, Array]:
    """With little or no survey, the level and exponent that all APs share are summed out.

    For r = G u + noise and u ~ N(0, I), the likeliest u solves (I + G' P G) u = G' P r. This gives
    the residuals about it, and the cost |u|^2 + log|I + G' P G|.
    """
    first, second = axes_db
    weighted_first, weighted_second = axes_db * precision
    a = 1 + (weighted_first * first).sum(axis=0)
    b = (weighted_first * second).sum(axis=0)
    d = 1 + (weighted_second * second).sum(axis=0)
    p = (weighted_first * residual_db).sum(axis=0)
    q = (weighted_second * residual_db).sum(axis=0)
    determinant = a * d - b**2
    u = (d * p - b * q) / determinant
    v = (a * q - b * p) / determinant
    return residual_db - u * first - v * second, u**2 + v**2 + np.log(determinant)


def _log_either(even: Array, uneven: Array) -> Array:
    """log((1 - c) p(even) + c p(uneven))"""
    chance = settings.UNEVEN_CHANCE
    return log_add_exp(even + math.log(1 - chance), uneven + math.log(chance))


def _log_swap_factor(level_dbm: Array, expected_dbm: Array, errors: StudentT) -> Array:
    """log((1 - c) + c R), where R is the mean over pairs of p(a as b) p(b as a) / (p(a) p(b))."""
    density = errors.density(level_dbm[:, None, None] - expected_dbm)
    density /= np.einsum("aas->as", density)[:, None].copy()
    aps = len(level_dbm)
    ratio = (np.einsum("abs,bas->s", density, density) - aps).clip(0) / (aps * (aps - 1))
    return np.log(1 - settings.SWAP_CHANCE + settings.SWAP_CHANCE * ratio)
