"""Listening to ESPresense nodes for settings that starve qaknn of readings.

A report names no device but the site's tags, and quotes no list of ids, as these may hold keys.
"""

import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from statistics import median

from pydantic import BaseModel, Field

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Layout
from qaknn.core.names import listing
from qaknn.core.reading import Reading
from qaknn.live.hub import Hub
from qaknn.live.tags import Tags
from qaknn.mqtt.broker import Broker, Connection, Message
from qaknn.mqtt.espresense import ROOMS, STATE_FILTERS, V4_AVERAGE_S, Inbox, Node, Nodes
from qaknn.store.site import Site
from qaknn.tracking.pipeline import Pipeline

LISTEN_S = 16.0  # a node says its version every 15 s

_SUBJECTS = ("telemetry", "max_distance", "include", "exclude")
_STEP_S = 0.1
_LONGEST_LOGIN_S = 30.0
_LONGEST_GAP_S = 1.5  # between reports of a device that is heard often
_MOST_GAPS = 200
_MOST_PAIRS = 20_000  # of a node and a device


@dataclass(frozen=True)
class NodeReport:
    node: str
    version: str | None
    online: bool
    tags: list[str]  # that it hears
    gap_s: float | None  # between its reports of one device


@dataclass(frozen=True)
class Remedy:
    setting: str
    value: str
    nodes: list[str]
    problem: str
    question: str


@dataclass(frozen=True)
class NodesDiagnosis:
    nodes: list[NodeReport]
    remedies: list[Remedy]
    problems: list[str]  # those of the remedies among them
    notes: list[str]


class _Packets(BaseModel):
    id: str = ""
    interval_ms: float = Field(0, alias="int")


class _Telemetry(BaseModel):
    ver: str = Field(pattern=r"^[\w.+-]{1,24}$")


def diagnose_nodes(site: Site, broker: Broker) -> NodesDiagnosis:
    tags = Tags(Hub(Pipeline()), site)
    tags.use(site.layout)
    watch = Watch(site.layout, Nodes(tags.name_of))
    filters = (*STATE_FILTERS, *(f"{ROOMS}/+/{subject}" for subject in _SUBJECTS))
    with closing(Inbox(broker, filters)) as inbox:
        _await_login(inbox.connection, broker)
        until = time.monotonic() + LISTEN_S
        while time.monotonic() < until:
            time.sleep(_STEP_S)
            if inbox.connection.trouble:
                raise inbox.connection.trouble
            for time_s, message in inbox.take():
                watch.hear(message, time_s)
    return watch.diagnosis()


def apply_remedies(remedies: Sequence[Remedy], broker: Broker) -> None:
    """A node keeps what it is sent. Nothing is retained, which would undo later changes."""
    with closing(Connection(broker, {"qaknn": lambda message: None})) as connection:
        _await_login(connection, broker)
        for remedy in remedies:
            for node in remedy.nodes:
                connection.publish(Message(f"{ROOMS}/{node}/{remedy.setting}/set", remedy.value))
        if not connection.confirm():
            raise QaknnError(f"{broker} did not confirm the changes. Run the doctor again.")


def _await_login(connection: Connection, broker: Broker) -> None:
    until = time.monotonic() + _LONGEST_LOGIN_S
    while not connection.is_up:
        if connection.trouble or time.monotonic() > until:
            raise connection.trouble or QaknnError(f"{broker} gives no answer.")
        time.sleep(_STEP_S)


