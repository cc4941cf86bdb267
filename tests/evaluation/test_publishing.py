"""Figures that can stand beside a paper's."""

import csv
import json

import numpy as np
import pytest

import qaknn
from qaknn.core.survey import Place
from qaknn.evaluation import trials
from qaknn.evaluation.report.page import Report
from qaknn.evaluation.scores import Score, score
from qaknn.evaluation.sweep import sweep
from qaknn.methods import method_class
from qaknn.methods.method import Estimate
from qaknn.store.transfers import import_survey
from tests.fakes.terminal import run
from tests.helpers import ROOT, SURVEY, write

ONLY = ("--only", "test_points")


def scans_file(path, scans=1, label="point,x,y", place="t,1,1"):
    return write(path, f"{label},A,B,C\n" + f"{place},-41,-60,-70\n" * scans)


def evaluated(site, *options):
    return json.loads(run("evaluate", site.path, "--json", *options).stdout)


def test_every_window_of_a_test_file_is_scored_and_spare_scans_are_owned_up_to(small, tmp_path):
    file = scans_file(tmp_path / "t.csv", 15)
    result = qaknn.evaluate(small, "mean-knn", test_file=file, window=2, only="test_points")
    assert list(result.scores) == ["test_points"]
    assert len(result.errors_m("mean-knn")) == 7
    assert "1 of the 15 scans" in result.sampled()
    assert len(qaknn.dataset(small, window=1).at_test_points(file)) == 15
    assert result.as_dict()["blunders"] is None


def test_every_window_of_a_file_of_zones_is_scored(tmp_path):
    file = scans_file(tmp_path / "t.csv", 30, "zone", "hall")
    site = import_survey(tmp_path / "s", file).site
    zones = qaknn.evaluate(site, test_file=file, window=1).zones
    assert (zones["test_zones"].windows, zones["test_zones"].sampled) == (30, None)
    assert "at most 5 windows" in zones["zones"].sentence


def test_a_sample_is_named_beside_the_figure_in_every_form(surveyed, monkeypatch):
    monkeypatch.setattr(Report, "_plan", lambda report: [])
    options = {"window": 3, "only": "between_rps", "with_sweep": False}
    result = qaknn.evaluate(surveyed, "mean-knn", **options)
    command = ["--method", "mean-knn", "--window", 3, "--only", "between_rps"]
    forms = [
        result.as_dict()["between_rps"]["mean-knn"]["sampled"],
        repr(result),
        result.as_csv(),
        result.as_latex(),
        Report(result).html("lab"),
        run("evaluate", surveyed.path, *command).stdout,
    ]
    assert all("80 of 160" in form for form in forms)


def test_each_test_file_has_a_result_even_if_they_share_a_name(small, tmp_path):
    tests = []
    for folder, x in (("may", 1), ("june", 2)):
        (tmp_path / folder).mkdir()
        tests += ["--test", scans_file(tmp_path / folder / "t.csv", place=f"t,{x},0.5")]
    found = evaluated(small, "--method", "quartile-majority", *ONLY, *tests)
    keys = ["test_points:t.csv", "test_points:t.csv 2"]
    assert [found[key]["quartile-majority"]["mean_m"] for key in keys] == [0.5, 1.5]


@pytest.mark.parametrize(
    ("true", "found", "ipin_m"),
    [(3, 3, 6), (3, 1, 36), (-1, 0, 21), ("attic", "cellar", 21), (2, None, 21), (None, 1, None)],
)
def test_the_figures_of_known_errors(true, found, ipin_m):
    estimates = [Estimate(x, 0, found) for x in (0, 2, 4, 6, 13)]
    summary = Score([Place("p", 0, 0, true)] * 5, estimates, np.ones(5), 0).summary()
    assert (summary["p75_m"], summary["ipin_m"]) == (6, ipin_m)
    assert summary["rmse_m"] == pytest.approx(45**0.5)


def test_each_k_is_scored_as_it_is_alone(surveyed, monkeypatch):
    monkeypatch.setattr(Report, "_plan", lambda report: [])
    methods = ["quartile-centroid", "naive-bayes"]
    result = qaknn.evaluate(surveyed, methods, k=[5, 1], only="at_rps")
    alone = qaknn.evaluate(surveyed, methods, k=5, only="at_rps", with_sweep=False)
    names = ["quartile-centroid k=1", "quartile-centroid k=5", "naive-bayes"]
    assert list(result.scores["at_rps"])[:-1] == names
    assert (result.errors_m(names[1]) == alone.errors_m("quartile-centroid")).all()
    assert result.sweeps["at_rps"]["quartile-centroid"].ks == [1, 5]
    assert Report(result).html("lab").count("<small>QA-kNN II") == 2


