import errno
import json
import os
import random
import threading
import time

import pytest
import requests

from qaknn.core.errors import LinkError
from qaknn.live import devices, lessons
from qaknn.live.client import connect
from qaknn.live.survey import capture
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import PUSH_TOKEN, TOKEN, holder, owner, snapshot, until, write

ROOMS = {"kitchen": (-40, -60, -80), "hall": (-62, -42, -64), "study": (-82, -61, -41)}
noise = random.Random()


@pytest.fixture(autouse=True)
def same_noise_in_any_order():
    noise.seed(1)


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


def test_find3_with_bluetooth_alone(small, serve):
    url = serve(small)
    beacons = {"d": "pi", "s": {"bluetooth": {"BB:00:00:00:00:01": -70}}}
    assert find3(url, beacons).json() == {"success": True, "message": "inserted data"}
    assert list(fixes(url)) == ["pi"]


def test_limits_and_bad_input(small, serve, monkeypatch):
    url = serve(small)
    monkeypatch.setattr(devices, "MAX_PUSHING_DEVICES", 1)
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
    monkeypatch.setattr(lessons, "LESSON_SCANS", 4)
    monkeypatch.setattr(lessons, "MOST_SCANS_IN_A_ZONE", 6)
    for total in (4, 6):
        with serving(blank) as url:
            replies = [find3(url, record("hall", learn=True)).json() for _ in range(6)]
            assert "enough" in replies[-1]["message"]
        assert sum(map(len, blank.captures())) == total


def teach(url, room, count):
    return [find3(url, record(room, learn=True)).json() for _ in range(count)]


def test_each_taught_scan_is_on_disk_and_can_be_undone_when_it_is_answered(blank, serve):
    url = serve(blank)
    for count in range(1, 12):
        assert teach(url, "hall", 1) == [{"success": True, "message": "inserted data"}]
        [capture] = Site(blank.path).snapshot().captures_by_zone["hall"]
        assert capture.rssi_dbm.shape == (count, 3)
        assert (capture.rssi_dbm < 0).all()
    assert Editor(blank).undo() == "learning hall"
    assert not (blank.captures() or blank.layout.aps or blank.layout.zones)
    assert Editor(blank).last_step() is None
    teach(url, "hall", 2)
    assert [len(each) for each in blank.captures()] == [2]


def test_a_network_that_was_only_passing_is_not_kept(blank, serving):
    with serving(blank) as url:
        first = record("hall", learn=True)
        first["s"]["wifi"]["cc:00:00:00:00:01"] = -30
        find3(url, first)
        teach(url, "hall", 5)
    assert sorted(blank.layout.bssids) == [f"aa:00:00:00:00:0{n}" for n in range(3)]
    assert blank.warnings() == []


@pytest.mark.parametrize("mishap", ["typo", "full disk"])
def test_a_scan_that_cannot_be_stored_is_refused_and_may_be_sent_again(
    blank, serving, monkeypatch, mishap
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serving(blank) as url:
        teach(url, "hall", 7)
        good = blank.layout_text()
        content = record("hall", learn=True)
        with monkeypatch.context() as patch:
            if mishap == "typo":
                write(blank.layout_path, good + "\n[oops")
            else:
                patch.setattr(os, "fsync", full)
            refused = find3(url, content).json()
        assert not refused["success"]
        assert "could not be stored" in refused["message"]
        write(blank.layout_path, good)
        assert find3(url, content).json()["message"] == "inserted data"
        good = blank.layout_text()
        write(blank.layout_path, good + "\n[oops")  # and the server stops
    write(blank.layout_path, good)
    assert [len(each) for each in blank.captures()] == [8]


@pytest.mark.parametrize("before", [1, 3, 5])
def test_a_zone_that_is_renamed_while_it_is_taught_keeps_its_new_name(blank, serving, before):
    with serving(blank) as url:
        teach(url, "hall", before)
        Editor(blank).rename_zone("hall", "lobby")
        teach(url, "hall", 2)
    assert {zone: list(map(len, c)) for zone, c in blank.snapshot().captures_by_zone.items()} == {
        "lobby": [before + 2]
    }
    while Editor(blank).last_step():
        Editor(blank).undo()
    assert not (blank.captures() or blank.layout.zones)


def test_an_old_report_is_learnt_but_not_tracked(blank, serve):
    url = serve(blank)
    yesterday = {"t": round((time.time() - 86_400) * 1000)}
    assert "old" in find3(url, record("hall") | yesterday).json()["message"]
    assert find3(url, record("hall", learn=True) | yesterday).json()["message"] == "inserted data"
    assert fixes(url)["phone"]["status"] == "lost"
    assert blank.captures()[0].times[0] == yesterday["t"] / 1000


def test_stop_and_a_switch_of_method_do_not_wait_for_a_slow_phone(small, serve):
    url = serve(small)
    push(url, {"A": -41, "B": -60})
    owner.post(url + "page/method", json={"name": "mean-knn"})
    assert fixes(url)["phone"]["method"] == "mean-knn"
    owner.post(url + "page/capture", json={"where": "desk", "wsta": "phone"})
    for level in (-42, -43):  # the first was under way
        push(url, {"A": level})
    owner.post(url + "page/stop", json={})
    capture = owner.get(url + "page/now").json()["capture"]
    assert (capture["running"], capture["saved"]) == (False, 1)
    push(url, {"A": -44})
    assert small.captures()[-1].rssi_dbm[:, 0].tolist() == [-43]


def test_another_command_surveys_through_the_server(small, serving):
    small.edit({"wstas": {"phone": {"address": "pushed"}}})
    phone = connect(small, "phone")
    with pytest.raises(LinkError, match="qaknn serve"):
        next(phone.scans(1))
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
