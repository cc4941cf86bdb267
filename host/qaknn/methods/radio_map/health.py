"""Whether a window belongs to this survey at all, and which APs have fallen silent."""

import math

import numpy as np
from scipy.special import chdtri

from qaknn.core.scan import Array
from qaknn.methods.health import SURELY_IN_RANGE, is_dead
from qaknn.methods.probability import log_sum_exp, softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import Match
from qaknn.methods.radio_map.posterior import NEGLIGIBLE

NO_APS = np.empty(0, int)
_RANGE_OF_LEVELS_DB = 70  # from -100 to -30 dBm
_SPOTS_TO_TEST = 64  # the likeliest: if none of them fits, no other will
_HEAVY = 0.03  # of the likeliest spot's weight. It changes the speed, and not the answer.


def dead_aps(radio_map: Map, misses: Array, weights: Array, offset_db: float) -> Array:
    """APs that are silent here, though the survey heard them in nearly every scan.

    `misses` has the number of scans that listened for each AP, or 0 if any of them heard it.
    `offset_db` is the WSTA's.
    """
    if not misses.any():
        return NO_APS
    spots = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    weights = weights[spots].astype(np.float32)
    aps = np.flatnonzero((misses > 0) & (radio_map.heard_share[:, spots[weights.argmax()]] > 0))
    # The few heavy spots rule out most APs, even were they always heard at all the others.
    is_heavy = weights > _HEAVY * weights.max()
    at_heavy = radio_map.heard_share[np.ix_(aps, spots[is_heavy])] @ weights[is_heavy]
    aps = aps[at_heavy + weights[~is_heavy].sum() >= SURELY_IN_RANGE]
    if not len(aps):
        return NO_APS
    here = np.ix_(aps, spots)
    expected = (radio_map.heard_share[here] * radio_map.listened[here]) @ weights
    aps = aps[is_dead(expected, misses[aps])]
    # Near the edge of its range, one more shadow of two sigmas is enough to silence an AP.
    here = np.ix_(aps, spots)
    shadowed_dbm = (radio_map.level_dbm[here] - 2 * np.sqrt(radio_map.variance_db2[here])) @ weights
    if radio_map.is_of_tags:  # a weak tag is out of range where the one that surveyed was not
        return aps[shadowed_dbm + min(offset_db, 0) > radio_map.weakest_dbm]
    always_in_range = radio_map.heard_share[aps].min(axis=1) > 0.5
    return aps[always_in_range | (shadowed_dbm > radio_map.weakest_dbm)]


def belongs(radio_map: Map, grid: Grid, match: Match) -> bool:
    return _fits_somewhere(radio_map, grid, match) and _beats_chance(radio_map, grid, match)


def outside_weights(grid: Grid, match: Match) -> Array:
    """How likely each spot outside is. Together they are the chance that it has left the area."""
    inside = log_sum_exp(match.log_likelihood[grid.inside] + grid.log_prior)
    outside = match.log_likelihood[grid.outside]
    log_odds = outside + math.log(settings.OUTSIDE_CHANCE / len(outside))
    return softmax(np.append(log_odds, inside))[:-1]


def _fits_somewhere(radio_map: Map, grid: Grid, match: Match) -> bool:
    """Whether the best spot's misfit is one that the map's own variances could produce."""
    inside = match.log_likelihood[grid.inside]
    spots = np.argpartition(-inside, min(_SPOTS_TO_TEST, len(inside) - 1))[:_SPOTS_TO_TEST]
    # chi^2 = sum(min((r - b)^2 / v, cap)) + (b / B)^2
    offset_db = match.offset_db[spots].clip(-2 * settings.OFFSET_DB, 2 * settings.OFFSET_DB)
    share = min(len(match.summary.aps) / settings.APS_FOR_THE_ALLOWANCE, 1)
    variance_db2 = 1 / match.precision[:, spots] + share * settings.ALLOWANCE_DB2
    misfit = (match.residual_db[:, spots] - offset_db) ** 2 / variance_db2
    misfit = np.minimum(misfit, settings.MOST_BY_CHANCE)
    chi_squared = misfit.sum(axis=0) + (offset_db / settings.OFFSET_DB) ** 2
    limit = chdtri(len(misfit), settings.FALSE_ALARMS) * (1 + radio_map.sparsity / 2)
    return bool(chi_squared.min() <= limit)


def _beats_chance(radio_map: Map, grid: Grid, match: Match) -> bool:
    """Against the ideas that any AP may read any level, and that the APs have been shuffled."""
    summary = match.summary
    by_map = log_sum_exp(match.log_density[grid.inside] + grid.log_prior)
    threshold = by_map + match.tempering * math.log(settings.ODDS_TO_DOUBT)
    if radio_map.is_unsurveyed:  # chance may then give any level that a receiver can report
        is_too_few = len(summary.aps) <= settings.FEWEST_APS_TO_COMPARE
        return is_too_few or threshold > -len(summary.aps) * math.log(_RANGE_OF_LEVELS_DB)
    variance_db2 = radio_map.any_level_db2 + radio_map.scan_variance_db2 / summary.readings
    squares = (summary.level_dbm - radio_map.any_level_dbm) ** 2 / variance_db2
    by_chance = -match.weights @ (squares + np.log(2 * np.pi * variance_db2)) / 2
    if by_chance >= threshold:
        return False
    if not len(grid.places) or len(summary.aps) > settings.MOST_APS_TO_SWAP:
        return True
    return not _is_a_shuffled_rp(radio_map, match, grid.rps, threshold - grid.log_prior[-1])


def _is_a_shuffled_rp(radio_map: Map, match: Match, rps: slice, threshold: float) -> bool:
    """Whether the levels, as those of the best RP in a random order, pass this log density."""
    levels_dbm = np.sort(match.summary.level_dbm)
    expected_dbm = np.sort(radio_map.level_dbm[match.summary.aps, rps].T)
    variances_db2 = (1 / match.precision[:, rps]).mean(axis=0)
    squares = ((levels_dbm - expected_dbm) ** 2).sum(axis=1) / variances_db2
    fits = -(squares + len(levels_dbm) * np.log(2 * np.pi * variances_db2)) / 2
    rp = fits.argmax()
    if fits[rp] < threshold:
        return False
    # Sorted is the best order, and exchanging two close levels gives one nearly as good.
    costs = (levels_dbm[:, None] - levels_dbm) * (expected_dbm[rp, :, None] - expected_dbm[rp])
    orders = np.tril(np.exp(-costs / variances_db2[rp])).sum(axis=1)
    return bool(fits[rp] + np.log(orders / np.arange(1, len(levels_dbm) + 1)).sum() >= threshold)
