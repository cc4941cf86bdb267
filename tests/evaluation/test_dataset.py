"""X, y and the splits, and the intervals of what is scored on them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeRegressor

import qaknn
from qaknn.core.survey import Place
from qaknn.evaluation.result import compare
from qaknn.evaluation.scores import Score, interval_of_mean, place_numbers
from tests.evaluation.sites import Surveyed
from tests.fakes.terminal import run


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("features", ["quartiles", "means"])
def test_the_splits_give_the_very_errors_of_evaluate(tmp_path, features):
    site = Surveyed(tmp_path / "s").at_rps(scans=33).walked(scan_s=1).site
    data = qaknn.dataset(site.path, features, window=5)
    models = {"tree": ExtraTreeRegressor(random_state=0), "vote": KNeighborsClassifier(2)}
    methods = {name: qaknn.from_estimator(model, features) for name, model in models.items()}
    result = qaknn.evaluate(site, methods, window=5, seed=3)
    assert list(result.scores) == ["between_rps", "between_stretches", "at_rps"]
    for test in result.scores:
        for (name, model), y in zip(models.items(), (data.y, data.labels), strict=True):
            errors_m = []
            for learned, asked in data.splits(test, seed=3):
                assert not set(learned) & set(asked)
                predicted = model.fit(data.X[learned], y[learned]).predict(data.X[asked])
                errors_m += list(data.errors_m(predicted, y[asked]))
            assert errors_m == pytest.approx(result.errors_m(name, test))


def test_cross_val_predict_takes_the_splits_of_every_window(surveyed):
    data = qaknn.dataset(surveyed, window=3)
    splits = data.splits(every_window=True)
    predicted = cross_val_predict(ExtraTreeRegressor(), data.X, data.y, cv=splits)
    assert len(predicted) == 160
    assert data.errors_m(predicted).min() > 0.8  # never the RP itself


def test_x_and_y_of_known_scans(small):
    table = pd.DataFrame(qaknn.dataset(small).table()).set_index("point")
    assert table.loc["desk", ["x", "A_q1", "A_q2", "A_q3"]].tolist() == [0.5, -41.5, -41, -40.5]
    data = qaknn.dataset(small, "means", window=1)
    assert data.X[:2].tolist() == [[-40, -60, -70], [-42, -61, -100]]
    asked = data.at_test_points(pd.DataFrame({"point": ["t"], "x": [1], "y": [2], "B": [-50]}))
    assert (asked.X.tolist(), asked.y.tolist()) == ([[-100, -50, -100]], [[1, 2]])
    with pytest.raises(qaknn.QaknnError, match="It allows: between_rps, at_rps"):
        data.splits("across_days")


def test_an_interval_covers_the_mean_of_places_whose_windows_are_alike():
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(12), 20)
    covered = 0
    for _ in range(200):
        low, high = interval_of_mean(rng.normal(size=12)[places] + rng.normal(0, 0.1, 240), places)
        covered += low < 0 < high
    assert 182 <= covered <= 198  # resampling windows would cover a third
    assert interval_of_mean(np.ones(100), places[:100]) is None


def test_a_comparison_is_paired():
    truth = [Place(str(n), n, 0) for n in range(10)]

    def off_by(errors_m):
        found = [qaknn.Estimate(x, error_m) for x, error_m in enumerate(errors_m)]
        return Score(truth, found, np.zeros(10), 0)

    errors_m = np.arange(10.0)
    scores = {"a": off_by(errors_m), "b": off_by(errors_m + 0.1), "c": off_by(errors_m[::-1] + 0.1)}
    assert compare(scores, "b", "a").interval_m == pytest.approx((0.1, 0.1))
    assert [compare(scores, other, "a").is_clear for other in "abc"] == [False, True, False]
    assert str(compare(scores, "a", "b")).startswith("a is 0.10 m better than b (95% interval 0.10")


def test_a_stretch_of_a_walk_is_one_place():
    truth = [Place("walk", x, 0) for x in range(9)]
    assert place_numbers(truth, on_walks=True).tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 2]


def test_the_command_shows_intervals_and_takes_a_window(surveyed):
    command = "evaluate", surveyed.path, "--method", "mean-knn"
    found = json.loads(run(*command, "--window", 15, "--json").stdout)
    summary = found["between_rps"]["mean-knn"]
    assert (summary["fixes"], summary["places"]) == (32, 16)
    assert summary["mean_interval_m"][0] < summary["mean_m"] < summary["mean_interval_m"][1]
    assert found["comparisons"]["between_rps"][0]["against"] == "mean-knn"
    shown = run(*command, "--window", 50).stdout
    assert "95% interval" in shown
    assert "16 of 16 captures at RPs cannot fill a window" in shown


def test_only_the_overview_of_a_large_site_is_a_sample_and_it_says_so(surveyed, monkeypatch):
    monkeypatch.setattr("qaknn.evaluation.plan._QUICK_TO_ASK_ALL", 0)
    monkeypatch.setattr("qaknn.evaluation.plan._RPS_IN_A_SAMPLE", 2)
    overview = qaknn.evaluate(surveyed, with_sweep=False)
    named = qaknn.evaluate(surveyed, "mean-knn")
    assert "a random 2 of the 16" in overview.sampled()
    assert (len(named.errors_m("mean-knn")), named.sampled()) == (48, None)
    assert overview.errors_m("mean-knn").tolist() == named.errors_m("mean-knn")[:6].tolist()


def test_progress_is_told_within_a_step_and_can_end_it(surveyed, monkeypatch):
    monkeypatch.setattr("qaknn.evaluation.runner._TICK_S", -1)

    def stop_half_way(doing):
        if doing.endswith("50%"):
            raise InterruptedError(doing)

    with pytest.raises(InterruptedError, match=r"Between the RPs: mean-knn \(1 of 4\)"):
        qaknn.evaluate(surveyed, "mean-knn", on_progress=stop_half_way)
