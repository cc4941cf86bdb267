"""Where the broker is, and a connection to it that paho keeps up."""

import os
import secrets
import select
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from qaknn.core.errors import QaknnError

PASSWORD_VARIABLE = "QAKNN_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 10
_RETRY_S = (1, 8)  # the first wait, and the longest
_ANSWER_S = 2.0


class BrokerRefusal(QaknnError):
    """The login or the certificate is wrong, so waiting will not help."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, url: str, ca_file: Path | None = None) -> Self:
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port or _PORTS[parts.scheme]
            (parts.hostname or "").encode("idna")  # as the socket will, in paho's thread
        except (ValueError, KeyError):
            parts = None
        if not parts or not parts.hostname or parts.scheme not in _PORTS:
            raise QaknnError("Give the broker as mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS.")
        if parts.password is not None:
            raise QaknnError(
                f"Others can read a command line. Put the password in {PASSWORD_VARIABLE}."
            )
        if ca_file and parts.scheme != "mqtts":
            raise QaknnError("A certificate is for TLS. Give the broker as mqtts://HOST.")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "mqtts" else None
        except OSError:
            raise QaknnError(f"{ca_file} is not a certificate. Give the CA's PEM file.") from None
        user = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port, user, os.environ.get(PASSWORD_VARIABLE), tls)

    def __str__(self) -> str:
        return f"The MQTT broker at {self.host}:{self.port}"


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


Subscriber = Callable[[Message], None]


class Connection:
    """It connects, and connects again, in paho's thread. Nothing is kept for a later connection.

    `subscribers` has one for each topic filter. They are called in that thread, and must not block.
    So is `on_login`, before the messages of each new connection.
    The broker publishes `will` if the connection ends in any way but `close`.
    Once it has read all there is, it lets messages gather for `rest_s`: waking costs the most.
    """

    def __init__(
        self,
        broker: Broker,
        subscribers: Mapping[str, Subscriber],
        will: Message | None = None,
        on_login: Callable[[], None] = lambda: None,
        rest_s: float = 0.0,
    ) -> None:
        self.is_up = False
        self.trouble: QaknnError | None = None
        self._broker = broker
        self._on_login = on_login
        self._filters = list(subscribers)
        self._answered = threading.Condition()
        self._answer_id = 0
        self._was_refused = False
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"qaknn{secrets.token_hex(8)}")
        client.on_socket_open = _send_without_delay
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_unsubscribe = self._on_unsubscribe
        for topic_filter, subscriber in subscribers.items():
            client.message_callback_add(topic_filter, partial(_deliver, subscriber, rest_s))
        if will:
            client.will_set(will.topic, will.payload, retain=will.retain)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.reconnect_delay_set(*_RETRY_S)
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()

    def publish(self, message: Message) -> None:
        self._client.publish(message.topic, message.payload, retain=message.retain)

    def confirm(self) -> bool:
        """Whether the broker is awake now, and has dealt with all that was sent."""
        return self._unsubscribe(["qaknn"])  # it changes nothing, and must be answered

    def close(self) -> None:
        # A socket that is closed with messages unread is reset, and that would publish the will.
        self._unsubscribe(self._filters)
        self._client.disconnect()
        self._client.loop_stop()
        del self._client  # paho closes its own sockets only when it is freed

    def _unsubscribe(self, filters: list[str]) -> bool:
        if not self.is_up:
            return False
        _, question_id = self._client.unsubscribe(filters)
        with self._answered:
            self._answered.wait_for(
                lambda: self._answer_id == question_id or not self.is_up, _ANSWER_S
            )
            return self._answer_id == question_id

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        self._was_refused = reason.is_failure
        if reason == "Server unavailable":
            self.trouble = QaknnError(f"{self._broker} says that it is unavailable.")
        elif reason.is_failure:
            self.trouble = BrokerRefusal(
                f"{self._broker} did not let us in ({str(reason).lower()}). "
                f"Check the user and {PASSWORD_VARIABLE}."
            )
        else:
            client.subscribe([(topic_filter, 0) for topic_filter in self._filters])
            self._on_login()
            self.is_up = True
            self.trouble = None

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLEOFError | ConnectionResetError):
            self.trouble = self._no_answer()
        elif isinstance(error, ssl.SSLError):
            self.trouble = BrokerRefusal(
                f"{self._broker} failed the TLS check ({error.reason}). Check its name and port, "
                "and give a private CA's certificate with --mqtt-ca."
            )
        else:
            self.trouble = QaknnError(
                f"{self._broker} cannot be reached ({error}). Check that it runs."
            )

    def _on_disconnect(self, *_: Any) -> None:
        if self.is_up:
            self.trouble = QaknnError(f"{self._broker} has gone.")
        elif not self._was_refused:
            self.trouble = self._no_answer()
        self._was_refused = False
        with self._answered:
            self.is_up = False
            self._answered.notify()

    def _on_unsubscribe(self, _: Client, __: Any, answer_id: int, *___: Any) -> None:
        with self._answered:
            self._answer_id = answer_id
            self._answered.notify()

    def _no_answer(self) -> QaknnError:
        other = "mqtt://" if self._broker.tls else "mqtts://"
        return QaknnError(
            f"{self._broker} gives no answer. Check the port, and whether it wants {other}."
        )


def _send_without_delay(_: Client, __: Any, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _deliver(
    subscriber: Subscriber, rest_s: float, client: Client, _: Any, message: MQTTMessage
) -> None:
    payload = message.payload.decode(errors="replace")
    subscriber(Message(message.topic, payload, bool(message.retain)))
    if rest_s and (opened := client.socket()) and not select.select([opened], [], [], 0)[0]:
        time.sleep(rest_s)
