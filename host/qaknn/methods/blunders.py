"""Mistakes in a survey that its own readings give away.

An import runs the quick check alone, and must not wait for scipy to load.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qaknn.core.names import listing
from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.path_loss import loss_per_exponent_db

_FEWEST_PLACES = 8  # with fewer, any pattern may be chance

# Twice the log of a likelihood ratio. Neighbouring RPs share their shadows, so they are worth
# fewer independent ones, and the bar is far above what chi-squared would ask.
_CONVINCING = 16.0
_MOST_INDEPENDENT_PLACES = 30
_FAR = 0.4  # of the survey's diagonal
_SEARCH_STEPS = 25  # along each side, in the search for where an AP really is

_BEYOND_CHANCE = 24  # readings that are exactly alike
_UNHEARD_DB = 5.0
_FALSE_ALARMS = 0.003  # for a whole survey
_APS_TO_TELL_TWINS = 6
_TWIN_SHARE = 0.25  # of the usual difference between a place and the one most like it
_NEIGHBOURS = 5
_MOST_PLACES = 2_000  # compared each with each
_CAPTURES_AT_ONCE = 500
_SAME_SPOT_M = 0.25
_MOST_NAMED = 5
_REDO = "If you may have stood elsewhere, survey {} again with --redo."


@dataclass(frozen=True)
class Blunder:
    kind: str  # cached-scan, swapped-axes, swapped-aps, misplaced-ap or wrong-rp
    names: tuple[str, ...]
    message: str


def find_blunders(survey: Survey) -> list[Blunder]:
    survey = rps_alone(survey)
    blunders = cached_scans((stay.place.name, stay.rssi_dbm) for stay in survey.stays)
    if len(survey.places) >= _FEWEST_PLACES:
        blunders += [*_wrong_aps(survey), *_wrong_rps(survey)]
    return blunders


def cached_scans(captures: Iterable[tuple[str, Array]]) -> list[Blunder]:
    """A phone or laptop that may not scan yet returns its last scan, wherever it is by then.

    Each capture is the name of its place, and its levels.
    """
    readings_by_scan: dict[bytes, Counter[str]] = {}
    for place, rssi_dbm in captures:
        scans = [row.tobytes() for row in rssi_dbm]
        for scan, count in Counter(scans).most_common(1):
            heard = np.isfinite(rssi_dbm[scans.index(scan)]).sum()
            if 2 * count > len(scans) and heard > 1:
                readings_by_scan.setdefault(scan, Counter())[place] += count * heard
    alike = [
        list(readings)
        for readings in readings_by_scan.values()
        if len(readings) > 1 and readings.total() >= _BEYOND_CHANCE
    ]
    if not alike:
        return []
    shown = "; ".join(map(listing, alike[:3]))
    more = f"; and {len(alike) - 3} more sets" if alike[3:] else ""
    message = (
        f"These places read exactly alike and hardly vary: {shown}{more}. The scanner was "
        "probably returning a cached scan, so survey them again."
    )
    return [Blunder("cached-scan", tuple(name for names in alike for name in names), message)]


# APs that are not where the site says


def _wrong_aps(survey: Survey) -> Iterator[Blunder]:
    well_heard = np.isfinite(survey.means_dbm).sum(axis=0) >= _FEWEST_PLACES
    columns = np.flatnonzero(np.isfinite(survey.ap_xyz[:, 0]) & well_heard).tolist()
    if not columns:
        return
    spots = survey.ap_xyz[columns, :2]
    names = [survey.aps[column] for column in columns]
    misfits = np.array([_misfit(survey, column, spots) for column in columns])  # by AP, then spot
    as_stated = misfits.diagonal()
    swap_gains = {
        (a, b): as_stated[a] + as_stated[b] - misfits[a, b] - misfits[b, a]
        for a, b in combinations(range(len(columns)), 2)
        if misfits[a, b] < as_stated[a] and misfits[b, a] < as_stated[b]
    }

    mirrored = [_misfit(survey, column, survey.ap_xyz[[column], 1::-1]) for column in columns]
    axes_gain = as_stated.sum() - np.sum(mirrored)
    if axes_gain > _CONVINCING and axes_gain >= max(swap_gains.values(), default=0) - 1e-6:
        as_likely = [pair for pair, gain in swap_gains.items() if np.isclose(gain, axes_gain)]
        other = "".join(f", or {names[a]} and {names[b]} have changed places" for a, b in as_likely)
        message = f"The RPs' x and y look swapped against the APs'{other}. Check site.toml."
        yield Blunder("swapped-axes", (), message)
        return

    swapped: set[int] = set()
    for a, b in sorted(swap_gains, key=lambda pair: -swap_gains[pair]):
        if swap_gains[a, b] > _CONVINCING and not swapped & {a, b}:
            swapped |= {a, b}
            message = f"{names[a]} and {names[b]} each peak at the other's position. Swap them."
            yield Blunder("swapped-aps", (names[a], names[b]), message)

    everything = np.concatenate([survey.xy, spots])
    low = everything.min(axis=0)
    high = everything.max(axis=0)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _SEARCH_STEPS).T), axis=-1).reshape(-1, 2)
    for index, (column, name, stated) in enumerate(zip(columns, names, spots, strict=True)):
        misfit = _misfit(survey, column, grid)
        peak = grid[misfit.argmin()]
        is_far = math.dist(peak, stated) > _FAR * math.dist(low, high)
        if is_far and as_stated[index] - misfit.min() > _CONVINCING and index not in swapped:
            message = (
                f"{name} is said to be at ({stated[0]:g}, {stated[1]:g}), but its signal "
                f"peaks near ({peak[0]:.1f}, {peak[1]:.1f}). Check its position in site.toml."
            )
            yield Blunder("misplaced-ap", (name,), message)


def _misfit(survey: Survey, column: int, spots: Array) -> Array:
    """How badly path loss explains the AP's levels, were it at each of these spots."""
    from scipy.spatial.distance import cdist

    heard = np.isfinite(survey.means_dbm[:, column])
    levels_dbm = survey.means_dbm[heard, column]
    rise_m = max(abs(survey.rise_m[column]), 0.5)
    distances_m = np.hypot(cdist(spots, survey.xy[heard]), rise_m)
    # r = C - n L, with L = 10 log10(d). Taking the means off r and L removes C.
    levels_db = levels_dbm - levels_dbm.mean()
    loss_db = loss_per_exponent_db(distances_m)
    loss_db -= loss_db.mean(axis=1, keepdims=True)
    # Least squares: n = -sum(L r) / sum(L^2), kept to what rooms have.
    exponent = (-loss_db @ levels_db / ((loss_db**2).sum(axis=1) + 1e-9)).clip(1, 6)
    # s^2 = mean((r + n L)^2), and 1 dB^2 more, so that no fit is perfect.
    variance_db2 = ((levels_db + exponent[:, None] * loss_db) ** 2).mean(axis=1) + 1
    # -2 ln(likelihood) = N ln(s^2) + a constant
    return min(heard.sum(), _MOST_INDEPENDENT_PLACES) * np.log(variance_db2)


