"""Asking a site's history. The command, the HTTP API and the library all ask here."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from qaknn.core.errors import LinkError, QaknnError, SiteError
from qaknn.core.fix import LOST, Fix
from qaknn.core.history import Span, SpanOrVisit, Visit
from qaknn.core.layout_changes import find
from qaknn.core.names import listing
from qaknn.exchange.spoken_times import Clock, When
from qaknn.store import history as stored
from qaknn.store.site import Site, as_site

_METHOD = "history"  # which method made a fix is not kept
_UNWRITTEN_S = 2.0  # a running server may not yet have written the last of its fixes
_LONGEST_SILENCE_S = 3600  # by then any WSTA is lost
_PLACE = ("x", "y", "radius_m", "floor", "zone", "status")


@dataclass(frozen=True)
class ZoneTime:
    """How long one WSTA spent in one zone, and in how many visits."""

    wsta: str
    zone: str
    seconds: float
    visits: int

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class History:
    """Where a site's WSTAs have been. It works whether or not a server is running.

    A time is seconds since 1970, a `datetime`, a `date`, or text such as "yesterday 14:00".
    It is read in `time_zone`, such as "Europe/Lisbon", or else in this computer's.
    """

    def __init__(self, site: Site | str | Path, time_zone: str | None = None) -> None:
        self.site = as_site(site)
        self._stored = stored.History(self.site)
        self._time_zone = time_zone
        self.present_fixes: Callable[[], list[dict[str, Any]]] = self._ask_the_server

    def clock(self) -> Clock:
        return Clock(time.time(), self._time_zone)

    def wstas(self, wsta: str | None = None) -> list[str]:
        """All that have a history, or only this one, as the history spells it."""
        names = self._stored.wstas()
        try:
            return names if wsta is None else [find("WSTA", wsta, names)]
        except SiteError:
            known = f"It has {listing(names)}." if names else "It is empty."
            raise SiteError(f"The history has nothing of {wsta!r}. {known}") from None

    def period(self, wsta: str | None = None) -> tuple[float, float] | None:
        """From the first that is kept to the last."""
        return self._stored.period(self._known(wsta))

    def at(self, time: When, wsta: str | None = None) -> list[Fix]:
        """A fix for each WSTA, which is `lost` in a gap."""
        clock = self.clock()
        then = clock.moment(time)
        gap = Fix(time=then, status=LOST, method=_METHOD)
        names = self.wstas(wsta)
        spans = self._stored.at(then, wsta)
        if len(spans) < len(names) and -_UNWRITTEN_S <= clock.now - then <= _LONGEST_SILENCE_S:
            spans = self._going_on(then, clock.now) + spans
        kept = {span.wsta: as_fix(span, then) for span in spans}
        return [kept.get(name) or replace(gap, wsta=name) for name in names]

    def last_seen(self, wsta: str | None = None) -> list[Span]:
        """Each WSTA's last span that has a place."""
        return self._stored.last_seen(self._known(wsta))

    def trail(
        self, start: When | None = None, end: When | None = None, wsta: str | None = None
    ) -> list[Span]:
        """By WSTA and then by time, and cut to the period."""
        period = self.clock().period(start, end)
        return _inside(self._stored.trail(*period, self._known(wsta)), period)

    def visits(
        self, start: When | None = None, end: When | None = None, wsta: str | None = None
    ) -> list[Visit]:
        """In the same order, and cut in the same way."""
        period = self.clock().period(start, end)
        return _inside(self._stored.visits(*period, self._known(wsta)), period)

    def zones(
        self, start: When | None = None, end: When | None = None, wsta: str | None = None
    ) -> list[ZoneTime]:
        """By WSTA, with the longest first."""
        lengths_s = defaultdict(list)
        for visit in self.visits(start, end, wsta):
            lengths_s[visit.wsta, visit.zone].append(visit.end - visit.start)
        times = [ZoneTime(*key, round(sum(each), 3), len(each)) for key, each in lengths_s.items()]
        return sorted(times, key=lambda each: (each.wsta, -each.seconds))

    def forget(
        self, start: When | None = None, end: When | None = None, wsta: str | None = None
    ) -> int:
        """For good. It returns the number of spans that were removed or cut."""
        if start is None and end is None and wsta is None:
            raise QaknnError('Say which WSTA or period to forget. For all of it, end at "now".')
        return self._stored.forget(self._known(wsta), *self.clock().period(start, end))

    def _going_on(self, then: float, now: float) -> list[Span]:
        """The file ends at a WSTA's last fix. Only the server knows whether that still holds."""
        if not self.site.layout.history.days:
            return []
        return [
            Span(fix["wsta"], then, then, *(fix[key] for key in _PLACE))
            for fix in self.present_fixes()
            if fix["status"] != LOST and fix["time"] is not None
            if fix["time"] <= then or now - then < _UNWRITTEN_S
        ]

    def _ask_the_server(self) -> list[dict[str, Any]]:
        from qaknn.live.ownership import find_owner  # which loads requests

        owner = find_owner(self.site)
        with suppress(LinkError):
            return list(owner.ask("/api/fixes")) if owner and owner.is_lasting else []
        return []

    def _known(self, wsta: str | None) -> str | None:
        return None if wsta is None else self.wstas(wsta)[0]


def _inside(stays: list[SpanOrVisit], period: tuple[float, float]) -> list[SpanOrVisit]:
    """A stay that ended as the period began, or began as it ended, is no part of it."""
    start, end = period
    return [each for each in stays if start == end or (each.end > start and each.start < end)]


def as_fix(span: Span, time: float) -> Fix:
    return Fix(
        time=time,
        wsta=span.wsta,
        x=span.x,
        y=span.y,
        radius_m=span.radius_m,
        floor=span.floor,
        zone=span.zone,
        status=span.status,
        method=_METHOD,
    )
