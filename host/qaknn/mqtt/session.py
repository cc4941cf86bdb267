"""What a site says to the broker, and how a copy of it keeps quiet.

A copied folder has the same id, and so the same topics. Whichever publishes sends a heartbeat,
and one that hears the heartbeat of an older folder stands by for as long as that goes on.
"""

import math
import socket
import time
from collections import deque
from functools import partial
from typing import Self

from pydantic import BaseModel, ValidationError

from qaknn.mqtt.broker import Broker, Connection, Message
from qaknn.mqtt.discovery import Discovery, Entities
from qaknn.mqtt.topics import OFFLINE, ONLINE, Home, Outbox, Topics
from qaknn.store.site import Site

_BEAT_S = 2.0
_LISTEN_S = 5.0  # for a heartbeat, when the broker says that the site is online already
_SILENCE_S = 15.0  # enough for the original to restart, or to find the broker again
_CONFIGS_AT_ONCE = 50  # so that fixes need not wait for thousands


class Heartbeat(BaseModel):
    folder: str
    computer: str
    folder_since: float
    running_since: float

    @classmethod
    def of(cls, site: Site) -> Self:
        files = [site.layout_path, site.secrets_path, site.path / ".gitignore"]
        return cls(
            folder=site.path.resolve().name,
            computer=socket.gethostname(),
            # Copying a file always gives it a new ctime, and renaming its folder does not.
            folder_since=min(file.stat().st_ctime for file in files if file.exists()),
            running_since=time.time(),
        )

    @classmethod
    def read(cls, message: Message) -> Self | None:
        try:
            return None if message.retain else cls.model_validate_json(message.payload)
        except ValidationError:
            return None

    def precedes(self, other: Self) -> bool:
        return (self.folder_since, self.running_since) < (other.folder_since, other.running_since)


class Standby:
    """Listens until the original has gone. It has no will, which would speak for the original."""

    def __init__(self, broker: Broker, topics: Topics, own: Heartbeat) -> None:
        self.is_over = False
        self._own = own
        self._heard_at = time.monotonic()
        self.connection = Connection(broker, {topics.heartbeat: self._hear})

    def step(self) -> None:
        if not self.connection.is_up:
            self._heard_at = time.monotonic()
        self.is_over = time.monotonic() - self._heard_at > _SILENCE_S

    def _hear(self, message: Message) -> None:
        if (other := Heartbeat.read(message)) and other.precedes(self._own):
            self._heard_at = time.monotonic()


