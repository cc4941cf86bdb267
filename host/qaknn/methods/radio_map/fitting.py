"""From a survey to the map: what each AP should read at each spot."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.quartiles import fenced_mean
from qaknn.methods.radio_map.field import Field, Shadowing, learn_shadowing
from qaknn.methods.radio_map.grid import Grid

_USUAL_HEIGHT_M = 1.0
_USUAL_SCAN_VARIANCE_DB2 = 9.0  # where the survey has too few scans to show its own
_DRIFT_DB2 = 1.0  # between two visits to the very same spot
_READINGS_TO_KNOW_AN_RP = 5
_RPS_TO_TELL_RANGE = 12


@dataclass(frozen=True)
class Map:
    """The first four have a row for each AP and a column for each spot."""

    level_dbm: Array
    variance_db2: Array
    heard_share: Array
    listened: Array  # whether the survey listened for the AP near the spot
    overlap: Array  # how far each two APs repeat each other, as two networks of one router do
    scan_variance_db2: float
    patchiness: float
    weakest_dbm: float
    any_level_dbm: float  # the mean over all places and APs
    any_level_db2: float


def fit_map(survey: Survey, grid: Grid) -> Map:
    readings, scan_db2 = survey.readings, _scan_variance_db2(survey)
    levels = np.array([fenced_mean(survey.scans_at(place)) for place in survey.places])
    fields = survey_fields(survey, levels, grid.spacing_m)
    shadowing = learn_shadowing(list(fields.values()), grid.spacing_m)
    shape, weakest_dbm = (len(survey.aps), len(grid.xy)), np.nanquantile(levels, 0.02)
    level_dbm = np.full(shape, weakest_dbm, np.float32)
    variance_db2 = np.full(shape, shadowing.variance_db2, np.float32)
    for (floor, ap), field in fields.items():
        spots = grid.floor == floor
        mean, variance_db2[ap, spots] = field.predict(grid.xy[spots], shadowing)
        level_dbm[ap, spots] = np.maximum(mean, weakest_dbm)
    any_level_db2 = float(max(np.nanvar(levels), shadowing.variance_db2))
    for floor in range(survey.floor_index.max() + 1):
        # On a floor where nobody listened for it, an AP may read anything.
        chances = survey.chances[survey.floor_index == floor]
        unknown = np.ix_(~chances.any(axis=0), grid.floor == floor)
        level_dbm[unknown] = np.nanmean(levels)
        variance_db2[unknown] = any_level_db2
    # On an RP itself even the rough part of the shadowing is known.
    known, rps = readings.T >= _READINGS_TO_KNOW_AN_RP, np.s_[:, grid.rps]
    sharp_db2 = _DRIFT_DB2 + survey.variances.T * (0.1 + 1 / readings.T.clip(1))
    np.copyto(level_dbm[rps], levels.T, where=known)
    np.copyto(variance_db2[rps], np.fmin(sharp_db2, variance_db2[rps]), where=known)
    return Map(
        level_dbm,
        variance_db2 + np.float32(_visit_variance_db2(survey)),
        *_hearing(survey, grid),
        _overlap(place_surprises(survey, fields, shadowing)),
        scan_db2,
        survey.patchiness,
        float(weakest_dbm),
        any_level_dbm=float(np.nanmean(levels)),
        any_level_db2=any_level_db2,
    )


def survey_fields(survey: Survey, levels: Array, spacing_m: float) -> dict[tuple[int, int], Field]:
    """By floor and AP. Only heard levels go in: a lost packet is not a weak signal."""
    height_m = _USUAL_HEIGHT_M if survey.wsta_height_m is None else survey.wsta_height_m
    aps, scan_db2, fields = survey.ap_xyz - (0, 0, height_m), _scan_variance_db2(survey), {}
    for floor in range(survey.floor_index.max() + 1):
        heard = (survey.floor_index == floor)[:, None] & (survey.readings > 0)
        for ap in np.flatnonzero(heard.any(axis=0)).tolist():
            rows = heard[:, ap]
            noise_db2 = scan_db2 / survey.readings[rows, ap]
            fields[floor, ap] = Field(
                survey.xy[rows], levels[rows, ap], noise_db2, aps[ap], spacing_m
            )
    return fields


def place_surprises(
    survey: Survey, fields: dict[tuple[int, int], Field], shadowing: Shadowing
) -> Array:
    """A row for each place and a column for each AP, with NaN where it was not heard."""
    surprises = np.full(survey.readings.shape, np.nan, np.float32)
    for (floor, ap), field in fields.items():
        heard = (survey.floor_index == floor) & (survey.readings[:, ap] > 0)
        surprises[heard, ap] = field.surprises(shadowing)
    return surprises


def _scan_variance_db2(survey: Survey) -> float:
    enough = survey.readings > 3
    if enough.sum() < 3:
        return _USUAL_SCAN_VARIANCE_DB2
    counts = survey.readings[enough]
    return float(np.mean(survey.variances[enough] * counts / (counts - 1)))


def _visit_variance_db2(survey: Survey) -> float:
    """How far a visit reads from the others at the same place: another day, heading or person."""
    squares = []
    for stays in survey.stays_by_place.values():
        if len(stays) > 1:
            means = np.array([mean_heard(stay.rssi_dbm) for stay in stays])
            steps = np.diff(means, axis=0)
            squares.append(steps[np.isfinite(steps)] ** 2 / 2)
    return float(np.concatenate([*squares, np.zeros(10)]).mean())  # a few repeats prove little


def _hearing(survey: Survey, grid: Grid) -> tuple[Array, Array]:
    """The share of scans that hear each AP, smoothed from the nearest RPs, and where it is known.

    An RP that did not listen for an AP stands in with that AP's usual share.
    """
    scans = np.array(
        [sum(len(s.rssi_dbm) for s in stays) for stays in survey.stays_by_place.values()]
    )
    asked = survey.chances > 0
    shares = survey.readings / survey.chances.clip(1)
    usual = shares.sum(axis=0) / asked.sum(axis=0).clip(1)
    measured = np.where(asked, shares, usual).astype(np.float32)
    share = np.zeros((len(grid.xy), len(survey.aps)), np.float32)
    listened = np.zeros(share.shape, bool)
    for floor in range(survey.floor_index.max() + 1):
        rps, spots = np.flatnonzero(survey.floor_index == floor), grid.floor == floor
        ranks = range(1, min(len(rps), _RPS_TO_TELL_RANGE) + 1)
        apart_m, nearest = KDTree(survey.xy[rps]).query(grid.xy[spots], ranks)
        weights = np.exp((apart_m[:, :1] - apart_m) / (0.3 * grid.spacing_m))
        weights *= scans[rps[nearest]].clip(max=4)
        weights /= weights.sum(axis=1, keepdims=True)
        pairs = zip(weights.T.astype(np.float32), nearest.T, strict=True)
        share[spots] = sum(weight[:, None] * measured[rps[rp]] for weight, rp in pairs)
        listened[spots] = asked[rps[nearest[:, 0]]]
    return np.ascontiguousarray(share.T.clip(0, 1)), np.ascontiguousarray(listened.T)


def _overlap(surprises: Array) -> Array:
    """The squared correlation of two APs' surprises, less what chance would give."""
    heard, values = np.isfinite(surprises).astype(np.float32), np.nan_to_num(surprises)
    shared, power = heard.T @ heard, (values**2).T @ heard
    squared = (values.T @ values) ** 2 / (power * power.T + 1e-9)
    overlap = np.maximum(squared - 4 / np.maximum(shared - 1, 1), 0)
    np.fill_diagonal(overlap, 1)
    return overlap
