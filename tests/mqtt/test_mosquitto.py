import gc
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from paho.mqtt.client import Client

from qaknn.core.errors import LinkError, QaknnError
from qaknn.core.fix import Finding
from qaknn.core.scan import Scan
from qaknn.live.site_hub import SiteHub
from qaknn.mqtt import publisher, session, topics
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.publisher import published
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site
from tests.helpers import free_port, program, run, running, until
from tests.mqtt.mosquitto import Listener, Mosquitto


class Tag:
    """A WSTA on the desk of the small site."""

    def __init__(self, name="tag"):
        self.name = name
        self.is_on = True
        self.taken = []  # the time of each scan that the hub has passed on

    def scans(self, count):
        for _ in range(count):
            time.sleep(0.04)
            if not self.is_on:
                raise LinkError("It is off.")
            scan = Scan(time.time(), {"A": -41, "B": -60, "C": -70})
            yield scan
            self.taken.append(scan.time)

    def pace(self):
        return ""

    def close(self):
        pass


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr("qaknn.mqtt.broker._RETRY_S", (0.02, 0.05))
    monkeypatch.setattr(publisher, "_READ_ID_EVERY_S", 0.1)
    monkeypatch.setattr(session, "_BEAT_S", 0.2)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def office(small):
    small.edit({"rps": {"desk": {"zone": "study"}}, "locating": {"method": "mean-knn", "k": 1}})
    return small


@contextmanager
def publishing(site, url, *tags, ca_file=None, prefix="homeassistant", **options):
    hub = SiteHub(site, sources=tags)
    notes = []
    broker = Broker.at(url, ca_file)
    options = {"wait": False} | options
    with published(hub, broker, prefix, notes.append, **options), hub:
        yield notes


def availability(site):
    return f"qaknn/{site.secrets().id_on_broker}/availability"


def nodes(home):
    return {topic.split("/")[2].split("_", 2)[-1] for topic in home.configs()}


def test_a_command_announces_publishes_and_leaves_a_will(room, broker):
    name = "my/robot #1+ {{ 7 }}'"
    room.site.edit({"zones": {name: {}}})
    broker.start()
    with room.wsta(name, 0.05) as carrier, Listener(broker) as home:
        carrier.x, carrier.y = 3.0625, 1.335
        with running("live", room.site.path, "--mqtt", broker.url) as live:
            until(lambda: home.content("/presence").get("zone") == "east")
            until(lambda: home.latest(availability(room.site)) == "online")
            for topic in ("/fix", "/state"):
                assert home.content(topic)["wsta"] == name
            live.kill()
            until(lambda: home.latest(availability(room.site)) == "offline")
    with Listener(broker) as late:
        configs = until(lambda: late.configs() == home.configs() and late.configs())
        until(lambda: late.latest(availability(room.site)) == "offline")
        assert late.payloads("/fix") + late.payloads("/presence") + late.payloads("/zones") == []
    assert len({config["unique_id"] for config in configs.values()}) == len(configs)
    assert name in {config["device"]["name"] for config in configs.values()}
    for topic, config in configs.items():
        assert re.fullmatch(r"homeassistant(/[\w-]+){3}/config", topic, re.ASCII)
        assert "{{ 7 }}" not in json.dumps({**config, "name": "", "device": ""})


def test_a_visit_is_two_events_that_are_not_retained(office, broker):
    broker.start()
    tag = Tag()
    with Listener(broker) as home, publishing(office, broker.url, tag):
        until(lambda: len(home.payloads("/fix")) > 3)
        tag.is_on = False
        until(lambda: home.content("/tag/event").get("event") == "leave")
        entered, left = map(json.loads, home.payloads("/tag/event"))
    assert (entered["event"], entered["zone"]) == ("enter", "study")
    assert left["seconds"] == pytest.approx(left["time"] - entered["time"], abs=0.002)
    with Listener(broker) as late:
        until(lambda: late.latest(availability(office)))
        assert late.payloads("/event") == []


def test_an_absent_broker_is_awaited_and_told_everything_after_each_return(office, broker):
    tag = Tag()
    with pytest.raises(QaknnError, match="cannot be reached"), publishing(office, broker.url, tag):
        pass
    with publishing(office, broker.url, tag, wait=True, grace_s=0.3) as notes:
        assert "Waiting" in until(lambda: notes)[0]
        for _ in range(2):
            broker.kill()
            broker.start()
            with Listener(broker) as home:
                until(lambda home=home: "tag" in nodes(home) and home.latest("/fix"))
                until(lambda home=home: home.content("/last_seen").get("zone") == "study")
        with Listener(broker) as home:
            tag.is_on = False
            until(lambda: home.content("/presence").get("home") is False)
            assert home.content("/presence")["status"] == "lost"
            assert (home.latest("/tag/availability"), home.content("/fix")["x"]) == (
                "offline",
                None,
            )


