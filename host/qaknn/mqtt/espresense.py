"""ESPresense nodes as receivers. docs/tags.md says which of their topics are read."""

import re
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field, TypeAdapter

from qaknn.core.layout import Layout, Name
from qaknn.core.limits import MAX_RECEIVERS, MAX_TAGS
from qaknn.core.names import name_key
from qaknn.core.reading import Reading
from qaknn.core.receivers import ReceiverNews
from qaknn.core.scan import is_reading
from qaknn.live.site_hub import SiteHub
from qaknn.mqtt.broker import Broker, Connection, Message

ROOMS = "espresense/rooms"
READING_FILTERS = ("espresense/devices/+/+", f"{ROOMS}/+")
STATE_FILTERS = (f"{ROOMS}/+/status", f"{ROOMS}/+/name", "espresense/settings/+/config")
V4_AVERAGE_S = 15.0

_LONGEST_MESSAGE = 2_000  # characters. A node's are a few hundred.
_MOST_WAITING = 20_000
_MOST_NODES = 2 * MAX_RECEIVERS  # a broker also remembers those that have been renamed
_MOST_ALIASES = 2 * MAX_TAGS
_REST_S = 0.05
_FAREWELL_S = 0.5
_NAME = TypeAdapter(Name)
_FACTORY_NAME = re.compile(r"(?=.*\d)[0-9a-f]{6}")  # the end of the node's own address


class _Report(BaseModel, strict=True, cache_strings=False):
    id: str = Field("", max_length=200)
    mac: str = Field("", max_length=17)
    rssi: float
    adjustment_db: float | None = Field(None, alias="rxAdj")  # only version 4 has it


class _DeviceConfig(BaseModel, cache_strings=False):
    id: str = ""


@dataclass
class Node:
    is_online: bool = False
    average_s: float | None = None  # unknown until it reports a device
    uses_device_topics: bool = False
    said: dict[str, str] = field(default_factory=dict, repr=False)  # by the topic's last level


class Nodes:
    """What the nodes say, made into readings. `name_of` gives the tag with an identity, if any."""

    def __init__(self, name_of: Callable[[str], str | None]) -> None:
        self.known: dict[str, Node] = {}
        self.skipped = 0
        self.name_of = name_of
        self._originals = OrderedDict[str, str]()  # the id behind each alias. It may hold an IRK.

    def hear(self, message: Message, time_s: float) -> Reading | None:
        try:
            match message.topic.split("/")[1:]:
                case ["devices", device, node] if not message.retain:
                    return self._reading(node, device, message.payload, time_s)
                case ["rooms", node] if not message.retain:
                    return self._reading(node, None, message.payload, time_s)
                case ["rooms", node, "status"] if message.payload or node in self.known:
                    self._node(node).is_online = message.payload == "online"
                case ["rooms", node, subject] if message.payload or node in self.known:
                    self._node(node).said[subject] = message.payload
                case ["settings", device, "config"]:
                    self._learn_alias(device, message.payload)
        except ValueError:  # never shown, as it may quote a key or a neighbour's device
            self.skipped += 1
        return None

    def _node(self, name: str) -> Node:
        if name not in self.known:
            if len(self.known) >= _MOST_NODES:
                raise ValueError("too many nodes")
            self.known[_NAME.validate_python(name)] = Node()
        return self.known[name]

    def _reading(self, name: str, device: str | None, payload: str, at: float) -> Reading | None:
        report = _Report.model_validate_json(payload)
        its_id = device or report.id
        # The adjustment is undone, since ESPresense's companion changes it by the hour.
        rssi_dbm = report.rssi + (report.adjustment_db or 0)
        if not its_id or not is_reading(rssi_dbm):
            raise ValueError("no reading")
        node = self._node(name)
        node.is_online = True
        node.average_s = 0 if report.adjustment_db is None else V4_AVERAGE_S
        node.uses_device_topics |= bool(device)
        is_repeat = node.uses_device_topics and not device  # version 3 can send both forms
        if is_repeat or its_id.startswith("node:"):
            return None
        return Reading(at, name, self._spelling(its_id, report.mac), rssi_dbm)

    def _spelling(self, its_id: str, address: str) -> str:
        """A tag may have been named by this id, by the id that it stands for, or by its address."""
        spellings = [f"espresense:{its_id}"]
        if original := self._originals.get(its_id):
            spellings.append(f"espresense:{original}")
        if address:
            spellings.append(f"mac:{address}")
        return next(filter(self.name_of, spellings), spellings[0])

    def _learn_alias(self, device: str, payload: str) -> None:
        """An alias that is replaced or removed may be given to another device."""
        alias = _DeviceConfig.model_validate_json(payload).id if payload else ""
        for former in [each for each, original in self._originals.items() if original == device]:
            del self._originals[former]
        if alias:
            self._originals[alias] = device
        if len(self._originals) > _MOST_ALIASES:
            self._originals.popitem(last=False)


