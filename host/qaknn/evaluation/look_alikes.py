"""Places that are far apart, yet that the APs can hardly tell apart."""

from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.methods.radio_map.grid import rp_spacing_m

_MOST_PAIRS = 8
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


def find_look_alikes(survey: Survey) -> list[LookAlike]:
    """The most alike first."""
    survey = rps_alone(survey)
    if len(survey.places) < 3:
        return []
    least_apart_m = _APART_SPACINGS * rp_spacing_m(survey)
    listened = survey.chances > 0
    heard = survey.readings > 0
    prints = fingerprints(survey, survey.means_dbm, listened)
    pairs = []
    for index, place in enumerate(survey.places[:-1]):
        later = slice(index + 1, None)
        apart_m = np.hypot(*(survey.xy[later] - survey.xy[index]).T)
        both_listened = listened[later] & listened[index]
        compared = (both_listened & (heard[later] | heard[index])).sum(axis=1)
        # rms = sqrt(sum((a - b)^2) / n)
        squares_db2 = ((prints[later] - prints[index]) ** 2).sum(axis=1, where=both_listened)
        difference_db = np.sqrt(squares_db2 / compared.clip(1))
        # Agreeing on a few of their APs says little about two places.
        either_listened = listened[later] | listened[index]
        comparable = 2 * both_listened.sum(axis=1) >= either_listened.sum(axis=1)
        candidates = np.flatnonzero(comparable & (apart_m > least_apart_m))
        if len(candidates):
            best = candidates[difference_db[candidates].argmin()]
            other = survey.places[index + 1 + best]
            pairs.append(LookAlike(place, other, float(apart_m[best]), float(difference_db[best])))
    return sorted(pairs, key=lambda pair: pair.difference_db)[:_MOST_PAIRS]
