"""A site's topics, and what is said on each."""

import hashlib
import json
import math
import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence

from qaknn.core.fix import LOST, Finding, Fix
from qaknn.core.history import ZoneEvent
from qaknn.core.scan import Scan
from qaknn.live.site_hub import SiteHub
from qaknn.mqtt.broker import Message
from qaknn.mqtt.presence import ApHealth, Presence
from qaknn.store.pushing_devices import PushingDevices

ONLINE = "online"
OFFLINE = "offline"

_FIRST_SCAN_S = 5.0  # a WSTA is not called lost while its first scan may be on the way
_READ_EVERY_S = 5.0  # what other commands may have written to the site
_STATE_EVERY_S = 1.0
_LONGEST_WAIT_S = 1.0
_LONGEST_EVENT_WAIT_S = 60.0  # no later one makes up for it, but it must not set off much too late
_MOST_WAITING = 10_000
_MOST_STALE_PLACES = 100  # Home Assistant records no attributes beyond 16 kB


class Topics:
    def __init__(self, site_id: str) -> None:
        self.site_id = site_id
        self.base = f"qaknn/{site_id}"
        self.availability = f"{self.base}/availability"
        self.heartbeat = f"{self.base}/heartbeat"
        self.zones = f"{self.base}/zones"
        self.aps = f"{self.base}/aps"
        self.survey = f"{self.base}/survey"

    def of(self, wsta: str, kind: str) -> str:
        return f"{self.base}/{level(wsta)}/{kind}"

    def of_any(self, kind: str) -> str:
        """A filter to subscribe with."""
        return f"{self.base}/+/{kind}"


def level(name: str) -> str:
    """A name as it can stand in a topic or a template. The digest keeps "a/b" and "a+b" apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


class Home:
    """Who is where, and which APs are well. It outlasts any connection."""

    def __init__(self, hub: SiteHub, grace_s: float, retains_unlisted: bool) -> None:
        self.hub = hub
        self._retains_unlisted = retains_unlisted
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
        hub = self.hub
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

        self._health.update(list(sightings.values()), now, hub.tags.receivers.offline)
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

    def messages(self, topics: Topics) -> list[Message]:
        """All that holds now. What is not retained must be said again and again."""
        messages: list[Message] = []
        occupied: dict[str, list[str]] = {}
        for wsta in sorted(self.wstas):
            messages += self._messages_of(wsta, topics)
            if zone := self._presences[wsta].zone:
                occupied.setdefault(level(zone), []).append(wsta)
        zones = {"occupied": occupied, "complete": self._is_complete}
        problems = self._health.problems(self._findings)
        aps = {level(ap): {"ap": ap, "reason": reason} for ap, reason in problems.items()}
        messages.append(Message(topics.zones, json.dumps(zones)))
        messages.append(Message(topics.aps, json.dumps(aps)))
        stale = [place for finding in self._findings for place in finding.places]
        messages.append(Message(topics.survey, json.dumps({"stale": stale[:_MOST_STALE_PLACES]})))
        return messages

    def _messages_of(self, wsta: str, topics: Topics) -> Iterator[Message]:
        presence = self._presences[wsta]
        availability = ONLINE if wsta in self._answering else OFFLINE
        yield Message(topics.of(wsta, "availability"), availability, retain=True)
        if wsta not in self._awaited:
            yield Message(topics.of(wsta, "presence"), json.dumps(presence.as_dict()))
        if presence.last_seen:
            # Where a WSTA was must not outlast a command that only borrowed it, even a killed one.
            retain = self._retains_unlisted or wsta in self.listed
            yield Message(topics.of(wsta, "last_seen"), json.dumps(presence.last_seen), retain)


class Outbox:
    """Fixes and zone events on their way to the broker. The hub's thread puts, another takes."""

    def __init__(self) -> None:
        self.filled = threading.Event()
        self._waiting: deque[tuple[Fix, float]] = deque(maxlen=_MOST_WAITING)
        self._events: deque[tuple[ZoneEvent, float]] = deque(maxlen=_MOST_WAITING)
        self._states: dict[str, tuple[object, float]] = {}  # what each last said, and when

    def put(self, fix: Fix, scan: Scan | None) -> None:
        self._waiting.append((fix, time.time()))  # this clock runs on while a laptop sleeps
        self.filled.set()

    def put_event(self, event: ZoneEvent) -> None:
        self._events.append((event, time.time()))
        self.filled.set()

    def is_empty(self) -> bool:
        return not (self._waiting or self._events)

    def take(self, topics: Topics) -> Iterator[Message]:
        """What has had to wait too long is dropped."""
        now = time.time()
        self._states = {
            wsta: (state, since)
            for wsta, (state, since) in self._states.items()
            if abs(now - since) < _STATE_EVERY_S
        }
        for _ in range(len(self._waiting)):
            fix, since = self._waiting.popleft()
            if abs(now - since) > _LONGEST_WAIT_S:
                continue
            wsta = fix.wsta or ""
            payload = json.dumps(fix.as_dict())
            yield Message(topics.of(wsta, "fix"), payload)
            state = (fix.zone, fix.floor, fix.status)
            if wsta not in self._states or self._states[wsta][0] != state:
                self._states[wsta] = (state, since)
                yield Message(topics.of(wsta, "state"), payload)
        for _ in range(len(self._events)):
            event, since = self._events.popleft()
            if abs(now - since) <= _LONGEST_EVENT_WAIT_S:
                yield Message(topics.of(event.wsta, "event"), json.dumps(event.as_dict()))
