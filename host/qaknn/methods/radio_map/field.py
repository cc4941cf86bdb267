"""One AP's level over one floor: a path-loss trend, and a Gaussian process for the rest.

Variances are in units of the shadowing's variance, unless a name says decibels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array

_EXPONENT = 2.0  # of free space, and expected before the survey says otherwise
_EXPONENT_VARIANCE = 0.25**2  # about 1 either way, where shadowing is 4 dB
_LEVEL_VARIANCE = 4.0
_TRUST_IN_POSITION = 12.0  # twice the log odds that the AP is where the site says
_MOST_KNOTS = 400
_LENGTHS = (0.5, 1, 2, 4, 8, 16)  # in spacings
_ROUGH_SHARES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
_FIELDS_TO_LEARN_FROM = 12
_KNOTS_TO_LEARN_FROM = 150


@dataclass(frozen=True)
class Shadowing:
    """How levels stray from the trend. One serves all APs, as each alone has too few RPs."""

    length_m: float
    rough_share: float  # of the variance, which even the nearest RP says nothing about
    variance_db2: float


class Field:
    def __init__(
        self, xy: Array, levels_dbm: Array, noise_db2: Array, ap: Array, spacing_m: float
    ) -> None:
        """`ap` is the AP's x, y and height above the WSTA, each NaN if it is not known."""
        self._knot = _merged(xy, spacing_m)
        self._places = np.bincount(self._knot)
        self._xy = np.column_stack([self._average(xy[:, 0]), self._average(xy[:, 1])])
        self._noise_db2 = self._average(noise_db2) / self._places
        levels_dbm = self._average(levels_dbm)
        self._level_dbm = levels_dbm.mean()
        self._source, self.scatter_db2 = self._find_source(
            levels_dbm - self._level_dbm, ap, spacing_m
        )
        self._mean_loss = _loss(self._xy, self._source[None]).mean()
        self._loss = self._loss_at(self._xy)
        self._off_trend = levels_dbm - self._level_dbm + _EXPONENT * self._loss

    def __len__(self) -> int:
        return len(self._xy)

    def predict(self, xy: Array, shadowing: Shadowing) -> tuple[Array, Array]:
        """The mean in dBm at these spots, and its variance in dB squared."""
        whiten = self._whitener(shadowing)
        loss, white = self._loss_at(xy), whiten @ self._off_trend
        across = whiten @ self._covariance(shadowing, slice(None), xy, loss)
        variance = 1 + _LEVEL_VARIANCE + _EXPONENT_VARIANCE * loss**2 - (across**2).sum(axis=0)
        own_db2 = (white @ white + 10 * shadowing.variance_db2) / (len(self) + 10)
        return self._level_dbm - _EXPONENT * loss + white @ across, own_db2 * variance

    def surprises(self, shadowing: Shadowing) -> Array:
        """How far each place's level is from what the others predict, in standard deviations."""
        whiten = self._whitener(shadowing)
        spread = np.sqrt((whiten**2).sum(axis=0) * shadowing.variance_db2)
        return (whiten.T @ (whiten @ self._off_trend) / spread)[self._knot]

    def evidence(self, shadowing: Shadowing) -> tuple[float, float, int]:
        """The parts of the marginal likelihood: squared misfit, log determinant and count."""
        some = slice(None, None, -(-len(self) // _KNOTS_TO_LEARN_FROM))
        root = self._root(shadowing, some)
        white = solve_triangular(root, self._off_trend[some], lower=True, check_finite=False)
        return white @ white, 2 * np.log(root.diagonal()).sum(), len(white)

    def _whitener(self, shadowing: Shadowing) -> Array:
        root = self._root(shadowing, slice(None))
        return solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)

    def _root(self, shadowing: Shadowing, knots: slice) -> Array:
        own = shadowing.rough_share / self._places + self._noise_db2 / shadowing.variance_db2
        shared = self._covariance(shadowing, knots, self._xy[knots], self._loss[knots])
        return np.linalg.cholesky(shared + np.diag(own[knots]))

    def _covariance(self, shadowing: Shadowing, knots: slice, xy: Array, loss: Array) -> Array:
        nearness = np.exp(cdist(self._xy[knots], xy) / -shadowing.length_m)
        trend = _LEVEL_VARIANCE + np.outer(_EXPONENT_VARIANCE * self._loss[knots], loss)
        return (1 - shadowing.rough_share) * nearness + trend

    def _find_source(self, levels: Array, ap: Array, spacing_m: float) -> tuple[Array, float]:
        """Where the trend falls away from: the AP's stated spot, unless the levels say no."""
        corners = self._xy.min(axis=0) - 2 * spacing_m, self._xy.max(axis=0) + 2 * spacing_m
        spots = np.stack(np.meshgrid(*np.linspace(*corners, 17).T), axis=-1).reshape(-1, 2)
        rise_m = 1.0 if np.isnan(ap[2]) else max(abs(ap[2]), 0.3)
        if stated := np.isfinite(ap[0]):
            spots = np.vstack([ap[:2], spots])
        sources = np.column_stack(
            [spots, np.full(len(spots), rise_m if stated else max(rise_m, spacing_m))]
        )
        loss = _loss(self._xy, sources)
        loss -= loss.mean(axis=0)
        pull = 1 / _EXPONENT_VARIANCE
        exponent = ((pull * _EXPONENT - levels @ loss) / (pull + (loss**2).sum(axis=0))).clip(0)
        scatter = ((levels[:, None] + exponent * loss) ** 2).sum(axis=0)
        scatter += pull * (exponent - _EXPONENT) ** 2
        # Neighbours share their shadows, so many places are worth no more than thirty.
        misfit = min(len(self), 30) * np.log(scatter + len(self))
        misfit[0] -= _TRUST_IN_POSITION * stated
        return sources[misfit.argmin()], float(scatter[misfit.argmin()])

    def _loss_at(self, xy: Array) -> Array:
        return _loss(xy, self._source[None])[:, 0] - self._mean_loss

    def _average(self, values: Array) -> Array:
        return np.bincount(self._knot, values) / self._places


def learn_shadowing(fields: Sequence[Field], spacing_m: float) -> Shadowing:
    """The likeliest, judged on a sample of the fields that have the most places."""
    freedom = sum(max(len(field) - 2, 0) for field in fields)
    first_guess_db2 = (sum(field.scatter_db2 for field in fields) + 25) / (freedom + 1)
    largest = sorted(fields, key=len, reverse=True)[: max(_FIELDS_TO_LEARN_FROM, len(fields) // 3)]
    sample = largest[:: max(len(largest) // _FIELDS_TO_LEARN_FROM, 1)]
    tried = []
    for length, rough_share in product(_LENGTHS, _ROUGH_SHARES):
        guess = Shadowing(length * spacing_m, rough_share, first_guess_db2)
        misfit, log_determinant, count = np.sum([field.evidence(guess) for field in sample], axis=0)
        variance_db2 = (misfit + 50) / (count + 2)  # as if two more places had strayed by 5 dB
        tried.append(
            (
                count * np.log(variance_db2) + log_determinant,
                guess.length_m,
                rough_share,
                variance_db2,
            )
        )
    return Shadowing(*min(tried)[1:])


def _loss(xy: Array, sources: Array) -> Array:
    return 10 * np.log10(np.hypot(cdist(xy, sources[:, :2]), sources[:, 2]))


def _merged(xy: Array, spacing_m: float) -> Array:
    """Each place's knot. Close places share one if there are too many: the cost is cubic."""
    knot, side_m = np.arange(len(xy)), spacing_m / 2
    while knot.max() >= _MOST_KNOTS:
        knot = np.unique(xy // side_m, axis=0, return_inverse=True)[1].ravel()
        side_m *= 1.15
    return knot
