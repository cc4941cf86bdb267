"""Every WSTA of a site followed at once, with a method that keeps up with the survey."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.engine.follower import Follower, Sighting
from qaknn.engine.locator import Locator
from qaknn.sources.source import Source
from qaknn.store.site import Site

Listener = Callable[[Fix, Scan | None], None]

_WATCH_S = 1.0


class Hub:
    """Use it in a `with` block. Listeners are called from the followers' threads."""

    def __init__(
        self,
        site: Site,
        sources: Sequence[Source],
        method: str | None = None,
        k: int | None = None,
        use_aps: Sequence[str] | None = None,
    ) -> None:
        self.site = site
        self.listeners: list[Listener] = []
        self.followers = {source.name: Follower(source, None, self._pass_on) for source in sources}
        self.locator: Locator | None = None
        self.problem: str | None = None  # why there is no locator
        self.revision = 0  # rises whenever the site or the method changes
        self._choice, self._use_aps = (method, k), use_aps
        self._stamp: object = None
        self._fitting, self._closed = threading.RLock(), threading.Event()
        self._stack = ExitStack()
        self.refresh()

    def __enter__(self) -> Self:
        for follower in self.followers.values():
            self._stack.enter_context(follower)
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for follower in self.followers.values():
            follower.stop()  # all at once, before any is waited for
        self._stack.close()

    def sightings(self) -> list[Sighting]:
        return [follower.sighting() for follower in self.followers.values()]

    def require_locator(self) -> Locator:
        if locator := self.locator:
            return locator
        raise SiteError(self.problem)

    def choose(self, method: str) -> None:
        """A method that cannot run is refused, and the present one stays."""
        with self._fitting:
            self._use(Locator(self.site, method, None, self._use_aps))
            self._choice = method, None

    def refresh(self) -> None:
        with self._fitting:
            if (stamp := self.site.stamp()) != self._stamp:
                self._stamp = stamp
                try:
                    self._use(Locator(self.site, *self._choice, self._use_aps))
                except (QaknnError, OSError) as error:
                    self._use(None, str(error))

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def _use(self, locator: Locator | None, problem: str | None = None) -> None:
        self.problem, self.locator = problem, locator
        for follower in self.followers.values():
            follower.locator = locator
        self.revision += 1

    def _watch(self) -> None:
        """A capture under way changes the site with every scan, so wait until it is still."""
        seen = self._stamp
        while not self._closed.wait(_WATCH_S):
            before, seen = seen, self.site.stamp()
            if seen == before:
                self.refresh()

    def _pass_on(self, fix: Fix, scan: Scan | None) -> None:
        for listener in list(self.listeners):
            listener(fix, scan)
