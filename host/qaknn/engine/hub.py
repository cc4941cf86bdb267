"""Every WSTA of a site followed at once, with a method that keeps up with the site."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import Finding, Fix
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Scan
from qaknn.engine.follower import Follower, Listener, Sighting
from qaknn.engine.locator import Locator
from qaknn.engine.subscription import BACKLOG, Subscription
from qaknn.methods import method_class
from qaknn.sources.connection import connect, no_wsta
from qaknn.sources.source import Source, Splitter
from qaknn.sources.wsta.board import Wsta
from qaknn.store.observations import Observations
from qaknn.store.site import Site

log = logging.getLogger(__name__)

_WATCH_S = 1.0
_STILL_LOOKS = 5  # a partial capture that has not grown for so many looks was interrupted


@dataclass
class _Entry:
    """A WSTA that is followed because site.toml has it, and the address that it had there."""

    wsta: Wsta
    address: str | None


class Hub:
    """Use it in a `with` block.

    `wstas` are names or addresses. With neither them nor `sources`, it follows every WSTA of the
    site as they come and go. `k` holds for each method that takes one, and `use_aps` for all.
    """

    def __init__(
        self,
        site: Site,
        wstas: Sequence[str] | None = None,
        *,
        method: str | None = None,
        k: int | None = None,
        use_aps: Sequence[str] | None = None,
        sources: Sequence[Source] = (),
    ) -> None:
        self.site = site
        self.layout = site.layout  # the last that was valid
        self.k = k
        self.use_aps = use_aps
        self.locator: Locator | None = None
        self.problem: str | None = None  # why there is no locator, or what ails site.toml
        self.warnings: list[str] = []
        self.revision = 0  # rises whenever the site or the method changes
        self._observations = Observations(site)
        self._chosen_method = method
        self._locators: dict[str, Locator] = {}
        self._followers: dict[str, Follower] = {}
        self._entries: dict[str, _Entry] = {}
        self._subscriptions: list[Subscription] = []
        self._stamp: object = None
        self._stamp_without_partials: object = None
        self._refreshing = threading.RLock()
        self._publishing = threading.Lock()
        self._running = False
        self._closed = threading.Event()
        if method:
            method_class(method)  # refuses a name that is misspelt

        in_site = set(map(name_key, self.layout.wstas))
        self._follows_all = not wstas and not sources
        self._chosen_names = in_site.intersection(map(name_key, wstas or ()))
        by_address = [connect(site, w) for w in wstas or () if name_key(w) not in in_site]
        for source in [*sources, *by_address]:
            self._follow(source)
        self.refresh()

    def __enter__(self) -> Self:
        with self._refreshing:
            self._running = True
            for follower in self._followers.values():
                follower.start()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._running = False
        followers = self._followers.values()
        for follower in followers:
            follower.stop()  # all at once, before any is waited for
        for follower in followers:
            follower.join()

    # WSTAs

    @property
    def wstas(self) -> list[str]:
        return list(self._followers)

    def sightings(self) -> list[Sighting]:
        return [follower.sighting() for follower in self._followers.values()]

    def findings(self) -> list[Finding]:
        """What is open in the site, whichever WSTA or command noticed it."""
        locator = self.locator
        return self._observations.findings(locator.contents) if locator else []

    def source(self, name: str | None = None) -> Source:
        """The scans of a followed WSTA, by default the first. Tracking goes on meanwhile."""
        found = self._followed_source(name).name
        return _Tap(found, lambda: self._followed_source(found))

    def _followed_source(self, name: str | None) -> Source:
        followers = self._followers
        if not followers:
            raise no_wsta(self.site)
        for known, follower in followers.items():
            if not name or name_key(name) == name_key(known):
                return follower.source
        raise SiteError(f"There is no WSTA {name}. Choose from {listing(list(followers))}.")

    def _follow(self, source: Source) -> None:
        if source.name in self._followers:
            source.close()
            return
        follower = Follower(Splitter(source), self.locator, self._publish, self._observations)
        follower.layout = self.layout
        self._followers = self._followers | {source.name: follower}  # other threads iterate it
        if self._running:
            follower.start()

    def _unfollow(self, name: str) -> None:
        follower = self._followers[name]
        self._followers = {n: other for n, other in self._followers.items() if n != name}
        del self._entries[name]
        follower.stop()
        self._publish(follower.lost_fix(), None)

    def _update_wstas(self) -> list[str]:
        """Follow those that the layout has now. Returns why any cannot be followed."""
        wanted = {
            name: wsta.address
            for name, wsta in self.layout.wstas.items()
            if self._follows_all or name_key(name) in self._chosen_names
        }
        for name, entry in list(self._entries.items()):
            # A link that has found its board at a new address writes that down itself.
            if name in wanted and wanted[name] in (entry.address, entry.wsta.link.address):
                entry.address = wanted[name]
            else:
                self._unfollow(name)
        refusals = []
        for name, address in wanted.items():
            if name not in self._followers:
                try:
                    self._entries[name] = _Entry(connect(self.site, name), address)
                except (QaknnError, OSError) as error:
                    refusals.append(f"{name} is not followed: {error}")
                else:
                    self._follow(self._entries[name].wsta)
        return refusals

    # Listeners

    @contextmanager
    def listening(
        self, listener: Listener, *, backlog: int | None = BACKLOG, vital: bool = False
    ) -> Iterator[Subscription]:
        """Call `listener` with each fix and its scan, in a thread of its own."""
        with Subscription(listener, backlog, vital) as subscription:
            with self._publishing:
                self._subscriptions.append(subscription)
            try:
                yield subscription
            finally:
                with self._publishing:
                    self._subscriptions.remove(subscription)

    def _publish(self, fix: Fix, scan: Scan | None) -> None:
        with self._publishing:  # so that all listeners see one order
            for subscription in self._subscriptions:
                subscription.put(fix, scan)

    # The method

    @property
    def method(self) -> str:
        return self._chosen_method or self.layout.locating.method

    def require_locator(self) -> Locator:
        if locator := self.locator:
            return locator
        raise SiteError(self.problem)

    def choose(self, method: str) -> None:
        """A method that cannot run is refused, and the present one stays."""
        with self._refreshing:
            locator = self.locator_for(method)
            self._chosen_method = method
            self._use(locator, problem=None)

    def locator_for(self, method: str | None) -> Locator:
        """That method with the hub's k and APs. It is kept until the site changes."""
        if method in (None, self.method):
            return self.require_locator()
        assert method is not None
        with self._refreshing:
            if method not in self._locators:
                self._locators[method] = self._new_locator(method)
            return self._locators[method]

    def _new_locator(self, method: str) -> Locator:
        k = self.k if method_class(method).takes_k else None
        return Locator(self.site, method, k, self.use_aps, previous=self.locator)

    def _use(self, locator: Locator | None, problem: str | None) -> None:
        self.problem = problem
        self.locator = locator
        if locator:
            self._locators[locator.name] = locator
        for follower in self._followers.values():
            follower.layout = self.layout
            follower.locator = locator
        self.revision += 1

    # Changes to the site

    def refresh(self) -> None:
        """Take in what has changed. The model is refitted only if the survey is different."""
        with self._refreshing:
            stamp_without_partials = self.site.stamp(growing=False)
            stamp = self.site.stamp()
            if stamp == self._stamp:
                return
            self._stamp = stamp
            self._stamp_without_partials = stamp_without_partials
            try:
                contents = self.site.contents()
            except (QaknnError, OSError) as error:  # a typo must not stop the tracking
                self._use(self.locator, str(error))
                return
            self.layout = contents.layout
            self.site.warn(contents)
            refusals = self._update_wstas()
            for refusal in refusals:
                if refusal not in self.warnings:
                    log.warning("%s", refusal)
            self.warnings = self.site.warnings(contents) + refusals
            self._locators = {}
            try:
                self._use(self._new_locator(self.method), problem=None)
            except (QaknnError, OSError) as error:
                self._use(None, str(error))

    def _watch(self) -> None:
        """A capture under way changes the site with every scan, and that alone can wait."""
        seen = self._stamp
        still_looks = 0
        while not self._closed.wait(_WATCH_S):
            stamp = self.site.stamp()
            still_looks = still_looks + 1 if stamp == seen else 0
            seen = stamp
            if stamp != self._stamp and (
                still_looks >= _STILL_LOOKS
                or self.site.stamp(growing=False) != self._stamp_without_partials
            ):
                try:
                    self.refresh()
                except Exception as error:  # the next change may well put it right
                    self._use(None, f"The method could not be fitted: {error!r}.")


class _Tap:
    """A followed WSTA's scans, even if its address changes. The hub is the one to close it."""

    def __init__(self, name: str, current: Callable[[], Source]) -> None:
        self.name = name
        self._current = current

    def scans(self, count: int) -> Generator[Scan, None, None]:
        yield from self._current().scans(count)

    def pace(self) -> str:
        return self._current().pace()

    def close(self) -> None:
        pass