def test_a_stale_survey_is_one_problem_with_its_places(office, broker, monkeypatch):
    monkeypatch.setattr(topics, "_READ_EVERY_S", 0.1)
    desk = office.layout.rps["desk"]
    stale = Finding("stale", (), spots=((desk.x, desk.y, desk.floor),), radius_m=0.1)
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, Tag()):
        until(lambda: home.content("/survey") == {"stale": []})
        Observations(office).keep(office.snapshot(), [stale])
        until(lambda: home.content("/survey") == {"stale": ["desk"]})
        config = until(lambda: home.content("/stale/config"))
        assert config["state_topic"] == config["json_attributes_topic"]
        assert home.content(config["state_topic"]) == {"stale": ["desk"]}
        assert home.content("/aps") == {}


def test_outages_leave_no_threads_sockets_or_clients_behind(office, broker):
    def load():
        clients = sum(isinstance(each, Client) for each in gc.get_objects())
        return threading.active_count(), psutil.Process().num_fds(), clients

    def outage():
        broker.kill()
        until(lambda: "Waiting" in notes[-1])
        broker.start()
        until(lambda: "connected" in notes[-1])

    broker.start()
    with publishing(office, broker.url, Tag()) as notes:
        until(lambda: notes)
        outage()
        before = load()
        for _ in range(5):
            outage()
        # Another thread may have a file open for a moment. A leak stays.
        until(lambda: all(now <= then for now, then in zip(load(), before, strict=True)))


def test_no_old_fix_comes_from_a_broker_that_thaws(office, broker, monkeypatch):
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, tag := Tag()):
        until(lambda: home.latest("/fix"))
        tag.is_on = False
        until(lambda: home.content("/fix")["status"] == "lost")
        monkeypatch.setattr(topics, "_LONGEST_WAIT_S", 0.1)
        with broker.frozen():
            tag.taken.clear()
            tag.is_on = True
            until(lambda: len(tag.taken) >= 8)
            old = tag.taken.copy()
            time.sleep(topics._LONGEST_WAIT_S)
        until(lambda: home.content("/fix")["time"] > old[-1] + 0.01)
        fixes = [json.loads(payload) for payload in home.payloads("/fix")]
    assert [fix for fix in fixes if old[0] - 0.01 < fix["time"] < old[-1] + 0.01] == []


def test_live_beside_serve_changes_nothing_on_the_broker(room, broker):
    broker.start()
    options = (room.site.path, "--mqtt", broker.url)
    with (
        room.wsta("tag", 0.05),
        Listener(broker) as home,
        running("serve", *options, "--port", free_port()),
    ):
        until(lambda: home.latest("/tag/availability") == "online" and "tag" in nodes(home))
        until(lambda: home.latest(availability(room.site)))  # which it says last
        home.heard.clear()
        live = run("live", *options, "--count", 5, "--json")
        assert len(live.stdout.splitlines()) == 5
        assert "only that one publishes" in live.stderr
        assert "is a copy" not in live.stderr
        beats = len(home.payloads("/heartbeat"))
        until(lambda: len(home.payloads("/heartbeat")) > beats)
        assert home.payloads("/availability") + home.payloads("/config") == []
        assert len(set(home.payloads("/heartbeat"))) == 1
        fixes = home.payloads("/fix")
        assert len(fixes) == len(set(fixes))
        # Scans that have waited may arrive in one millisecond, and so share a time.
        printed = [json.loads(line)["time"] for line in live.stdout.splitlines()]
        times = [json.loads(fix)["time"] for fix in fixes]
        assert times.count(printed[2]) <= printed.count(printed[2])


def test_a_late_will_is_put_right_and_a_clean_stop_leaves_all_offline(office, broker):
    broker.start()
    with Listener(broker) as home:
        killed = availability(office).replace("/availability", "/killed/availability")
        home.publish(killed, "online", retain=True)
        with publishing(office, broker.url, Tag("one"), Tag("two")):
            until(lambda: home.latest("/one/fix") and home.latest("/two/availability") == "online")
            assert home.latest(killed) == "offline"
            home.publish(availability(office), "offline", retain=True)
            until(lambda: home.payloads(availability(office))[-2:] == ["offline", "online"])
    assert retained(broker, "/availability") == ["offline"] * 4


