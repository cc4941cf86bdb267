import json
import math
import signal
from itertools import islice

import pytest

from qaknn.core.fix import Finding
from qaknn.evaluation import assessment
from qaknn.evaluation.report.page import Report
from qaknn.evaluation.result import Evaluation
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.transfers import import_survey
from qaknn.web.server import Server
from tests.helpers import (
    SURVEY,
    address_of,
    owner,
    run,
    running,
    snapshot,
    until,
    with_known_tokens,
    write,
)

AT_THE_DESK = {"scans": [{"a": -41, "B": -60, "C": None, "stranger": -30}]}


def test_current_fixes_and_the_stream(room):
    with (
        room.wsta("robot", 0.02) as carrier,
        running("serve", with_known_tokens(room.site).path, "--port", 0) as server,
    ):
        carrier.x, carrier.y = 0.4375, 1.335
        url = address_of(server)
        assert url.startswith("http://127.0.0.1:")
        until(lambda: owner.get(url + "api/fixes").json()[0]["zone"] == "west")
        (current,) = owner.get(url + "api/fixes").json()
        assert (current["wsta"], current["age_s"] < 2) == ("robot", True)
        stream = owner.get(url + "api/stream", stream=True, timeout=20)  # left open at Ctrl-C
        lines = list(islice(filter(None, stream.iter_lines()), 5))
        times = [json.loads(line.removeprefix(b"data: "))["time"] for line in lines]
        assert times == sorted(times)
        assert len(set(lines)) == 5  # scans that have waited may arrive in one millisecond
        assert "--port" in run("serve", room.site.path, "--port", url[17:-1], ok=False).stderr


def test_posted_scans_are_located_with_the_survey_as_it_is_now(small, serve):
    url = serve(small) + "api/locate"
    by_knn = owner.post(url, json=AT_THE_DESK | {"method": "quartile-majority"}).json()
    assert (by_knn["x"], by_knn["y"], by_knn["radius_m"]) == (0.5, 0.5, None)
    assert owner.post(url, json=AT_THE_DESK).json()["x"] < 1.5
    Editor(small).change_rp("desk", {"x": 9}, scans="keep")
    until(lambda: owner.post(url, json=AT_THE_DESK).json()["x"] > 5)


def test_the_demos_wsta_is_found_at_the_desk_that_it_is_dragged_to():
    with running("demo", "--web", "--port", 0, "--seconds", 1) as demo:
        url = demo.stdout.readline().strip()
        until(lambda: owner.get(url + "api/fixes").json()[0]["zone"] == "sofa")
        owner.post(url + "page/move", json={"x": 0.5, "y": 3.1}).raise_for_status()
        with owner.get(url + "api/stream", stream=True, timeout=20) as stream:
            in_a_row = 0
            for line in islice(filter(None, stream.iter_lines()), 60):
                fix = json.loads(line.removeprefix(b"data: "))
                error_m = math.dist((fix["x"], fix["y"]), (0.5, 3.1))
                is_right = fix["zone"] == "desk" and error_m <= fix["radius_m"] < 1.5
                in_a_row = in_a_row + 1 if is_right else 0
                if in_a_row == 10:
                    break
        assert in_a_row == 10, json.dumps(fix)


