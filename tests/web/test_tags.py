import json
import time
from contextlib import suppress
from itertools import cycle

import pytest

from qaknn.core.errors import SiteError
from qaknn.core.reading import Reading, identity_of
from qaknn.core.receivers import ReceiverNews, adding_receivers
from qaknn.core.scan import Scan
from qaknn.live.client import connect
from qaknn.live.nearby import Nearby
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import GuidedCapture, silent_aps
from qaknn.simulation.room import in_the_background
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import PUSH_TOKEN, holder, owner, run, until

KEYS = "ibeacon:e2c56db5-dffb-48d2-b060-d0f5a71096e0-1-2"
STRANGER = "mac:c4:00:00:00:00:99"
# The sample of the Bluetooth Core specification: this key made this address.
IRK = "ec0234a357c8ad05341010a60a397d9b"
PRIVATE_ADDRESS = "70:81:94:0D:FB:AA"
CORNERS = {"door": (0, 0), "desk": (6, 0), "sofa": (6, 5), "sink": (0, 5)}


@pytest.fixture
def home(tmp_path):
    aps = {name: {"receiver": name, "x": x, "y": y} for name, (x, y) in CORNERS.items()}
    return Site.create(tmp_path / "home", {"aps": aps, "wstas": {"keys": {"tag": KEYS}}})


def beside(receiver, tag):
    return [{"receiver": at, "tag": tag, "rssi": -45 if at == receiver else -70} for at in CORNERS]


def push(url, readings, **more):
    return holder(PUSH_TOKEN).post(url + "api/readings", json={"readings": readings, **more}).json()


def pushing(url, readings):
    def go_on(ended):
        while not ended.wait(0.1):
            push(url, readings)

    return in_the_background(go_on)


def fix_of(url, tag):
    located = [fix for fix in owner.get(url + "api/fixes").json() if fix["x"] is not None]
    return next((fix for fix in located if fix["wsta"] == tag), None)


def files_with(site, text):
    names = []
    for path in site.path.rglob("*"):
        with suppress(FileNotFoundError):  # the history's log comes and goes with each save
            if path.is_file() and text.encode() in path.read_bytes():
                names.append(path.name)
    return names


@pytest.mark.parametrize(
    ("spelling", "identity"),
    [
        ("iBeacon:E2C56DB5DFFB48D2B060D0F5A71096E0_1_2", KEYS),
        ("espresense:iBeacon:e2c56db5-dffb-48d2-b060-d0f5a71096e0-1-2", KEYS),
        ("C4-00-00-00-00-99", STRANGER),
        ("espresense:known:c40000000099", STRANGER),
        ("espresense:tile:020000000001", "espresense:tile:020000000001"),
        (f"eddystone:{'AB' * 10}{'cd' * 6}", f"eddystone:{'ab' * 10}-{'cd' * 6}"),
        ("irk:m305CqYQEDQFrchXozQC7A==", identity_of(f"irk:{IRK}")),
        (f"espresense:irk:{IRK[:-1]}", None),
        (KEYS + "0000000", None),
        ("keys", None),
    ],
)
def test_each_identity_has_one_spelling(spelling, identity):
    assert identity_of(spelling) == identity


def test_a_named_tag_is_located_and_a_stranger_leaves_no_trace(home, serve, caplog):
    url = serve(home)
    answer = push(url, [*beside("sofa", KEYS.upper()), *beside("door", STRANGER)])
    assert (answer["accepted"], answer["followed"]) == (4, [KEYS.upper()])
    fix = until(lambda: fix_of(url, "keys"))
    assert fix["x"] > 4
    assert fix["y"] > 3
    (device,) = owner.get(url + "api/nearby").json()["devices"]
    assert (device["identity"], device["receiver"]) == (STRANGER, "door")
    assert not files_with(home, "00:99")
    assert "00:99" not in caplog.text
    assert holder(PUSH_TOKEN).get(url + "api/nearby").status_code in (401, 403)
    naming = {"name": "spy", "identity": STRANGER}
    assert holder(PUSH_TOKEN).post(url + "api/tags", json=naming).status_code in (401, 403)


def test_a_bad_or_old_reading_costs_only_itself(home, serve):
    good = {"receiver": "door", "tag": "Keys", "rssi": -60, "time": time.time()}
    bad = [good | {"rssi": 127}, good | {"receiver": ""}, "nonsense"]
    answer = push(serve(home), [*bad, good, good | {"time": time.time() - 60}])
    assert (answer["accepted"], answer["skipped"], answer["late"]) == (1, 3, 1)
    assert "Reading 3" in answer["problem"]


