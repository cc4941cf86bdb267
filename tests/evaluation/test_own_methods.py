"""A researcher's own class or estimator, from Python and from the command line."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import qaknn
from qaknn import methods
from qaknn.core.scan import mean_heard
from qaknn.live.site_hub import SiteHub
from qaknn.methods.method import Estimate, Method
from tests.fakes.terminal import run
from tests.helpers import write

MINE = """
import qaknn
from sklearn.neighbors import KNeighborsClassifier

model = KNeighborsClassifier(1)

class Corner(qaknn.Method):
    def estimate(self, window):
        return qaknn.Estimate(0.25, 0.75)
"""


class Loudest(Method):
    def __init__(self, survey, k=None):
        super().__init__(survey)
        self._places = survey.places
        self._loudest_at = np.nan_to_num(survey.means_dbm, nan=-999).argmax(axis=0)

    def estimate(self, window):
        place = self._places[self._loudest_at[np.nanargmax(mean_heard(window))]]
        return Estimate(place.x, place.y, place.floor)


def answering(answer, **members):
    return type("Mine", (Method,), {"estimate": lambda self, window: answer, **members})


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """mine.py in the current folder, of which the next test knows nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(methods, "_offered", {})
    yield write(tmp_path / "mine.py", MINE)
    sys.modules.pop("mine", None)


def test_a_class_locates_and_is_asked_what_ours_are(small):
    fix = qaknn.Locator(str(small.path), Loudest).locate({"A": -60, "B": -45})
    assert (fix.x, fix.y, fix.method) == (2.5, 0.5, "Loudest")
    scores = qaknn.evaluate(small.path, [Loudest, "mean-knn"]).scores["between_rps"]
    assert scores["Loudest"].truth == scores["mean-knn"].truth
    assert scores["Loudest"].errors_m.min() >= 2  # the RP that is asked was not learned


def test_estimators_are_cloned_and_namesakes_are_numbered(surveyed):
    given = [make_pipeline(StandardScaler(), SVR()), Ridge(1), Ridge(1e9)]
    result = qaknn.evaluate(surveyed, given)
    means_m = {row["method"]: row["mean_m"] for row in result.table("at_rps")}
    assert list(means_m) == ["SVR", "Ridge", "Ridge 2", "always the centre"]
    assert means_m["SVR"] < 0.3 < means_m["Ridge"] < 1 < means_m["Ridge 2"]
    assert not hasattr(given[0][0], "mean_") and not hasattr(given[1], "coef_")


def test_an_estimator_that_draws_at_random_gives_the_same_fix_each_time(surveyed):
    model = make_pipeline(StandardScaler(), ExtraTreesRegressor(3))
    fixes = {qaknn.Locator(surveyed, model).locate({"AP1": -50, "AP2": -50}).x for _ in range(4)}
    assert (len(fixes), model[-1].random_state) == (1, None)


@pytest.mark.parametrize("model", [KNeighborsClassifier(1), KNeighborsRegressor(1)])
def test_an_estimator_finds_the_floor(tmp_path, model):
    table = {"point": [*"ab"], "x": [1, 2], "y": [3, 4], "floor": [0, 1], "AP1": [-40, -80]}
    locator = qaknn.Locator(qaknn.import_survey(tmp_path / "s", table).site, model)
    fixes = [locator.locate({"AP1": level}) for level in (-45, -75)]
    assert [(fix.x, fix.y, fix.floor) for fix in fixes] == [(1, 3, 0), (2, 4, 1)]
    assert locator.locate({}).status == "no-signal"


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (answering((1, 2)), "returned a tuple"),
        (answering(None, __init__=lambda self, survey: None), "k=None"),
        (answering(None, __init__=lambda self, survey, k: None), "super"),
        (Method, "lacks estimate"),
        (StandardScaler(), "not a method"),
        (KNeighborsRegressor(50), "Check its parameters"),
        (Ridge(alpha=-1), "could not be fitted"),
        ("mine:Loudest", "pass the class itself"),
    ],
)
def test_a_slip_is_named(small, method, message):
    with pytest.raises(qaknn.QaknnError, match=message):
        qaknn.evaluate(small, method)


def test_numpy_numbers_are_json_and_nan_is_no_fix(small):
    method = answering(Estimate(*np.float32([1, 2]), np.int64(3)))
    fix = json.loads(json.dumps(qaknn.Locator(small, method).locate({"A": -50}).as_dict()))
    assert (fix["y"], fix["floor"]) == (2, 3)
    assert qaknn.Locator(small, answering(Estimate(np.nan, 0))).locate({"A": -50}).x is None


