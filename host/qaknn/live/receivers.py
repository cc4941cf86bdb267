"""Which receivers are online, and what the site has yet to learn about them."""

import logging

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Layout
from qaknn.core.limits import MAX_RECEIVERS
from qaknn.core.receivers import ReceiverNews, adding_receivers
from qaknn.live.hub import Hub
from qaknn.store.site import Site

log = logging.getLogger(__name__)


class Receivers:
    """Its methods are for the hub's thread, but for `save`."""

    def __init__(self, hub: Hub, site: Site) -> None:
        self.heard_at: dict[str, float] = {}  # each one's last reading, by its name in the site
        self.offline: set[str] = set()  # those that are known to be, by the same names
        self._hub = hub
        self._site = site
        self._layout = Layout()
        self._offline_ids: set[str] = set()  # as they report
        self._due: dict[str, float] = {}
        self._news: dict[str, ReceiverNews] = {}  # that the site has yet to take in
        self._logged: str | None = None

    def use(self, layout: Layout) -> None:
        self._layout = layout
        self._name_the_offline()

    def hear(self, reports_as: str, time_s: float) -> str | None:
        """A reading shows that it is online. Gives its name, if the site has it."""
        name = self._layout.receiver_named(reports_as)
        if name is None or reports_as in self._offline_ids:
            self.meet(ReceiverNews(reports_as))
        if name:
            self.heard_at[name] = time_s
        return name

    def meet(self, news: ReceiverNews, is_online: bool = True) -> None:
        """A new receiver is added to the site, and a known one gains what it lacks."""
        has_room = len(self._news) < MAX_RECEIVERS
        if is_online and has_room and adding_receivers(self._layout, [news])["aps"]:
            self._news[news.reports_as] = news.after(self._news.get(news.reports_as))
        if is_online:
            self._offline_ids.discard(news.reports_as)
        elif len(self._offline_ids) < MAX_RECEIVERS:
            self._offline_ids.add(news.reports_as)
        self._name_the_offline()

    def expect(self, reports_as: str, by: float) -> None:
        """It is offline if nothing has renewed this by then."""
        if reports_as in self._due or len(self._due) < MAX_RECEIVERS:
            self._due[reports_as] = by

    def tick(self, now: float) -> None:
        for overdue in [reports_as for reports_as, by in self._due.items() if by < now]:
            del self._due[overdue]
            self.meet(ReceiverNews(overdue), is_online=False)

    def save(self) -> None:
        """For a thread that may wait for the site."""
        layout = self._layout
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

    def _take_news(self) -> list[ReceiverNews]:
        news = list(self._news.values())
        self._news = {}
        return news

    def _name_the_offline(self) -> None:
        self.offline = set(filter(None, map(self._layout.receiver_named, self._offline_ids)))
