"""Places that are far apart, yet that the APs can hardly tell apart."""

from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.methods.radio_map.grid import rp_spacing_m

_MOST_PAIRS = 8
_UNHEARD_DB = 5.0


@dataclass(frozen=True)
class LookAlike:
    first: Place
    second: Place
    apart_m: float
    difference_db: float  # root mean square, over the APs that either hears


def fingerprints(survey: Survey, means_dbm: Array) -> Array:
    """Levels that can be compared outright: an unheard AP is put just below the weakest."""
    return np.nan_to_num(means_dbm, nan=np.nanmin(survey.means_dbm) - _UNHEARD_DB)


def find_look_alikes(survey: Survey) -> list[LookAlike]:
    """Neighbours are meant to look alike, so a pair must be over 1.5 spacings apart."""
    if len(survey.places) < 3:
        return []
    spacing_m = rp_spacing_m(survey)
    prints, heard = fingerprints(survey, survey.means_dbm), np.isfinite(survey.means_dbm)
    pairs = []
    for index, place in enumerate(survey.places[:-1]):
        later = slice(index + 1, None)
        apart_m = np.hypot(*(survey.xy[later] - survey.xy[index]).T)
        either = (heard[later] | heard[index]).sum(axis=1).clip(1)
        difference = np.sqrt(((prints[later] - prints[index]) ** 2).sum(axis=1) / either)
        best = np.where(apart_m > 1.5 * spacing_m, difference, np.inf).argmin()
        if apart_m[best] > 1.5 * spacing_m:
            other = survey.places[index + 1 + best]
            pairs.append(LookAlike(place, other, float(apart_m[best]), float(difference[best])))
    return sorted(pairs, key=lambda pair: pair.difference_db)[:_MOST_PAIRS]