def test_a_users_method_is_swept_as_ours_is(surveyed):
    split = trials.at_rps(surveyed.survey().with_aps(["AP1", "AP2", "AP3"]))
    mine = type("Mine", (method_class("quartile-centroid"),), {"__module__": "mine"})
    swept = sweep(mine, split, ks=[1, 5, 999])
    assert swept.ks == [1, 5]
    assert swept.mean_m == pytest.approx(sweep("quartile-centroid", split, ks=[1, 5]).mean_m)

    no_k = type("NoK", (mine,), {"__module__": "mine", "takes_k": False})
    result = qaknn.evaluate(surveyed, no_k, use_aps=["AP1", "AP2"], only="at_rps", with_sweep=True)
    mean_m = score(no_k, trials.at_rps(result.survey)).mean_m
    assert result.as_dict()["sweeps"]["at_rps"]["NoK"]["best"] == {
        "aps": 2,
        "k": None,
        "mean_m": mean_m,
    }


def test_users_text_stays_text_in_the_tables(small):
    name = "=a_b & 5% \\input{x}\n\n[~^#$]"
    result = qaknn.evaluate(small, {name: "mean-knn"}, test_file={"x": [1], "y": [1], "A": [-40]})
    escaped = r"=a\_b \& 5\% \textbackslash{}input\{x\} "
    escaped += r"{[}\textasciitilde{}\textasciicircum{}\#\${]} &"
    assert escaped in result.as_latex()
    rows = csv.DictReader(result.as_csv().splitlines(keepends=True))
    row = next(row for row in rows if row["test"] == "test_points")
    assert row["method"] == "'" + name
    assert float(row["rmse_m"]) == pytest.approx(result.table("test_points")[0]["rmse_m"])


def test_the_digest_follows_the_data_and_nothing_else(tmp_path):
    def digest(name, survey=SURVEY, level=-40, window=None):
        site = import_survey(tmp_path / name, write(tmp_path / f"{name}.csv", survey)).site
        test = {"x": [1], "y": [1], "A": [level]}
        result = qaknn.evaluate(site, "mean-knn", test_file=test, window=window, only="test_points")
        return result.provenance["data_sha256"]

    first = digest("a")
    assert first == digest("b", window=1)
    assert first not in (digest("c", level=-41), digest("d", SURVEY.replace("-41", "-42")))


def test_what_is_passed_on_names_no_folder(small, tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "_plan", lambda report: [])
    monkeypatch.setattr("qaknn.methods._offered", {})
    code = write(tmp_path / "passed_on.py", "from qaknn.methods.mean_knn import MeanKnn\n")
    files = [tmp_path / name for name in ("r.html", "t.tex", "t.csv")]
    found = evaluated(
        small,
        *("--method", f"{code}:MeanKnn", "--test", scans_file(tmp_path / "may.csv")),
        *("--report", files[0], "--table", files[1], "--table", files[2]),
    )
    assert found["provenance"]["options"]["test"] == ["may.csv"]
    for text in (json.dumps(found), *(file.read_text(encoding="utf-8") for file in files)):
        assert found["provenance"]["data_sha256"] in text
        assert qaknn.__version__ in text
        assert tmp_path.name not in text


def test_a_fix_that_is_as_near_to_another_rp_is_no_hit(tmp_path):
    rows = [f"P{x}{y},{x},{y},{-40 - 9 * x},{-40 - 9 * y}\n" for x in (0, 2) for y in (0, 2)]
    survey = write(tmp_path / "square.csv", "point,x,y,A,B\n" + "".join(rows))
    site = qaknn.import_survey(tmp_path / "square", survey).site
    result = qaknn.evaluate(site, "mean-knn", k=1, test_file=survey, only="test_points")
    rates = {row["method"]: row["hit_rate"] for row in result.table()}
    assert rates == {"mean-knn": 1, "always the centre": 0}


