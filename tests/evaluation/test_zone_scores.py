"""The share of right zones, in sites whose zones are named and outlined."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.fix import NO_MATCH
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.tables import confusion_table
from qaknn.evaluation.zone_scores import ZoneScore
from qaknn.evaluation.zone_trials import zone_trials
from qaknn.simulation.building import house
from qaknn.store.transfers import import_survey
from tests.evaluation.sites import ROOM, Surveyed
from tests.fakes.terminal import run
from tests.helpers import write

APART = ["kitchen", "living room", "study"]
HALVES = {
    name: {"polygon": [[x, 0], [x + 4, 0], [x + 4, 6], [x, 6]]}
    for name, x in (("west", 0), ("east", 4))
}


def named(path, zones=APART):
    real = house()
    changes = {"aps": {name: {} for name in real["aps"]}, "zones": {name: {} for name in zones}}
    return Surveyed(path, changes, real)


def test_the_figures_of_known_answers():
    answers = {"a": Counter({"a": 3, "b": 1}), "attic": Counter({None: 1, "a": 3})}
    score = ZoneScore(["a", "b"], answers)
    assert score.right_share == 0.5
    assert confusion_table(score) == (
        ["true zone", "windows", "right", "a", "b", "none of these"],
        [["a", "4", "75%", "3", "1", "."], ["attic", "4", "25%", "3", ".", "1"]],
    )


@pytest.mark.parametrize("captures", [1, 2, 5])
def test_no_scan_that_is_asked_was_learned_nor_were_its_neighbours(captures, tmp_path):
    home = named(tmp_path / "s")
    for _ in range(captures):
        home.in_zones(APART, scans=30)
    survey = home.site.survey(needs_places=False)
    # Each scan's level is its number, and each capture has a hundred numbers to itself.
    numbers = np.tile(np.arange(30.0)[:, None], 6)
    zone_captures = [
        replace(each, rssi_dbm=numbers + 100 * n) for n, each in enumerate(survey.zone_captures)
    ]
    found, flattered = zone_trials(
        home.site.layout, replace(survey, zone_captures=zone_captures), []
    )
    assert flattered == (APART if captures == 1 else [])
    assert {zone for _, truth in found for zone in truth} == set(APART)
    for trial, _ in found:
        learned = np.concatenate(
            [zone_capture.rssi_dbm[:, 0] for zone_capture in trial.known.zone_captures]
        )
        gap = np.nanmin(np.abs(trial.windows[..., :1] - learned))
        assert gap > (3 if captures == 1 else 30)
        assert {zone_capture.zone for zone_capture in trial.known.zone_captures} == set(APART)


def test_named_zones_in_the_terminal_in_json_and_in_the_report(tmp_path):
    site = named(tmp_path / "s", [*APART, "<b>attic"]).in_zones(APART).site
    zones = json.loads(run("evaluate", site.path, "--json").stdout)["zones"]
    assert zones["right_zone"] > 0.9
    assert list(zones["by_zone"]) == zones["flattered"] == APART
    assert [(each["zone"], each["need"]) for each in zones["advice"]] == [
        ("<b>attic", "more-scans")
    ]
    shown = run("evaluate", site.path, "--report", tmp_path / "r.html").stdout
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for said in (f"right in {zones['right_zone']:.0%} of 12", "true zone", "attic has no scans"):
        assert (said in shown, said in page) == (True, True)
    assert (page.count("<img"), "<b>" in page) == (1, False)


@pytest.mark.parametrize("survey", [Surveyed.at_rps, Surveyed.walked])
def test_outlined_zones_are_scored_where_the_place_was_left_out(survey, tmp_path):
    site = survey(Surveyed(tmp_path / "s", {**ROOM, "zones": HALVES})).site
    result = evaluate(site, methods=["radio-map"])
    (scores,) = result.scores.values()
    located = scores["radio-map"]
    zones = result.zones["zones"]
    assert (zones.windows, zones.flattered) == (len(located.truth), [])
    on_the_right_side = (located.xy[:, 0] < 4) == (located.true_xy[:, 0] < 4)
    is_matched = [estimate.status != NO_MATCH for estimate in located.estimates]
    assert 0.5 < zones.right_share == pytest.approx((on_the_right_side & is_matched).mean())


def test_rooms_that_read_alike_need_another_ap(tmp_path):
    rng = np.random.default_rng(0)
    levels = {"left": (-50, -60, -70), "right": (-50, -60, -70), "far": (-80, -45, -50)}
    lines = [
        ",".join([zone, *map(str, rng.normal(means, 3).round())])
        for zone, means in levels.items()
        for _ in range(120)
    ]
    file = write(tmp_path / "z.csv", "zone,A,B,C\n" + "\n".join(lines))
    advice = evaluate(import_survey(tmp_path / "s", file).site).zones["zones"].advice
    assert {each.need for each in advice} == {"another-ap"}
    assert {each.zone for each in advice} <= {"left", "right"}


def test_a_test_file_may_name_a_room_that_was_never_surveyed(tmp_path):
    home = named(tmp_path / "s", APART[:2]).in_zones(APART[:2])
    file = home.zone_file(["kitchen", "bedroom"])
    score = evaluate(home.site, test_file=file).zones["test_zones"]
    assert score.answers == {"kitchen": {"kitchen": 2}, "bedroom": {None: 2}}
    assert score.right_share == 1
