"""Captures that were taken somewhere other than their RP."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import chdtrc

from qaknn.core.scan import mean_heard
from qaknn.core.survey import Survey
from qaknn.evaluation.blunders.blunder import Blunder
from qaknn.evaluation.look_alikes import fingerprints
from qaknn.methods.radio_map.field import learn_shadowing
from qaknn.methods.radio_map.fitting import place_surprises, survey_fields
from qaknn.methods.radio_map.grid import rp_spacing_m

_FALSE_ALARMS = 0.003  # for a whole survey
_APS_TO_TELL_TWINS = 6
_MOST_PLACES = 2_000  # compared each with each
_SAME_SPOT_M = 0.25
_MOST_NAMED = 5
_REDO = "If you may have stood elsewhere, survey {} again with --redo."


def wrong_rps(survey: Survey) -> list[Blunder]:
    can_tell_twins = len(survey.aps) >= _APS_TO_TELL_TWINS and len(survey.places) <= _MOST_PLACES
    twins = list(_taken_twice(survey))[:_MOST_NAMED] if can_tell_twins else []
    named = {blunder.names[0] for blunder in twins}
    return twins + [blunder for blunder in _out_of_place(survey) if blunder.names[0] not in named]


def _out_of_place(survey: Survey) -> Iterator[Blunder]:
    """RPs whose levels the rest of the radio map cannot account for."""
    spacing_m = rp_spacing_m(survey)
    fields = survey_fields(survey, survey.means_dbm, spacing_m)
    surprises = place_surprises(survey, fields, learn_shadowing(list(fields.values()), spacing_m))
    heard = np.isfinite(surprises).sum(axis=1)
    misfit = np.nansum(np.minimum(surprises**2, 9), axis=1) / (1 + 2 * survey.patchiness)
    chance = chdtrc(heard.clip(1), misfit) * len(survey.places)
    for index in np.argsort(chance)[: min((chance < _FALSE_ALARMS).sum(), _MOST_NAMED)]:
        name = survey.places[index].name
        message = f"{name} reads unlike the RPs around it. {_REDO.format(name)}"
        yield Blunder("wrong-rp", (name,), message)


def _taken_twice(survey: Survey) -> Iterator[Blunder]:
    """Two visits to one spot agree far better than any two spots do, given enough APs to tell."""
    prints, tree = fingerprints(survey, survey.means_dbm), KDTree(survey.xy)
    likeness = cdist(prints, prints) + np.diag(np.full(len(prints), np.inf))
    twins_below = 0.25 * np.median(likeness.min(axis=1))
    unusual = np.linalg.norm(
        prints - np.median(prints[tree.query(survey.xy, 6)[1][:, 1:]], axis=1), axis=1
    )
    for index, (place, stays) in enumerate(survey.stays_by_place.items()):
        for stay in (stay for stay in stays if len(stay.rssi_dbm) >= survey.window):
            unlike = cdist([fingerprints(survey, mean_heard(stay.rssi_dbm))], prints)[0]
            own, unlike[index] = unlike[index], np.inf
            twin = int(unlike.argmin())
            # Of two lone twins, blame the one that fits its neighbours worse.
            is_wrong = own > 2 * unlike[twin] if len(stays) > 1 else unusual[index] >= unusual[twin]
            apart_m = np.hypot(*(survey.xy[index] - survey.xy[twin]))
            if unlike[twin] < twins_below and is_wrong and apart_m > _SAME_SPOT_M:
                other = survey.places[twin].name
                message = f"A capture of {place.name} reads just as {other} does. "
                yield Blunder("wrong-rp", (place.name, other), message + _REDO.format(place.name))
                break
