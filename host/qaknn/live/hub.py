"""Every WSTA of a site followed at once, with a method that keeps up with the site."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import Finding, Fix
from qaknn.core.scan import Scan
from qaknn.live.follower import Listener, Sighting
from qaknn.live.interruption import ended_at_exit
from qaknn.live.roster import Roster
from qaknn.live.subscription import BACKLOG, Subscription
from qaknn.methods import method_class
from qaknn.sources.source import Scanner
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.site import Site

_WATCH_S = 1.0
_STILL_LOOKS = 5  # a partial capture that has not grown for so many looks was interrupted


class Hub:
    """Use it in a `with` block.

    `wstas` are names or addresses. With neither them nor `sources`, it follows every WSTA of the
    site as they come and go. `k` holds for each method that takes one, and `use_aps` for all.

    `wait` is for a server that nobody watches. A WSTA that is absent at the start is waited for,
    each loss and return is logged as a warning, and pushed scans are taken from the start.
    """

    def __init__(
        self,
        site: Site,
        wstas: Sequence[str] | None = None,
        *,
        method: str | None = None,
        k: int | None = None,
        use_aps: Sequence[str] | None = None,
        sources: Sequence[Scanner] = (),
        wait: bool = False,
    ) -> None:
        self.site = site
        self.layout = site.layout  # the last that was valid
        self.k = k
        self.use_aps = use_aps
        self.locator: Locator | None = None
        self.problem: str | None = None  # why there is no locator, or what ails site.toml
        self.closing = ExitStack()  # for what must end with the hub
        self._site_warnings: list[str] = []
        self.revision = 0  # rises whenever the site or the method changes
        self._observations = Observations(site)
        self._chosen_method = method
        self._locators: dict[str, Locator] = {}
        self._subscriptions: list[Subscription] = []
        self._stamp: object = None
        self._stamp_without_partials: object = None
        self._refreshing = threading.RLock()
        self._publishing = threading.Lock()
        self._closed = threading.Event()
        if method:
            method_class(method)  # refuses a name that is misspelt
        self.roster = Roster(site, wstas or (), sources, self._publish, self._observations, wait)
        self.refresh()

    def __enter__(self) -> Self:
        self.closing.enter_context(self.roster)
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.closing.close()

    @property
    def warnings(self) -> list[str]:
        return self._site_warnings + self.roster.refusals

    # WSTAs

    @property
    def wstas(self) -> list[str]:
        return self.roster.names

    def sightings(self) -> list[Sighting]:
        return self.roster.sightings()

    def findings(self) -> list[Finding]:
        """What is open in the site, whichever WSTA or command noticed it."""
        locator = self.locator
        return self._observations.findings(locator.snapshot) if locator else []

    def source(self, name: str | None = None) -> Scanner:
        """The scans of a followed WSTA, by default the first. Tracking goes on meanwhile."""
        return self.roster.source(name)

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

    @ended_at_exit()
    def _new_locator(self, method: str) -> Locator:
        k = self.k if method_class(method).takes_k else None
        return Locator(self.site, method, k, self.use_aps, previous=self.locator)

    def _use(self, locator: Locator | None, problem: str | None, unsurveyed: bool = False) -> None:
        self.problem = problem
        self.locator = locator
        if locator:
            self._locators[locator.name] = locator
        self.roster.use(locator, site_error=None if unsurveyed else problem)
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
                snapshot = self.site.snapshot()
            except (QaknnError, OSError) as error:  # a typo must not stop the tracking
                self._use(self.locator, str(error))
                return
            self.layout = snapshot.layout
            self.site.warn(snapshot)
            self._site_warnings = self.site.warnings(snapshot)
            self.roster.update(snapshot.layout)
            self._locators = {}
            try:
                self._use(self._new_locator(self.method), problem=None)
            except (QaknnError, OSError) as error:
                self._do_without(snapshot, str(error))

    def _do_without(self, snapshot: Snapshot, problem: str) -> None:
        """A typo may leave site.toml valid, and yet not suit the survey, or part the two."""
        is_parted = bool(snapshot.strays or snapshot.orphans)
        if not is_parted and not snapshot.survey.hears_anything:
            self._use(None, problem, unsurveyed=True)
        elif self.locator and self.locator.snapshot.captures == snapshot.captures:
            self._use(self.locator, problem)
        else:
            self._use(None, problem)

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
