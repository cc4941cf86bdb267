"""WSTAs on MQTT. Each has a connection of its own, because a connection has one last will."""

import hashlib
import json
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Self

from paho.mqtt.client import MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode

from qaknn.core.errors import QaknnError
from qaknn.core.fix import LOST, Fix
from qaknn.core.scan import Scan
from qaknn.mqtt.broker import PASSWORD_VARIABLE, Broker

log = logging.getLogger(__name__)

_KEEPALIVE_S = 15
_ANSWER_S = 10
_STATE_EVERY_S = 1.0  # Home Assistant stores every state that it is sent
_RETRY_S = 5.0


class Publishers:
    """A listener that keeps a publisher for each of `wstas()`, as they come and go."""

    def __init__(
        self,
        broker: Broker,
        site_id: str,
        discovery: str | None,
        wstas: Callable[[], Sequence[str]],
        report: Callable[[str], None],
    ) -> None:
        if discovery and {"+", "#"} & set(discovery):
            raise QaknnError(
                "A discovery prefix cannot have + or # in it. The usual is homeassistant."
            )
        self._broker = broker
        self._site_id = site_id
        self._discovery = discovery
        self._wstas = wstas
        self._report = report
        self._publishers: dict[str, Publisher] = {}
        self._next_try = 0.0

    def __enter__(self) -> Self:
        try:
            for wsta in self._wstas():
                self._add(wsta)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._publishers:
            self._publishers.popitem()[1].close()

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        wsta = fix.wsta or ""
        is_followed = wsta in self._wstas()
        if is_followed and wsta not in self._publishers and time.monotonic() >= self._next_try:
            try:
                self._add(wsta)
            except QaknnError:
                self._next_try = time.monotonic() + _RETRY_S
                raise
        if publisher := self._publishers.get(wsta):
            publisher.publish(fix)
            if not is_followed:
                self._publishers.pop(wsta).close()

    def _add(self, wsta: str) -> None:
        publisher = Publisher(self._broker, self._site_id, wsta, self._discovery)
        publisher.connect()
        self._publishers[wsta] = publisher
        self._report(f"Publishing {wsta} to {publisher.topics.fix}")


class Publisher:
    """One WSTA's connection. `discovery` is Home Assistant's prefix."""

    def __init__(self, broker: Broker, site_id: str, wsta: str, discovery: str | None) -> None:
        self.topics = Topics(site_id, wsta)
        self._broker = broker
        self._discovery = discovery
        self._online = False
        self._closing = False
        self._state_gist: object = None
        self._state_sent_at = 0.0
        self._answered = threading.Event()
        self._turn = threading.Lock()
        self._refusal: str | None = "no answer"
        self._client = broker.client()
        self._client.will_set(self.topics.availability, "offline", qos=1, retain=True)
        self._client.on_connect = self._on_connect
        self._client.on_message = self._on_message
        self._client.on_disconnect = self._on_disconnect

    def connect(self) -> None:
        try:
            self._client.connect(self._broker.host, self._broker.port, _KEEPALIVE_S)
        except ssl.SSLError as error:
            raise QaknnError(
                f"{self._broker} failed the TLS check ({error.reason}). Check its name and port, "
                "and give a private CA's certificate with --mqtt-ca."
            ) from None
        except (OSError, ValueError) as error:
            raise QaknnError(
                f"{self._broker} cannot be reached ({error}). Check that it runs."
            ) from None
        self._client.loop_start()
        self._answered.wait(_ANSWER_S)
        if refusal := self._refusal:
            self.close()
            raise QaknnError(
                f"{self._broker} did not let us in ({refusal}). Check the user, "
                f"{PASSWORD_VARIABLE}, and whether it wants mqtts://."
            )

    def close(self) -> None:
        with self._turn:
            self._closing = True
            self._online = False
            goodbye = self._say_availability()
        with suppress(RuntimeError):  # not connected, so the broker has used the will
            goodbye.wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, fix: Fix) -> None:
        payload = json.dumps(fix.as_dict())
        gist = (fix.zone, fix.floor, fix.status)
        now = time.monotonic()
        # Neither retained nor queued: an old position must never pass for a current one.
        self._client.publish(self.topics.fix, payload)
        if gist != self._state_gist or now - self._state_sent_at >= _STATE_EVERY_S:
            self._state_gist = gist
            self._state_sent_at = now
            self._client.publish(self.topics.state, payload)
        with self._turn:
            if self._online != (fix.status != LOST) and not self._closing:
                self._online = not self._online
                self._say_availability()

    def _say_availability(self) -> MQTTMessageInfo:
        word = "online" if self._online else "offline"
        return self._client.publish(self.topics.availability, word, retain=True)

    def _announce(self) -> None:
        if self._discovery:
            for topic, config in self.topics.discovery(self._discovery).items():
                self._client.publish(topic, json.dumps(config), retain=True)
        with self._turn:
            self._say_availability()

    def _on_connect(self, _: Any, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        self._refusal = str(reason).lower() if reason.is_failure else None
        if not self._refusal:
            if self._discovery:
                self._client.subscribe(f"{self._discovery}/status")
            self._announce()
        self._answered.set()

    def _on_message(self, _: Any, __: Any, message: MQTTMessage) -> None:
        if message.payload == b"online":  # Home Assistant has started
            self._announce()

    def _on_disconnect(self, *_: Any) -> None:
        if not self._closing and not self._refusal:
            log.warning("%s has gone. Trying again until it is back.", self._broker)
        self._answered.set()


_METRES = {
    "unit_of_measurement": "m",
    "state_class": "measurement",
    "suggested_display_precision": 1,
}
# A null becomes "None" in the template, which Home Assistant shows as unknown.
_SENSORS: dict[str, dict[str, Any]] = {
    "zone": {"name": "Zone", "icon": "mdi:map-marker"},
    "x": {"name": "X", **_METRES},
    "y": {"name": "Y", **_METRES},
    "radius_m": {"name": "Radius", **_METRES},
    "floor": {"name": "Floor", "icon": "mdi:stairs"},
    "status": {"name": "Status", "entity_category": "diagnostic"},
}


class Topics:
    def __init__(self, site_id: str, wsta: str) -> None:
        self._wsta = wsta
        self._node = f"qaknn_{site_id}_{_level(wsta)}"
        base = f"qaknn/{site_id}/{_level(wsta)}"
        self.fix = f"{base}/fix"
        self.state = f"{base}/state"
        self.availability = f"{base}/availability"

    def discovery(self, prefix: str) -> dict[str, dict[str, Any]]:
        shared = {
            "state_topic": self.state,
            "availability_topic": self.availability,
            "device": {"identifiers": [self._node], "name": self._wsta, "model": "qaknn WSTA"},
            "origin": {"name": "qaknn", "sw_version": version("qaknn")},
        }
        return {
            f"{prefix}/sensor/{self._node}/{key}/config": {
                "unique_id": f"{self._node}_{key}",
                "value_template": f"{{{{ value_json.{key} }}}}",
                **({"json_attributes_topic": self.state} if key == "zone" else {}),
                **shared,
                **own,
            }
            for key, own in _SENSORS.items()
        }


def _level(name: str) -> str:
    """A name as one level of a topic. The digest keeps "a/b" and "a+b" apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