def test_readings_may_be_timed_in_milliseconds(home, serve):
    now_ms = 1000 * time.time()
    good = {"receiver": "door", "tag": "Keys", "rssi": -60}
    answer = push(serve(home), [good | {"time": now_ms - age} for age in (0, 200, 60_000)])
    assert (answer["accepted"], answer["late"]) == (2, 1)


def test_a_tag_is_named_neither_like_a_phone_that_pushes_nor_by_a_key(home):
    PushingDevices(home).add("Phone")
    with pytest.raises(SiteError, match="phone is in use"):
        Editor(home).name_tag("phone", STRANGER)
    assert IRK not in run("tag", home.path, "add", f"irk:{IRK}", STRANGER, ok=False).stderr
    assert not files_with(home, IRK)
    assert "only the mark" in run("tag", home.path, "add", "watch", "irk:a8faed6abbf3").stderr


def test_a_phone_is_known_by_its_irk_which_only_the_secrets_hold(home, serve):
    url = serve(home)
    done = run("tag", home.path, "add", "phone", f"irk:{IRK}")
    listed = run("tag", home.path, "list", "--json").stdout
    assert [json.loads(line)["name"] for line in listed.splitlines()] == ["keys", "phone"]
    assert IRK not in done.stderr + listed
    with pushing(url, [*beside("door", PRIVATE_ADDRESS), *beside("sofa", "70:81:94:0d:fb:ab")]):
        assert until(lambda: fix_of(url, "phone"))["x"] < 2
    assert files_with(home, IRK) == ["secrets.toml"]
    Editor(home).remove_wsta("phone")
    assert not files_with(home, IRK)


def test_a_key_is_never_deleted_in_silence(home, caplog):
    editor = Editor(home)
    editor.name_tag("phone", f"irk:{IRK}")
    assert not caplog.text
    editor.name_tag("phone", STRANGER)
    assert "`undo` does not bring it back" in caplog.text
    assert IRK not in caplog.text


def test_a_removed_tag_takes_its_loudness_with_it(home):
    observations = Observations(home)
    for name in ("keys", "cat"):
        observations.keep_offset(home.snapshot(), name, -9.0)
    Editor(home).remove_wsta("KEYS")
    assert observations.offsets_db(home.snapshot()) == {"cat": -9.0}


def test_the_loudest_device_is_picked_and_named_in_the_terminal(home, serve):
    assert "qaknn serve" in run("tag", home.path, ok=False).stderr
    url = serve(home)
    far = {"receiver": "desk", "tag": STRANGER, "rssi": -90}
    with pushing(url, [far, *beside("sink", f"espresense:irk:{IRK}")]):
        until(lambda: owner.get(url + "api/nearby").json()["devices"])
        done = run("tag", home.path, typed="7\n1\nwatch\n")
        assert until(lambda: fix_of(url, "watch"))["y"] > 3
    assert IRK not in done.stdout + done.stderr
    assert list(home.secrets().irks.values()) == [IRK]


def test_receivers_add_themselves_but_change_nothing_that_the_user_set(tmp_path, serve):
    site = Site.create(tmp_path / "s", {"aps": {"cooker": {"receiver": "aa", "zone": "kitchen"}}})
    url = serve(site)
    news = [{"receiver": at, "name": "cooker", "zone": "Hall"} for at in ("aa", "bb")]
    tags = [{"name": "keys", "identity": KEYS}]
    push(url, [{"receiver": "cc", "tag": KEYS, "rssi": -70}], receivers=news, tags=tags)
    until(lambda: len(site.layout.aps) == 3)
    zones = {name: ap.zone for name, ap in site.layout.aps.items()}
    assert zones == {"cooker": "kitchen", "cooker 1": "Hall", "cc": None}

    Editor(site).retire_aps(["cc"])
    tags = [{"name": "keys", "identity": STRANGER}]
    answer = push(url, [], receivers=[{"receiver": "cc"}, {"receiver": "dd"}], tags=tags)
    assert "keys is in use" in answer["problem"]
    until(lambda: "dd" in site.layout.aps)
    assert "cc" not in site.layout.aps
    assert site.layout.tags == {"keys": KEYS}