@pytest.fixture(scope="module")
def served(serving, tmp_path_factory):
    """One site and its link, for tests that change nothing."""
    folder = tmp_path_factory.mktemp("served")
    site = import_survey(folder / "small", write(folder / "small.csv", SURVEY)).site
    with serving(site) as url:
        yield site, url


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("api/locate", "{", 400, "Invalid JSON"),
        ("api/locate", "[" * 100_000, 400, "Invalid JSON"),
        ("api/locate", '{"scans": []}', 400, "scans"),
        ("api/locate", '{"scans": [{"A": 41}]}', 400, "of scans, a level is in dBm"),
        ("api/locate", '{"scans": [{"A": NaN}]}', 400, "A of item 1 of scans"),
        ("api/locate", '{"scans": [{}], "method": "magic"}', 400, "Choose from"),
        ("api/locate", " " * 1_000_001, 413, "1 MB"),
        ("page/plan", "<svg onload=alert(1)>", 400, "not a PNG"),
        ("page/plan", " " * 20_000_001, 413, "20 MB"),
        ("page/edit/change", '{"label": "", "changes": {}}', 404, "Not Found"),
        ("page/edit/add_rp", '{"x": 1}', 400, "y"),
        ("page/edit/add_rp", '{"x": NaN, "y": 1}', 400, "x"),
        ("page/edit/change_rp", '{"name": "desk", "fields": {"x": [null]}}', 400, "fields"),
        ("page/edit/change_rp", '{"name": "desk", "fields": {"x": 2}}', 409, "surveyed anew"),
        ("page/edit/accept", '{"kind": "swapped", "aps": ["A", "B"]}', 400, "not open"),
        ("page/capture", '{"where": "desk"}', 400, "no WSTA"),
        ("page/move", '{"x": 1, "y": 1}', 404, "demo"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_explained_and_changes_nothing(served, path, body, status, words):
    small, url = served
    before = snapshot(small.path)
    answer = owner.post(url + path, body)
    assert (answer.status_code, snapshot(small.path)) == (status, before)
    assert words in answer.json()["error"]


def test_other_websites_can_neither_read_nor_change(served):
    small, url = served
    before = snapshot(small.path)
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        for path in ("api/fixes", "api/stream", "page/site", "report"):
            assert owner.get(url + path, headers=headers).status_code == 403
        drop = owner.post(url + "page/edit/drop_captures", json={"name": "desk"}, headers=headers)
        assert drop.status_code == 403
    assert snapshot(small.path) == before
    assert "frame-ancestors 'none'" in owner.get(url).headers["content-security-policy"]
    assert owner.get(url + "plans/secrets.toml").status_code == 404


def test_the_page_and_the_terminal_share_one_undo(small, serve):
    url = serve(small)
    before = small.layout_text()
    owner.post(url + "page/edit/remove_rp", json={"name": "desk"}).raise_for_status()
    assert Editor(small).undo() == "removing desk"
    Editor(small).rename("rp", "door", "porch")
    assert owner.get(url + "page/now").json()["undo"] == "renaming door"
    owner.post(url + "page/edit/undo", json={}).raise_for_status()
    assert (small.layout_text(), len(small.captures())) == (before, 3)


def test_the_servers_options_hold_for_every_method(room, serve):
    aps = ["AP1", "AP2", "AP3"]
    url = serve(room.site, method="quartile-majority", k=5, use_aps=aps)
    scans = [{f"AP{number}": -40 - 3 * number for number in range(1, 9)}]

    def located(**body):
        return owner.post(url + "api/locate", json={"scans": scans, **body}).json()

    expected = Locator(room.site, "quartile-centroid", 5, aps).locate(scans)
    assert expected.x != Locator(room.site, "quartile-centroid").locate(scans).x
    assert located(method="quartile-centroid")["x"] == expected.x
    for name in ("radio-map", "quartile-centroid"):
        owner.post(url + "page/method", json={"name": name}).raise_for_status()
    assert located()["x"] == expected.x


def test_the_report_follows_the_options_the_method_and_the_layout(room, serve, monkeypatch):
    def html(report, *_):  # what a report is made from, without the cost of drawing it
        layout = report.evaluation.layout
        return json.dumps([layout.locating.method, *layout.zones, report.evaluation.skipped])

    def evaluate(site, on_progress, served, **options):
        layout = site.layout.with_locating(method=served)
        return Evaluation(layout, site.survey(), [], skipped=options)

    monkeypatch.setattr(assessment, "evaluate", evaluate)
    monkeypatch.setattr(Report, "__init__", lambda self, it, _: setattr(self, "evaluation", it))
    monkeypatch.setattr(Report, "html", html)
    options = {"k": 5, "use_aps": ["AP1", "AP2"]}
    url = serve(room.site, method="quartile-majority", **options)
    assert owner.get(url + "report").json() == ["quartile-majority", "west", "east", options]
    owner.post(url + "page/k", json={"k": 3})
    assert owner.get(url + "report").json()[-1]["k"] == 3
    owner.post(url + "page/method", json={"name": "radio-map"})
    assert owner.get(url + "report").json()[0] == "radio-map"
    assert owner.get(url + "report").json()[-1]["k"] == 5
    Editor(room.site).remove_zone("west")
    assert "west" not in owner.get(url + "report").json()


def test_the_suggested_rp_is_in_the_widest_gap(room, serve):
    for rp in ("RP11", "RP12", "RP15", "RP16"):
        Editor(room.site).drop_captures(rp)
    (floor,) = owner.get(serve(room.site) + "page/site").json()["coverage"]
    assert floor["best"] == pytest.approx([2.75, 2.8], abs=0.3)


def test_the_map_goes_round_a_walk_that_is_far_from_the_origin(tmp_path, serve):
    rows = [f"hall,{second},{100 + second},200,{-40 - second},-60" for second in range(20)]
    walk = write(tmp_path / "walk.csv", "\n".join(["walk,time,x,y,A,B", *rows]))
    view = owner.get(serve(import_survey(tmp_path / "site", walk).site) + "page/site").json()
    assert view["bounds"] == pytest.approx([100, 200, 119, 201], abs=1)
    assert 100 < view["coverage"][0]["best"][0] < 119


def test_a_walk_with_no_floor_has_none_in_the_page_though_its_aps_have(tmp_path, serve):
    walk = {"time": range(20), "x": range(20), "y": [0] * 20, "A": range(-40, -60, -1)}
    aps = {"ap": ["A"], "x": [0], "y": [0], "floor": [1]}
    site = import_survey(tmp_path / "site", walk, aps).site
    assert owner.get(serve(site) + "page/site").json()["floors"] == []
    assert site.layout.floors() == [1]
    Editor(site).add_rp(1, 1)
    assert site.layout.rps["RP1"].floor is None


def test_a_swap_that_tracking_has_noticed_is_shown_and_accepted_once(room, serve):
    aps = room.site.layout.aps
    Observations(room.site).keep(room.site.snapshot(), [Finding("swapped", ("AP1", "AP3"))])
    url = serve(room.site)

    def findings():
        return owner.get(url + "page/now").json()["findings"]

    (found,) = findings()
    assert found["sentence"] == "AP1 and AP3 seem to have changed places."
    order = {"kind": found["kind"], "aps": found["aps"]}
    statuses = [owner.post(url + "page/edit/accept", json=order).status_code for _ in range(2)]
    assert (statuses, findings()) == ([200, 400], [])
    assert room.site.layout.aps["AP1"].y == aps["AP3"].y != aps["AP1"].y


def test_ctrl_c_as_soon_as_the_link_is_shown_breaks_nothing_off(small):
    def press_ctrl_c():
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")  # as asyncio must, if it is making its loop

    steps = []
    with SiteHub(small, serving=True) as hub:
        Server(small, "127.0.0.1", 0, share=False).run(hub, on_start=press_ctrl_c)
    assert steps == ["went on"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