class Watch:
    """Nodes do not publish `skip_ms`, so it is judged from the gaps between their reports."""

    def __init__(self, layout: Layout, nodes: Nodes) -> None:
        self._layout = layout
        self._nodes = nodes
        self._heard = defaultdict[str, set[str]](set)  # tags, by node
        self._ids = {  # by which nodes know each tag, as far as we can tell
            tag: identity.removeprefix("espresense:")
            for tag, identity in layout.tags.items()
            if identity.startswith("espresense:")
        }
        self._reported_at = OrderedDict[tuple[str, str], float]()
        self._gaps_s = defaultdict[str, deque[float]](lambda: deque(maxlen=_MOST_GAPS))

    def hear(self, message: Message, time_s: float) -> None:
        if reading := self._nodes.hear(message, time_s):
            with suppress(ValueError):
                self._note(reading, _Packets.model_validate_json(message.payload))

    def _note(self, reading: Reading, packets: _Packets) -> None:
        if tag := self._nodes.name_of(reading.tag):
            self._heard[reading.receiver].add(tag)
            self._ids[tag] = packets.id
        pair = (reading.receiver, reading.tag)
        before = self._reported_at.pop(pair, None)
        self._reported_at[pair] = reading.time
        if len(self._reported_at) > _MOST_PAIRS:
            self._reported_at.popitem(last=False)
        # The gaps of a device that is seldom heard are its own, and not the node's.
        if before is not None and packets.interval_ms / 1000 <= _LONGEST_GAP_S:
            self._gaps_s[reading.receiver].append(reading.time - before)

    def diagnosis(self) -> NodesDiagnosis:
        known = dict(sorted(self._nodes.known.items()))
        reports = [self._report(name, node) for name, node in known.items()]
        online = {name: node for name, node in known.items() if node.is_online}
        remedies = [remedy for remedy in self._remedies(online, reports) if remedy.nodes]
        problems = [*self._absences(online), *(remedy.problem for remedy in remedies)]
        return NodesDiagnosis(reports, remedies, problems, list(self._notes(online)))

    def _report(self, name: str, node: Node) -> NodeReport:
        version = None if node.average_s is None else "4" if node.average_s else "3"
        with suppress(ValueError):
            version = _Telemetry.model_validate_json(node.said.get("telemetry", "")).ver
        gaps_s = self._gaps_s[name]
        gap_s = round(median(gaps_s), 1) if gaps_s else None
        return NodeReport(name, version, node.is_online, sorted(self._heard[name]), gap_s)

    def _absences(self, online: dict[str, Node]) -> Iterator[str]:
        if not online:
            yield (
                "No ESPresense node is online at this broker. Check the MQTT server on each "
                "node's own page, and that this user may read espresense/#."
            )
        gone = sorted(filter(self._layout.receiver_named, self._nodes.known.keys() - online))
        if online and gone:
            yield f"Offline: {listing(gone)}. Check the power and the Wi-Fi there."

    def _remedies(self, online: dict[str, Node], reports: list[NodeReport]) -> Iterator[Remedy]:
        slow = [each.node for each in reports if each.online and (each.gap_s or 0) > _LONGEST_GAP_S]
        yield Remedy(
            "skip_ms",
            "500",  # never 0, by which version 4 divides
            slow,
            f"Reports are held back at {listing(slow)}, so fixes lag. Set skip_ms to 500.",
            f"Set skip_ms to 500 at {listing(slow)}? Other listeners get more messages too.",
        )
        near = [name for name, node in online.items() if _has_a_range(node)]
        yield Remedy(
            "max_distance",
            "0",
            near,
            f"Weak readings are dropped at {listing(near)}, though they help to place a tag. "
            "Set max_distance to 0.",
            f"Set max_distance to 0 at {listing(near)}? Automations that rely on it may change.",
        )
        for setting in ("include", "exclude"):
            hidden = {name: self._hidden(name, node, setting) for name, node in online.items()}
            hiding = [name for name, tags in hidden.items() if tags]
            tags = sorted({tag for tags in hidden.values() for tag in tags})
            yield Remedy(
                setting,
                "",
                hiding,
                f"The {setting} list at {listing(hiding)} hides {listing(tags)}. "
                "Edit it on the node's own page, or empty it.",
                f"Empty the {setting} list at {listing(hiding)}? Its entries will be lost.",
            )

    def _hidden(self, name: str, node: Node, setting: str) -> list[str]:
        prefixes = tuple(node.said.get(setting, "").split())
        return [
            tag
            for tag, its_id in self._ids.items()
            if prefixes
            and tag not in self._heard[name]
            and its_id.startswith(prefixes) == (setting == "exclude")
        ]

    def _notes(self, online: dict[str, Node]) -> Iterator[str]:
        if averaging := [name for name, node in online.items() if node.average_s]:
            yield (
                f"Version 4, at {listing(averaging)}, reports a mean over {V4_AVERAGE_S:g} s. "
                "No setting shortens that, so a tag that moves is followed some seconds late."
            )
        heard = {tag for tags in self._heard.values() for tag in tags}
        if online and (unheard := [tag for tag in self._layout.tags if tag not in heard]):
            has_lists = any(n.said.get("include") or n.said.get("exclude") for n in online.values())
            hint = ", or hidden by an include or exclude list" if has_lists else ""
            yield f"No node hears {listing(unheard)}, which may be away or asleep{hint}."
        if new := [name for name in online if not self._layout.receiver_named(name)]:
            yield f"Not in the site yet: {listing(new)}. `qaknn serve SITE --mqtt URL` adds nodes."
        if skipped := self._nodes.skipped:
            yield f"Messages that made no sense, and were skipped: {skipped}."


def _has_a_range(node: Node) -> bool:
    with suppress(ValueError):
        return float(node.said.get("max_distance", "")) > 0
    return False