# Captures that were taken somewhere other than their RP


def _wrong_rps(survey: Survey) -> list[Blunder]:
    twins = list(_taken_twice(survey))[:_MOST_NAMED] if len(survey.places) <= _MOST_PLACES else []
    named = {blunder.names[0] for blunder in twins}
    return twins + [blunder for blunder in _out_of_place(survey) if blunder.names[0] not in named]


def _out_of_place(survey: Survey) -> Iterator[Blunder]:
    """RPs whose levels the rest of the radio map cannot account for."""
    from scipy.special import chdtrc

    from qaknn.methods.radio_map.fitting import left_out_residuals

    residuals = left_out_residuals(survey)
    # chi^2 = sum(z^2), with each z cut at 3, and discounted where APs come and go.
    chi_squared = np.nansum(np.minimum(residuals**2, 9), axis=1) / (1 + 2 * survey.sparsity)
    degrees = np.isfinite(residuals).sum(axis=1).clip(1)
    # Bonferroni: p = P(chi^2 is this large) * the number of places
    chance = chdtrc(degrees, chi_squared) * len(survey.places)
    for index in np.argsort(chance)[:_MOST_NAMED]:
        if chance[index] < _FALSE_ALARMS:
            name = survey.places[index].name
            message = f"{name} reads unlike the RPs around it. {_REDO.format(name)}"
            yield Blunder("wrong-rp", (name,), message)


