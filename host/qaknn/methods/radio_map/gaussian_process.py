"""Each AP's level over each floor: a Gaussian process with the prior of propagation.py."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import clusters
from qaknn.methods.radio_map.propagation import (
    Field,
    Hyperparameters,
    Knots,
    learn_hyperparameters,
    path_loss_db,
)

_SOURCES_ACROSS = 17  # positions that are tried for an AP, each way
_MOST_KNOTS = 400  # the cost of a Gaussian process is cubic in these
_MOST_KNOTS_ON_A_FLOOR = 2_000  # of all APs together, for the memory they take
_MOST_VARIANCE_SPOTS = 1_500  # the variance is dear and smooth, so other spots take the nearest's


@dataclass(frozen=True)
class Prediction:
    field: Field
    trend: Array
    mean_dbm: Array
    variance_db2: Array  # of this AP alone
    trend_error_db: Array  # its dB for one sigma along each axis of theta, in two rows


class Posterior:
    """A field given its knots. Variances are in units of sigma^2, unless a name says decibels."""

    def __init__(self, field: Field, shared: Hyperparameters) -> None:
        knots = field.knots
        self._field = field
        self._shared = shared
        self._basis = field.knots_basis
        if field.is_placed:
            self._trend = shared.trend
            self._own_trend = shared.ap_spreads**2
        else:
            self._trend = np.array([knots.level_dbm.mean(), settings.EXPONENT])
            self._own_trend = np.square(settings.AP_SPREADS[-1])
        # K = shadowing + diag(fading + noise) + H diag(tau^2) H' = L L'
        covariance = shared.shadowing(knots.xy, knots.xy)
        covariance += np.diag(knots.own_variance(shared.fading_share, shared.variance_db2))
        covariance += (self._basis * self._own_trend) @ self._basis.T
        root = cholesky(covariance, lower=True, check_finite=False)
        self._whiten = dtrtri(root, lower=1)[0] if len(root) else root
        # alpha = K^-1 (y - H theta)
        white_db = self._whiten @ (knots.level_dbm - self._basis @ self._trend)
        self._alpha = self._whiten.T @ white_db

    def trend(self) -> Array:
        """This AP's own level and exponent: theta + diag(tau^2) H' alpha."""
        return self._trend + self._own_trend * (self._basis.T @ self._alpha)

    def mean_dbm(self, xy: Array, shadowing: Array) -> Array:
        """`shadowing` is the covariance of all of the floor's knots with these spots."""
        alpha = np.zeros(len(shadowing), np.float32)
        alpha[self._field.knots.index] = self._alpha
        return self._field.basis(xy) @ self.trend() + alpha @ shadowing

    def uncertainty(self, xy: Array, shadowing: Array) -> tuple[Array, Array]:
        """The AP's own variance in dB^2, and its dB for one sigma along each axis of theta."""
        # var = k(x, x) - |L^-1 k|^2
        basis = self._field.basis(xy)
        through_trend = ((self._basis * self._own_trend) @ basis.T).astype(np.float32)
        across = self._whiten.astype(np.float32) @ (
            shadowing[self._field.knots.index] + through_trend
        )
        variance = 1 + basis**2 @ self._own_trend - np.einsum("ks,ks->s", across, across)
        if not self._field.is_placed:
            return self._shared.variance_db2 * variance, np.zeros((len(xy), 2))
        # theta is not certain either: it adds r' cov(theta) r, with r = h - H' K^-1 k
        rest = basis - across.T @ (self._whiten @ self._basis)
        root = np.linalg.cholesky(self._shared.trend_covariance)
        return self._shared.variance_db2 * variance, rest @ root

    def left_out(self) -> tuple[Array, Array]:
        """How far each knot is from what the others predict, and the spread of that, in dB."""
        precision = (self._whiten**2).sum(axis=0)  # the diagonal of K^-1
        return self._alpha / precision, np.sqrt(self._shared.variance_db2 / precision)


