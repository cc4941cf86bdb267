import json
import logging
import time
import tracemalloc
from contextlib import contextmanager

import pytest

from qaknn.live.site_hub import SiteHub
from qaknn.mqtt.broker import Broker, Message
from qaknn.mqtt.espresense import Nodes, listening
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from tests.helpers import running, until
from tests.mqtt.mosquitto import Listener, Mosquitto

# The Bluetooth Core specification's sample: this key made this address.
IRK = "ec0234a357c8ad05341010a60a397d9b"
ITS_ADDRESS = "7081940dfbaa"
UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"


def report(device, node, rssi=-60, **more):
    payload = {"id": device, "rssi": rssi, "rssi@1m": -59, "distance": 1.0, "int": 300} | more
    return Message(f"espresense/devices/{device}/{node}", json.dumps(payload))


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        broker.start()
        yield broker


@pytest.fixture
def house(tmp_path):
    site = Site.create(tmp_path / "house")
    Editor(site).name_tag("keys", "espresense:tile:020000000001")
    return site


@contextmanager
def following(site, broker):
    hub = SiteHub(site, takes_readings=True)
    with hub, listening(hub, Broker.at(broker.url)):
        yield hub


@pytest.mark.parametrize(
    ("identity", "device", "more"),
    [
        ("espresense:tile:020000000002", "tile:020000000002", {}),
        (f"ibeacon:{UUID}-1-2", f"iBeacon:{UUID}-1-2", {}),
        ("mac:c2:00:00:00:00:02", "c20000000002", {}),
        ("mac:c2:00:00:00:00:02", "known:c20000000002", {}),
        ("mac:c2:00:00:00:00:02", "name:ruuvi", {"mac": "c20000000002"}),
        (
            "eddystone:00010203040506070809-0a0b0c0d0e0f",
            "eddy:0001020304040506070809-0a0b0c0d0e0f",
            {},
        ),
        (f"irk:{IRK}", f"irk:{IRK}", {}),
        (f"irk:{IRK}", "my-phone", {}),
        (f"irk:{IRK}", "apple:1005:9-26", {"mac": ITS_ADDRESS}),
        ("espresense:my-phone", "my-phone", {"mac": ITS_ADDRESS}),
    ],
)
def test_a_tag_is_known_however_it_was_named(house, identity, device, more):
    Editor(house).name_tag("it", identity)
    tags = SiteHub(house, takes_readings=True).tags
    nodes = Nodes(tags.name_of)
    nodes.hear(Message(f"espresense/settings/irk:{IRK}/config", '{"id": "my-phone"}', True), 0)
    assert tags.name_of(nodes.hear(report(device, "hall", **more), 0).tag) == "it"
    assert not tags.name_of(nodes.hear(report("md:00ff", "hall", mac="7081940dfbab"), 0).tag)


def test_an_alias_that_is_taken_back_no_longer_stands_for_the_tag():
    nodes = Nodes(lambda spelling: "it" if IRK in spelling else None)
    config = f"espresense/settings/irk:{IRK}/config"
    for alias, is_it in [("a", True), ("b", False), ("a", True), (None, False)]:
        nodes.hear(Message(config, json.dumps({"id": alias}) if alias else ""), 0)
        assert (IRK in nodes.hear(report("a", "hall"), 0).tag) == is_it


def test_both_versions_give_the_level_that_the_radio_measured():
    nodes = Nodes(lambda _: None)
    assert nodes.hear(report("a", "new", -81.5, rxAdj=20), 7) == (7, "new", "espresense:a", -61.5)
    by_room = Message("espresense/rooms/old", report("a", "old", -70).payload)
    assert nodes.hear(by_room, 7) == (7, "old", "espresense:a", -70)
    assert nodes.hear(report("a", "old", -70), 7).rssi_dbm == -70
    assert nodes.hear(by_room, 7) is None  # the same reading again
    assert {name: node.average_s for name, node in nodes.known.items()} == {"new": 15, "old": 0}


def test_what_is_no_reading_of_a_tag_is_left_out():
    nodes = Nodes(lambda _: None)
    sound = report("a", "hall")
    deeper = sound._replace(topic=f"{sound.topic}/battery")
    for message in (sound._replace(retain=True), deeper, report("node:attic", "hall")):
        assert nodes.hear(message, 0) is None
    assert nodes.skipped == 0


@pytest.mark.parametrize(
    "message",
    [
        *(
            Message("espresense/devices/a/hall", payload)
            for payload in ("", "{", "[]", "null", "{}", '{"rssi": NaN}', "[" * 1000)
        ),
        *(report("a", "hall", rssi) for rssi in (0, 20, -999, True, "-60", None, 10**400)),
        report("a", "hall", rxAdj="x"),
        report("a", ""),
        report("a", " hall"),
        report("a", "h" * 101),
        Message("espresense/rooms/hall", '{"rssi": -60}'),
        Message(f"espresense/settings/irk:{IRK}/config", "{"),
    ],
    ids=lambda message: message.payload[:20],
)
def test_a_bad_message_is_counted_and_adds_no_node(message):
    nodes = Nodes(lambda _: None)
    assert nodes.hear(message, 0) is None
    assert (nodes.skipped, nodes.known) == (1, {})