def _taken_twice(survey: Survey) -> Iterator[Blunder]:
    """Two captures at one spot agree far better than any two spots do, given enough APs to tell."""
    fingerprints = fingerprints_of(survey, survey.means_dbm, survey.chances > 0)
    between_places_db = _differences_db(fingerprints, fingerprints)
    np.fill_diagonal(between_places_db, np.inf)
    closest_db = between_places_db.min(axis=1)
    if np.isinf(closest_db).all():
        return
    twins_below_db = _TWIN_SHARE * np.median(closest_db[np.isfinite(closest_db)])
    oddness_db2 = _oddness_db2(survey, fingerprints)

    blamed = set()
    for index, to_places_db in _from_each_capture_db(survey, fingerprints):
        place = survey.places[index]
        to_own_db = to_places_db[index]
        to_places_db[index] = np.inf
        twin = int(to_places_db.argmin())
        if index in blamed or to_places_db[twin] >= twins_below_db:
            continue
        if len(survey.stays_by_place[place]) > 1:
            is_to_blame = to_own_db > 2 * to_places_db[twin]
        else:  # of two lone twins, the one that fits its neighbours worse
            is_to_blame = oddness_db2[index] >= oddness_db2[twin]
        if is_to_blame and np.hypot(*(survey.xy[index] - survey.xy[twin])) > _SAME_SPOT_M:
            blamed.add(index)
            other = survey.places[twin].name
            message = f"A capture of {place.name} reads just as {other} does. "
            yield Blunder("wrong-rp", (place.name, other), message + _REDO.format(place.name))


def _from_each_capture_db(survey: Survey, fingerprints: Array) -> Iterator[tuple[int, Array]]:
    """For each capture that fills a window: its place, and how it differs from every place."""
    whole = [
        (index, stay)
        for index, stays in enumerate(survey.stays_by_place.values())
        for stay in stays
        if len(stay.rssi_dbm) >= survey.window
    ]
    for start in range(0, len(whole), _CAPTURES_AT_ONCE):
        indices, stays = zip(*whole[start : start + _CAPTURES_AT_ONCE], strict=True)
        means_dbm = np.array([mean_heard(stay.rssi_dbm) for stay in stays])
        listened = np.array([stay.listened for stay in stays])
        differences_db = _differences_db(fingerprints_of(survey, means_dbm, listened), fingerprints)
        yield from zip(indices, differences_db, strict=True)


def _differences_db(first: Array, second: Array) -> Array:
    """Root mean square between each pair of fingerprints, over the APs that both listened for.

    It is infinite where those are too few to tell twins by.
    """
    squares_db2, shared = summed_squares_db2(first, second)
    return np.where(shared >= _APS_TO_TELL_TWINS, np.sqrt(squares_db2 / shared.clip(1)), np.inf)


def _oddness_db2(survey: Survey, fingerprints: Array) -> Array:
    """The mean square by which each place differs from the median of its neighbours."""
    from scipy.spatial import KDTree

    _, nearest = KDTree(survey.xy).query(survey.xy, _NEIGHBOURS + 1)
    around_dbm = fingerprints[nearest[:, 1:]]  # by place, neighbour and AP
    unasked = np.isnan(around_dbm).all(axis=1)
    usual_dbm = np.nanmedian(np.where(unasked[:, None], 0, around_dbm), axis=1)
    return mean_heard(np.where(unasked, np.nan, (fingerprints - usual_dbm) ** 2).T)


# Comparing places


def rps_alone(survey: Survey) -> Survey:
    """Without the pieces of walks, which have few scans each, and at which nobody can stand."""
    return survey.with_stays([stay for stay in survey.stays if stay.place.is_rp])


def fingerprints_of(survey: Survey, means_dbm: Array, listened: Array) -> Array:
    """Levels to compare: an unheard AP is put just below the weakest, and an unasked one is NaN."""
    silence_dbm = np.nanmin(survey.means_dbm) - _UNHEARD_DB
    return np.where(listened, np.nan_to_num(means_dbm, nan=silence_dbm), np.nan)


def summed_squares_db2(first: Array, second: Array) -> tuple[Array, Array]:
    """Between each pair of fingerprints: the sum over the APs that both have, and their number."""
    known_a = np.isfinite(first).astype(float)
    known_b = np.isfinite(second).astype(float)
    a = np.nan_to_num(first)
    b = np.nan_to_num(second)
    # sum((a - b)^2) = sum(a^2) - 2 sum(a b) + sum(b^2), as one product
    squares_db2 = np.hstack([a**2, -2 * a, known_a]) @ np.hstack([known_b, b, b**2]).T
    return squares_db2.clip(0), known_a @ known_b.T