class Session:
    """Publishes a site until its `original` is heard.

    Nothing is sent but just after `confirm`. Otherwise it would lie in the socket of a frozen
    broker, and pass for new when that thaws.
    """

    def __init__(
        self,
        broker: Broker,
        topics: Topics,
        own: Heartbeat,
        home: Home,
        outbox: Outbox,
        prefix: str | None,
    ) -> None:
        self.original: Heartbeat | None = None
        self.is_publishing = False
        self._topics = topics
        self._own = own
        self._home = home
        self._outbox = outbox
        self._inbox: deque[Message | None] = deque()  # None marks a login
        self._knows_retained = False
        self._retained: dict[str, str] = {}  # what the broker has, as far as we know
        self._said: set[Message] = set()  # since the last beat
        self._configs: list[Message] = []
        self._beat_at = -math.inf
        self._listen_until = -math.inf
        self._repair_at = math.inf
        filters = [topics.heartbeat, topics.availability]
        filters += [topics.of_any("availability"), topics.of_any("last_seen")]
        self._discovery = None
        if prefix:
            ledger = home.hub.site.cache_path / "entities.txt"
            self._discovery = Discovery(Entities(prefix, topics, own.folder), ledger)
            filters += self._discovery.filters
        will = Message(topics.availability, OFFLINE, retain=True)
        subscribers = dict.fromkeys(filters, self._inbox.append)
        self.connection = Connection(broker, subscribers, will, partial(self._inbox.append, None))

    @property
    def is_over(self) -> bool:
        return self.original is not None

    def step(self) -> None:
        self._take_in()
        if not self._knows_retained:
            self._knows_retained = self.connection.confirm()  # answered after what it retains
            self._take_in()
        if not (self._knows_retained and self.connection.is_up):
            return
        now = time.monotonic()
        if now >= self._repair_at:
            self._start_over()
        if not self.original and now >= self._listen_until:
            self.is_publishing = True
            self._speak(now)

    def say_goodbye(self) -> None:
        if self.is_publishing and not self.original:
            online = [topic for topic, payload in self._retained.items() if payload == ONLINE]
            for topic in {*online, self._topics.availability}:
                self.connection.publish(Message(topic, OFFLINE, retain=True))

    def _start_over(self) -> None:
        self._beat_at = -math.inf
        self._repair_at = math.inf
        self._configs = []
        if self._discovery:
            self._discovery.start_over()

    def _speak(self, now: float) -> None:
        home = self._home
        if self._discovery and not self._configs:
            self._configs = self._discovery.changes(home.hub.layout, home.wstas, home.listed)
        is_beat = now - self._beat_at >= _BEAT_S
        # The site's availability comes after the states, so that it shows no old ones.
        wanted = [*home.messages(self._topics), Message(self._topics.availability, ONLINE, True)]
        news = [message for message in wanted if self._is_news(message, is_beat)]
        news += self._leftovers(wanted)
        if not (news or self._configs) and self._outbox.is_empty():
            return
        if not self.connection.confirm():
            return
        if is_beat:
            self._beat_at = now
            news.append(Message(self._topics.heartbeat, self._own.model_dump_json()))
        self._said = set(wanted)
        self._retained |= {message.topic: message.payload for message in news if message.retain}
        configs = self._configs[:_CONFIGS_AT_ONCE]
        del self._configs[:_CONFIGS_AT_ONCE]
        for message in [*self._outbox.take(self._topics), *configs, *news]:
            self.connection.publish(message)
        if self._configs:
            self._outbox.filled.set()  # so that the next step comes at once

    def _is_news(self, message: Message, is_beat: bool) -> bool:
        if message.retain and self._retained.get(message.topic) != message.payload:
            return True
        return message not in self._said or (is_beat and not message.retain)

    def _leftovers(self, wanted: list[Message]) -> list[Message]:
        """A WSTA that is not followed is offline, and one that has left the site is forgotten."""
        kept = {message.topic for message in wanted}
        for wsta in self._home.listed.union(self._home.wstas):
            kept.add(self._topics.of(wsta, "last_seen"))
        return [
            Message(topic, OFFLINE if payload == ONLINE else "", retain=True)
            for topic, payload in self._retained.items()
            if topic not in kept and payload not in (OFFLINE, "")
        ]

    def _take_in(self) -> None:
        while self._inbox:
            if message := self._inbox.popleft():
                self._hear(message)
            else:  # the broker may have forgotten everything
                self._knows_retained = False
                self._retained.clear()
                self._start_over()

    def _hear(self, message: Message) -> None:
        if message.topic == self._topics.heartbeat:
            self._hear_heartbeat(Heartbeat.read(message))
        elif message.topic.startswith(f"{self._topics.base}/"):
            # It may be the late will of a command that has ended, which is then put right.
            self._retained[message.topic] = message.payload
            if message.topic == self._topics.availability:
                self._hear_availability(message.payload)
        elif self._discovery:
            self._discovery.hear(message)
            if message.topic == self._discovery.birth_topic:
                self._beat_at = -math.inf  # the trackers are unavailable until then

    def _hear_availability(self, payload: str) -> None:
        if payload != ONLINE:
            self._listen_until = -math.inf
            self._beat_at = -math.inf
        elif not self.is_publishing:
            self._listen_until = time.monotonic() + _LISTEN_S

    def _hear_heartbeat(self, other: Heartbeat | None) -> None:
        if other and other.precedes(self._own):
            self.original = other
        elif other and self._own.precedes(other):
            # A copy, which stops at our next beat. Until then it may remove entities of ours.
            self._listen_until = -math.inf
            self._beat_at = -math.inf
            self._repair_at = time.monotonic() + _BEAT_S
