"""What all APs share: a path-loss trend, and how levels stray from it.

An AP's level at x is

    y(x) = h(x)' (theta + d) + s(x) + f(x),    h(x) = [1, -10 log10(distance / reference)]

theta is the level and exponent of all APs, and d ~ N(0, sigma^2 diag(tau^2)) is this AP's own
deviation. The shadowing s has the covariance sigma^2 (1 - rho) exp(-|x - x'| / length). The fading
f has the variance sigma^2 rho, and is drawn afresh within a hand's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import settings

_FIELDS_TO_LEARN_FROM = 12  # more change the result little, and cost time
_KNOTS_TO_LEARN_FROM = 150  # the same


@dataclass(frozen=True)
class Knots:
    """One AP's readings on one floor, with places that are close together pooled."""

    index: Array  # among the floor's knots
    xy: Array
    level_dbm: Array
    draws: Array  # of the fading, that each level is the mean of
    noise_db2: Array  # of each level, from the noise of its scans

    def own_variance(self, fading_share: float, variance_db2: float) -> Array:
        """What no other knot says anything about, in units of sigma^2."""
        return fading_share / self.draws + self.noise_db2 / variance_db2


@dataclass(frozen=True)
class Field:
    """One AP on one floor."""

    floor: int
    ap: int
    knots: Knots
    source: Array  # x, y and height over the WSTA, from which the level falls away
    is_placed: bool  # else the source is a guess, and the field tells nothing about theta
    reference_loss_db: float

    def basis(self, xy: Array) -> Array:
        basis = np.ones((len(xy), 2))
        basis[:, 1:] = self.reference_loss_db - path_loss_db(xy, self.source[None])
        return basis

    @cached_property
    def knots_basis(self) -> Array:
        return self.basis(self.knots.xy)


@dataclass(frozen=True)
class Hyperparameters:
    trend: Array  # theta: dBm at the reference distance, and the exponent
    trend_covariance: Array
    variance_db2: float  # sigma^2
    length_m: float
    fading_share: float  # rho
    ap_spreads: Array  # tau

    def shadowing(self, xy: Array, other_xy: Array) -> Array:
        """The covariance of s, in units of sigma^2."""
        return (1 - self.fading_share) * np.exp(cdist(xy, other_xy) / -self.length_m)

    def variance_between_db2(self, spacing_m: float) -> float:
        """What is left among the RPs of a square grid: k(x, x) - k' K^-1 k."""
        rps = spacing_m * (np.indices((4, 4)).reshape(2, -1).T - 1.25)
        covariance = self.shadowing(rps, rps) + self.fading_share * np.eye(len(rps))
        across = self.shadowing(rps, np.zeros((1, 2)))[:, 0]
        return float(self.variance_db2 * (1 - across @ np.linalg.solve(covariance, across)))


def path_loss_db(xy: Array, sources: Array) -> Array:
    """10 log10(distance), with a row for each spot and a column for each source."""
    squares_m2 = cdist(xy, sources[:, :2], "sqeuclidean")
    squares_m2 += sources[:, 2] ** 2
    return 5 * np.log10(squares_m2, out=squares_m2)


