"""A hub that keeps up with its site: the model with the survey, and the sources with the WSTAs."""

import threading
import time
from collections.abc import Sequence
from typing import Self

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import Finding
from qaknn.live.devices import Devices
from qaknn.live.findings import Findings
from qaknn.live.historian import Historian
from qaknn.live.hub import Hub
from qaknn.live.tags import Tags
from qaknn.methods import method_class
from qaknn.sources.connection import no_wsta
from qaknn.sources.source import Scanner, Source
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.site import Site
from qaknn.tracking.pipeline import Pipeline

_WATCH_S = 1.0
_STILL_CHECKS = 5  # a partial capture that has not grown for so many was interrupted


class SiteHub(Hub):
    """`wstas` are names or addresses. With neither them nor `sources`, it follows every WSTA.

    `k` holds for each method that takes one, and `use_aps` for all. One that is `serving` takes
    pushed scans, waits for a WSTA that is absent at the start, and logs each loss and return.
    It follows tags itself, as does one that `takes_readings`. Others leave that to the owner.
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
        serving: bool = False,
        takes_readings: bool = False,
    ) -> None:
        observations = Observations(site)
        super().__init__(
            Pipeline(offset_db=lambda model, wsta: observations.offset_db(model.snapshot, wsta))
        )
        self.site = site
        self.layout = site.layout  # the last that was valid
        self.k = k
        self._given_k = k
        self.use_aps = use_aps
        self.locator: Locator | None = None
        self.problem: str | None = None  # why there is no locator, or what ails site.toml
        self.revision = 0  # rises whenever the site or the method changes
        self._site_warnings: list[str] = []
        self._observations = observations
        self._findings = Findings(observations, self.pipeline)
        self._chosen_method = method
        self._locators: dict[str, Locator] = {}
        self._stamp: object = None
        self._stamp_without_partials: object = None
        self._fitting = threading.RLock()
        self._is_due = threading.Event()
        if method:
            method_class(method)  # refuses a name that is misspelt
        self.listeners.append(self._findings)
        self.historian = Historian(self, site, self._revise)
        self._history_edits = self.historian.edits()
        self.tags = Tags(self, site)
        self.timers.append(self.tags.tick)
        self.devices = Devices(self, site, wstas or (), sources, serving, takes_readings)
        self.refresh()

    def __enter__(self) -> Self:
        super().__enter__()
        self.devices.await_the_absent()
        threading.Thread(target=self._watch, name="site", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._is_due.set()
        self._findings.save()

    @property
    def warnings(self) -> list[str]:
        return self._site_warnings + self.devices.refusals + self.historian.warnings

    def source(self, name: str | None = None) -> Source:
        if not self.sources:
            raise no_wsta(self.site)
        return super().source(name)

    def findings(self) -> list[Finding]:
        """What is open in the site, whichever WSTA or command noticed it."""
        locator = self.locator
        return self._observations.findings(locator.snapshot) if locator else []

    # The method

    @property
    def method(self) -> str:
        return self._chosen_method or self.layout.locating.method

    def require_locator(self) -> Locator:
        if locator := self.locator:
            return locator
        raise SiteError(self.problem)

    def choose(self, method: str) -> None:
        """A method that cannot run is refused, and the present one stays.

        The choice holds until the hub ends, or until site.toml is given another method.
        """
        with self._fitting:
            locator = self.locator_for(method)
            self._chosen_method = method
            # The page shows a k that was tried only beside a method that takes one.
            if self.k != self._given_k and not method_class(method).takes_k:
                self.k = self._given_k
                self._locators = {}
            self._use(locator, problem=None)

    def choose_k(self, k: int | None) -> None:
        """One that the method cannot take is refused. None brings back the usual k."""
        with self._fitting:
            locator = Locator(self.site, self.method, k, self.use_aps, previous=self.locator)
            self.k = k
            self._locators = {}
            self._use(locator, problem=None)

    def locator_for(self, method: str | None) -> Locator:
        """That method with the hub's k and APs. It is kept until the site changes."""
        if method is None or method == self.method:
            return self.require_locator()
        with self._fitting:
            if method not in self._locators:
                self._locators[method] = self._new_locator(method)
            return self._locators[method]

    def _new_locator(self, method: str) -> Locator:
        k = self.k if method_class(method).takes_k else None
        return Locator(self.site, method, k, self.use_aps, previous=self.locator)

    def _use(self, locator: Locator | None, problem: str | None, unsurveyed: bool = False) -> None:
        def use() -> None:
            self.problem = problem
            self.locator = locator
            self._revise()
            self.historian.follow(self.layout, self._history_edits)
            site_error = None if unsurveyed else problem
            self.publish(self.pipeline.use(locator, self.layout, time.time(), site_error))

        if locator:
            self._locators[locator.name] = locator
        self.call(use)

    # Changes to the site

    def _revise(self) -> None:
        self.revision += 1

    def refresh_soon(self) -> None:
        """For the hub's own thread, which must not wait for a fit."""
        self._is_due.set()

    def refresh(self) -> None:
        """Take in what has changed. The model is refitted only if the survey is different."""
        with self._fitting:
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
            if snapshot.layout.locating.method != self.layout.locating.method:
                self._chosen_method = None  # the latest choice holds
            self.layout = snapshot.layout
            self._history_edits = self.historian.edits()
            self.site.warn(snapshot)
            self._site_warnings = self.site.warnings(snapshot)
            self.call(lambda: self.devices.update(snapshot.layout))
            self.call(lambda: self.tags.use(snapshot.layout))
            self._locators = {}
            try:
                locator = self._new_locator(self.method)
            except (QaknnError, OSError) as error:
                self._do_without(snapshot, str(error))
            else:
                self._use(locator, problem=None)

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
        still_checks = 0
        while True:
            is_due = self._is_due.wait(_WATCH_S)
            self._is_due.clear()
            if not self.is_running:
                return
            self.tags.receivers.save()
            stamp = self.site.stamp()
            still_checks = still_checks + 1 if stamp == seen else 0
            seen = stamp
            try:
                self.call(lambda: self.devices.update(self.layout))
                if stamp != self._stamp and (
                    is_due
                    or still_checks >= _STILL_CHECKS
                    or self.site.stamp(growing=False) != self._stamp_without_partials
                ):
                    self.refresh()
            except Exception as error:  # the next change may well put it right
                self._use(None, f"The method could not be fitted: {error!r}.")