def test_a_flood_of_ids_nodes_and_aliases_takes_no_more_memory(monkeypatch):
    monkeypatch.setattr("qaknn.mqtt.espresense._MOST_ALIASES", 20)
    nodes = Nodes(lambda _: None)

    def flood(numbers):
        for n in numbers:
            nodes.hear(report(f"id{n}", f"node{n}"), 0)
            nodes.hear(Message(f"espresense/rooms/other{n}/status", "online"), 0)
            nodes.hear(Message(f"espresense/settings/id{n}/config", f'{{"id": "as{n}"}}'), 0)

    flood(range(500))
    tracemalloc.start()
    try:
        flood(range(500, 2000))
        assert tracemalloc.get_traced_memory()[0] < 50_000
    finally:
        tracemalloc.stop()


def test_nodes_appear_and_only_named_tags_are_followed(house, broker, caplog):
    caplog.set_level(logging.DEBUG)
    Editor(house).name_tag("phone", f"irk:{IRK}")
    with Listener(broker) as nodes:
        for node in ("living_room", "k_che", "a1b2c3"):
            nodes.publish(f"espresense/rooms/{node}/status", "online", retain=True)
        nodes.publish("espresense/rooms/k_che/name", "Küche", retain=True)
        nodes.publish("espresense/rooms/gone/status", "offline", retain=True)
        nodes.publish(f"espresense/settings/irk:{IRK}/config", '{"id": "mine"}', retain=True)
        nodes.publish(*report("tile:020000000001", "stale")[:2], retain=True)
        scans = {}
        with following(house, broker) as hub:
            hub.listeners.append(lambda fix, scan: scan and scans.update({fix.wsta: scan}))
            until(lambda: len(hub.layout.receivers) == 3)
            nodes.publish("espresense/rooms/a1b2c3/status", "offline", retain=True)
            nodes.publish("espresense/devices/neighbour/k_che", "{")
            nodes.publish("espresense/devices/neighbour/k_che", " " * 100_000)
            nodes.publish(*report("neighbour", "k_che"))
            nodes.publish(*report("node:k_che", "living_room", rxAdj=20))
            nodes.publish(*report("tile:020000000001", "living_room", -80, rxAdj=20))
            nodes.publish(*report("mine", "k_che", -55))
            until(lambda: len(scans) == 2 and hub.layout.aps["living_room"].average_s)
            nearby = hub.call(lambda: hub.tags.nearby.loudest(time.time()))
    assert scans["keys"].rssi_dbm == {"living_room": -60}
    assert scans["phone"].rssi_dbm == {"k_che": -55}
    assert hub.tags.receivers.offline == {"a1b2c3"}
    assert hub.tags.skipped == 2
    assert [device.identity for device in nearby] == ["espresense:neighbour"]
    assert {name: (ap.zone, ap.average_s) for name, ap in house.layout.aps.items()} == {
        "living_room": ("living room", 15),
        "k_che": ("Küche", None),
        "a1b2c3": (None, None),
    }
    for path in (path for path in house.path.rglob("*") if path.is_file()):
        assert b"neighbour" not in path.read_bytes()
        assert (IRK.encode() in path.read_bytes()) == (path == house.secrets_path)
    assert "neighbour" not in caplog.text
    assert IRK not in caplog.text


def test_live_gives_home_assistant_a_tag_and_a_new_node_disturbs_nothing(house, broker):
    def zone_after_a_report():
        home.publish(*report("tile:020000000001", "kitchen", -55)[:2])
        home.publish(*report("tile:020000000001", "hall", -85)[:2])
        home.publish(*report(f"irk:{IRK}", "hall")[:2])
        time.sleep(0.1)
        return home.content("/keys/presence").get("zone")

    def names():
        return {config["name"] for config in home.configs().values()}

    house.edit({"aps": {room: {"receiver": room, "zone": room} for room in ("kitchen", "hall")}})
    with Listener(broker) as home, running("live", house.path, "--mqtt", broker.url) as live:
        until(lambda: zone_after_a_report() == "kitchen")
        before = home.configs()
        settled = len(home.heard)
        home.publish("espresense/rooms/attic/status", "online", retain=True)
        until(lambda: zone_after_a_report() and "attic receiver problem" in names())
        assert IRK not in live.notes()
    assert {config["device"]["model"] for config in before.values()} == {"qaknn tag", "qaknn site"}
    assert {"Receivers with a problem", "attic occupancy"} < names()
    assert before.items() <= home.configs().items()
    later = [json.loads(text) for topic, text, _ in home.heard[settled:] if "/presence" in topic]
    assert {presence["zone"] for presence in later} <= {"kitchen"}
    ours = [entry for entry in home.heard if not entry[0].startswith("espresense/")]
    assert "irk" not in str(ours)
