"""Keeping Home Assistant's entities the same as the site's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qaknn.core.layout import Layout
from qaknn.mqtt.connection import Message
from qaknn.mqtt.entities import Entities
from qaknn.mqtt.peers import Peers
from qaknn.mqtt.topics import ONLINE
from qaknn.store.files import write_whole

_MOST_REMOVED = 2000


class Discovery:
    """An entity is removed if the broker has its config, or the file at `ledger` has its topic.

    The ledger is for a broker that forgets, and for a Home Assistant that was off at the removal.
    So a removed topic stays in it until Home Assistant has started once more.
    """

    def __init__(self, entities: Entities, ledger: Path) -> None:
        self.birth_topic = entities.birth_topic
        self.filters = [entities.birth_topic, *entities.config_filters]
        self._entities = entities
        self._ledger = ledger
        self._basis: object = None
        self._wanted: dict[str, str] = {}
        self._valid: set[str] = set()  # wanted by us or by another command
        self._held: dict[str, str] = {}  # what the broker has, as far as we know
        self._is_settled = False
        self._is_reborn = False

    def start_over(self) -> None:
        self._held = dict.fromkeys(filter(self._entities.is_ours, self._read_ledger()), "")
        self._is_settled = False

    def hear(self, message: Message) -> None:
        if message.topic == self.birth_topic:
            if message.payload == ONLINE and not message.retain:
                self._is_reborn = True
                self.start_over()
        # An empty config may be the user's deleting a device, which is not undone at once.
        elif message.payload and self._entities.is_ours(message.topic):
            self._is_settled &= self._held.get(message.topic) == message.payload
            self._held[message.topic] = message.payload

    def changes(self, layout: Layout, all_wstas: set[str], peers: Peers) -> list[Message]:
        """`all_wstas` keep their entities, whether or not this command follows them."""
        if peers.is_guest:
            return []
        self._plan(layout, all_wstas, peers)
        if self._is_settled:
            return []
        messages = list(self._removals()) if peers.leads else []
        for topic, config in self._wanted.items():
            if self._held.get(topic) != config:
                messages.append(Message(topic, config, retain=True))
        self._held |= self._wanted
        if messages:
            self._write_ledger(forget_removed=self._is_reborn and peers.leads, sent=messages)
        self._is_settled = True
        self._is_reborn = False
        return messages

    def _plan(self, layout: Layout, all_wstas: set[str], peers: Peers) -> None:
        own_wstas = peers.own_wstas()
        basis = (layout, own_wstas, all_wstas, peers.leads)
        is_same = basis == self._basis
        self._basis = basis  # so that an equal layout is compared in depth only once
        if is_same:
            return
        self._is_settled = False
        self._wanted = {}
        for wsta in own_wstas:
            self._wanted |= self._entities.of_wsta(wsta)
        if peers.leads:
            self._wanted |= self._entities.of_site(layout)
        self._valid = set(self._wanted).union(*map(self._entities.of_wsta, all_wstas))

    def _removals(self) -> Iterator[Message]:
        for topic in sorted(self._held.keys() - self._valid):
            del self._held[topic]
            if self._is_reborn:  # it removes only what it has discovered since it started
                yield Message(topic, self._entities.stand_in(topic))
            yield Message(topic, "", retain=True)

    def _read_ledger(self) -> list[str]:
        try:
            return self._ledger.read_text(encoding="utf-8", errors="replace").splitlines()
        except OSError:
            return []

    def _write_ledger(self, forget_removed: bool, sent: list[Message]) -> None:
        before = self._read_ledger()
        topics = dict.fromkeys([*before, *(m.topic for m in sent if m.topic.endswith("/config"))])
        removed = [] if forget_removed else [topic for topic in topics if topic not in self._valid]
        after = removed[-_MOST_REMOVED:] + [topic for topic in topics if topic in self._valid]
        if after != before:
            with suppress(OSError):  # a read-only site goes by the broker alone
                self._ledger.parent.mkdir(exist_ok=True)
                write_whole(self._ledger, "\n".join(after))
