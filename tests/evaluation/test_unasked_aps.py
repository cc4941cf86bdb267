"""An AP that a capture did not listen for is unknown there, which is not the same as silent."""

from dataclasses import replace

import numpy as np
import pytest

from qaknn.core import templates
from qaknn.evaluation import trials
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.coverage import find_look_alikes
from qaknn.evaluation.report.maps import signal_maps
from qaknn.evaluation.report.page import Report
from qaknn.evaluation.scores import CENTRE, score
from qaknn.evaluation.sweep import sweep
from qaknn.methods import METHODS
from qaknn.methods.blunders import find_blunders
from qaknn.store.transfers import import_survey
from tests.evaluation.test_blunders import simulated
from tests.helpers import survey_of, write


def deaf(stay, columns):
    listened = stay.listened.copy()
    listened[columns] = False
    return replace(stay, rssi_dbm=np.where(listened, stay.rssi_dbm, np.nan), listened=listened)


@pytest.mark.parametrize("method", ["radio-map", "powed-sorensen", "pca", "naive-bayes"])
def test_a_window_is_located_as_in_a_site_without_that_ap(method):
    survey = simulated(room=())
    fewer = survey.with_aps(survey.aps[2:])
    asked = trials.on_stays(survey, [deaf(stay, [0, 1]) for stay in survey.stays])
    expected = score(method, trials.on_stays(fewer, fewer.stays))
    assert score(method, asked).xy == pytest.approx(expected.xy)


def test_the_sweeps_first_aps_are_the_sites_whatever_a_window_asked_for():
    survey = simulated(room=(), scans=60)
    asked = trials.on_stays(survey, [deaf(stay, [0, 1]) for stay in survey.stays])
    two = survey.with_aps(survey.aps[2:4])
    result = sweep("powed-sorensen", asked)
    direct = score("powed-sorensen", trials.on_stays(two, two.stays), k=1)
    assert result.mean_m[result.ap_counts.index(4), 0] == pytest.approx(direct.errors_m.mean())
    assert result.mean_m[0] == pytest.approx(score(CENTRE, asked).errors_m.mean())


def test_too_few_aps_for_a_method_cost_those_windows_alone():
    survey = simulated(room=(), scans=60)
    asked = trials.on_stays(survey, [deaf(survey.stays[0], slice(2, None)), survey.stays[1]], 5)
    xy = score("pca", asked).xy
    assert xy[:5] == pytest.approx(score(CENTRE, asked).xy[:5])
    assert xy[5:] == pytest.approx(score("pca", trials.on_stays(survey, survey.stays[1:2], 5)).xy)


def test_the_half_split_remembers_what_was_listened_for():
    survey = simulated(room=(), scans=60)
    survey = survey.with_stays([*survey.stays, *(deaf(stay, [7]) for stay in survey.stays)])
    (trial,) = trials.at_rps(survey)
    assert trial.known.chances[:, 7].sum() + 10 * trial.listened[:, 7].sum() == 16 * 60


def test_unasked_aps_neither_hide_a_blunder_nor_make_one():
    survey = simulated(room=((9, 6), (6, 5), 12), scans=60)
    stays = [deaf(stay, slice(8, None)) for stay in survey.stays[:15]] + survey.stays[15:]
    assert find_blunders(survey.with_stays(stays)) == []
    there = stays[22]
    stays[22] = replace(there, rssi_dbm=there.rssi_dbm[:30])
    stays[1] = deaf(
        replace(there, place=stays[1].place, rssi_dbm=there.rssi_dbm[30:]), slice(8, None)
    )
    assert [blunder.names for blunder in find_blunders(survey.with_stays(stays))] == [
        ("RP2", "RP23")
    ]


def test_look_alikes_and_signal_maps_tell_unasked_from_silent():
    levels = [(-40, -30), (-50, -60), (-60, np.nan), (-70, -60), (-42, -30)]
    survey = survey_of({(x, 0): [row] for x, row in enumerate(levels)})
    survey = survey.with_stays([deaf(survey.stays[0], [1]), *survey.stays[1:]])
    first = find_look_alikes(survey)[0]
    assert (first.first.x, first.second.x, first.difference_db) == (0, 4, 2)
    grey_dots = signal_maps(templates.planned(templates.room()), survey).axes[1].lines[0]
    assert grey_dots.get_xdata().tolist() == [2]


def test_a_site_that_gained_an_ap_is_evaluated_and_reported(small, tmp_path):
    later = write(tmp_path / "later.csv", "point,x,y,A,B,C,D\nhall,3,3,-70,-62,-50,-44\n")
    import_survey(small.path, later)
    result = evaluate(small)
    assert set(result.scores["between_rps"]) == {*METHODS, CENTRE} - {"trilateration"}
    assert "4 RPs and 4 APs" in Report(result).html("small")