def test_a_site_for_wifi_gains_no_receiver_until_it_has_a_tag(small):
    with SiteHub(small, serving=True) as hub:
        hub.call(lambda: hub.tags.receivers.meet(ReceiverNews("attic")))
        hub.tags.receivers.save()
        assert small.layout.receivers == {}
        Editor(small).name_tag("keys", KEYS)
        until(lambda: "attic" in small.layout.receivers)


def test_receivers_give_no_dot_until_three_are_placed(tmp_path):
    site = Site.create(
        tmp_path / "s", {"aps": {at: {"receiver": at, "zone": at} for at in CORNERS}}
    )
    has_dot = []
    for name, (x, y) in CORNERS.items():
        Editor(site).place_ap(name, {"x": x, "y": y})
        fix = Locator(site).locate({"door": -70, "desk": -70, "sofa": -45, "sink": -70})
        has_dot.append(fix.x is not None)
        assert fix.zone == "sofa"
    assert has_dot == [False, False, True, True]


def test_beside_a_new_receiver_that_is_not_placed_a_tag_has_its_room_and_no_dot(tmp_path):
    aps = {at: {"receiver": at, "zone": at, "x": x, "y": y} for at, (x, y) in CORNERS.items()}
    site = Site.create(tmp_path / "s", {"aps": aps})
    site.edit(adding_receivers(site.layout, [ReceiverNews("new", zone="attic")]))
    fix = Locator(site).locate(dict.fromkeys(CORNERS, -88) | {"new": -50})
    assert (fix.zone, fix.x) == ("attic", None)


def test_placing_receivers_changes_no_fix_of_a_phone_that_cannot_hear_them(tmp_path):
    def fixes():
        tracker = Locator(site).tracker()
        walk = [{"A": -40, "B": -70}] * 8 + [{"A": -70, "B": -40}] * 8
        return [tracker.update(Scan(time, levels)) for time, levels in enumerate(walk)]

    rooms = {"zone": ["hall", "den"] * 10, "A": [-40, -70, -43, -67] * 5, "B": [-70, -40] * 10}
    site = import_survey(tmp_path / "s", rooms).site
    before = fixes()
    site.edit({"aps": {at: {"receiver": at, "x": x, "y": y} for at, (x, y) in CORNERS.items()}})
    assert fixes() == before


def test_at_an_rp_receivers_that_report_in_turn_are_each_waited_for(home):
    home.edit({"rps": {"P": {"x": 5, "y": 4}}})
    capture = GuidedCapture.at_rp(home, "keys", "P", scans=5)
    receivers = cycle(CORNERS)
    while not capture.is_done:
        receiver = next(receivers)
        capture.take(Scan(time.time(), {receiver: -60}, "keys", frozenset([receiver])))
    assert (home.captures()[0].rssi_dbm == -60).sum(axis=0).tolist() == [5, 4, 4, 4]


def test_a_receiver_that_stops_reporting_is_offline_until_it_is_back(home, serve):
    url = serve(home)
    push(url, [], receivers=[{"receiver": "desk", "timeout_s": 0.2}, {"receiver": "door"}])
    assert until(lambda: owner.get(url + "api/nearby").json()["offline"]) == ["desk"]
    push(url, beside("desk", "keys"))
    assert owner.get(url + "api/nearby").json()["offline"] == []


def test_a_tag_surveys_beside_the_server_with_the_receivers_alone(home, serve):
    home.edit({"aps": {"wifi": {"bssid": "02:00:00:00:00:01"}}, "rps": {"P": {"x": 5, "y": 4}}})
    home.edit({"locating": {"scans_per_capture": 2}})
    url = serve(home)
    with pushing(url, beside("sofa", "keys")):
        with connect(home, "keys") as keys:
            assert silent_aps(home.layout, keys) == []
        run("survey", home.path, "--wsta", "keys", typed="\n")
    (capture,) = home.captures()
    assert [column.name for column in capture.columns] == list(CORNERS)
    assert capture.rssi_dbm.tolist() == [[-70, -70, -45, -70]] * 2


def test_a_flood_of_new_ids_takes_bounded_memory_and_hides_no_loud_tag():
    nearby = Nearby()
    for number in range(10_000):
        nearby.hear(Reading(0, "door", f"espresense:{number}", -90))
        if number % 500 == 0:
            nearby.hear(Reading(0, "desk", KEYS, -40))
    assert nearby.loudest(1)[0].identity == KEYS
    assert nearby.take("espresense:0") is None
    nearby.forget_the_old(31)
    assert nearby.loudest(31) == []
