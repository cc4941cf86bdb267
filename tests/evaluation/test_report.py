import os
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from qaknn.core import templates
from qaknn.core.layout import Layout
from qaknn.core.survey import Place, Stay, Survey
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.report import maps
from qaknn.evaluation.report.figures import save
from qaknn.evaluation.report.page import Report, _image
from qaknn.evaluation.result import Evaluation
from qaknn.evaluation.scores import CENTRE, Score
from qaknn.evaluation.zone_scores import ZoneScore
from qaknn.methods import METHODS
from qaknn.methods.blunders import Blunder
from qaknn.methods.method import Estimate
from qaknn.store.transfers import import_survey
from tests.helpers import survey_of, write

LAYOUT = templates.planned(templates.room((8, 6), (4, 3), 4))
FLOORS = {0: range(4), "../attic": range(4, 8)}  # the x of each floor's places
PLACES = [Place(f"P{x}", x, 1, floor) for floor, xs in FLOORS.items() for x in xs]


def two_floors() -> Survey:
    """P0 and P7 sound alike."""
    levels = [-40, -46, -52, -58, -64, -70, -76, -41]
    survey = survey_of({(x, 1): [(level, -110 - level)] for x, level in enumerate(levels)})
    stays: list[Stay] = [
        replace(stay, place=place) for stay, place in zip(survey.stays, PLACES, strict=True)
    ]
    return survey.with_stays(stays)


def score(errors_m, places=PLACES):
    pairs = zip(places, np.broadcast_to(errors_m, len(places)), strict=True)
    estimates = [Estimate(at.x, at.y + error, at.floor, radius_m=1.0) for at, error in pairs]
    return Score(places, estimates, np.ones(len(places)), 0.1)


def evaluation(errors_m, methods=METHODS, **more):
    """Each method is off by 2 m, but for those of `errors_m`."""
    errors_m = dict.fromkeys(methods, 2.0) | errors_m | {CENTRE: 3.0}
    scores = {method: score(error) for method, error in errors_m.items()}
    more.setdefault("blunders", [])
    return Evaluation(LAYOUT, two_floors(), scores={"between_rps": scores}, **more)


def drawn(result, kind):
    """The figures whose names begin so."""
    return {name: it for name, it in Report(result).figures.items() if name.startswith(kind)}


@pytest.fixture
def words(monkeypatch):
    """The report's text, without the cost of its pictures."""
    monkeypatch.setattr(Report, "_plan", lambda *_: [])
    return lambda result: re.sub(r"<style>.*</style>", "", Report(result).html("s"), flags=re.S)


def steps(page):
    return re.findall("<li>(.*?)</li>", page)


@pytest.mark.parametrize(
    ("methods", "curves"),
    [
        (METHODS, ["radio-map", "quartile-majority", "quartile-centroid", "pca"]),
        (["mean-knn", "naive-bayes"], ["mean-knn", "naive-bayes", "pca"]),
    ],
)
def test_only_the_methods_that_matter_are_drawn(methods, curves):
    (figure,) = drawn(evaluation({"pca": 1.0}, methods), "cdf").values()
    assert [line.get_label() for line in figure.axes[0].lines] == [*curves, CENTRE]


def test_no_map_mixes_floors_and_no_floor_becomes_a_path(tmp_path):
    every = Report(evaluation({})).figures
    for suffix, xs in zip(("floor-0", "floor-..%2Fattic"), FLOORS.values(), strict=True):
        signals = every[f"signals-{suffix}"].axes[0].collections[0]
        assert signals.get_offsets()[:, 0].tolist() == list(xs)
        for kind, colour in (("errors", "black"), ("look-alikes", "0.75")):
            lines = every[f"{kind}-{suffix}"].axes[0].lines
            (places,) = [line for line in lines if line.get_color() == colour]
            assert places.get_xdata().tolist() == list(xs)
    assert {(tmp_path / name).parent for name in every} == {tmp_path}


