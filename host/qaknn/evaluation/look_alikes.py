"""Places that are far apart, yet that the APs can hardly tell apart."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.methods.radio_map.grid import rp_spacing_m

_MOST_PAIRS = 8
_PLACES_AT_ONCE = 64  # each is compared with all later ones
_UNHEARD_DB = 5.0
_APART_SPACINGS = 1.5  # neighbours are meant to look alike


@dataclass(frozen=True)
class LookAlike:
    first: Place
    second: Place
    apart_m: float
    difference_db: float  # root mean square, over the APs that both asked for and either hears


def rps_alone(survey: Survey) -> Survey:
    """Without the pieces of walks, which have few scans each, and at which nobody can stand."""
    return survey.with_stays([stay for stay in survey.stays if stay.place.is_rp])


def fingerprints(survey: Survey, means_dbm: Array, listened: Array) -> Array:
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


def find_look_alikes(survey: Survey) -> list[LookAlike]:
    """The most alike first."""
    survey = rps_alone(survey)
    if len(survey.places) < 3:
        return []
    least_apart_m = _APART_SPACINGS * rp_spacing_m(survey)
    listened = survey.chances > 0
    prints = fingerprints(survey, survey.means_dbm, listened)
    silent = (listened & (survey.readings == 0)).astype(float)
    asked = listened.sum(axis=1)
    pairs = []
    for start in range(0, len(prints), _PLACES_AT_ONCE):
        some = slice(start, start + _PLACES_AT_ONCE)
        squares_db2, shared = summed_squares_db2(prints[some], prints[start:])
        # Rounded, so that pairs that are equally alike on paper tie here, and the earlier wins.
        means_db2 = squares_db2.round(6) / (shared - silent[some] @ silent[start:].T).clip(1)
        apart_m = cdist(survey.xy[some], survey.xy[start:])
        # Agreeing on under half of their APs says little: shared >= (a + b - shared) / 2
        comparable = 3 * shared >= asked[some, None] + asked[start:]
        means_db2[~np.triu(comparable & (apart_m > least_apart_m))] = np.inf
        for row, best in enumerate(means_db2.argmin(axis=1).tolist()):
            if math.isfinite(mean_db2 := means_db2[row, best]):
                ends = survey.places[start + row], survey.places[start + best]
                pairs.append(LookAlike(*ends, float(apart_m[row, best]), math.sqrt(mean_db2)))
    return sorted(pairs, key=lambda pair: pair.difference_db)[:_MOST_PAIRS]
