"""From a survey to the map: what each AP should read at each spot."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import ndtr

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Place, Stay, Survey, xy_of
from qaknn.methods.features import fenced_mean
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.gaussian_process import Fields, Prediction
from qaknn.methods.radio_map.grid import Grid, rp_spacing_m


@dataclass(frozen=True)
class Map:
    """The first four have a row for each AP and a column for each spot."""

    level_dbm: Array
    variance_db2: Array
    heard_share: Array
    listened: Array  # whether the survey listened for the AP near the spot
    trend_error_db: Array  # two more, for the uncertainty of all APs' trend, or none if slight
    usable: Array  # whether the map knows anything of each AP
    overlap: Array  # how far each two APs repeat each other, as two networks of one router do
    level_1m_dbm: Array  # of each AP's trend, where its position is known
    exponent: Array
    places_heard: Array  # at how many places the survey heard each AP
    average_s: Array  # of the means that each receiver reports, or empty if the APs are none
    shadowing_db2: float
    typical_variance_db2: float  # of the map, between the RPs
    surveyed_variance_db2: float  # what that would be with every RP captured
    scan_variance_db2: float
    sparsity: float  # how often a place that listened for an AP did not hear it
    weakest_dbm: float
    any_level_dbm: float  # the mean over all places and APs
    any_level_db2: float

    @property
    def is_unsurveyed(self) -> bool:
        """Whether the trend of all APs is still a guess."""
        return len(self.trend_error_db) > 0

    @property
    def is_of_tags(self) -> bool:
        return len(self.average_s) > 0


def with_walks_pooled(survey: Survey) -> Survey:
    """One stay for each small cell that the walks went through, however often they did."""
    stays = [stay for stay in survey.stays if stay.xy is None]
    alike: dict[tuple[object, bytes], list[Stay]] = {}
    for stay in survey.stays:
        if stay.xy is not None:
            alike.setdefault((stay.place.floor, stay.listened.tobytes()), []).append(stay)
    for pieces in alike.values():
        xy = np.concatenate([piece.xy for piece in pieces if piece.xy is not None])
        rssi_dbm = np.concatenate([piece.rssi_dbm for piece in pieces])
        _, cell = np.unique(xy // settings.WALK_CELL_M, axis=0, return_inverse=True)
        for rows in np.split(cell.argsort(kind="stable"), np.bincount(cell).cumsum()[:-1]):
            x, y = xy[rows].mean(axis=0).tolist()
            place = Place(f"cell {len(stays)}", x, y, pieces[0].place.floor, is_rp=False)
            stays.append(replace(pieces[0], place=place, rssi_dbm=rssi_dbm[rows], xy=xy[rows]))
    return survey.with_stays(stays) if alike else survey


def with_tags_alike(survey: Survey) -> Survey:
    """As if the tag that was captured most had been at every place.

    Each tag's offset b is fitted with the trend: level = c(receiver) - n loss + b(tag).
    """
    tags = [tag for tag, _ in Counter(stay.wsta for stay in survey.stays).most_common()]
    if not survey.is_of_tags or len(tags) < 2:
        return survey
    levels_dbm = np.array([mean_heard(stay.rssi_dbm) for stay in survey.stays])
    apart_m = survey.ap_distances_m(xy_of(stay.place for stay in survey.stays))
    loss_db = 10 * np.log10(np.hypot(apart_m, settings.UNKNOWN_RISE_M))
    floors = [survey.floors.index(stay.place.floor) for stay in survey.stays]
    is_placed = [[survey.is_placed(ap, floor) for ap in range(len(survey.aps))] for floor in floors]
    stays, aps = np.nonzero(np.isfinite(levels_dbm) & is_placed)
    tag = np.array([tags.index(stay.wsta) for stay in survey.stays])
    terms = [np.eye(len(survey.aps))[aps], -loss_db[stays, aps], np.eye(len(tags))[tag[stays], 1:]]
    solution = np.linalg.lstsq(np.column_stack(terms), levels_dbm[stays, aps])[0]
    offsets_db = np.append(0, solution[len(survey.aps) + 1 :])[tag].tolist()
    pairs = zip(survey.stays, offsets_db, strict=True)
    return survey.with_stays([replace(stay, rssi_dbm=stay.rssi_dbm - db) for stay, db in pairs])


def fit_map(survey: Survey, grid: Grid) -> Map:
    scan_variance_db2 = _scan_variance_db2(survey)
    levels_dbm = survey.by_place([fenced_mean(survey.scans_at(place)) for place in survey.places])
    heard_share, listened, is_near = _hearing(survey, grid)
    usual_share = 1.0  # of the scans that hear an AP in range
    if survey.is_of_tags and survey.hears_anything:
        usual_share = float(_heard_shares(survey)[survey.readings > 0].mean())
    fields = Fields(survey, levels_dbm, scan_variance_db2, grid.spacing_m)
    fields.add_unheard(
        is_covered=[is_near[grid.floor == f].all() for f in range(len(survey.floors))]
    )
    fields.remove_common_offsets()
    shared = fields.shared
    weakest_dbm = settings.SENSITIVITY_DBM
    any_level_dbm = float(shared.trend[0])
    any_level_db2 = shared.variance_db2 + settings.LEVEL_SPREAD_DB**2
    if survey.hears_anything:
        if not survey.is_of_tags:  # whose few captures may all be close to receivers
            weakest_dbm = float(np.nanquantile(levels_dbm, settings.WEAKEST_QUANTILE))
        any_level_dbm = float(np.nanmean(levels_dbm))
        any_level_db2 = max(float(np.nanvar(levels_dbm)), shared.variance_db2)

    # With no field, an AP is out of range where it was listened for, and unknown elsewhere.
    level_dbm = np.where(listened, weakest_dbm, any_level_dbm).astype(np.float32)
    variance_db2 = np.where(listened, shared.variance_db2, any_level_db2).astype(np.float32)
    trend_error_db = np.zeros((2, *level_dbm.shape), np.float32)
    level_1m_dbm = np.full(len(survey.aps), np.nan, np.float32)
    exponent = level_1m_dbm.copy()
    usable = np.zeros(len(survey.aps), bool)
    for floor in range(len(survey.floors)):
        spots = np.flatnonzero(grid.floor == floor)
        for prediction in fields.predictions(floor, grid.xy[spots]):
            field = prediction.field
            trend = prediction.trend
            level_dbm[field.ap][spots] = prediction.mean_dbm
            variance_db2[field.ap][spots] = prediction.variance_db2
            usable[field.ap] = True
            if field.is_placed:
                trend_error_db[:, field.ap, spots] = prediction.trend_error_db
                far = ~is_near[spots]
                heard_share[field.ap, spots[far]] = usual_share * _chance_in_range(prediction)[far]
                listened[field.ap, spots[far]] = True
            if survey.is_placed(field.ap, floor) or len(survey.floors) == 1:
                level_1m_dbm[field.ap] = trend[0] + trend[1] * field.reference_loss_db
                exponent[field.ap] = trend[1]
    trend_db2 = np.square(trend_error_db).sum(axis=0)
    if trend_db2[:, grid.inside].mean() < settings.SLIGHT_TREND_ERROR_SHARE * shared.variance_db2:
        variance_db2 += trend_db2
        trend_error_db = trend_error_db[:0].copy()
    # What is heard at all is heard above the receiver's limit.
    inside_dbm = level_dbm[:, grid.inside]
    np.maximum(inside_dbm, weakest_dbm, out=inside_dbm, where=is_near[grid.inside])
    level_dbm = level_dbm.clip(min(weakest_dbm, settings.SENSITIVITY_DBM))
    _sharpen_rps(survey, grid, levels_dbm, level_dbm[:, grid.rps], variance_db2[:, grid.rps])
    fading_db2 = settings.WALKED_FADING_SHARE * _walked_share(survey) * scan_variance_db2
    lasting_db2 = _recapture_variance_db2(survey) + fading_db2
    variance_db2 += np.float32(lasting_db2)
    beyond = heard_share[:, grid.outside]
    beyond += settings.HEARD_ANYWHERE * (
        heard_share[:, grid.inside].mean(1, keepdims=True) - beyond
    )
    cells = np.s_[:, : len(grid.cells)]
    receivers = survey.receivers if survey.is_of_tags else ()
    return Map(
        level_dbm=level_dbm,
        variance_db2=variance_db2,
        heard_share=heard_share,
        listened=listened,
        trend_error_db=trend_error_db,
        usable=usable,
        overlap=_overlap(np.concatenate(fields.standardised_residuals())),
        level_1m_dbm=level_1m_dbm,
        exponent=exponent,
        places_heard=np.isfinite(levels_dbm).sum(axis=0),
        average_s=np.array([each.average_s for each in receivers if each]),
        shadowing_db2=shared.variance_db2,
        typical_variance_db2=float(np.average(variance_db2[cells], weights=heard_share[cells])),
        surveyed_variance_db2=shared.variance_between_db2(grid.spacing_m) + lasting_db2,
        scan_variance_db2=scan_variance_db2 - fading_db2,
        sparsity=survey.sparsity,
        weakest_dbm=weakest_dbm,
        any_level_dbm=any_level_dbm,
        any_level_db2=any_level_db2,
    )


def left_out_residuals(survey: Survey) -> Array:
    """For each place and AP: how far it is from what the others predict, in sigmas, or NaN."""
    fields = Fields(survey, survey.means_dbm, _scan_variance_db2(survey), rp_spacing_m(survey))
    residuals = np.empty(survey.readings.shape, np.float32)
    for floor, by_knot in enumerate(fields.standardised_residuals()):
        rows = survey.floor_index == floor
        residuals[rows] = by_knot[fields.knot_of_place[rows]]
    return np.where(survey.readings > 0, residuals, np.nan)


def _sharpen_rps(
    survey: Survey, grid: Grid, levels_dbm: Array, rp_level_dbm: Array, rp_variance_db2: Array
) -> None:
    """On an RP itself even the fading is known, which keeps QA-kNN's exactness there."""
    readings = survey.readings[grid.places].T
    known = readings >= settings.ENOUGH_READINGS
    share = settings.RECAPTURE_SHARE_OF_NOISE + 1 / readings.clip(1)
    recapture_db2 = settings.RECAPTURE_DB2 + share * survey.variances[grid.places].T
    np.copyto(rp_level_dbm, levels_dbm[grid.places].T, where=known)
    np.copyto(rp_variance_db2, np.fmin(recapture_db2, rp_variance_db2), where=known)