def test_the_commands_find_a_method_in_the_current_folder(small, mine, tmp_path):
    found = run("evaluate", small.path, "--method", "mine:Corner, mine.py:model", "--json").stdout
    assert list(json.loads(found)["between_rps"])[:2] == ["mine:Corner", "mine.py:model"]
    fixes = run("locate", small.path, tmp_path / "small.csv", "--method", f"{mine}:Corner").stdout
    assert "x 0.25" in fixes
    assert SiteHub(small, method="mine:Corner").require_locator().locate({"A": -50}).y == 0.75


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("mine:Absent", MINE, "has no Absent"),
        ("absent:Corner", MINE, "no module absent"),
        ("mine:", MINE, "not module:Class"),
        ("mine:Corner", "\nimport absent", "'absent' (mine.py, line 2)"),
        ("mine:Corner", "def (", "SyntaxError"),
    ],
)
def test_a_method_that_cannot_be_imported(small, mine, name, code, message):
    write(mine, code)
    assert message in run("evaluate", small.path, "--method", name, ok=False).stderr


def test_neither_a_site_nor_a_request_imports_code(small, mine):
    sys.path.append(str(mine.parent))
    hub = SiteHub(small)
    for what_a_request_calls in (hub.choose, hub.locator_for):
        with pytest.raises(qaknn.QaknnError, match="no method"):
            what_a_request_calls("mine:Corner")
    write(small.layout_path, 'format = 2\n[locating]\nmethod = "mine:Corner"\n')
    assert "mine:Corner" in run("evaluate", small.path, ok=False).stderr
    assert "mine" not in sys.modules


def test_a_window_may_come_in_any_form(small):
    locator = qaknn.Locator(small, "naive-bayes-average")
    scans = [{"A": -50, "B": -52}, {"A": -52, "B": -50, "C": -66}]
    frame = pd.DataFrame(scans).assign(point="here")[["point", "C", "B", "A"]]
    array = frame[list(locator.aps)].to_numpy()
    forms = frame, frame.to_dict("list"), array, np.nan_to_num(array, nan=100), array.tolist()
    assert [locator.locate(form) for form in forms] == [locator.locate(scans)] * len(forms)
    ones = scans[0], frame.iloc[0], array[0], qaknn.Scan(0, scans[0])
    assert [locator.locate(one) for one in ones] == [locator.locate(scans[:1])] * len(ones)
    for wrong in (array[:, :2], pd.DataFrame(array), {"A": "loud"}):
        with pytest.raises(qaknn.QaknnError):
            locator.locate(wrong)


def test_a_path_is_a_site_and_a_name_is_a_list(site, small):
    assert qaknn.pending_rps(str(site.path)) == qaknn.pending_rps(site=site) != []
    assert qaknn.suggested_route(site.path) == qaknn.suggested_route(site.layout)
    with pytest.raises(qaknn.QaknnError, match="is not a site"):
        qaknn.Walk(site.path / "absent", None, [])
    assert qaknn.evaluate(small.path, "mean-knn", use_aps="A").survey.aps == ("A",)
    assert {*qaknn.__all__, "__version__"} == set(dir(qaknn))
    assert run("--version").stdout == f"qaknn {qaknn.__version__}\n"


def test_a_method_that_changes_its_survey_spoils_no_other(surveyed):
    class Centring(Loudest):
        def __init__(self, survey, k=None):
            super().__init__(survey)
            means_dbm = survey.means_dbm
            means_dbm -= means_dbm.mean(axis=0)
            survey.stays[0].rssi_dbm[:] = -1

        def estimate(self, window):
            window += 30
            return super().estimate(window)

    alone = qaknn.evaluate(surveyed, "mean-knn").errors_m("mean-knn")
    beside = qaknn.evaluate(surveyed, [Centring, "mean-knn"]).errors_m("mean-knn")
    assert beside.tolist() == alone.tolist()


def test_our_score_for_rooms_is_not_given_as_that_of_an_estimator(tmp_path):
    rooms = {"zone": ["hall", "hall", "den", "den"], "AP1": [-40, -41, -70, -71], "AP2": [-60] * 4}
    site = qaknn.import_survey(tmp_path / "home", rooms).site
    with pytest.raises(qaknn.QaknnError, match="KNeighborsClassifier cannot be scored"):
        qaknn.evaluate(site, KNeighborsClassifier(1))