def test_thousands_of_fixes_make_a_small_map_of_mean_errors():
    places = [Place(f"P{n}", n % 50 / 7, n // 50 / 7) for n in range(2000)]
    figure = maps.error_map(LAYOUT, score([1.0, 3.0] * 2000, np.repeat(places, 2)), None)
    assert figure.axes[0].collections[0].get_array().tolist() == pytest.approx([2.0] * 2000)
    assert len(_image(figure)[0]) < 300_000


def test_it_leads_with_what_to_do(words):
    blunder = Blunder("swapped-aps", ("A", "B"), "Swap them.")
    result = evaluation({"pca": 1.0, "radio-map": [*[2.0] * 7, 9.0]}, blunders=[blunder])
    page = words(result)
    assert page.index("What to do next") < page.index("<table>")
    swap, switch, survey, add_an_ap, _ = steps(page)
    assert swap == "Swap them."
    assert switch.startswith("Try pca")
    assert "near P7 on floor ../attic (9.0 m), where" in survey
    assert "P0 (floor 0) and P7 (floor ../attic)" in add_an_ap


def test_a_lead_that_may_be_chance_is_no_reason_to_switch(words):
    page = words(evaluation({"pca": [0.1, 3.0] * 4}))
    assert "which may be chance" in page
    assert "Try pca" not in page


def test_it_gives_intervals_explains_its_headings_and_prints_no_keys(words):
    result = evaluation({"radio-map": [1.0, 2.0] * 4}, skipped={"at_rps": "Run `qaknn survey`."})
    page = words(result)
    low, high = result.scores["between_rps"]["radio-map"].interval_m
    assert f"1.50<small>{low:.2f} to {high:.2f}</small>" in page
    assert {"hits", "in radius", "floor", "95% interval"} <= set(re.findall("<dt>(.*?)<", page))
    assert "&#34;At the RPs&#34;. Run <code>qaknn survey</code>." in page
    assert not re.search(r"\w_\w", page)


def test_each_place_that_the_text_names_is_labelled_on_its_floor_and_no_labels_overlap():
    blunder = Blunder("wrong-rp", ("P1",), "P1 reads unlike the RPs around it.")
    result = evaluation({"radio-map": [*[2.0] * 7, 9.0]}, blunders=[blunder])
    bold = {}
    for name, figure in (drawn(result, "errors") | drawn(result, "look-alikes")).items():
        figure.draw_without_rendering()
        texts = figure.axes[0].texts
        bold[name] = {text.get_text() for text in texts if text.get_weight() == "bold"}
        boxes = [Text.get_window_extent(text) for text in texts]
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert (bold["errors-floor-0"], bold["errors-floor-..%2Fattic"]) == ({"P0", "P1"}, {"P7"})
    assert bold["look-alikes-floor-0"] >= {"P0", "P7"}


def test_rps_are_counted_as_the_import_counts_them(tmp_path, words):
    rows = [f"{way}{x},{x},0,{-40 - x},{x - 70}" for way in "NS" for x in range(4)]
    done = import_survey(
        tmp_path / "s", write(tmp_path / "s.csv", "\n".join(["point,x,y,A,B", *rows]))
    )
    page = words(evaluate(done.site, "mean-knn"))
    assert f"The survey has {done.rps} RPs and 2 APs" in page
    assert "The 8 RPs lie at 4 places" in page


def test_it_explains_qa_knn_and_k_and_every_method(words):
    explained = set(re.findall("<dt>(.*?)<", words(evaluation({}))))
    assert explained >= {"QA-kNN", "k", CENTRE, *METHODS}


@pytest.mark.parametrize(
    ("served", "best", "is_on_the_page", "is_an_edit"),
    [
        (None, "pca", False, True),
        ("mean-knn", "pca", True, True),
        ("pca", "radio-map", True, False),
    ],
)
def test_its_way_to_switch_has_an_effect(words, served, best, is_on_the_page, is_an_edit):
    page = words(evaluation({best: 1.0}, served=served))
    assert re.findall(r"<th>([\w-]+)<small>[^<]*in use", page) == [served or "radio-map"]
    step = steps(page)[0]
    assert ("Live view" in step, "site.toml" in step) == (is_on_the_page, is_an_edit)


def test_names_stay_text(words):
    name = "<script>{{ 6 * 7 }}`"
    zones = ZoneScore([name], {name: Counter({name: 1, None: 1})})
    result = evaluation({name: 1.0}, zones={"zones": zones}, notes=[f"{name}<b>`"])
    page = words(result) + Report(result).html(name)
    assert "&lt;script&gt;{{ 6 * 7 }}" in page
    assert not re.search("<script|<b>", page)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_saved_figure_and_its_new_folder_are_private(tmp_path):
    path = tmp_path / "figures" / "blank.SVG"
    save(Figure(), path)
    assert b"<svg" in path.read_bytes()
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("layout", [LAYOUT, Layout()])
def test_a_map_shows_a_walk_that_leaves_the_layout(layout):
    walked = [Place(f"walk #{x}", x, -x, None, is_rp=False) for x in (20, 30)]
    view = maps.error_map(layout, score(1.0, walked), None).axes[0].viewLim
    assert all(view.contains(place.x, place.y) for place in walked)
