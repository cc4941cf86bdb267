import json
import re
from dataclasses import replace

import numpy as np
import pytest

from qaknn.evaluation import trials
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.coverage import find_look_alikes
from qaknn.evaluation.scores import CENTRE, score
from qaknn.evaluation.sweep import PAPER_METHODS, sweep
from qaknn.methods import METHODS
from qaknn.store.edits import Editor
from qaknn.store.transfers import import_survey
from tests.fakes.terminal import run
from tests.helpers import SURVEY, survey_of, write


def numbered_survey(places):
    """Every scan has a level of its own, so a leak would show."""
    levels = -np.arange(1.0, places * 40 + 1).reshape(places, 40, 1) / 100
    return survey_of({(n, n % 7): levels[n] for n in range(places)})


@pytest.mark.parametrize("places", [3, 16, 200])
def test_nothing_that_is_asked_was_learned(places):
    survey = numbered_survey(places)
    between = trials.between_rps(survey)
    (at,) = trials.at_rps(survey)
    for trial in (*between, at):
        learned = np.concatenate([stay.rssi_dbm for stay in trial.known.stays])
        assert not np.isin(trial.windows, learned).any()
    assert all(not set(trial.truth) & set(trial.known.places) for trial in between)
    assert {place for trial in between for place in trial.truth} == set(survey.places)
    assert at.truth == [place for place in survey.places for _ in range(2)]


def test_the_seed_chooses_the_split():
    first, again, other = (trials.at_rps(numbered_survey(9), seed)[0].windows for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_the_summary_of_known_errors():
    survey = survey_of({(0, 0): [[-40]], (6, 0): [[-80]]})
    stays = [replace(survey.stays[0], rssi_dbm=np.array([[v]])) for v in (-41, -42, -79, np.nan)]
    summary = score("quartile-majority", trials.on_stays(survey, stays)).summary()
    assert (summary["mean_m"], summary["median_m"], summary["variance_m2"]) == (2.25, 1.5, 8.25)
    assert summary["p95_m"] == pytest.approx(5.55)


@pytest.mark.parametrize("method", [*PAPER_METHODS, "best-quartile", "mean-knn"])
def test_a_cell_of_the_sweep_is_that_method_with_those_aps_and_that_k(surveyed, method):
    survey = surveyed.survey()
    result = sweep(method, trials.between_rps(survey))
    direct = score(method, trials.between_rps(survey.with_aps(survey.aps[:4])), k=5)
    assert result.mean_m[result.ap_counts.index(4), 2] == pytest.approx(direct.errors_m.mean())


def test_the_two_errors_are_kept_apart(surveyed):
    found = json.loads(run("evaluate", surveyed.path, "--json").stdout)
    between = found["between_rps"]
    at = found["at_rps"]
    assert list(between) == list(at) == [*METHODS, CENTRE]
    assert at["quartile-majority"]["mean_m"] < 0.05 < 0.8 < between["quartile-majority"]["mean_m"]
    assert found["sweeps"]["at_rps"]["quartile-majority"]["best"]["mean_m"] == 0
    assert (found["blunders"], "across_days" in found) == ([], False)


def test_test_points_from_a_file_or_from_the_site_are_never_learned(small, tmp_path):
    tests = write(tmp_path / "t.csv", "point,x,y,A,B,C\ndesk,0.5,1.5,-41,-60,-70\n")
    from_file = evaluate(small, ["quartile-majority"], test_file=tests)
    import_survey(small.path, tests, prefix="t-", test=True)
    for result in (from_file, evaluate(small)):
        assert result.scores["test_points"]["quartile-majority"].errors_m.tolist() == [1]
    assert "positions of three" in evaluate(small).skipped["trilateration"]


def test_days_are_tested_against_each_other(tmp_path):
    rows = ["a,0,0,2026-03-01 12:00,-40", "b,4,0,2026-03-01 12:05,-60"]
    later = ["a,0,0,2026-03-09 12:00,-57", "b,4,0,2026-03-09 12:05,-70"]
    text = "point,x,y,time,A\n" + "\n".join(rows + later)
    site = import_survey(tmp_path / "s", write(tmp_path / "days.csv", text)).site
    scores = evaluate(site, ["quartile-majority"]).scores["across_days"]
    assert scores["quartile-majority"].errors_m.tolist() == [0, 4, 4, 0]


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    hostile = SURVEY.replace("desk", "<script>$\\bad{$").replace(",A,", ",$\\x{$<b>,")
    survey = write(tmp_path / "s.csv", hostile + "<i>far,9,9,-41,-60,-70\n")
    site = import_survey(tmp_path / "s", survey).site
    run("evaluate", site.path, "--report", tmp_path / "r.html", "--figures", tmp_path / "f")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<i>|<b>|https?:|src=\"(?!data:)", page)
    assert page.count("<img") == len(list((tmp_path / "f").glob("*.png"))) >= 5


def test_a_measured_series_can_be_fitted_plotted_and_kept(small, tmp_path):
    series = write(tmp_path / "series.csv", "Distance (cm),RSSI\n10,-20\n100,-45\n1000,-70\n")
    run("path-loss", series, "--save-to", small.path, "--plot", tmp_path / "loss.svg")
    assert small.survey().path_loss == (-45, 2.5)
    assert "<svg" in (tmp_path / "loss.svg").read_text(encoding="utf-8")
    assert Editor(small).undo() == "saving the path loss"
    assert small.survey().path_loss is None


def test_k_goes_to_the_methods_that_take_one(small):
    def errors_m(k):
        scores = evaluate(small, ["naive-bayes", "quartile-centroid"], k=k).scores["between_rps"]
        return {method: result.errors_m.tolist() for method, result in scores.items()}

    one = errors_m(1)
    two = errors_m(2)
    assert one["naive-bayes"] == two["naive-bayes"]
    assert one["quartile-centroid"] != two["quartile-centroid"]


def test_look_alikes_are_far_apart_even_where_floors_share_coordinates():
    levels = [-40, -41, -50, -60, -42]
    places = {(x, 0, floor): [[v - 30 * floor]] for floor in (0, 1) for x, v in enumerate(levels)}
    first = find_look_alikes(survey_of(places))[0]
    assert (first.first.x, first.second.x, first.difference_db) == (0, 4, 2)


def test_look_alikes_are_found_from_one_end_of_a_large_survey_to_the_other():
    levels = np.random.default_rng(0).uniform(-90, -40, (200, 1, 8))
    levels[[70, 190], 0, 0] = np.nan
    levels[190] = levels[70] + 0.5
    first = find_look_alikes(survey_of({(x, 0): scans for x, scans in enumerate(levels)}))[0]
    assert (first.first.x, first.second.x, first.apart_m) == (70, 190, 120)
    assert first.difference_db == pytest.approx(0.5)