def _scan_variance_db2(survey: Survey) -> float:
    enough = survey.readings >= settings.ENOUGH_READINGS
    if enough.sum() < 3:
        return settings.SCAN_VARIANCE_DB2
    counts = survey.readings[enough]
    return float(np.mean(survey.variances[enough] * counts / (counts - 1)))


def _walked_share(survey: Survey) -> float:
    """Of the readings that show the scans' variance. Part of theirs is fading, and not noise."""
    enough = (survey.readings >= settings.ENOUGH_READINGS).sum(axis=1)
    is_walked = np.array([not place.is_rp for place in survey.places], bool)
    return float(enough[is_walked].sum() / max(enough.sum(), 1))


def _recapture_variance_db2(survey: Survey) -> float:
    """How far a capture reads from the others at the same place: another day, heading or person."""
    squares_db2 = [np.zeros(settings.PRIOR_PLACES)]
    for stays in survey.stays_by_place.values():
        if len(stays) > 1:
            steps_db = np.diff([mean_heard(stay.rssi_dbm) for stay in stays], axis=0)
            squares_db2.append(steps_db[np.isfinite(steps_db)] ** 2 / 2)
    return float(np.concatenate(squares_db2).mean())


def _chance_in_range(prediction: Prediction) -> Array:
    variance_db2 = prediction.variance_db2 + np.square(prediction.trend_error_db).sum(axis=0)
    return ndtr((prediction.mean_dbm - settings.SENSITIVITY_DBM) / np.sqrt(variance_db2))


