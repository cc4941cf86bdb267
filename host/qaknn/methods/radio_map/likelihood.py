"""How well each spot of the map explains a window."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.quartiles import fenced_mean
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map


@dataclass(frozen=True)
class Heard:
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
        is_excused = self.chances == 0
        is_excused[left_out] = True
        return np.flatnonzero(is_excused)


@dataclass(frozen=True)
class Match:
    """The residuals and precisions have a row for each AP heard, and a column for each spot."""

    heard: Heard
    weights: Array  # of the APs
    tempering: float
    residual_db: Array
    precision: Array  # 1 / dB^2
    offset_db: Array  # the likeliest that is common to all APs, if there is one
    log_density: Array  # of the levels alone
    log_likelihood: Array  # with the silences and any swaps, and tempered


class Likelihood:
    def __init__(self, radio_map: Map) -> None:
        self._map = radio_map
        hearing = radio_map.heard_share * (1 - settings.SILENT_BY_CHANCE) + settings.HEARD_BY_CHANCE
        weight = np.float32(settings.SILENCE_WEIGHT) * radio_map.listened
        self._log_silent = weight * np.log1p(-hearing)
        self._log_odds = weight * np.log(hearing) - self._log_silent
        self._all_silent = self._log_silent.sum(axis=0)
        chance = settings.OFFSET_CHANCE + (1 - settings.OFFSET_CHANCE) * radio_map.patchiness
        self._offset_chance = min(chance, settings.MOST_OFFSET_CHANCE)

    def match(self, heard: Heard, left_out: Array, with_swaps: bool = False) -> Match:
        """The silence of the APs in `left_out` is not held against any spot."""
        even = self._match(heard, left_out, with_swaps, self._map.variance_db2)
        if not self._map.is_unsurveyed:
            return even
        # Only a survey shows whether the APs are alike, so both kinds of site are summed over.
        # The residuals are those of the more forgiving kind.
        uneven = self._match(heard, left_out, with_swaps, self._uneven_variance_db2)
        return replace(
            uneven,
            log_density=_log_either(even.log_density, uneven.log_density),
            log_likelihood=_log_either(even.log_likelihood, uneven.log_likelihood),
        )

    @cached_property
    def _uneven_variance_db2(self) -> Array:
        """v + (k loss)^2: where each AP has its own exponent and walls, far ones stray most."""
        radio_map = self._map
        loss_db = np.nan_to_num(radio_map.level_1m_dbm[:, None] - radio_map.level_dbm)
        return radio_map.variance_db2 + np.square(settings.UNEVEN_LOSS_SHARE * loss_db)

    def _match(self, heard: Heard, left_out: Array, with_swaps: bool, variance_db2: Array) -> Match:
        radio_map = self._map
        aps = heard.aps
        residual_db = heard.level_dbm[:, None] - radio_map.level_dbm[aps]
        noise_db2 = radio_map.scan_variance_db2 / heard.readings
        precision = 1 / (variance_db2[aps] + noise_db2[:, None])
        weights = 1 / radio_map.overlap[aps][:, aps].sum(axis=1)  # twins share one vote
        sway_cost: Array | float = 0.0
        if radio_map.is_unsurveyed:
            weighted = weights[:, None] * precision
            residual_db, sway_cost = _without_sway(residual_db, weighted, radio_map.sway_db[:, aps])

        # The common offset b ~ N(0, B^2) is summed out by Laplace's method, about
        # b = sum(w r / v) / (sum(w / v) + 1 / B^2)
        certainty = weights @ precision + settings.OFFSET_DB**-2
        offset_db = weights @ (residual_db * precision) / certainty
        cost = (offset_db / settings.OFFSET_DB) ** 2 + np.log(certainty * settings.OFFSET_DB**2)
        peak = _peak(precision)
        without = weights @ np.log(_density(residual_db, precision, peak))
        without += math.log(1 - self._offset_chance)
        shifted = weights @ np.log(_density(residual_db - offset_db, precision, peak))
        shifted += math.log(self._offset_chance) - cost / 2
        log_density = _log_add(without, shifted)
        swaps: Array | float = 0.0
        if with_swaps and self.may_swap(len(aps)):
            expected_dbm = heard.level_dbm[:, None] - residual_db
            expected_dbm += offset_db * np.exp(shifted - log_density)
            swaps = _log_swap_factor(heard.level_dbm, expected_dbm, precision, peak)
        log_density -= sway_cost / 2

        # log P(who is heard) = sum(share log p + (1 - share) log(1 - p))
        hearing = self._all_silent + (heard.readings / heard.chances[aps]) @ self._log_odds[aps]
        excused = heard.excused(left_out)
        if len(excused):
            hearing -= self._log_silent[excused].sum(axis=0)
        # Behind walls the APs' errors go together, so their evidence does not simply add up.
        tempering = 1 + radio_map.patchiness * len(aps) / settings.APS_PER_TEMPERING
        log_likelihood = (log_density + swaps + weights.mean() * hearing) / tempering
        return Match(
            heard=heard,
            weights=weights,
            tempering=tempering,
            residual_db=residual_db,
            precision=precision,
            offset_db=offset_db,
            log_density=log_density,
            log_likelihood=log_likelihood,
        )

    def may_swap(self, aps: int) -> bool:
        few_enough = settings.FEWEST_APS_TO_COMPARE <= aps <= settings.MOST_APS_TO_SWAP
        return few_enough and self._map.patchiness < settings.MOST_PATCHINESS_TO_SWAP


def _without_sway(residual_db: Array, precision: Array, sway_db: Array) -> tuple[Array, Array]:
    """With little or no survey, the level and exponent that all APs share are summed out.

    For r = G u + noise and u ~ N(0, I), the likeliest u solves (I + G' P G) u = G' P r. This gives
    the residuals about it, and the cost |u|^2 + log|I + G' P G|.
    """
    first, second = sway_db
    weighted_first, weighted_second = sway_db * precision
    a = 1 + (weighted_first * first).sum(axis=0)
    b = (weighted_first * second).sum(axis=0)
    d = 1 + (weighted_second * second).sum(axis=0)
    p = (weighted_first * residual_db).sum(axis=0)
    q = (weighted_second * residual_db).sum(axis=0)
    determinant = a * d - b**2
    u = (d * p - b * q) / determinant
    v = (a * q - b * p) / determinant
    return residual_db - u * first - v * second, u**2 + v**2 + np.log(determinant)


def _peak(precision: Array) -> Array:
    nu = settings.DEGREES_OF_FREEDOM
    height = math.gamma((nu + 1) / 2) / math.gamma(nu / 2) / math.sqrt(nu * math.pi)
    return height * np.sqrt(precision)


def _density(residual_db: Array, precision: Array, peak: Array) -> Array:
    """Student's t over a floor, so that one bad AP cannot veto a spot.

    p(r) = peak (1 + r^2 / (nu v))^(-(nu + 1) / 2) + floor
    """
    nu = settings.DEGREES_OF_FREEDOM
    base = np.square(residual_db)
    base *= precision
    base *= 1 / nu
    base += 1
    np.square(base, out=base)
    power = base.copy()
    for _ in range((nu + 1) // 4 - 1):  # several times quicker than **
        power *= base
    np.divide(peak, power, out=power)
    power += settings.WILD_READING
    return power


def _log_add(first: Array, second: Array) -> Array:
    """As np.logaddexp, which is not vectorised."""
    return np.maximum(first, second) + np.log(1 + np.exp(-np.abs(first - second)))


def _log_either(even: Array, uneven: Array) -> Array:
    """log((1 - c) p(even) + c p(uneven))"""
    chance = settings.UNEVEN_CHANCE
    return _log_add(even + math.log(1 - chance), uneven + math.log(chance))


def _log_swap_factor(level_dbm: Array, expected_dbm: Array, precision: Array, peak: Array) -> Array:
    """log((1 - c) + c R), where R is the mean over pairs of p(a as b) p(b as a) / (p(a) p(b))."""
    density = _density(level_dbm[:, None, None] - expected_dbm, precision, peak)
    density /= np.einsum("aas->as", density)[:, None].copy()
    aps = len(level_dbm)
    ratio = (np.einsum("abs,bas->s", density, density) - aps).clip(0) / (aps * (aps - 1))
    return np.log(1 - settings.SWAP_CHANCE + settings.SWAP_CHANCE * ratio)
