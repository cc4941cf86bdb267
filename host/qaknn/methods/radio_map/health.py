"""What a window says about the APs, and whether it belongs to this survey at all."""

import numpy as np
from scipy.special import chdtri

from qaknn.core.scan import Array
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import OFFSET_DB, Match

NO_MATCH = "no-match"
NONE = np.empty(0, int)

_SURELY_IN_RANGE = 0.7  # the share of scans that should hear it
_SILENT_BY_CHANCE = 1e-3
_LEAST_SHIFT_DB = 5.0
_SHIFT_SIGMAS = 3.5
_MOST_MISFIT_PER_AP = 9.0  # so that one shifted AP does not make the window a stranger
_FALSE_ALARMS = 0.02
_ODDS_TO_DOUBT = 20
_PLACES_REMEMBERED = 30
_KEPT_PER_SCAN = 0.8
_FEWEST_TO_COMPARE = 4


def dead_aps(fitted: Map, silent: Array, scans: int, weights: Array) -> Array:
    """APs that are silent here, though the survey heard them in nearly every scan."""
    if not silent.any():
        return NONE
    expected = silent * (fitted.heard_share @ weights.astype(np.float32))
    by_chance = (1 - 0.85 * expected) ** scans
    aps = np.flatnonzero((expected >= _SURELY_IN_RANGE) & (by_chance < _SILENT_BY_CHANCE))
    aps = aps[fitted.listened[aps] @ weights >= _SURELY_IN_RANGE]
    # Near the edge of its range, one more shadow is enough to silence an AP.
    in_a_shadow_dbm = (fitted.level_dbm[aps] - 2 * np.sqrt(fitted.variance_db2[aps])) @ weights
    always_in_range = fitted.heard_share[aps].min(axis=1) > 0.5
    return aps[always_in_range | (in_a_shadow_dbm > fitted.weakest_dbm)]


def belongs(fitted: Map, grid: Grid, match: Match, log_prior: Array) -> bool:
    return _fits_somewhere(fitted, match) and _beats_a_shuffle(fitted, grid, match, log_prior)


def _fits_somewhere(fitted: Map, match: Match) -> bool:
    """Whether the best spot's misfit is one that the map's own variances could produce."""
    offset_db = match.offset_db.clip(-2 * OFFSET_DB, 2 * OFFSET_DB)
    misfit = np.minimum(
        (match.residual_db - offset_db) ** 2 / match.variance_db2, _MOST_MISFIT_PER_AP
    )
    if fitted.patchiness:  # hearing an AP where the survey never did
        misfit += 3 * (fitted.heard_share[match.heard.aps] < 0.01)
    total = misfit.sum(axis=0) + (offset_db / OFFSET_DB) ** 2
    return bool(total.min() <= chdtri(len(misfit), _FALSE_ALARMS) * (1 + fitted.patchiness / 2))


def _beats_a_shuffle(fitted: Map, grid: Grid, match: Match, log_prior: Array) -> bool:
    """Against the idea that any AP may read any of the site's levels, wherever the WSTA is."""
    heard, log_joint = match.heard, match.log_density + log_prior
    by_map = log_joint.max() + np.log(np.exp(log_joint - log_joint.max()).sum())
    variance = fitted.any_level_db2 + fitted.scan_variance_db2 / heard.readings
    squares = (heard.level_dbm - fitted.any_level_dbm) ** 2 / variance
    by_chance = -match.weights @ (squares + np.log(2 * np.pi * variance)) / 2
    shuffled = _as_a_shuffled_rp(fitted, match, grid.rps) + log_prior[-1]
    return bool(
        (np.logaddexp(by_chance, shuffled) - by_map) / match.temper < np.log(_ODDS_TO_DOUBT)
    )


def _as_a_shuffled_rp(fitted: Map, match: Match, rps: slice) -> float:
    """The log density of the levels, were they those of the best RP in a random order."""
    levels = np.sort(match.heard.level_dbm)
    expected = np.sort(fitted.level_dbm[match.heard.aps, rps].T)
    variances = match.variance_db2[:, rps].mean(axis=0)[:, None]
    fits = -((levels - expected) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
    rp = fits.argmax()
    # Sorted is the best order, and exchanging two close levels gives one nearly as good.
    costs = np.subtract.outer(levels, levels) * np.subtract.outer(expected[rp], expected[rp])
    orders = np.tril(np.exp(-costs / variances[rp])).sum(axis=1)
    return float(fits[rp] + np.log(orders / np.arange(1, len(levels) + 1)).sum())


class ShiftWatch:
    """Finds APs that read stronger or weaker than in the survey.

    Between RPs a shadow looks like a shift, but only a shift follows the WSTA from place to place.
    """

    def __init__(self, grid: Grid, aps: int) -> None:
        self._grid = grid
        self._places: list[object] = []
        self._next = 0
        # For each place and AP: the weight of what was seen there, and its weighted residual.
        self._seen = np.zeros((2, _PLACES_REMEMBERED, aps))

    def shifts_db(self, match: Match, weights: Array) -> dict[int, float]:
        aps, spot = match.heard.aps, int(weights.argmax())
        if len(aps) >= _FEWEST_TO_COMPARE:
            residual, precision = match.residual_db[:, spot], 1 / match.variance_db2[:, spot]
            own = residual - np.sort(residual)[len(aps) // 2]  # the rest is the receiver's doing
            here = self._at(spot)
            kept = np.where(here[0, aps] > 0, _KEPT_PER_SCAN, 0)
            here[:, aps] = kept * here[:, aps] + (1 - kept) * np.array([precision, precision * own])
        precision, total = self._seen.sum(axis=1) + 1e-9
        shift = total / precision
        bar = np.maximum(_SHIFT_SIGMAS / np.sqrt(precision), _LEAST_SHIFT_DB)
        shifted = np.flatnonzero(abs(shift) > bar).tolist()
        return {ap: round(float(shift[ap]), 1) for ap in shifted}

    def _at(self, spot: int) -> Array:
        place = self._grid.floor[spot], *(self._grid.xy[spot] // self._grid.spacing_m).tolist()
        if place not in self._places:
            self._places[self._next : self._next + 1] = [place]
            self._seen[:, self._next] = 0
            self._next = (self._next + 1) % _PLACES_REMEMBERED
        return self._seen[:, self._places.index(place)]