def _heard_shares(survey: Survey) -> Array:
    """For each place and AP, of the scans that listened for it."""
    shares = survey.readings / survey.chances.clip(1)
    if survey.is_of_tags:  # a capture does not say whose turn it was, so the best sets the pace
        shares /= shares.max(axis=1, keepdims=True, initial=1e-9)
    return shares


def _hearing(survey: Survey, grid: Grid) -> tuple[Array, Array, Array]:
    """The share of scans that hear each AP, where that is known, and the spots near any place.

    A place that did not listen for an AP stands in with that AP's usual share.
    """
    scans = survey.chances.max(axis=1)
    asked = survey.chances > 0
    shares = _heard_shares(survey)
    usual = shares.sum(axis=0) / asked.sum(axis=0).clip(1)
    measured = np.where(asked, shares, usual).astype(np.float32)
    share = np.ones((len(grid.xy), len(survey.aps)), np.float32)
    listened = np.zeros(share.shape, bool)
    is_near = np.zeros(len(grid.xy), bool)
    reach_m = max(settings.REACH_SPACINGS * grid.spacing_m, settings.OUTSIDE_M)
    for floor in np.unique(survey.floor_index):
        places = np.flatnonzero(survey.floor_index == floor)
        spots = grid.floor == floor
        ranks = range(1, min(len(places), settings.NEIGHBOURS) + 1)
        apart_m, nearest = KDTree(survey.xy[places]).query(grid.xy[spots], ranks)
        # The nearest counts most, as a wall ends a range abruptly.
        weights = softmax(-apart_m * settings.CELLS_PER_SPACING / grid.spacing_m, axis=1)
        weights *= scans[places[nearest]].clip(max=settings.ENOUGH_READINGS)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, weights.size + 1, len(ranks))
        mixing = (weights.ravel().astype(np.float32), places[nearest].ravel(), starts)
        share[spots] = csr_array(mixing, (len(weights), len(measured))) @ measured
        listened[spots] = asked[places[nearest[:, 0]]]
        is_near[spots] = apart_m[:, 0] <= reach_m
        is_near[grid.outside] |= (
            spots[grid.outside] & is_near[grid.inside][spots[grid.inside]].all()
        )
    return np.ascontiguousarray(share.T.clip(0, 1)), np.ascontiguousarray(listened.T), is_near


def _overlap(residuals: Array) -> Array:
    """The squared correlation of two APs' residuals, less what chance would give."""
    heard = np.isfinite(residuals).astype(np.float32)
    values = np.nan_to_num(residuals)
    shared_knots = heard.T @ heard
    power = (values**2).T @ heard
    r_squared = (values.T @ values) ** 2 / (power * power.T + 1e-9)
    overlap = np.maximum(r_squared - settings.MOST_BY_CHANCE / np.maximum(shared_knots - 1, 1), 0)
    np.fill_diagonal(overlap, 1)
    return overlap
