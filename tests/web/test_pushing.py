import json
import random
import threading
import time

import pytest
import requests

from qaknn.core.errors import LinkError
from qaknn.live import learning, roster
from qaknn.live.surveyor import capture
from qaknn.sources.connection import connect
from qaknn.sources.pushed import PushedWsta
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import PUSH_TOKEN, TOKEN, holder, owner, snapshot, until, write

ROOMS = {"kitchen": (-40, -60, -80), "hall": (-62, -42, -64), "study": (-82, -61, -41)}
noise = random.Random(1)


def record(room, learn=False, device="phone"):
    """As FIND3's Android app sends it."""
    wifi = {f"AA:00:00:00:00:0{n}": dbm + noise.uniform(-3, 3) for n, dbm in enumerate(ROOMS[room])}
    return {
        "f": "home",
        "d": device,
        "l": room if learn else "",
        "t": round(time.time() * 1000),
        "s": {"bluetooth": {"bb:00:00:00:00:01": -70}, "wifi": wifi},
        "gps": {},
    }


def find3(url, content, token=TOKEN):
    return requests.post(f"{url}push/{token}/data", json=content, timeout=20)


def push(url, *scans, wsta="phone", **more):
    content = {"wsta": wsta, "scans": scans, **more}
    return holder(PUSH_TOKEN).post(url + "api/scans", json=content)


def fixes(url):
    return {fix["wsta"]: fix for fix in owner.get(url + "api/fixes").json()}


def kept(site):
    return {
        path: content for path, content in snapshot(site.path).items() if ".cache" not in path.parts
    }


@pytest.fixture
def blank(tmp_path):
    return Site.create(tmp_path / "blank")


def test_the_push_token_gets_a_device_followed_and_neither_reads_nor_changes(small, serving):
    small.edit({"aps": {"C": {"bssid": "02:00:00:00:00:0c"}}, "wstas": {"tag": {"address": "usb"}}})
    at_the_sofa = {"a": -67, "B": -64, "02-00-00-00-00-0C": -40, "stranger": -30, "D": None}
    with serving(small, wstas=["tag"]) as url:
        before = kept(small)
        assert push(url, at_the_sofa).json() == {"accepted": 1, "repeated": 0, "learning": False}
        fix = fixes(url)["phone"]
        assert fix["rssi_dbm"] == {"A": -67, "B": -64, "C": -40}
        assert fix["y"] > 1.5
        assert push(url, at_the_sofa, wsta="Phone").json()["repeated"] == 1
        refused = push(url, {"A": -50}, zone="hall")
        assert refused.status_code == 403
        assert "own token" in refused.json()["error"]
        assert not find3(url, record("hall", learn=True), PUSH_TOKEN).json()["success"]
        assert "does not push" in push(url, at_the_sofa, wsta="TAG").json()["error"]
        assert push(url, at_the_sofa, wsta="laptop").ok
        assert [connect(small, name).address for name in ("phone", "laptop")] == [
            "pushed",
            "laptop",
        ]
    assert kept(small) == before
    Editor(small).remove_wsta("laptop")
    small.edit({"wstas": {"tag": None}})
    with serving(small) as url:
        assert fixes(url)["phone"]["status"] == "lost"
        Editor(small).remove_wsta("phone")
        until(lambda: fixes(url) == {})


def test_limits_and_bad_input(small, serve, monkeypatch):
    url = serve(small)
    monkeypatch.setattr(roster, "MAX_PUSHING_DEVICES", 1)
    assert push(url, *[{"A": -50}] * 251).status_code == 400
    assert push(url, {"A": 50}).status_code == 400
    assert push(url, {"A": -50}, wsta="two\nlines").status_code == 400
    assert find3(url, {"d": "tag", "s": {"bluetooth": {}}}).json()["success"] is False
    assert fixes(url) == {}
    assert 429 in [push(url, *[{"A": -50}] * 250).status_code for _ in range(5)]
    assert "limit" in push(url, {"A": -50}, wsta="another").json()["error"]
    assert list(fixes(url)) == ["phone"]


def test_rooms_are_learnt_in_a_site_with_no_aps_and_each_is_one_step(blank, serving):
    with serving(blank) as url:
        for room in ROOMS:
            for _ in range(8):
                content = record(room, learn=True)
                assert find3(url, content).json() == {"success": True, "message": "inserted data"}
            find3(url, content | {"t": content["t"] + 10_000})  # from the phone's cache
        for room in ROOMS:
            find3(url, record(room, device=f"in {room}"), PUSH_TOKEN)
        assert fixes(url)["in hall"]["zone"] == "hall"
        find3(url, record("study"))
        assert fixes(url)["phone"]["zone"] == "study"
        find3(url, record("hall", learn=True))  # and the server stops
    assert [len(each) for each in blank.captures()].count(8) == 3
    assert sorted(blank.layout.bssids) == [f"aa:00:00:00:00:0{n}" for n in range(3)]
    undone = [Editor(blank).undo() for _ in range(4)]
    assert undone == [f"learning {room}" for room in ("hall", "study", "hall", "kitchen")]
    assert not (blank.captures() or blank.layout.aps or blank.layout.zones)


def test_learning_that_is_left_on_ends_also_after_a_restart(blank, serving, monkeypatch):
    monkeypatch.setattr(learning, "LESSON_SCANS", 4)
    monkeypatch.setattr(learning, "MOST_SCANS_IN_A_ZONE", 6)
    for total in (4, 6):
        with serving(blank) as url:
            replies = [find3(url, record("hall", learn=True)).json() for _ in range(6)]
            assert "enough" in replies[-1]["message"]
        assert sum(map(len, blank.captures())) == total


def test_another_command_surveys_through_the_server(small, serving):
    phone = PushedWsta("phone", small)
    with pytest.raises(LinkError, match="qaknn serve"):
        next(phone.scans(1))
    small.edit({"wstas": {"phone": {"address": "pushed"}}})
    done = threading.Event()
    with serving(small) as url:

        def keep_pushing():
            while not done.wait(0.02):
                push(url, {"A": noise.uniform(-45, -40), "AA:00:00:00:00:01": -50})

        pusher = threading.Thread(target=keep_pushing)
        pusher.start()
        try:
            assert list(capture(small, phone, "desk", scans=3))[-1].saved == 3
            assert phone.networks(1)[0]["aa:00:00:00:00:01"].rssi_dbm == -50
        finally:
            done.set()
            pusher.join()


def test_a_dump_imports_as_rooms_once(tmp_path):
    records = [record(room, learn=True) for room in ROOMS for _ in range(5)]
    for number, each in enumerate(records):
        each["t"] = 1_520_000_000_000 + 10_000 * number
    records += [records[-1] | {"t": records[-1]["t"] + 1}, record("hall")]
    dump = write(tmp_path / "home.learn.15.jsons", "\n".join(map(json.dumps, records)) + "\n")
    done = import_survey(tmp_path / "home", dump)
    assert (done.zones, done.scans, len(done.aps)) == (tuple(ROOMS), 15, 3)
    assert done.site.captures()[0].times[0] == 1_520_000_000
    assert import_survey(tmp_path / "home", dump).scans == 0
