"""All that is said to the broker between reaching it and losing it."""

import hashlib
import math
import time
from typing import Self

from qaknn.core.layout import Layout
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.connection import Connection, Message
from qaknn.mqtt.discovery import Discovery
from qaknn.mqtt.home import Home
from qaknn.mqtt.outbox import Outbox
from qaknn.mqtt.peers import Peers
from qaknn.mqtt.topics import OFFLINE, Topics

_BEAT_S = 2.0
_ROLL_CALL_S = 0.5  # in which other commands answer a newcomer
_CONFIGS_AT_ONCE = 50


class Session:
    """A connection has one last will, so each WSTA has one more, which carries nothing else.

    Nothing current is sent but just after `confirm`. Otherwise it would lie in the socket of a
    frozen broker, and pass for new when that thaws.
    """

    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        peers: Peers,
        discovery: Discovery | None,
    ) -> None:
        self._broker = broker
        self._topics = topics
        self._peers = peers
        self._discovery = discovery
        self._farewell = Message(topics.command(peers.own.id), OFFLINE)
        self._wills: dict[str, Connection] = {}
        self._said: dict[str, str] = {}
        self._retained: dict[str, str] = {}
        self._last_seen_topics: set[str] = set()  # of any command, now or earlier
        self._configs: list[Message] = []
        self._beat_at = -math.inf
        self._connection = Connection(broker, f"qaknn{peers.own.id}", self._farewell, self._hear)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection in [*self._wills.values(), self._connection]:
            connection.drop()

    def call_roll(self) -> None:
        filters = [
            self._topics.command("+"),
            *map(self._topics.of_any, ("availability", "last_seen")),
        ]
        if self._discovery:
            self._discovery.start_over()
            filters += self._discovery.filters
        self._peers.excuse_silence(time.monotonic())
        self._connection.subscribe(filters)
        # With no WSTAs yet, so that nobody gives one up before we are ready.
        self._connection.publish(self._claim(wstas=[]))
        self._connection.confirm()
        deadline = time.monotonic() + _ROLL_CALL_S
        while (left_s := deadline - time.monotonic()) > 0:
            self._connection.attend(left_s)

    def speak(self, home: Home, outbox: Outbox, layout: Layout) -> None:
        self._connection.attend()
        now = time.monotonic()
        self._peers.update(home.wstas, now)
        wstas = self._peers.own_wstas()
        self._keep_wills(wstas, home.wstas)
        known = self._peers.all_wstas() | home.listed
        self._announce(layout, known)
        if self._peers.leads:
            self._forget_all_but(known)

        is_beat = now - self._beat_at >= _BEAT_S
        # Where a WSTA was must not outlast a command that only borrowed it, even a killed one.
        borrowed = set(wstas) - home.listed if self._peers.own.transient else set()
        current = home.current(wstas, with_site=self._peers.leads) | home.last_seen(borrowed)
        retained = home.availability(wstas) | home.last_seen(set(wstas) - borrowed)
        if (
            not is_beat
            and outbox.is_empty()
            and (current, retained) == (self._said, self._retained)
        ):
            return
        self._connection.confirm()
        if time.monotonic() - now > _BEAT_S:
            return  # what was current has gone stale
        said = {} if is_beat else self._said
        news = [Message(*item, retain=True) for item in retained.items() - self._retained.items()]
        news += [Message(*item) for item in current.items() - said.items()]
        if is_beat:
            self._beat_at = now
            news.append(self._claim(home.wstas))  # last, as it makes the entities available
        self._said = current
        self._retained = retained
        for message in [*outbox.take(but=self._peers.taken_wstas()), *news]:
            self._connection.publish(message)
        if is_beat:
            for will in self._wills.values():
                will.attend()

    def say_goodbye(self) -> None:
        self._keep_wills([], [])
        self._connection.publish(self._farewell)
        self._connection.confirm()
        self._connection.leave()

    def _claim(self, wstas: list[str]) -> Message:
        claim = self._peers.own.model_copy(update={"wstas": wstas})
        return Message(self._farewell.topic, claim.model_dump_json())

    def _keep_wills(self, own: list[str], followed: list[str]) -> None:
        for wsta in self._wills.keys() - own:
            self._wills.pop(wsta).leave()
            if wsta not in followed:  # or else another command has taken it over
                self._connection.publish(self._will_of(wsta))
        for wsta in own:
            if wsta not in self._wills:
                digest = hashlib.sha256(wsta.encode()).hexdigest()[:10]
                client_id = f"qaknn{self._peers.own.id}{digest}"
                self._wills[wsta] = Connection(self._broker, client_id, self._will_of(wsta))

    def _will_of(self, wsta: str) -> Message:
        return Message(self._topics.of(wsta, "availability"), OFFLINE, retain=True)

    def _forget_all_but(self, known: set[str]) -> None:
        kept = {self._topics.of(wsta, "last_seen") for wsta in known}
        for topic in self._last_seen_topics - kept:
            self._connection.publish(Message(topic, "", retain=True))
        self._last_seen_topics &= kept

    def _announce(self, layout: Layout, known: set[str]) -> None:
        """A few configs at a time, so that fixes need not wait for thousands."""
        if self._discovery and not self._configs:
            self._configs = self._discovery.changes(layout, known, self._peers)
        if self._configs:
            for message in self._configs[:_CONFIGS_AT_ONCE]:
                self._connection.publish(message)
            del self._configs[:_CONFIGS_AT_ONCE]
            self._connection.confirm()

    def _hear(self, message: Message) -> None:
        if message.payload and message.topic.endswith("/last_seen"):
            self._last_seen_topics.add(message.topic)
        command_id = message.topic.removeprefix(self._topics.command(""))
        if command_id != message.topic:
            if self._peers.hear(command_id, message.payload, time.monotonic()):
                self._beat_at = -math.inf
        elif message.topic in self._retained:
            # It may be the late will of a command that has ended, which is then put right.
            self._retained[message.topic] = message.payload
        elif self._discovery:
            self._discovery.hear(message)
            if message.topic == self._discovery.birth_topic:
                self._beat_at = -math.inf  # the trackers are unavailable until then
