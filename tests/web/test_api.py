import json
from itertools import islice

import pytest
import requests

from qaknn.store.site import Site
from tests.helpers import run, running, snapshot, until

AT_THE_DESK = {"scans": [{"a": -41, "B": -60, "C": None, "stranger": -30}]}


def test_current_fixes_and_the_stream(room):
    with (
        room.wsta("robot", 0.02) as carrier,
        running("serve", room.site.path, "--port", 0) as server,
    ):
        carrier.x, carrier.y = 0.4375, 1.335
        url = server.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        until(lambda: requests.get(url + "api/fixes").json()[0]["zone"] == "west")
        (current,) = requests.get(url + "api/fixes").json()
        assert (current["wsta"], current["age_s"] < 2) == ("robot", True)
        stream = requests.get(url + "api/stream", stream=True, timeout=20)  # left open at Ctrl-C
        lines = islice(filter(None, stream.iter_lines()), 5)
        times = [json.loads(line.removeprefix(b"data: "))["time"] for line in lines]
        assert times == sorted(set(times))
        assert "--port" in run("serve", room.site.path, "--port", url[17:-1], ok=False).stderr


def test_posted_scans_are_located_with_the_survey_as_it_is_now(small, serve):
    url = serve(small) + "api/locate"
    by_knn = requests.post(url, json=AT_THE_DESK | {"method": "quartile-majority"}).json()
    assert (by_knn["x"], by_knn["y"], by_knn["radius_m"]) == (0.5, 0.5, None)
    assert requests.post(url, json=AT_THE_DESK).json()["x"] < 1.5
    small.edit({"rps": {"desk": {"x": 9}}})
    until(lambda: requests.post(url, json=AT_THE_DESK).json()["x"] > 5)


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("api/locate", "{", 400, "Invalid JSON"),
        ("api/locate", "[" * 100_000, 400, "Invalid JSON"),
        ("api/locate", '{"scans": []}', 400, "scans"),
        ("api/locate", '{"scans": [{"A": 41}]}', 400, "scans.0.A: a level is in dBm"),
        ("api/locate", '{"scans": [{"A": NaN}]}', 400, "scans.0.A"),
        ("api/locate", '{"scans": [{}], "method": "magic"}', 400, "Choose from"),
        ("api/locate", " " * 1_000_001, 413, "1 MB"),
        ("page/plan", "<svg onload=alert(1)>", 400, "not a PNG"),
        ("page/plan", " " * 20_000_001, 413, "20 MB"),
        ("page/edit", '{"label": "", "changes": {"wstas": {}}}', 400, "wstas"),
        ("page/edit", '{"label": "", "changes": {"rps": {"a": {"x": [null]}}}}', 400, "rps"),
        (
            "page/edit",
            '{"label": "", "changes": {"plans": {"../secrets.toml": {"width_m": 1}}}}',
            400,
            "plans",
        ),
        ("page/capture", '{"where": "desk"}', 400, "no such WSTA"),
        ("page/move", '{"x": 1, "y": 1}', 404, "demo"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_explained_and_changes_nothing(small, serve, path, body, status, words):
    before, answer = snapshot(small.path), requests.post(serve(small) + path, body)
    assert (answer.status_code, snapshot(small.path)) == (status, before)
    assert words in answer.json()["error"]


def test_other_websites_can_neither_read_nor_change(small, serve):
    url, before = serve(small), snapshot(small.path)
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        for path in ("api/fixes", "api/stream", "page/site", "report"):
            assert requests.get(url + path, headers=headers).status_code == 403
        drop = requests.post(url + "page/drop", json={"name": "desk"}, headers=headers)
        assert drop.status_code == 403
    assert snapshot(small.path) == before
    assert "frame-ancestors 'none'" in requests.get(url).headers["content-security-policy"]
    assert requests.get(url + "plans/secrets.toml").status_code == 404


def test_sharing_needs_the_token_and_shows_it_as_a_qr_code(small):
    with running("serve", small.path, "--port", 0, "--share", "--host", "127.0.0.1") as server:
        url, token = server.stdout.readline().strip().split("?token=")
        assert token != small.secrets().token
        for path in ("", "api/fixes", "page/site", "?token=wrong", "?token=é"):
            assert requests.get(url + path).status_code == 401
        assert requests.get(url + "api/fixes", headers={"Authorization": f"Bearer {token}"}).ok
        assert "█▀▀▀▀▀█" in server.notes()


def test_removing_an_rp_can_be_undone_but_never_over_a_hand_edit(small, serve):
    url, before = serve(small), snapshot(small.path)
    removal = {"label": "removing desk", "changes": {"rps": {"desk": None}}}
    requests.post(url + "page/edit", json=removal).raise_for_status()
    assert [capture.rp for capture in small.captures()] == ["door", "sofa"]
    requests.post(url + "page/undo", json={}).raise_for_status()
    assert snapshot(small.path) == before
    requests.post(url + "page/edit", json=removal).raise_for_status()
    small.edit({"radio": {"channel": 9}})
    assert "has changed" in requests.post(url + "page/undo", json={}).json()["error"]
    assert Site(small.path).layout.radio.channel == 9


def test_the_suggested_rp_is_in_the_widest_gap(room, serve):
    corner = ("RP11", "RP12", "RP15", "RP16")
    room.site.drop(capture.path for capture in room.site.captures() if capture.rp in corner)
    (floor,) = requests.get(serve(room.site) + "page/site").json()["coverage"]
    assert floor["best"] == pytest.approx([2.75, 2.8], abs=0.3)
