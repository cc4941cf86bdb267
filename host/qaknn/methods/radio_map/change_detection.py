"""Noticing that APs have been swapped, moved or have shifted, and allowing for it.

At one spot a shadow looks like a change, but only a change follows the WSTA from place to place.
So each place adds its log Bayes factor for every possible change, once however long the WSTA stays:

    e(change) = log sum_x P(x | the other APs) p(level | x, change) - the same with no change

and Page's CUSUM, g <- max(g + e, 0), finds a change that began at any time.

The map's own error follows the WSTA about too. A walk of m places against a survey of n is a test
of two samples, with the variance 1/m + 1/n and not 1/m, so e is divided by 1 + m/n for a usual m.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qaknn.core.fix import Finding
from qaknn.core.scan import Array
from qaknn.methods.probability import StudentT, softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.gaussian_process import lattice
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import Match, WindowSummary
from qaknn.methods.radio_map.propagation import path_loss_db

_LEAST_DENSITY = 1e-30  # about what single precision holds
_MOST_EVIDENCE = 70.0  # the same as a log, which is what an AP with no trend gets
_MOVES_ACROSS = 6  # new positions that are tried for an AP, each way
_SAMPLED_SPOTS = 64  # on which each change is weighed


@dataclass(frozen=True)
class _Observation:
    """What one place of the WSTA says about the APs."""

    level_dbm: Array  # of every AP as it was read, and NaN if it was not heard
    evidence: Array  # a row for each AP, and a column for each change that it may have undergone
    offset_db: float  # common to all APs


class ChangeDetector:
    """The columns of the evidence are the shifts, then the APs to swap with, then the moves."""

    def __init__(
        self,
        radio_map: Map,
        grid: Grid,
        aps: tuple[str, ...],
        offset_db: float,
        log_odds: Mapping[str, float],
        usual_places: int,
    ) -> None:
        self._map = radio_map
        self._grid = grid
        self._aps = aps
        self._log_odds = log_odds
        self._usual_places = usual_places  # m
        self._shifts_db = np.outer((-1, 1), settings.SHIFTS_DB).ravel().astype(np.float32)
        is_small = len(aps) <= 2 * settings.MOST_APS_TO_SWAP
        self._swaps = slice(len(self._shifts_db), len(self._shifts_db) + len(aps) * is_small)
        self._moves_across = _MOVES_ACROSS if is_small else 0
        self._places: list[_Observation] = []
        self._remembered_db = offset_db
        self.offset_db = offset_db  # of this WSTA, against the one that surveyed
        self.findings: tuple[Finding, ...] = ()
        self.moved = np.empty(0, int)  # APs whose map no longer holds
        self.stand_in = np.arange(len(aps))  # the AP that now stands in each AP's place
        self._correction_db = np.zeros(len(aps))

    @cached_property
    def _sources(self) -> Array:
        """Where a moved AP may be: x, y and its height over the WSTA."""
        xy = lattice(self._grid.inside_xy, self._moves_across, margin_m=0)
        return np.column_stack([xy, np.full(len(xy), settings.UNKNOWN_RISE_M)])

    @cached_property
    def _floor_loss_db(self) -> Array:
        """How much weaker each AP is on each floor than on its own, wherever there it hangs."""
        floor = self._grid.floor[self._grid.inside]
        level_dbm = self._map.level_dbm[:, self._grid.inside]
        means_dbm = np.array([np.bincount(floor, row) for row in level_dbm]) / np.bincount(floor)
        return means_dbm.max(axis=1, keepdims=True) - means_dbm

    @cached_property
    def _thresholds(self) -> Array:
        """The evidence that it takes to name each of an AP's changes."""
        counts = len(self._shifts_db), self._swaps.stop - self._swaps.start, len(self._sources)
        thresholds = [self._log_odds[kind] for kind in ("shifted", "swapped", "moved")]
        return np.repeat(thresholds, counts)

    @cached_property
    def _discount(self) -> Array:
        """1 + m/n, for each AP and each of its changes. A swap goes by the less known AP."""
        by_ap = 1 + self._usual_places / self._map.places_heard.clip(1)
        discount = np.repeat(by_ap[:, None], self._swaps.stop + len(self._sources), axis=1)
        if len(self._sources):
            discount[:, self._swaps] = np.maximum.outer(by_ap, by_ap)
        return discount.astype(np.float32)

    def stands_out(self, match: Match, spot: int) -> bool:
        """Whether one window alone could show a change, for which an AP must be far off."""
        squares = match.residual_db[:, spot] ** 2 * match.precision[:, spot]
        return bool(squares.max() > settings.MOST_BY_CHANCE * match.tempering)

    def corrected(self, rssi_dbm: Array) -> Array:
        """The readings as they would have been before the changes that have been found."""
        if self.findings:
            rssi_dbm = rssi_dbm[..., self.stand_in] + self._correction_db
        return rssi_dbm - self.offset_db

    def weigh(self, window: Array, listened: Array, match: Match, belongs: bool = True) -> None:
        """Take the evidence of one window. `match` is of its corrected readings."""
        is_unsurveyed = self._map.is_unsurveyed  # so there is nothing to have changed from
        if is_unsurveyed or len(match.summary.aps) < settings.FEWEST_APS_TO_COMPARE:
            return
        raw = WindowSummary.of(window, listened)
        level_dbm = np.full(len(self._aps), np.nan)
        level_dbm[raw.aps] = raw.level_dbm
        noise_db2 = 2 * self._map.scan_variance_db2 / raw.readings.mean()
        map_db2 = self._map.typical_variance_db2
        if self._places:
            steps_db2 = (level_dbm - np.array([place.level_dbm for place in self._places])) ** 2
            compared = np.isfinite(steps_db2)
            steps_db2 = np.where(compared, steps_db2, 0)
            at_rest_db2 = settings.MOST_BY_CHANCE * (noise_db2 + settings.RECAPTURE_DB2)
            if compared[-1].any() and steps_db2[-1].max() < at_rest_db2:
                return  # within three sigmas of the last, so the WSTA is at rest
            apart_db2 = steps_db2.sum(axis=1) / compared.sum(axis=1).clip(1)
            apart_db2[~compared.any(axis=1)] = np.inf
            # A step between two readings has twice the variance of one.
            if apart_db2.min() < 2 * settings.SAME_PLACE_SHARE * map_db2 + noise_db2:
                del self._places[apart_db2.argmin()]  # the same shadows again prove nothing new
        evidence, offset_db = self._evidence(raw, match)
        self._places.append(_Observation(level_dbm, evidence, offset_db if belongs else np.nan))
        del self._places[: -settings.PLACES_REMEMBERED]
        self._conclude()

    def _evidence(self, raw: WindowSummary, match: Match) -> tuple[Array, float]:
        spots, weights = self._sampled_spots(match)
        # The median is the receiver's doing, or a body's, as far as it stands out of the noise.
        residual_db = match.residual_db[:, spots]
        precision = match.precision[:, spots]
        ordered_db = np.sort(residual_db, axis=0)
        median_db = (ordered_db[len(ordered_db) // 2] + ordered_db[(len(ordered_db) - 1) // 2]) / 2
        uncertainty_db2 = np.pi / precision.sum(axis=0)  # twice the variance of a median
        common_db = median_db**3 / (median_db**2 + uncertainty_db2)

        # log P(x | all APs), and the part of it that comes from each AP as it was read
        log_density = _errors(precision).log_density(residual_db - common_db)
        power = (match.weights / match.tempering)[:, None]
        own = np.zeros((len(self._aps), len(spots)), np.float32)
        own[self.stand_in[match.summary.aps]] = power * log_density
        log_weights = weights + own.sum(axis=0) - (common_db / settings.OFFSET_DB) ** 2 / 2
        own = own[raw.aps]
        others = softmax(log_weights - own, axis=1)

        here = np.ix_(raw.aps, spots)
        level_dbm = (raw.level_dbm - np.float32(self.offset_db))[:, None] - common_db
        noise_db2 = (self._map.scan_variance_db2 / raw.readings)[:, None]
        expected_dbm = self._map.level_dbm[here]
        precision = 1 / (self._map.variance_db2[here] + noise_db2)
        residual_db = level_dbm - expected_dbm

        def support(residual_db: Array, precision: Array) -> Array:
            """For each AP and each of its changes, summed over the spots."""
            density = _errors(precision).density(residual_db)
            return np.log((density @ others[:, :, None])[..., 0])

        unchanged = support(residual_db[:, None], precision[:, None])
        shifted = support(residual_db[:, None] - self._shifts_db[:, None], precision[:, None])
        evidence = np.zeros_like(self._discount)
        evidence[raw.aps, : self._swaps.start] = shifted - unchanged
        if len(self._sources):
            loss_db = path_loss_db(self._grid.xy[spots], self._sources).T.astype(np.float32)
            gain_db = level_dbm - self._map.level_1m_dbm[raw.aps, None]
            gain_db += self._floor_loss_db[np.ix_(raw.aps, self._grid.floor[spots])]
            variance_db2 = self._map.shadowing_db2 + noise_db2  # no old shadow holds
            off_trend_db = gain_db[:, None] + self._map.exponent[raw.aps, None, None] * loss_db
            moved = support(off_trend_db, 1 / variance_db2[:, None])
            evidence[raw.aps, self._swaps.stop :] = np.fmax(moved - unchanged, -_MOST_EVIDENCE)
            as_other = _errors(precision).log_density(level_dbm[:, None] - expected_dbm)
            pairs = np.ix_(raw.aps, self._swaps.start + raw.aps)
            evidence[pairs] = _swap_evidence(log_weights - own[:, None] - own, as_other)
        offset_db = self.offset_db + float(softmax(log_weights) @ median_db)
        return evidence / (match.tempering * self._discount), offset_db

    def _sampled_spots(self, match: Match) -> tuple[Array, Array]:
        """Spots drawn systematically from a flattened posterior, with log(prior / proposal)."""
        grid = self._grid
        proposal = softmax(
            grid.log_prior + settings.SAMPLING_TEMPERING * match.log_likelihood[grid.inside]
        )
        steps = (np.arange(_SAMPLED_SPOTS) + 0.5) / _SAMPLED_SPOTS
        spots = proposal.cumsum().searchsorted(steps).clip(max=len(proposal) - 1)
        return spots, (grid.log_prior[spots] - np.log(proposal[spots])).astype(np.float32)

    def _conclude(self) -> None:
        # Page's CUSUM is the largest sum over the latest so many places.
        newest_first = np.array([place.evidence for place in reversed(self._places)])
        total = newest_first.cumsum(axis=0).max(axis=0)
        likely = total >= self._thresholds
        total[~likely] = 0
        if likely.any():
            # With a cap on the sum, a change that is put right is dropped as soon as it was found.
            thresholds = np.broadcast_to(self._thresholds, total.shape)[likely]
            capped = np.zeros(len(thresholds))
            for evidence in newest_first[::-1, likely]:
                capped = np.minimum(np.maximum(capped + evidence, 0), 2 * thresholds)
            total[likely] *= capped >= thresholds
        findings: list[Finding] = []
        self.stand_in = np.arange(len(self._aps))
        self._correction_db = np.zeros(len(self._aps))
        while total.max() > (self._log_odds["further"] if findings else 0):
            findings.append(self._take_best(total))
        # Where a third of the APs have changed, it is the WSTA that is somewhere else.
        is_credible = len(findings) <= max(len(self._aps) // 3, 1)
        self.findings = tuple(findings) if is_credible else ()
        if not is_credible:
            self.stand_in = np.arange(len(self._aps))
        self.moved = np.flatnonzero(np.isnan(self._correction_db) & is_credible)

        offsets_db = [place.offset_db for place in self._places if np.isfinite(place.offset_db)]
        prior = settings.PRIOR_PLACES
        mean_db = (prior * self._remembered_db + sum(offsets_db)) / (prior + len(offsets_db))
        if len(offsets_db) > prior:
            self.offset_db = round(mean_db, 1) if abs(mean_db) >= settings.LEAST_OFFSET_DB else 0.0

    def _take_best(self, total: Array) -> Finding:
        """Allow for the change with the most evidence, and rule out others of the same APs."""
        ap, column = map(int, np.unravel_index(total.argmax(), total.shape))
        involved = [ap]
        name = self._aps[ap]
        if column < self._swaps.start:
            shift_db = float(softmax(total[ap, : self._swaps.start]) @ self._shifts_db)
            self._correction_db[ap] = -shift_db
            finding = Finding("shifted", (name,), shift_db=round(shift_db, 1))
        elif column < self._swaps.stop:
            involved = sorted([ap, column - self._swaps.start])
            self.stand_in[involved] = involved[::-1]
            finding = Finding("swapped", tuple(self._aps[each] for each in involved))
        else:
            weights = softmax(total[ap, self._swaps.stop :])
            x, y = (weights @ self._sources[:, :2]).round(1).tolist()
            self._correction_db[ap] = np.nan
            finding = Finding("moved", (name,), x=x, y=y)
        total[involved] = 0
        total[:, self._swaps][:, involved if len(self._sources) else []] = 0
        return finding


def _errors(precision: Array) -> StudentT:
    return StudentT(precision, settings.CHANGE_DEGREES_OF_FREEDOM, _LEAST_DENSITY)


def _swap_evidence(log_others: Array, as_other: Array) -> Array:
    """`as_other[a, b]` is the log density of a's level, were it b's. The last axis is the spots."""
    as_self = np.einsum("aas->as", as_other)
    swapped = log_others + as_other + as_other.transpose(1, 0, 2)
    unchanged = log_others + as_self[:, None] + as_self
    peak = np.maximum(swapped, unchanged).max(axis=2, keepdims=True)
    for_swap = np.exp(swapped - peak).sum(axis=2) + _LEAST_DENSITY
    return np.log(for_swap) - np.log(np.exp(unchanged - peak).sum(axis=2) + _LEAST_DENSITY)
