"""A real broker on loopback, and a client that notes all that it hears."""

import getpass
import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.helpers import free_port, program, until, write

OPEN = "allow_anonymous true"


class Mosquitto:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._folder = folder
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, settings=OPEN, remembers=False):
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", settings]
        if remembers:
            lines += ["persistence true", f"persistence_location {self._folder}/"]
            lines += ["autosave_interval 1"]
        config = write(self._folder / "mosquitto.conf", "\n".join(lines) + "\n")
        command = [program("mosquitto"), "-c", config]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(self._is_up)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Listener:
    def __init__(self, broker, prepare=lambda client: None):
        self.heard = []
        self.retained = {}
        self._subscribed = False
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe("#")
        self._client.on_subscribe = lambda *_: setattr(self, "_subscribed", True)
        self._client.on_message = self._hear
        prepare(self._client)
        self._client.connect("127.0.0.1", broker.port)

    def __enter__(self):
        self._client.loop_start()
        until(lambda: self._subscribed)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def _hear(self, _, __, message):
        if message.retain:
            self.retained[message.topic] = message.payload.decode()
        self.heard.append((message.topic, message.payload.decode(), time.time()))

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(10)

    def payloads(self, end):
        return [payload for topic, payload, _ in self.heard if topic.endswith(end)]

    def latest(self, end):
        return next(reversed(self.payloads(end)), None)

    def content(self, end):
        return json.loads(self.latest(end) or "{}")

    def configs(self):
        latest = {topic: payload for topic, payload, _ in self.heard if topic.endswith("/config")}
        return {topic: json.loads(payload) for topic, payload in latest.items() if payload}

    def fix_ages_s(self):
        fixes = [entry for entry in self.heard if entry[0].endswith(("/fix", "/state"))]
        return [heard_at - json.loads(payload)["time"] for _, payload, heard_at in fixes]