class Inbox:
    """Messages wait here for another thread. A flood of readings pushes out only readings."""

    def __init__(self, broker: Broker, state_filters: tuple[str, ...] = STATE_FILTERS) -> None:
        self._states = deque[tuple[float, Message]](maxlen=_MOST_WAITING)
        self._readings = deque[tuple[float, Message]](maxlen=_MOST_WAITING)
        subscribers = dict.fromkeys(state_filters, partial(_put, self._states))
        subscribers |= dict.fromkeys(READING_FILTERS, partial(_put, self._readings))
        self.connection = Connection(broker, subscribers, rest_s=_REST_S)

    def take(self) -> list[tuple[float, Message]]:
        """Each with the time of its arrival, and in that order."""
        queues = (self._states, self._readings)
        waiting = [queue.popleft() for queue in queues for _ in range(len(queue))]
        return sorted(waiting, key=lambda entry: entry[0])

    def close(self) -> None:
        """A frozen broker must not hold up Ctrl-C."""
        closing = threading.Thread(target=self.connection.close, daemon=True)
        closing.start()
        closing.join(_FAREWELL_S)


def _put(queue: deque[tuple[float, Message]], message: Message) -> None:
    if len(message.topic) + len(message.payload) > _LONGEST_MESSAGE:
        message = Message(f"{ROOMS}/", "")  # which is counted as any other bad message
    queue.append((time.time(), message))


@contextmanager
def listening(hub: SiteHub, broker: Broker) -> Iterator[None]:
    """It publishes nothing, so any number of commands may listen at once."""
    inbox = Inbox(broker)
    timer = _Forwarder(hub, inbox).forward
    hub.timers.insert(0, timer)  # before the one that closes the scans
    try:
        yield
    finally:
        hub.timers.remove(timer)
        inbox.close()


class _Forwarder:
    def __init__(self, hub: SiteHub, inbox: Inbox) -> None:
        self._hub = hub
        self._inbox = inbox
        self._nodes = Nodes(hub.tags.name_of)
        self._layout = hub.layout
        self._told: dict[str, object] = {}  # what the hub last heard about each node

    def forward(self) -> None:
        tags = self._hub.tags
        heard = (self._nodes.hear(message, at) for at, message in self._inbox.take())
        tags.hear(filter(None, heard))
        tags.skipped += self._nodes.skipped
        self._nodes.skipped = 0
        self._introduce_nodes()

    def _introduce_nodes(self) -> None:
        layout = self._hub.layout
        if layout is not self._layout:  # one that was removed, and still reports, comes back whole
            self._layout = layout
            self._told = {at: told for at, told in self._told.items() if layout.receiver_named(at)}
        for name, node in self._nodes.known.items():
            state = (node.is_online, node.average_s, node.said.get("name"))
            if self._told.get(name) != state:
                self._told[name] = state
                news = ReceiverNews(name, zone=_room(name, node, layout), average_s=node.average_s)
                self._hub.tags.receivers.meet(news, node.is_online)


def _room(name: str, node: Node, layout: Layout) -> str | None:
    """A node is named after its room: "Living Room" is living_room in its topics."""
    if _FACTORY_NAME.fullmatch(name):
        return None
    if name_key(name) in map(name_key, layout.zone_names()):
        return name
    for spelling in (node.said.get("name", ""), name.replace("_", " ")):
        with suppress(ValueError):
            return _NAME.validate_python(" ".join(spelling.split()))
    return None