class Fields:
    """All the fields of a survey, fitted together."""

    def __init__(
        self, survey: Survey, levels_dbm: Array, scan_variance_db2: float, spacing_m: float
    ) -> None:
        """`levels_dbm` has a row for each place. NaN is left out: a lost packet is not weak."""
        self._survey = survey
        self.reference_m = _reference_m(survey)
        self.knot_of_place = np.zeros(len(survey.places), int)  # among those of its floor
        self.knots_xy: list[Array] = []
        self.fields: list[Field] = []
        noise_db2 = scan_variance_db2 / survey.readings.clip(1)
        scatter_db2 = settings.PRIOR_PLACES * settings.SHADOWING_DB**2
        freedom = settings.PRIOR_PLACES
        for floor in range(len(survey.floors)):
            rows = survey.floor_index == floor
            knot, xy, by_ap = _pooled(survey.xy[rows], levels_dbm[rows], noise_db2[rows])
            self.knot_of_place[rows] = knot
            self.knots_xy.append(xy)
            for ap, knots in enumerate(by_ap):
                if len(knots.xy):
                    field, misfit_db2 = self._field(floor, ap, knots, spacing_m)
                    self.fields.append(field)
                    scatter_db2 += misfit_db2
                    freedom += max(len(knots.xy) - 2, 0)
        self._first_guess_db2 = scatter_db2 / freedom
        self.shared = self._learn()

    def add_unheard(self, is_covered: Sequence[bool]) -> None:
        """A placed AP follows the trend, unless a floor's whole survey never heard it."""
        survey = self._survey
        heard = {(field.floor, field.ap) for field in self.fields}
        no_knots = Knots(np.empty(0, int), np.empty((0, 2)), *np.empty((3, 0)))
        for floor, covered in enumerate(is_covered):
            is_silent = covered & survey.chances[survey.floor_index == floor].any(axis=0)
            for ap in np.flatnonzero(np.isfinite(survey.ap_xyz[:, 0]) & ~is_silent).tolist():
                if (floor, ap) in heard:
                    continue
                if survey.is_placed(ap, floor):
                    self.fields.append(self._field(floor, ap, no_knots, 0)[0])
                else:
                    self.fields.append(self._through_floors(floor, ap, no_knots))

    def _learn(self) -> Hyperparameters:
        is_of_tags = self._survey.is_of_tags
        level_1m_dbm = settings.TAG_AT_1_M_DBM if is_of_tags else settings.LEVEL_AT_1_M_DBM
        usual_dbm = level_1m_dbm - 10 * settings.EXPONENT * np.log10(self.reference_m)
        return learn_hyperparameters(self.fields, usual_dbm, self._first_guess_db2)

    def _field(self, floor: int, ap: int, knots: Knots, spacing_m: float) -> tuple[Field, float]:
        survey = self._survey
        height_m = settings.WSTA_HEIGHT_M if survey.wsta_height_m is None else survey.wsta_height_m
        x, y, z = survey.ap_xyz[ap]
        rise_m = settings.UNKNOWN_RISE_M if np.isnan(z) else abs(z - height_m)
        stated = np.array([x, y, max(rise_m, settings.LEAST_RISE_M)])
        source, misfit_db2 = _likeliest_source(knots, stated, spacing_m)
        is_placed = survey.is_placed(ap, floor) and np.array_equal(source, stated)
        if is_placed:
            reference_loss_db = 10 * np.log10(self.reference_m)
        else:
            reference_loss_db = path_loss_db(knots.xy, source[None]).mean()
        return Field(floor, ap, knots, source, is_placed, reference_loss_db), misfit_db2

    def _through_floors(self, floor: int, ap: int, knots: Knots) -> Field:
        """Of an AP that is on another floor."""
        survey = self._survey
        here = survey.floors[floor]
        there = survey.ap_floors[ap] if survey.ap_floors else None
        apart = abs(here - there) if isinstance(here, int) and isinstance(there, int) else 1
        source = np.array([*survey.ap_xyz[ap, :2], apart * settings.STOREY_M])
        loss_db = apart**0.5 * settings.FLOOR_LOSS_DB  # each further floor takes less
        reference_loss_db = 10 * np.log10(self.reference_m) - loss_db / settings.EXPONENT
        return Field(floor, ap, knots, source, True, reference_loss_db)

    def remove_common_offsets(self) -> None:
        """Take out what moved all levels of a capture together, such as a body or a low battery."""
        residuals_db = self._left_out()[0]
        heard = [np.isfinite(floor).sum(axis=1) for floor in residuals_db]
        totals_db = [np.nansum(floor, axis=1) for floor in residuals_db]
        # c is the mean product of two APs' residuals at one knot, and v the mean square of one.
        counts = np.concatenate(heard)
        squares_db2 = sum(float(np.nansum(floor**2)) for floor in residuals_db)
        products_db2 = float((np.concatenate(totals_db) ** 2).sum()) - squares_db2
        if products_db2 <= 0 or counts.max() < 2:
            return
        common_db2 = products_db2 / (counts * (counts - 1)).sum()
        own_db2 = max(squares_db2 / counts.sum() - common_db2, common_db2)
        for number, field in enumerate(self.fields):
            knots = field.knots
            # offset = c sum(residuals) / (n c + v - c)
            total_db = totals_db[field.floor][knots.index]
            offset_db = (
                common_db2 * total_db / (heard[field.floor][knots.index] * common_db2 + own_db2)
            )
            corrected = replace(knots, level_dbm=knots.level_dbm - offset_db)
            self.fields[number] = replace(field, knots=corrected)
        self.shared = self._learn()

    def standardised_residuals(self) -> list[Array]:
        """For each floor, knot and AP: how far it is from what the others predict, in sigmas."""
        return [residual / spread for residual, spread in zip(*self._left_out(), strict=True)]

    def _left_out(self) -> tuple[list[Array], list[Array]]:
        shapes = [(len(xy), len(self._survey.aps)) for xy in self.knots_xy]
        residuals_db = [np.full(shape, np.nan, np.float32) for shape in shapes]
        spreads_db = [np.ones(shape, np.float32) for shape in shapes]
        for field in self.fields:
            cells = field.knots.index, field.ap
            found = Posterior(field, self.shared).left_out()
            residuals_db[field.floor][cells], spreads_db[field.floor][cells] = found
        return residuals_db, spreads_db

    def predictions(self, floor: int, xy: Array) -> Iterator[Prediction]:
        """Of each field of that floor, at these spots."""
        shadowing = self.shared.shadowing(self.knots_xy[floor], xy).astype(np.float32)
        stride = -(-len(xy) // _MOST_VARIANCE_SPOTS)
        _, nearest = KDTree(xy[::stride]).query(xy)
        some_shadowing = np.ascontiguousarray(shadowing[:, ::stride])
        for field in self.fields:
            if field.floor == floor:
                posterior = Posterior(field, self.shared)
                variance_db2, trend_error_db = posterior.uncertainty(xy[::stride], some_shadowing)
                yield Prediction(
                    field=field,
                    trend=posterior.trend(),
                    mean_dbm=posterior.mean_dbm(xy, shadowing),
                    variance_db2=variance_db2[nearest],
                    trend_error_db=trend_error_db[nearest].T,
                )


def _reference_m(survey: Survey) -> float:
    """The usual distance to an AP. There its level and its exponent are nearly independent."""
    xy = survey.xy if len(survey.xy) else survey.ap_xyz[:, :2]
    distances_m = survey.ap_distances_m(xy[:: -(-len(xy) // _MOST_KNOTS)])
    known_m = distances_m[np.isfinite(distances_m)] + settings.LEAST_RISE_M
    return float(np.exp(np.log(known_m).mean())) if len(known_m) else 1.0


def _pooled(xy: Array, levels_dbm: Array, noise_db2: Array) -> tuple[Array, Array, list[Knots]]:
    """The knot of each place, the knots' positions, and each AP's knots."""
    draw = clusters(xy, settings.SAME_FADING_M)
    heard = np.isfinite(levels_dbm)
    xy, levels_dbm, noise_db2, counts = _means(draw, xy, levels_dbm, noise_db2, heard)
    knot = np.arange(len(xy))
    side_m = settings.SAME_FADING_M
    while _too_many(knot, counts > 0):
        side_m *= 1.15
        knot = np.unique((xy - xy.min(axis=0)) // side_m @ (1e6, 1), return_inverse=True)[1]
    xy, levels_dbm, noise_db2, draws = _means(knot, xy, levels_dbm, noise_db2, counts > 0)
    by_ap = []
    for ap in range(draws.shape[1]):
        at = np.flatnonzero(draws[:, ap])
        by_ap.append(Knots(at, xy[at], levels_dbm[at, ap], draws[at, ap], noise_db2[at, ap]))
    return knot[draw], xy, by_ap


def _members(group: Array) -> csr_array:
    shape = group.max(initial=-1) + 1, len(group)
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape)


def _means(
    group: Array, xy: Array, levels_dbm: Array, noise_db2: Array, heard: Array
) -> tuple[Array, Array, Array, Array]:
    """Of each group: its position, its levels and their noise, and how many heard each AP."""
    members = _members(group)
    counts = members @ heard
    return (
        members @ xy / members.sum(axis=1)[:, None],
        members @ np.where(heard, levels_dbm, 0) / counts.clip(1),
        members @ np.where(heard, noise_db2, 0) / counts.clip(1) ** 2,
        counts,
    )


def _too_many(knot: Array, heard: Array) -> bool:
    if not len(knot) or knot.max() < _MOST_KNOTS:
        return False
    if knot.max() >= _MOST_KNOTS_ON_A_FLOOR:
        return True
    knots_of_each_ap = np.count_nonzero(_members(knot) @ heard, axis=0)
    return bool(np.quantile(knots_of_each_ap, 0.9) > _MOST_KNOTS)  # a few may have more


def _likeliest_source(knots: Knots, stated: Array, spacing_m: float) -> tuple[Array, float]:
    """The AP's stated spot, unless the levels say otherwise, and their misfit about its trend."""
    if not len(knots.xy):
        return stated, 0.0
    is_stated = bool(np.isfinite(stated[0]))
    margin_m = settings.REACH_SPACINGS * spacing_m
    spots = lattice(knots.xy, _SOURCES_ACROSS, margin_m)
    rise_m = stated[2] if is_stated else max(stated[2], spacing_m)
    sources = np.column_stack([spots, np.full(len(spots), rise_m)])
    sources = np.vstack([stated, sources]) if is_stated else sources
    loss_db = path_loss_db(knots.xy, sources)
    loss_db -= loss_db.mean(axis=0)
    levels_db = knots.level_dbm - knots.level_dbm.mean()
    # Ridge regression: minimise |y + n loss|^2 + pull (n - usual n)^2
    pull = settings.AP_SPREADS[-1][1] ** -2
    exponent = (pull * settings.EXPONENT - levels_db @ loss_db) / (pull + (loss_db**2).sum(axis=0))
    exponent = exponent.clip(0)
    misfit_db2 = ((levels_db[:, None] + exponent * loss_db) ** 2).sum(axis=0)
    misfit_db2 += pull * (exponent - settings.EXPONENT) ** 2
    # -2 log likelihood = n log(misfit), with 1 dB^2 for each place so that none is perfect
    places = len(knots.xy)
    cost = min(places, settings.MOST_INDEPENDENT_PLACES) * np.log(misfit_db2 + places)
    cost[0] -= settings.TRUST_IN_POSITION * is_stated
    return sources[cost.argmin()], float(misfit_db2[cost.argmin()])


def lattice(xy: Array, across: int, margin_m: float) -> Array:
    """Points spread evenly over the rectangle round these."""
    axes = np.linspace(xy.min(axis=0) - margin_m, xy.max(axis=0) + margin_m, across)
    points = np.empty((across, across, 2))
    points[..., 0] = axes[:, 0]
    points[..., 1] = axes[:, 1:]
    return points.reshape(-1, 2)
