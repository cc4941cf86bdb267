"""Where the readings of all receivers meet: those of named tags go on as scans, and no others."""

import time
from collections.abc import Iterable
from functools import lru_cache

from qaknn.core.layout import Layout
from qaknn.core.names import name_key
from qaknn.core.reading import Reading, identity_of, irk_in, resolvable_address
from qaknn.live.hub import Hub
from qaknn.live.nearby import Nearby
from qaknn.live.receivers import Receivers
from qaknn.sources.tag import Tag, resolves
from qaknn.store.site import Site
from qaknn.tracking.readings import Gatherer

_SPELLINGS_KEPT = 4_096


class Tags:
    """Its methods are for the hub's thread."""

    def __init__(self, hub: Hub, site: Site) -> None:
        self.nearby = Nearby()
        self.skipped = 0  # messages that made no sense
        self.receivers = Receivers(hub, site)
        self._hub = hub
        self._site = site
        self._gatherer = Gatherer(Layout())
        self._irks: dict[str, bytes] = {}  # by the tag's name
        self._names: dict[str, str] = {}  # of tags, by identity and by the key of the name
        self._identified = lru_cache(_SPELLINGS_KEPT)(self._identify)

    def use(self, layout: Layout) -> None:
        self._gatherer.layout = layout
        self._names = {name_key(name): name for name in layout.tags}
        self._names |= {identity: name for name, identity in layout.tags.items()}
        keyed = {name: each for name, each in layout.tags.items() if each.startswith("irk:")}
        irks = self._site.secrets().irks if keyed else {}
        self._irks = {name: bytes.fromhex(irks[at]) for name, at in keyed.items() if at in irks}
        self._identified.cache_clear()
        self.receivers.use(layout)
        for identity in layout.tags.values():
            self.nearby.take(identity)

    def hear(self, readings: Iterable[Reading]) -> set[str]:
        """Receivers and tags may be in any spelling. Gives the spellings that are named tags."""
        readings = list(readings)
        last_times = {reading.receiver: reading.time for reading in readings}
        receivers = {each: self.receivers.hear(each, at) for each, at in last_times.items()}
        followed = set()
        for time_s, reports_as, spelling, rssi_dbm in readings:
            receiver = receivers[reports_as]
            name, identity = self._identified(spelling)
            if name and receiver:
                self._send(time_s)
                self._gatherer.add(Reading(time_s, receiver, name, rssi_dbm))
            if name:
                followed.add(spelling)
            elif identity:
                heard = Reading(time_s, receiver or reports_as, identity, rssi_dbm)
                self.nearby.hear(heard, irk_in(spelling) if identity.startswith("irk:") else None)
        return followed

    def name_of(self, spelling: str) -> str | None:
        return self._identified(spelling)[0]

    def tick(self) -> None:
        now = time.time()
        self.receivers.tick(now)
        self._send(now)
        self.nearby.forget_the_old(now)

    def _identify(self, spelling: str) -> tuple[str | None, str | None]:
        """The tag's name in the site, and its identity."""
        identity = identity_of(spelling)
        name = self._names.get(identity or "") or self._names.get(name_key(spelling))
        if not name and (address := resolvable_address(identity or "")):
            name = next((tag for tag, key in self._irks.items() if resolves(key, address)), None)
        return name, identity

    def _send(self, now: float) -> None:
        self._gatherer.offline = self.receivers.offline
        for scan in self._gatherer.scans(now):
            if isinstance(tag := self._hub.sources.get(scan.wsta or ""), Tag):
                tag.send(scan)
