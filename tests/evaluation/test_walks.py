import json

import numpy as np
import pytest

from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.scores import CENTRE
from qaknn.live.batch import track_file
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.transfers import import_survey
from tests.evaluation.sites import Surveyed
from tests.fakes.terminal import run
from tests.helpers import write

ENDS = "point,x,y,A,B\nwest,0,0,-40,-70\neast,4,0,-70,-40\n"
HEADER = "time,x,y,A,B\n"


@pytest.fixture
def ends(tmp_path):
    return import_survey(tmp_path / "ends", write(tmp_path / "ends.csv", ENDS)).site


def scored(site, text, test="walks"):
    walk = write(site.path.parent / "walk.csv", text)
    return evaluate(site, ["quartile-majority"], walks=[walk]).scores[test]["quartile-majority"]


def test_a_row_with_no_truth_is_tracked_and_not_scored(ends):
    text = HEADER + "0,,,-70,-40\n1,,,-70,-40\n2,,,-70,-40\n3,0,0,-40,-70\n"
    assert scored(ends, text).errors_m.tolist() == [4]


def test_only_the_smoother_sees_later_scans(ends):
    text = HEADER + "0,4,0,-40,-70\n1,,,-70,-40\n2,,,-70,-40\n3,,,-70,-40\n"
    assert scored(ends, text).errors_m.tolist() == [4]
    assert scored(ends, text, "smoothed_walks").errors_m.tolist() == [0]


def test_each_wsta_is_followed_apart(ends):
    rows = "".join(f"a,{time},0,0,-40,-70\nb,{time},4,0,-70,-40\n" for time in range(3))
    assert scored(ends, "wsta," + HEADER + rows).errors_m.tolist() == [0] * 6


def test_a_scan_with_no_fix_counts_as_a_guess_of_the_centre(ends):
    assert scored(ends, HEADER + "0,0,0,,\n1,0,0,-40,-70\n").errors_m.tolist() == [2, 0]


def test_floors_are_scored(tmp_path):
    survey = write(tmp_path / "s.csv", "point,x,y,floor,A,B\nlow,0,0,1,-40,-70\nup,0,0,2,-70,-40\n")
    site = import_survey(tmp_path / "site", survey).site
    text = "time,x,y,floor,A,B\n0,0,0,1,-40,-70\n1,0,0,2,-40,-70\n"
    assert scored(site, text).summary()["right_floor"] == 0.5


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("x,y,A,B\n0,0,-40,-70\n", "no time column"),
        ("time,A,B\n0,-40,-70\n", "no x column"),
        (HEADER + "0,,,-40,-70\n", "no true position"),
        (HEADER + "0,1,,-40,-70\n", "line 2, column 'y'"),
        (HEADER + "0,1,1,-40,-70\n,1,1,-40,-70\n", "is no time"),
        (HEADER + "".join(f"{9 - n},1,1,-40,-70\n" for n in range(5)), "Sort the file"),
    ],
)
def test_a_walk_that_cannot_be_scored_is_refused(ends, tmp_path, text, problem):
    walk = write(tmp_path / "walk.csv", text)
    assert problem in run("evaluate", ends.path, "--walk", walk, ok=False).stderr


def test_the_command_scores_what_track_gives(surveyed, tmp_path):
    xs = np.linspace(0.5, 3, 12).round(2)
    lines = ["time,x,y," + ",".join(surveyed.layout.aps)]
    for time, x in enumerate(xs):
        lines.append(f"{time},{x},1," + ",".join(map(str, surveyed.radio.scans(x, 1, 1)[0])))
    walk = write(tmp_path / "walk.csv", "\n".join(lines))
    report = tmp_path / "report.html"
    options = ["--walk", walk, "--walk", walk, "--method", "radio-map", "--report", report]
    found = json.loads(run("evaluate", surveyed.path, *options, "--no-sweep", "--json").stdout)
    for test, smooth in (("walks", False), ("smoothed_walks", True)):
        xy = np.array([(f.x, f.y) for f in track_file(Locator(surveyed), walk, smooth=smooth)])
        mean_m = np.hypot(xy[:, 0] - xs, xy[:, 1] - 1).mean()
        assert found[test]["radio-map"]["mean_m"] == pytest.approx(mean_m, abs=1e-4)
        assert found[test]["radio-map"]["fixes"] == 24
    assert "<h2>On the walks, smoothed</h2>" in report.read_text(encoding="utf-8")
    options = ["--walk", walk, "--method", "mean-knn", "--no-sweep"]
    printed = run("evaluate", surveyed.path, *options).stdout
    assert "ON THE WALKS (12 scans)" in printed


@pytest.mark.parametrize("method", ["radio-map", "powed-sorensen"])
def test_each_fix_is_that_of_track_with_zones_and_a_known_offset(tmp_path, method):
    made = Surveyed(tmp_path / "site").at_rps()
    site = made.site
    far_off = {"zone": ["garden"] * 20} | {ap: [-88, -90] * 10 for ap in made.real.aps}
    import_survey(site, far_off | {"idle": [-50] * 20})
    Observations(site).keep_offset(site.snapshot(), "phone", 6.0)
    levels = [made.radio.scans(x, 1, 1)[0] + 6 for x in range(1, 7)] + [[-89] * 6] * 6
    walk = {"time": range(12), "wsta": ["phone"] * 12, "x": [1] * 12, "y": [1] * 12}
    walk |= dict(zip(made.real.aps, np.transpose(levels), strict=True))
    walk["idle"] = [None] * 6 + [-50] * 6

    scores = evaluate(site, method, walks=walk, with_sweep=False).scores
    for test, smooth in (("walks", False), ("smoothed_walks", True)):
        fixes = list(track_file(Locator(site, method), walk, smooth=smooth))
        assert fixes[0].x is not None
        assert (fixes[-1].zone, fixes[-1].x) == ("garden", None)
        centre = scores[test][CENTRE].xy[0]
        tracked = [centre if fix.x is None else (fix.x, fix.y) for fix in fixes]
        assert scores[test][method].xy == pytest.approx(np.array(tracked), abs=1e-5)
