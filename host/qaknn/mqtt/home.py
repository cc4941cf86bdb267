"""The site as a home sees it: who is where, and which APs are well. It outlasts any connection."""

import json
import math
from collections.abc import Iterable, Sequence

from qaknn.core.fix import LOST, Finding
from qaknn.live.hub import Hub
from qaknn.mqtt.ap_health import ApHealth
from qaknn.mqtt.presence import Presence
from qaknn.mqtt.topics import OFFLINE, ONLINE, Topics, level
from qaknn.store.pushing_devices import PushingDevices

_FIRST_SCAN_S = 5.0  # a WSTA is not called lost while its first scan may be on the way
_READ_EVERY_S = 5.0  # what other commands may have written to the site


class Home:
    def __init__(self, hub: Hub, topics: Topics, grace_s: float) -> None:
        self._hub = hub
        self._topics = topics
        self._grace_s = grace_s
        self.wstas: list[str] = []  # that the hub follows
        self.listed: set[str] = set()  # that the site has, followed or not
        self._presences: dict[str, Presence] = {}
        self._awaited: dict[str, float] = {}  # until when, for each WSTA that has given no scan
        self._answering: set[str] = set()
        self._is_complete = False
        self._health = ApHealth()
        self._revision: int | None = None
        self._findings: Sequence[Finding] = ()
        self._read_at = -math.inf

    def update(self, now: float) -> None:
        hub = self._hub
        if self._revision != hub.revision:
            self._revision = hub.revision
            self._read_at = -math.inf
            locator = hub.locator
            self._health.learn(hub.layout.aps, locator.snapshot.survey if locator else None)
        sightings = {sighting.fix.wsta or "": sighting for sighting in hub.sightings()}
        if now - self._read_at >= _READ_EVERY_S or self.wstas != list(sightings):
            self._read_at = now
            self._findings = hub.findings()
            self.listed = set(PushingDevices(hub.site).beside(hub.layout, all_names=True))

        self._health.update(list(sightings.values()), now)
        self._answering = {wsta for wsta, seen in sightings.items() if seen.fix.status != LOST}
        for wsta, sighting in sightings.items():
            if wsta not in self._presences:
                self._presences[wsta] = Presence(self._grace_s, now)
                self._awaited[wsta] = now + _FIRST_SCAN_S
            self._presences[wsta].update(sighting, now)
        self.wstas = list(sightings)
        # A WSTA whose address changes is not followed for a moment.
        for wsta in self._presences.keys() - sightings.keys() - self.listed:
            del self._presences[wsta]
        self._awaited = {
            wsta: until
            for wsta, until in self._awaited.items()
            if now < until and wsta not in self._answering
        }
        # After a restart, no room is called empty before everyone has had time to report.
        self._is_complete |= all(self._presences[wsta].home is not None for wsta in sightings)

    def availability(self, wstas: Iterable[str]) -> dict[str, str]:
        """Payloads by topic."""
        return {
            self._topics.of(wsta, "availability"): ONLINE if wsta in self._answering else OFFLINE
            for wsta in wstas
        }

    def last_seen(self, wstas: Iterable[str]) -> dict[str, str]:
        """Payloads by topic."""
        return {
            self._topics.of(wsta, "last_seen"): json.dumps(last_seen)
            for wsta in wstas
            if (last_seen := self._presences[wsta].last_seen)
        }

    def current(self, wstas: Sequence[str], with_site: bool) -> dict[str, str]:
        """Payloads by topic, which hold only for now."""
        contents = {
            self._topics.of(wsta, "presence"): self._presences[wsta].as_dict()
            for wsta in wstas
            if wsta not in self._awaited
        }
        if with_site:
            occupied: dict[str, list[str]] = {}
            for wsta in sorted(self.wstas):
                if zone := self._presences[wsta].zone:
                    occupied.setdefault(level(zone), []).append(wsta)
            contents[self._topics.zones] = {"occupied": occupied, "complete": self._is_complete}
            contents[self._topics.aps] = {
                level(ap): {"ap": ap, "reason": reason}
                for ap, reason in self._health.problems(self._findings).items()
            }
        return {topic: json.dumps(content) for topic, content in contents.items()}
