"""Where the readings of all receivers meet: those of named tags go on as scans, and no others."""

import logging
import time
from collections.abc import Iterable
from functools import lru_cache

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Layout
from qaknn.core.limits import MAX_RECEIVERS
from qaknn.core.names import name_key
from qaknn.core.reading import Reading, identity_of, irk_in, resolvable_address
from qaknn.core.receivers import ReceiverNews, adding_receivers
from qaknn.live.hub import Hub
from qaknn.live.nearby import Nearby
from qaknn.sources.tag import Tag, resolves
from qaknn.store.site import Site
from qaknn.tracking.readings import Gatherer

log = logging.getLogger(__name__)

_SPELLINGS_KEPT = 4_096


class Tags:
    """Its methods are for the hub's thread, but for `save_receivers`."""

    def __init__(self, hub: Hub, site: Site) -> None:
        self.nearby = Nearby()
        self.skipped = 0  # messages that made no sense
        self.heard_at: dict[str, float] = {}  # each receiver's last reading, by its name
        self._hub = hub
        self._site = site
        self._gatherer = Gatherer(Layout())
        self._irks: dict[str, bytes] = {}  # by the tag's name
        self._names: dict[str, str] = {}  # of tags, by identity and by the key of the name
        self._identified = lru_cache(_SPELLINGS_KEPT)(self._identify)
        self._offline: set[str] = set()  # as they report
        self._due: dict[str, float] = {}
        self._news: dict[str, ReceiverNews] = {}  # that the site has yet to take in
        self._logged: str | None = None

    @property
    def offline(self) -> set[str]:
        """The receivers that are known to be, by their names in the site."""
        return self._gatherer.offline

    def use(self, layout: Layout) -> None:
        self._gatherer.layout = layout
        self._names = {name_key(name): name for name in layout.tags}
        self._names |= {identity: name for name, identity in layout.tags.items()}
        keyed = {name: each for name, each in layout.tags.items() if each.startswith("irk:")}
        irks = self._site.secrets().irks if keyed else {}
        self._irks = {name: bytes.fromhex(irks[at]) for name, at in keyed.items() if at in irks}
        self._identified.cache_clear()
        self._note_who_is_offline()
        for identity in layout.tags.values():
            self.nearby.take(identity)

    def hear(self, readings: Iterable[Reading]) -> set[str]:
        """Receivers and tags may be in any spelling. Gives the spellings that are named tags."""
        layout = self._gatherer.layout
        followed = set()
        for time_s, reports_as, spelling, rssi_dbm in readings:
            receiver = layout.receiver_named(reports_as)
            if receiver is None or (self._offline and reports_as in self._offline):
                self.meet(ReceiverNews(reports_as))
            if receiver:
                self.heard_at[receiver] = time_s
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

    def meet(self, news: ReceiverNews, is_online: bool = True) -> None:
        """A new receiver is added to the site, and a known one gains what it lacks."""
        if is_online and len(self._news) < MAX_RECEIVERS and self._is_new(news):
            self._news[news.reports_as] = news.after(self._news.get(news.reports_as))
        if is_online:
            self._offline.discard(news.reports_as)
        elif len(self._offline) < MAX_RECEIVERS:
            self._offline.add(news.reports_as)
        self._note_who_is_offline()

    def expect(self, reports_as: str, by: float) -> None:
        """It is offline if nothing has renewed this by then."""
        if reports_as in self._due or len(self._due) < MAX_RECEIVERS:
            self._due[reports_as] = by

    def tick(self) -> None:
        now = time.time()
        for overdue in [reports_as for reports_as, by in self._due.items() if by < now]:
            del self._due[overdue]
            self.meet(ReceiverNews(overdue), is_online=False)
        self._send(now)
        self.nearby.forget_the_old(now)

    def save_receivers(self) -> None:
        """For a thread that may wait for the site."""
        layout = self._gatherer.layout
        # A Wi-Fi site may share its broker with ESPresense. It stays as it is until it has a tag.
        if not self._news or (layout.aps and not layout.receivers and not layout.tags):
            return
        news = self._hub.call(self._take_news)
        try:
            with self._site.locked():
                self._site.edit(adding_receivers(self._site.layout, news))
        except (QaknnError, OSError) as error:
            if self._logged != str(error):
                self._logged = str(error)
                log.warning("A receiver could not be added to the site: %s", error)

    def _is_new(self, news: ReceiverNews) -> bool:
        return bool(adding_receivers(self._gatherer.layout, [news])["aps"])

    def _take_news(self) -> list[ReceiverNews]:
        news = list(self._news.values())
        self._news = {}
        return news

    def _note_who_is_offline(self) -> None:
        names = map(self._gatherer.layout.receiver_named, self._offline)
        self._gatherer.offline = {name for name in names if name}

    def _identify(self, spelling: str) -> tuple[str | None, str | None]:
        """The tag's name in the site, and its identity."""
        identity = identity_of(spelling)
        name = self._names.get(identity or "") or self._names.get(name_key(spelling))
        if not name and (address := resolvable_address(identity or "")):
            name = next((tag for tag, key in self._irks.items() if resolves(key, address)), None)
        return name, identity

    def _send(self, now: float) -> None:
        for scan in self._gatherer.scans(now):
            if isinstance(tag := self._hub.sources.get(scan.wsta or ""), Tag):
                tag.send(scan)