def test_a_file_without_floors_is_hit_on_the_plan(tmp_path):
    table = {"point": [*"ab"], "x": [1, 2], "y": [3, 4], "A": [-40, -80]}
    site = qaknn.import_survey(tmp_path / "s", table | {"floor": [0, 1]}).site
    result = qaknn.evaluate(site, "mean-knn", k=1, test_file=table, only="test_points")
    assert result.table()[0]["hit_rate"] == 1


def test_a_sweep_that_was_asked_for_is_in_the_tables_and_has_the_k_given(surveyed):
    asked, unasked = (
        qaknn.evaluate(surveyed, "quartile-centroid", k=4, only="at_rps", with_sweep=with_sweep)
        for with_sweep in (True, None)
    )
    rows = csv.DictReader(asked.as_csv().splitlines())
    (swept,) = [row for row in rows if (row["aps"], row["k"]) == ("8", "4")]
    assert float(swept["mean_m"]) == pytest.approx(asked.table()[0]["mean_m"])
    assert "best number of APs" in asked.as_latex()
    assert "sweep:" not in unasked.as_csv()


def test_the_citation_is_of_this_version():
    assert f"\nversion: {qaknn.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("name", ["survey.csv", "paper.tex", "index.html"])
def test_an_output_replaces_an_earlier_one_but_no_other_file(small, tmp_path, monkeypatch, name):
    monkeypatch.setattr(Report, "_plan", lambda report: [])
    path = write(tmp_path / name, SURVEY)
    option = "--report" if path.suffix == ".html" else "--table"
    command = ["evaluate", small.path, "--method", "mean-knn", "--no-sweep", option, path]
    assert "would be lost" in run(*command, ok=False).stderr
    assert path.read_text() == SURVEY
    path.unlink()
    run(*command)
    run(*command, "-k", 2)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--format pdf", "--figures"),
        ("--table t.xlsx", ".tex or .csv"),
        ("--unit cm", "--unit needs --test"),
        ("--clock-offset 2 --test t.csv", "--walk"),
        ("--odometry t.csv", "--walk"),
        ("-k 1,x", "whole numbers"),
        ("-k 0", "from 1"),
        ("-k 3 --method radio-map", "k = 3"),
        ("--only bogus", "no test 'bogus'"),
        ("--only across_days", "two days"),
        ("--only blunders --test t.csv", "leaves out t.csv"),
        ("--only blunders --sweep", "--sweep"),
        ("--only blunders --window 3", "--window"),
        ("--only blunders --method pca", "leave out pca"),
        ("--only test_points --test t.csv --seed 3", "--seed"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(small, tmp_path, monkeypatch, options, said):
    monkeypatch.chdir(tmp_path)
    scans_file(tmp_path / "t.csv")
    assert said in run("evaluate", small.path, *options.split(), ok=False).stderr


def test_files_from_a_glob_are_tested_and_named(small, tmp_path):
    write(tmp_path / "may.test.csv", "x,y,A\n1,1,-40\n")
    files = tmp_path.glob("*.test.csv")
    options = qaknn.ReadOptions(unit_m=0.5)
    only = iter(["test_points"])
    result = qaknn.evaluate(small, "mean-knn", test_file=files, options=options, only=only)
    assert list(result.scores) == ["test_points"]
    assert '"only": ["test_points"], "test": ["may.test.csv"]' in result.as_latex()


def test_options_may_be_numpy_numbers(small):
    options = qaknn.ReadOptions(not_heard=(np.int64(-100),))
    test = {"x": [1], "y": [1], "A": [-40]}
    result = qaknn.evaluate(
        small, "mean-knn", test_file=test, options=options, with_sweep=np.False_, only="test_points"
    )
    assert '"sweep": false' in result.as_latex()
    assert '"not_heard": [-100]' in json.dumps(result.as_dict())


def test_a_test_file_that_repeats_the_survey_is_owned_up_to(tmp_path):
    header, *rows = (ROOT / "examples/simulated-survey.csv").read_text("utf-8").splitlines()
    site = import_survey(tmp_path / "s", ROOT / "examples/simulated-survey.csv").site

    def notes(lines):
        file = write(tmp_path / "t.csv", "\n".join([header, *lines]))
        return qaknn.evaluate(site, "mean-knn", test_file=file, only="test_points").notes

    assert "repeats the survey's own scans at 1 place" in notes(rows[5:15])[0]
    assert notes(rows[15:5:-1]) == []
