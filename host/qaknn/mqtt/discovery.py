"""The configs from which Home Assistant makes its entities, kept the same as the site.

A user's name is only ever a JSON value here. Topics and templates get its `level`.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qaknn.core.layout import Layout
from qaknn.mqtt.broker import Message
from qaknn.mqtt.topics import OFFLINE, ONLINE, Topics, level
from qaknn.store.files import write_whole

Config = dict[str, Any]

EXPIRY_S = 30  # so that nothing stays current when even the last will is lost
MOST_ENABLED_APS = 20
_MOST_REMOVED = 2000

_METRES = {
    "unit_of_measurement": "m",
    "state_class": "measurement",
    "suggested_display_precision": 1,
    "enabled_by_default": False,
}
_WHILE_LOCATED: dict[str, Config] = {
    "zone": {"name": "Zone", "icon": "mdi:map-marker"},
    "floor": {"name": "Floor", "icon": "mdi:stairs"},
    "x": {"name": "X", **_METRES},
    "y": {"name": "Y", **_METRES},
    "radius_m": {"name": "Radius", **_METRES},
}


class Entities:
    """Each config comes under its topic."""

    def __init__(self, prefix: str, topics: Topics, site_name: str) -> None:
        self.birth_topic = f"{prefix}/status"
        self.config_filters = [
            f"{prefix}/{component}/+/+/config"
            for component in ("sensor", "binary_sensor", "device_tracker")
        ]
        self._prefix = prefix
        self._topics = topics
        self._site_name = site_name
        self._stem = f"qaknn_{topics.site_id}"
        self._origin = {"name": "qaknn", "sw_version": version("qaknn")}
        self._running = {"topic": topics.availability}

    def is_ours(self, topic: str) -> bool:
        prefix, *levels = topic.rsplit("/", 4)
        return prefix == self._prefix and len(levels) == 4 and levels[1].startswith(self._stem)

    def of_wsta(self, wsta: str, is_tag: bool = False) -> dict[str, str]:
        presence = self._topics.of(wsta, "presence")
        last_seen = self._topics.of(wsta, "last_seen")
        is_gone = "value_json.status == 'lost' and not value_json.home"
        located = {
            "topic": presence,
            "value_template": _template(f"'{OFFLINE}' if {is_gone} else '{ONLINE}'"),
        }
        configs = {
            ("sensor", key): {
                **self._current(presence, _text(key)),
                "availability": [self._running, located],
                "availability_mode": "all",
                **own,
            }
            for key, own in _WHILE_LOCATED.items()
        }
        configs["sensor", "zone"] |= _attributes(presence, floor="value_json.floor")
        configs["sensor", "status"] = {
            "name": "Status",
            "entity_category": "diagnostic",
            **self._current(presence, "value_json.status"),
        }
        configs["sensor", "last_seen_in"] = {
            "name": "Last seen in",
            "icon": "mdi:map-marker-question",
            "state_topic": last_seen,
            "value_template": _template(f"({_text('zone')}) if value else None"),
            **_attributes(last_seen, until="value_json.until if value else None"),
        }
        configs["device_tracker", "tracker"] = self._tracker(presence)
        model = "qaknn tag" if is_tag else "qaknn WSTA"
        return self._device(f"{self._stem}_{level(wsta)}", wsta, model, configs)

    def of_site(self, layout: Layout) -> dict[str, str]:
        configs: dict[tuple[str, str], Config] = {}
        for zone in layout.zone_names():
            configs |= self._of_zone(zone)
        enabled = _enabled_aps(layout)
        for ap in layout.aps:
            # A receiver is often named after its room, which has no problem.
            label = f"{ap} receiver" if ap in layout.receivers else ap
            configs["binary_sensor", f"problem_{level(ap)}"] = self._of_ap(ap, label, ap in enabled)
        configs["sensor", "aps"] = {
            "name": f"{_fixed_radios(layout)} with a problem",
            "icon": "mdi:access-point-remove",
            "entity_category": "diagnostic",
            **self._current(self._topics.aps, "value_json | count"),
            **_attributes(self._topics.aps, aps="value_json.values() | map(attribute='ap') | list"),
        }
        configs["binary_sensor", "stale"] = {
            "name": "Stale survey",
            "device_class": "problem",
            "entity_category": "diagnostic",
            **self._current(self._topics.survey, "'ON' if value_json.stale else 'OFF'"),
            **_attributes(self._topics.survey, places="value_json.stale"),
        }
        return self._device(f"{self._stem}-site", self._site_name, "qaknn site", configs)

    def stand_in(self, topic: str) -> str:
        """The least config by which Home Assistant knows the entity of this topic again."""
        _, node, key, _ = topic.rsplit("/", 3)
        return json.dumps({"unique_id": f"{node}_{key}", "state_topic": f"{self._topics.base}/-"})

    def _tracker(self, presence: str) -> Config:
        # A tracker cannot expire, and a retained "online" may be stale. So only a heartbeat makes
        # it available, and Home Assistant's own "online", said whenever it has the broker again,
        # makes it unavailable until the next.
        availability = [
            {"topic": self._topics.heartbeat, "value_template": _template(f"'{ONLINE}'")},
            {**self._running, "payload_available": "never"},
            {
                "topic": self.birth_topic,
                "payload_available": "never",
                "payload_not_available": ONLINE,
            },
        ]
        where = "{true: 'home', false: 'not_home'}.get(value_json.home)"
        return {
            "name": None,
            "source_type": "router",
            "state_topic": presence,
            "value_template": _template(where),
            "availability": availability,
            "availability_mode": "latest",
        }

    def _of_zone(self, zone: str) -> dict[tuple[str, str], Config]:
        topic = self._topics.zones
        key = level(zone)
        wstas = f"(value_json.occupied['{key}'] if '{key}' in value_json.occupied else [])"
        if_known = f"if {wstas} or value_json.complete else None"
        return {
            ("binary_sensor", f"occupancy_{key}"): {
                "name": f"{zone} occupancy",
                "device_class": "occupancy",
                **self._current(topic, f"('ON' if {wstas} else 'OFF') {if_known}"),
            },
            ("sensor", f"count_{key}"): {
                "name": f"{zone} count",
                "icon": "mdi:account-multiple",
                **self._current(topic, f"{wstas} | count {if_known}"),
                **_attributes(topic, wstas=wstas),
            },
        }

    def _of_ap(self, ap: str, label: str, enabled: bool) -> Config:
        key = level(ap)
        has_problem = f"'{key}' in value_json"
        reason = f"value_json['{key}'].reason if {has_problem} else None"
        return {
            "name": f"{label} problem",
            "device_class": "problem",
            "entity_category": "diagnostic",
            "enabled_by_default": enabled,
            **self._current(self._topics.aps, f"'ON' if {has_problem} else 'OFF'"),
            **_attributes(self._topics.aps, reason=reason),
        }

    def _current(self, topic: str, expression: str) -> Config:
        return {
            "state_topic": topic,
            "value_template": _template(expression),
            "expire_after": EXPIRY_S,
            "availability": [self._running],
        }

    def _device(
        self, node: str, name: str, model: str, configs: dict[tuple[str, str], Config]
    ) -> dict[str, str]:
        device = {"identifiers": [node], "name": name, "model": model}
        return {
            f"{self._prefix}/{component}/{node}/{key}/config": json.dumps(
                {"unique_id": f"{node}_{key}", "device": device, "origin": self._origin, **config}
            )
            for (component, key), config in configs.items()
        }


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
        self._valid: set[str] = set()  # wanted, or of a WSTA that is not followed now
        self._held: dict[str, str] = {}  # what the broker has, as far as we know
        self._is_settled = False
        self._is_reborn = False

    def start_over(self) -> None:
        known = [*self._held, *filter(self._entities.is_ours, self._read_ledger())]
        self._held = dict.fromkeys(known, "")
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

    def changes(self, layout: Layout, wstas: list[str], listed: set[str]) -> list[Message]:
        """The `listed` WSTAs keep their entities, even if they are not among the followed."""
        self._plan(layout, wstas, listed)
        if self._is_settled:
            return []
        messages = list(self._removals())
        for topic, config in self._wanted.items():
            if self._held.get(topic) != config:
                messages.append(Message(topic, config, retain=True))
        self._held |= self._wanted
        if messages:
            self._write_ledger(forget_removed=self._is_reborn, sent=messages)
        self._is_settled = True
        self._is_reborn = False
        return messages

    def _plan(self, layout: Layout, wstas: list[str], listed: set[str]) -> None:
        basis = (layout, wstas, listed)
        is_same = basis == self._basis
        self._basis = basis  # so that an equal layout is compared in depth only once
        if is_same:
            return
        self._is_settled = False
        self._wanted = self._entities.of_site(layout)
        for wsta in wstas:
            self._wanted |= self._entities.of_wsta(wsta, wsta in layout.tags)
        self._valid = set(self._wanted).union(*map(self._entities.of_wsta, listed))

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


def _fixed_radios(layout: Layout) -> str:
    if not layout.receivers:
        return "APs"
    return "Receivers" if len(layout.receivers) == len(layout.aps) else "APs and receivers"


def _enabled_aps(layout: Layout) -> set[str]:
    """All of them, or else our own, if they are few enough to look after one by one."""
    own = {name for name, ap in layout.aps.items() if not ap.existing}
    return next((aps for aps in (set(layout.aps), own) if len(aps) <= MOST_ENABLED_APS), set())


def _template(expression: str) -> str:
    return "{{ " + expression + " }}"


def _text(key: str) -> str:
    """A null renders as "None", which means unknown, so a name cannot be spelt that way."""
    return f"'none' if value_json.{key} == 'None' else value_json.{key}"


def _attributes(topic: str, **expressions: str) -> Config:
    pairs = ", ".join(f"'{name}': ({expression})" for name, expression in expressions.items())
    return {
        "json_attributes_topic": topic,
        "json_attributes_template": _template("{" + pairs + "} | to_json"),
    }