def learn_hyperparameters(
    fields: Sequence[Field], usual_dbm: float, first_guess_db2: float
) -> Hyperparameters:
    """The posterior mean over a grid of tau, length and rho, with theta and sigma solved for.

    A few RPs leave the likeliest values to chance, and their mean does not. `usual_dbm` is the
    level to expect at the reference distance.
    """
    fields = _representative(fields)
    usual_trend = np.array([usual_dbm, settings.EXPONENT])
    # Arrays have these axes, where they have them: tau, length, rho, AP, and then a matrix.
    shape = len(settings.LENGTHS_M), len(settings.FADING_SHARES), len(fields)
    gram = np.zeros((*shape, 3, 3))
    log_det = np.zeros(shape)
    for ap, field in enumerate(fields):
        gram[:, :, ap], log_det[:, :, ap] = _whitened(field, usual_trend, first_guess_db2)
    placed = np.array([field.is_placed for field in fields], bool)
    spreads = np.array(settings.AP_SPREADS)
    tau = np.where(placed[:, None], spreads[:, None], spreads[-1])[:, None, None]

    # Each AP's d is summed out by Woodbury's identity, with G = [H y]' K^-1 [H y]:
    # G <- G - G[:, H] (G[H, H] + diag(tau^-2))^-1 G[H, :]
    inner = gram[..., :2, :2] + np.eye(2) / tau[..., None] ** 2
    gram = gram - gram[..., :2] @ np.linalg.solve(inner, gram[None, ..., :2, :])
    log_det = log_det + np.linalg.slogdet(inner)[1] + 2 * np.log(tau).sum(axis=-1)

    # theta by generalised least squares: A step = b, with A = sum(G[H, H]) + the prior's precision
    pooled = gram[:, :, :, placed].sum(axis=3)
    trend_spreads = np.array([settings.LEVEL_SPREAD_DB, settings.EXPONENT_SPREAD])
    precision = pooled[..., :2, :2] + np.diag(first_guess_db2 / trend_spreads**2)
    step = np.linalg.solve(precision, pooled[..., :2, 2:])[..., 0]
    misfit_db2 = gram[..., 2, 2].sum(axis=3) - (step * pooled[..., :2, 2]).sum(axis=-1)

    # -2 log posterior = n log sigma^2 + log|K| + log|A|
    count = settings.PRIOR_PLACES + sum(len(_thinned(f.knots.xy)) for f in fields)
    variance_db2 = (misfit_db2 + settings.PRIOR_PLACES * settings.SHADOWING_DB**2) / count
    log_lengths = np.log(settings.LENGTHS_M)[:, None]
    cost = count * np.log(variance_db2) + log_det.sum(axis=3) + np.linalg.slogdet(precision)[1]
    weights = softmax(-cost / 2)
    return Hyperparameters(
        trend=usual_trend + np.tensordot(weights, step, 3),
        trend_covariance=np.tensordot(weights * variance_db2, np.linalg.inv(precision), 3),
        variance_db2=float((weights * variance_db2).sum()),
        length_m=float(np.exp((weights * log_lengths).sum())),
        fading_share=float(weights.sum(axis=(0, 1)) @ settings.FADING_SHARES),
        ap_spreads=np.exp(weights.sum(axis=(1, 2)) @ np.log(spreads)),
    )


def _representative(fields: Sequence[Field]) -> list[Field]:
    """An even choice from the third of the APs that have the most knots."""
    wanted = _FIELDS_TO_LEARN_FROM
    heard = [field for field in fields if len(field.knots.xy)]
    heard.sort(key=lambda field: -len(field.knots.xy))
    largest = heard[: max(wanted, len(heard) // 3)]
    return largest[:: max(len(largest) // wanted, 1)]


def _thinned(values: Array) -> Array:
    return values[:: -(-len(values) // _KNOTS_TO_LEARN_FROM)]


def _whitened(field: Field, usual_trend: Array, variance_db2: float) -> tuple[Array, Array]:
    """[H y]' K^-1 [H y] and log|K| for each length and rho, with y taken about the usual trend."""
    knots = field.knots
    trend = usual_trend if field.is_placed else [knots.level_dbm.mean(), settings.EXPONENT]
    basis = field.knots_basis
    columns = _thinned(np.column_stack([basis, knots.level_dbm - basis @ trend]))
    apart_m = cdist(_thinned(knots.xy), _thinned(knots.xy))
    own = {
        share: np.diag(_thinned(knots.own_variance(share, variance_db2)))
        for share in settings.FADING_SHARES
    }
    gram = np.empty((len(settings.LENGTHS_M), len(settings.FADING_SHARES), 3, 3))
    diagonals = np.empty((*gram.shape[:2], len(columns)))
    for row, length_m in enumerate(settings.LENGTHS_M):
        nearness = np.exp(apart_m / -length_m)
        for column, fading_share in enumerate(settings.FADING_SHARES):
            # K = L L', by LAPACK itself, as SciPy's checks take longer than the work
            root, _ = dpotrf((1 - fading_share) * nearness + own[fading_share], lower=True)
            white, _ = dtrtrs(root, columns, lower=True)
            gram[row, column] = white.T @ white
            diagonals[row, column] = root.diagonal()
    return gram, 2 * np.log(diagonals).sum(axis=-1)
