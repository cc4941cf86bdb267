import getpass
import json
import os
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from qaknn.engine.hub import Hub
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.publisher import Publishers
from qaknn.store.edits import Editor
from tests.helpers import free_port, program, run, running, until, write


@contextmanager
def mosquitto(folder, port, settings="allow_anonymous true"):
    text = f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{settings}\n"
    command = [program("mosquitto"), "-c", write(folder / "mosquitto.conf", text)]

    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as broker:
        try:
            until(is_up)
            yield
        finally:
            broker.kill()


@contextmanager
def listener(port, prepare=lambda client: None):
    client, heard = Client(CallbackAPIVersion.VERSION2), []
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_message = lambda _, __, message: heard.append(message)
    client.messages = lambda end: [message for message in heard if message.topic.endswith(end)]
    client.latest = lambda end: [m.payload.decode() for m in client.messages(end)][-1:]
    prepare(client)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def test_discovery_fixes_and_the_last_will(room, tmp_path):
    port, name = free_port(), "my/robot #1+"
    with mosquitto(tmp_path, port), room.wsta(name) as carrier, listener(port) as home:
        carrier.x, carrier.y = 3.0625, 1.335
        with running("live", room.site.path, "--mqtt", f"mqtt://127.0.0.1:{port}") as live:
            until(lambda: home.latest("/availability") == ["online"])
            configs = {m.topic: json.loads(m.payload) for m in home.messages("/config")}
            assert {len(topic.split("/")) for topic in configs} == {5}
            assert len({config["unique_id"] for config in configs.values()}) == 6
            (zone,) = (c for topic, c in configs.items() if topic.endswith("/zone/config"))
            assert (zone["device"]["name"], zone["origin"]["name"]) == (name, "qaknn")
            for topic in (zone["state_topic"], "/fix"):
                fix = json.loads(until(lambda topic=topic: home.latest(topic))[0])
                assert (fix["wsta"], fix["zone"]) == (name, "east")
            home.publish("homeassistant/status", "online")
            until(lambda: len(home.messages("/config")) == 12)
            live.kill()
            until(lambda: home.latest(zone["availability_topic"]) == ["offline"])
        with listener(port) as late:
            until(lambda: len(late.messages("/config")) == 6 and late.latest("/availability"))
            assert (late.latest("/availability"), late.latest("/fix")) == (["offline"], [])


def test_a_restarted_broker_is_told_everything_again_and_a_lost_wsta_goes_offline(room, tmp_path):
    port = free_port()
    with ExitStack() as board, ExitStack() as first_broker:
        board.enter_context(room.wsta())
        first_broker.enter_context(mosquitto(tmp_path, port))
        with running("serve", room.site.path, "--port", 0, "--mqtt", f"127.0.0.1:{port}") as server:
            server.stdout.readline()
            first_broker.close()
            with mosquitto(tmp_path, port), listener(port) as home:
                until(lambda: len(home.messages("/config")) >= 6 and home.latest("/fix"))
                until(lambda: home.latest("/availability") == ["online"])
                board.close()
                until(lambda: home.latest("/availability") == ["offline"])
                assert json.loads(home.latest("/fix")[0])["x"] is None


def test_login_and_tls(room, tmp_path):
    port, key, certificate, passwords = free_port(), *(tmp_path / n for n in ("key", "crt", "pw"))
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    )
    for command in (
        [program("openssl"), *request.split(), "-keyout", key, "-out", certificate],
        [program("mosquitto_passwd"), "-b", "-c", passwords, "me", "open sesame"],
    ):
        subprocess.run(command, check=True, capture_output=True)

    def log_in(client):
        client.username_pw_set("me", "open sesame")
        client.tls_set_context(ssl.create_default_context(cafile=certificate))

    def live(password, *options, ok=False):
        command = "live", room.site.path, "--count", 3, "--mqtt", f"mqtts://me@127.0.0.1:{port}"
        environment = os.environ | {"QAKNN_MQTT_PASSWORD": password}
        return run(*command, *options, ok=ok, env=environment).stderr

    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}"
    with mosquitto(tmp_path, port, settings), room.wsta(), listener(port, log_in) as home:
        assert "--mqtt-ca" in live("open sesame")
        assert "not authorized" in live("guess", "--mqtt-ca", certificate)
        assert "sesame" not in live("open sesame", "--mqtt-ca", certificate, ok=True)
        until(lambda: len(home.messages("/fix")) >= 3)
        until(lambda: home.latest("/availability") == ["offline"])


@pytest.mark.parametrize(
    ("url", "words"),
    [("http://127.0.0.1", "mqtt://"), ("mqtt://me:hunter2@127.0.0.1", "QAKNN_MQTT_PASSWORD")],
)
def test_a_wrong_url_is_explained_without_being_repeated(room, url, words):
    with room.wsta():
        said = run("live", room.site.path, "--mqtt", url, ok=False).stderr
    assert (words in said, "hunter2" in said) == (True, False)


def test_a_wsta_that_joins_the_site_is_published_until_it_leaves(room, tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port), listener(port) as home:
        hub = Hub(room.site)
        broker = Broker.at(f"127.0.0.1:{port}")
        publishers = Publishers(broker, "site", None, lambda: hub.wstas, print)
        with publishers, hub.listening(publishers), hub, room.wsta("late", 0.02):
            until(lambda: home.latest("/late/availability") == ["online"])
            Editor(room.site).remove_wsta("late")
            until(lambda: home.latest("/late/availability") == ["offline"])
