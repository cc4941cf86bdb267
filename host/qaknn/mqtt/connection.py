"""One connection to the broker. It has no thread, and keeps nothing for a later connection."""

import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from qaknn.core.errors import QaknnError
from qaknn.mqtt.broker import PASSWORD_VARIABLE, Broker

_KEEPALIVE_S = 15
_ANSWER_S = 10
_MESSAGES_AT_ONCE = 200


class BrokerAbsent(QaknnError):
    """Waiting may help."""


class BrokerRefusal(QaknnError):
    """The login or the certificate is wrong."""


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


def _ignore(message: Message) -> None:
    pass


class Connection:
    """The broker publishes `will` if the connection ends in any way but `leave`.

    A new connection with the same `client_id` ends the old one, whose will then comes first.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        will: Message,
        on_message: Callable[[Message], None] = _ignore,
    ) -> None:
        self._broker = broker
        self._on_message = on_message
        self._verdict: ReasonCode | None = None
        self._confirmed = False
        self._messages_heard = 0
        self._client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        self._client.will_set(will.topic, will.payload, retain=will.retain)
        self._client.on_connect = self._take_verdict
        self._client.on_unsubscribe = self._take_confirmation
        self._client.on_message = self._take_message
        if broker.user:
            self._client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            self._client.tls_set_context(broker.tls)
        try:
            self._reach()
            self._log_in()
        except BaseException:
            self.drop()
            raise

    def subscribe(self, topics: list[str]) -> None:
        self._client.subscribe([(topic, 0) for topic in topics])

    def publish(self, message: Message) -> None:
        self._client.publish(message.topic, message.payload, retain=message.retain)

    def confirm(self) -> None:
        """Return once the broker has read everything that was sent, and so is awake now."""
        heard_before = self._messages_heard
        self._ask()
        # Nagle's algorithm may hold an answer behind a message for 40 ms, so that one is old news.
        if self._messages_heard != heard_before:
            self._ask()

    def attend(self, wait_s: float = 0.0) -> None:
        """Take in the messages that have come, and keep the connection alive."""
        for _ in range(_MESSAGES_AT_ONCE):
            heard_before = self._messages_heard
            if self._client.loop(wait_s) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                raise BrokerAbsent(f"{self._broker} has closed the connection.")
            if self._messages_heard == heard_before:
                return
            wait_s = 0.0

    def leave(self) -> None:
        self._client.disconnect()
        self.drop()

    def drop(self) -> None:
        if open_socket := self._client.socket():
            open_socket.close()
        # The callbacks close cycles, which would keep paho's own sockets until a collection.
        self._client.on_connect = None
        self._client.on_unsubscribe = None
        self._client.on_message = None
        self._on_message = _ignore

    def _ask(self) -> None:
        self._confirmed = False
        self._client.unsubscribe("qaknn")  # it changes nothing, and must be answered
        self._wait_until(lambda: self._confirmed)

    def _reach(self) -> None:
        broker = self._broker
        try:
            self._client.connect(broker.host, broker.port, _KEEPALIVE_S)
        except (ssl.SSLEOFError, ConnectionResetError):
            raise self._hung_up() from None
        except ssl.SSLError as error:
            raise BrokerRefusal(
                f"{broker} failed the TLS check ({error.reason}). Check its name and port, "
                "and give a private CA's certificate with --mqtt-ca."
            ) from None
        except OSError as error:
            raise BrokerAbsent(
                f"{broker} cannot be reached ({error}). Check that it runs."
            ) from None
        except ValueError as error:
            raise BrokerRefusal(f"{broker} has no valid address ({error}). Correct it.") from None
        if isinstance(open_socket := self._client.socket(), socket.socket):
            open_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _log_in(self) -> None:
        try:
            self._wait_until(lambda: self._verdict is not None)
        except BrokerAbsent:
            if self._verdict is None:
                raise self._hung_up() from None
        if self._verdict == "Server unavailable":
            raise BrokerAbsent(f"{self._broker} says that it is unavailable.")
        if self._verdict is not None and self._verdict.is_failure:
            raise BrokerRefusal(
                f"{self._broker} did not let us in ({str(self._verdict).lower()}). "
                f"Check the user and {PASSWORD_VARIABLE}."
            )

    def _hung_up(self) -> BrokerAbsent:
        other = "mqtt://" if self._broker.tls else "mqtts://"
        return BrokerAbsent(
            f"{self._broker} gives no answer. Check the port, and whether it wants {other}."
        )

    def _wait_until(self, is_answered: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _ANSWER_S
        while not is_answered():
            if time.monotonic() > deadline:
                raise BrokerAbsent(f"{self._broker} has stopped answering.")
            self.attend(0.1)

    def _take_verdict(self, _: Any, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        self._verdict = reason

    def _take_confirmation(self, *_: Any) -> None:
        self._confirmed = True

    def _take_message(self, _: Any, __: Any, message: MQTTMessage) -> None:
        self._messages_heard += 1
        payload = message.payload.decode(errors="replace")
        self._on_message(Message(message.topic, payload, bool(message.retain)))
