import json

import pytest
from typer.testing import CliRunner

from qaknn.cli import app
from qaknn.mqtt import espresense_doctor
from qaknn.mqtt.broker import Message
from qaknn.mqtt.espresense import Nodes
from qaknn.mqtt.espresense_doctor import Watch
from qaknn.simulation.room import in_the_background
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from tests.helpers import free_port
from tests.mqtt.mosquitto import Listener, Mosquitto
from tests.mqtt.test_espresense import IRK, report

KEYS = "tile:020000000001"


@pytest.fixture
def house(tmp_path, monkeypatch):
    monkeypatch.setattr(espresense_doctor, "LISTEN_S", 0.5)
    site = Site.create(tmp_path / "house", {"aps": {"hall": {"receiver": "hall", "zone": "hall"}}})
    Editor(site).name_tag("keys", f"espresense:{KEYS}")
    return site


def diagnosis(site, *, gap_s=0.5, packets_ms=300, device=KEYS, **settings):
    watch = Watch(site.layout, Nodes({f"espresense:{KEYS}": "keys"}.get))
    for setting, value in settings.items():
        watch.hear(Message(f"espresense/rooms/hall/{setting}", value, True), 0)
    for n in range(4):
        watch.hear(report(device, "hall", int=packets_ms), n * gap_s)
    return watch.diagnosis()


@pytest.mark.parametrize(
    ("node", "changes"),
    [
        ({"max_distance": "0.00"}, {}),
        ({"max_distance": "16.00"}, {"max_distance": "0"}),
        ({"gap_s": 5}, {"skip_ms": "500"}),
        ({"gap_s": 5, "packets_ms": 5000}, {}),  # the tag is slow, and not the node
        ({"device": "other", "include": "other irk:"}, {"include": ""}),
        ({"device": "other", "include": "other tile:"}, {}),
        ({"device": "other", "exclude": "md: tile:"}, {"exclude": ""}),
        ({"device": "other", "exclude": "md:"}, {}),
        ({"max_distance": "far", "telemetry": "{"}, {}),
    ],
)
def test_only_a_setting_that_starves_us_is_offered(house, node, changes):
    found = diagnosis(house, **node)
    assert {remedy.setting: remedy.value for remedy in found.remedies} == changes
    assert len(found.problems) == len(changes)


def doctor(site, *options, typed=""):
    return CliRunner().invoke(app, ["doctor", str(site.path), *options], input=typed)


def reporting(nodes, *messages):
    def repeat(stop):
        while not stop.wait(0.05):
            for topic, payload, _ in messages:
                nodes.publish(topic, payload)

    return in_the_background(repeat)


def test_settings_change_only_when_asked_and_the_report_holds_no_secret(house, tmp_path):
    Editor(house).name_tag("phone", f"irk:{IRK}")
    retained = {"hall/max_distance": "16.00", "hall/include": f"irk:{IRK} neighbour"}
    retained |= {"old/status": "offline", "old/max_distance": "16.00"}
    heard = [report(device, "hall", rxAdj=0) for device in (f"irk:{IRK}", "neighbour")]
    heard.append(Message("espresense/rooms/hall/telemetry", '{"ver": "v4.0.6"}'))
    with Mosquitto(tmp_path) as broker:
        broker.start()
        with Listener(broker) as nodes, reporting(nodes, *heard):
            for topic, payload in retained.items():
                nodes.publish(f"espresense/rooms/{topic}", payload, retain=True)

            def changes():
                nodes.publish("after", "all that the doctor sent")
                return [entry[:2] for entry in nodes.heard if entry[0].endswith("/set")]

            unanswered = doctor(house, "--mqtt", broker.url)
            as_json = doctor(house, "--mqtt", broker.url, "--json", typed="y\ny\n")
            assert changes() == []
            doctor(house, "--mqtt", broker.url, typed="y\n\n")
            assert changes() == [("espresense/rooms/hall/max_distance/set", "0")]
    assert unanswered.exit_code == 1
    assert "include list at hall hides keys" in unanswered.output
    assert "mean over 15 s" in unanswered.output
    assert [tuple(node.values())[:4] for node in json.loads(as_json.stdout)["nodes"]] == [
        ("hall", "v4.0.6", True, ["phone"]),
        ("old", None, False, []),
    ]
    for secret in (IRK, "neighbour"):
        assert secret not in unanswered.output + as_json.output


def test_an_absent_broker_is_named(house):
    assert "cannot be reached" in str(doctor(house, "--mqtt", f"127.0.0.1:{free_port()}").exception)


def test_a_site_of_receivers_needs_no_boards_but_rooms_and_keys(house):
    well = doctor(house)
    assert (well.exit_code, "No problems found" in well.output) == (0, True)
    house.edit({"aps": {"stray": {"receiver": "a1b2c3"}}})
    Editor(house).name_tag("phone", f"irk:{IRK}")
    unplaced = doctor(house)
    assert (unplaced.exit_code, "phone" in unplaced.output) == (0, False)
    house.secrets_path.unlink()
    ill = doctor(house)
    assert ill.exit_code == 1
    assert "neither a room nor a position: stray." in ill.output
    assert "lacks the IRK of phone" in ill.output
    assert "flash" not in ill.output