@pytest.fixture
def copy(office, tmp_path):
    time.sleep(0.02)  # the clock of a file system is coarse
    return Site(shutil.copytree(office.path, tmp_path / "the copy"))


def is_told(notes):
    return any("is a copy" in note and "--new-mqtt-id" in note for note in notes)


def test_a_copy_is_told_and_keeps_quiet_until_it_has_an_id_of_its_own(office, copy, broker):
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, Tag()) as original:
        until(lambda: home.latest("/tag/availability") == "online" and "tag" in nodes(home))
        before = home.configs()
        home.heard.clear()
        with publishing(copy, broker.url, Tag("guest")) as notes:
            assert is_told(notes)
            until(lambda: len(home.payloads("/heartbeat")) > 3)
            assert home.payloads("/config") + home.payloads("/guest/fix") == []
            new_id = run("token", copy.path, "--new-mqtt-id").stdout.strip()
            until(lambda: home.latest(f"qaknn/{new_id}/guest/fix") and "guest" in nodes(home))
        assert home.payloads(availability(office)) == []
        assert not before.keys() & {topic for topic, _, _ in home.heard}
        assert not is_told(original)
    assert copy.secrets().model_copy(update={"mqtt_id": None}) == office.secrets()
    assert copy.secrets().site_id == office.secrets().id_on_broker


def test_a_copy_that_is_killed_leaves_no_will(office, copy, broker):
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, Tag()):
        until(lambda: home.latest(availability(office)))
        with running("serve", copy.path, "--mqtt", broker.url, "--port", free_port()) as server:
            until(lambda: "is a copy" in server.notes())
            server.kill()
        beats = len(home.payloads("/heartbeat"))
        until(lambda: len(home.payloads("/heartbeat")) > beats + 1)
        assert home.payloads(availability(office)) == ["online"]


def test_a_copy_publishes_only_while_the_original_is_away(office, copy, broker, monkeypatch):
    monkeypatch.setattr(session, "_SILENCE_S", 1.0)
    broker.start()
    with Listener(broker) as home, publishing(copy, broker.url, Tag("guest")) as notes:
        for _ in range(2):
            until(lambda: nodes(home) >= {"guest"} and "tag" not in nodes(home))
            notes.clear()
            with publishing(office, broker.url, Tag()) as original:
                until(lambda: is_told(notes) and "tag" in nodes(home))
                until(lambda: "guest" not in nodes(home))
                until(lambda: home.latest("/guest/availability") == "offline")
                assert home.latest(availability(office)) == "online"
            assert not is_told(original)


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_site_that_moved_while_the_broker_was_down_is_no_copy(
    office, broker, tmp_path, monkeypatch, move
):
    monkeypatch.setattr(session, "_LISTEN_S", 0.3)
    broker.start()
    with Listener(broker) as home:
        with publishing(office, broker.url, Tag()):
            before = until(lambda: home.latest("/fix") and home.configs())
        home.publish(availability(office), "online", retain=True)  # as an outage leaves it
        moved = Site(move(office.path, tmp_path / "moved"))
        home.heard.clear()
        with publishing(moved, broker.url, Tag()) as notes:
            until(lambda: home.latest("/fix") and home.configs())
        assert home.configs().keys() <= before.keys()
    assert not is_told(notes)


@pytest.mark.parametrize("forgetful", ["broker", "site"])
def test_what_went_while_nothing_ran_is_removed(office, broker, forgetful):
    foreign = "homeassistant/sensor/qaknn_000000_other/zone/config"
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, Tag("old"), wait=True):
        before = until(lambda: home.latest("/last_seen") and home.configs())
    Editor(office).rename("ap", "C", "D")
    Editor(office).rename_zone("study", "den")
    if forgetful == "broker":
        broker.kill()
        broker.start()
    else:
        (office.cache_path / "entities.txt").unlink()
    gone = {topic for topic in before if re.search("_old/|_study/|_C/", topic)}
    assert len(gone) == 11
    if forgetful == "site":
        gone.add(f"qaknn/{office.secrets().site_id}/old/last_seen")
    with Listener(broker) as home:
        home.publish(foreign, "{}", retain=True)
        with publishing(office, broker.url, Tag("new")):
            until(lambda: home.latest("/new/fix"))
            until(lambda: {topic for topic, payload, _ in home.heard if not payload} == gone)


