"""Evaluating a survey that was walked, is unfinished, or was never begun."""

import json

import numpy as np
import pytest

from qaknn.evaluation import trials
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.report.page import Report
from qaknn.evaluation.scores import CENTRE
from tests.evaluation.sites import Surveyed
from tests.fakes.terminal import run

QA_KNN = ["quartile-majority", "quartile-centroid"]


def points_file(surveyed):
    spots = surveyed.rng.uniform((0.5, 0.5), (7.5, 5.5), (30, 2)).round(2)
    rows = [((f"t{n}", x, y), (x, y, None)) for n, (x, y) in enumerate(spots) for _ in range(10)]
    return surveyed.file("point,x,y", rows)


@pytest.mark.parametrize("scan_s", [0.15, 2.1])
def test_a_stretch_is_left_out_with_its_neighbours(scan_s, tmp_path):
    survey = Surveyed(tmp_path / "s").walked(scan_s).site.survey()
    found = trials.between_stretches(survey)
    assert len(found) > 4
    assert {place for trial in found for place in trial.truth} == set(survey.places)
    for trial in found:
        asked = np.concatenate([stay.xy for stay in survey.stays if stay.place in trial.truth])
        learned = np.concatenate([stay.xy for stay in trial.known.stays])
        # A metre along the walk is 0.7 m across one of its corners.
        assert np.linalg.norm(asked[:, None] - learned, axis=2).min() > 0.7


@pytest.mark.parametrize("scan_s", [0.15, 2.1])
def test_the_qa_knn_methods_locate_from_a_walk(scan_s, tmp_path):
    walked = Surveyed(tmp_path / "s").walked(scan_s)
    scores = evaluate(walked.site, QA_KNN, test_file=points_file(walked)).scores
    assert list(scores) == ["between_stretches", "test_points"]
    errors_m = {method: score.errors_m.mean() for method, score in scores["test_points"].items()}
    assert max(errors_m[method] for method in QA_KNN) < 0.8 * errors_m[CENTRE]


def test_stretches_in_the_terminal_in_json_and_in_the_report(tmp_path):
    site = Surveyed(tmp_path / "s").walked().site
    command = ["evaluate", site.path, "--method", "radio-map"]
    test = json.loads(run(*command, "--json").stdout)["between_stretches"]
    assert test["radio-map"]["mean_m"] < test[CENTRE]["mean_m"] / 2
    assert test["radio-map"]["hit_rate"] is None
    shown = run(*command, "--report", tmp_path / "r.html").stdout
    assert "ALONG THE SURVEYED WALKS" in shown
    mean = f"{test['radio-map']['mean_m']:.2f}"
    assert mean in shown
    assert f"walks, radio-map is off by {mean} m" in (tmp_path / "r.html").read_text("utf-8")


def test_no_survey_is_measured_only_with_a_test_file(tmp_path):
    empty = Surveyed(tmp_path / "s")
    result = evaluate(empty.site)
    assert not result.scores
    assert "not measured: With no survey" in Report(result).html("s")
    tested = evaluate(empty.site, test_file=points_file(empty))
    assert "radio-map" in tested.scores["test_points"]
    assert set(QA_KNN) <= set(tested.skipped)


def test_an_unfinished_survey_is_called_rough(tmp_path):
    site = Surveyed(tmp_path / "s").at_rps(["RP1", "RP7", "RP12"]).site
    assert "3 of 12 RPs" in evaluate(site, methods=["mean-knn"]).notes[0]