def retained(broker, end):
    with Listener(broker) as late:
        late.publish("end", "x")
        until(lambda: late.latest("end"))
        return [payload for topic, payload in late.retained.items() if topic.endswith(end)]


@pytest.mark.parametrize("is_listed", [False, True])
def test_live_leaves_behind_where_a_wsta_was_only_if_the_site_lists_it(office, broker, is_listed):
    if is_listed:
        PushingDevices(office).add("tag")
    broker.start()
    with Listener(broker) as home, publishing(office, broker.url, Tag()):
        until(lambda: home.content("/last_seen").get("zone") == "study")
        assert len(retained(broker, "/last_seen")) == is_listed  # what a kill would leave
    assert len(retained(broker, "/last_seen")) == is_listed


def test_where_a_removed_wsta_was_is_forgotten_without_home_assistant_too(office, broker):
    broker.start()
    for name in ("old", "new"):
        with (
            Listener(broker) as home,
            publishing(office, broker.url, Tag(name), prefix=None, wait=True),
        ):
            until(lambda name=name: home.latest(f"/{name}/last_seen"))
    assert retained(broker, "/old/last_seen") == []
    assert len(retained(broker, "/new/last_seen")) == 1


def test_a_command_for_one_wsta_leaves_the_entities_of_a_phone(office, broker):
    PushingDevices(office).add("phone")
    broker.start()
    with Listener(broker) as home:
        for name in ("phone", "robot"):
            with publishing(office, broker.url, Tag(name)):
                until(lambda name=name: home.latest(f"/{name}/last_seen") and name in nodes(home))
        assert "phone" in nodes(home)
    assert len(retained(broker, "/phone/last_seen")) == 1


def test_a_wsta_that_joins_the_site_is_published_until_it_leaves(room, broker):
    broker.start()
    with Listener(broker) as home, publishing(room.site, broker.url), room.wsta("late", 0.05):
        until(lambda: home.latest("/late/availability") == "online" and "late" in nodes(home))
        Editor(room.site).remove_wsta("late")
        until(lambda: home.latest("/late/availability") == "offline" and "late" not in nodes(home))


def test_login_and_tls(office, broker, tmp_path, monkeypatch):
    key, certificate, passwords = (tmp_path / name for name in ("key", "crt", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    request += " -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    url = f"mqtts://me@127.0.0.1:{broker.port}"

    def restart(password):
        command = [program("mosquitto_passwd"), "-b", "-c", passwords, "me", password]
        subprocess.run(command, check=True, capture_output=True)
        broker.kill()
        broker.start(f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}")

    def log_in(client):
        client.username_pw_set("me", "open sesame")
        client.tls_set_context(ssl.create_default_context(cafile=certificate))

    monkeypatch.setenv("QAKNN_MQTT_PASSWORD", "open sesame")
    restart("another")
    for ca_file, words in ((None, "--mqtt-ca"), (certificate, "not authorized")):
        with pytest.raises(QaknnError, match=words):
            ExitStack().enter_context(publishing(office, url, ca_file=ca_file, wait=True))
    restart("open sesame")
    with publishing(office, url, Tag(), ca_file=certificate) as notes:
        with Listener(broker, log_in) as home:
            until(lambda: home.latest("/fix"))
        restart("changed")
        until(lambda: "not authorized" in notes[-1])
        restart("open sesame")
        until(lambda: "connected" in notes[-1])
    assert "sesame" not in str(notes)


def test_a_silent_broker_does_not_hold_up_a_caller_that_can_wait(office, monkeypatch):
    monkeypatch.setattr(publisher, "_VERDICT_S", 0.01)
    monkeypatch.setattr("qaknn.mqtt.broker._KEEPALIVE_S", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        with publishing(office, url, wait=True) as notes:
            assert "gives no answer" in until(lambda: notes)[0]


@pytest.mark.parametrize(
    ("url", "words"),
    [("http://127.0.0.1", "mqtt://"), ("mqtt://me:hunter2@127.0.0.1", "QAKNN_MQTT_PASSWORD")],
)
def test_a_wrong_url_is_explained_without_being_repeated(url, words):
    with pytest.raises(QaknnError, match=words) as refusal:
        Broker.at(url)
    assert "hunter2" not in str(refusal.value)
