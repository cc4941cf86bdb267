"""From fixes to what a history keeps of them: the changes. It has no clock or I/O."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from qaknn.core.fix import LOST, Fix
from qaknn.core.history import Span, Visit, ZoneEvent
from qaknn.core.history_edits import Label

_SHORTEST_SPAN_S = 2.0  # of a WSTA that only moves
_LEAST_MOVE_M = 0.5
_MOVE_IN_RADII = 0.5  # less is the jitter of a WSTA at rest
_USUAL_RADIUS_M = 2.0  # for methods that give none
_LONGEST_HOP_S = 3.0  # those also hop to another RP and back, while the WSTA is at rest
_MOST_WAITING = 50_000  # changes that nobody has fetched. Then the oldest are lost.


@dataclass
class _Present:
    span: Span
    visit: Visit | None
    seen_at: float
    near_at: float  # when a fix was last near the span
    given_until: float | None = None  # by `changes`


class Timeline:
    def __init__(self) -> None:
        self._present: dict[str, _Present] = {}  # of each WSTA that is not lost
        self._spans = deque[Span](maxlen=_MOST_WAITING)
        self._visits = deque[Visit](maxlen=_MOST_WAITING)

    def take(self, fix: Fix) -> list[ZoneEvent]:
        wsta = fix.wsta or ""
        present = self._present.get(wsta)
        if fix.status == LOST or fix.time is None:
            return self._lose(wsta)
        if present is None:
            return self._begin(fix, fix.time, visit=None)
        time = present.seen_at = max(fix.time, present.seen_at)
        if not _has_moved(fix, present.span):
            present.near_at = time
        if not _differs(fix, present, time):
            return []
        self._give(present, time)
        if fix.zone == present.span.zone:
            return self._begin(fix, time, present.visit)
        return self._leave(present.visit, time) + self._begin(fix, time, visit=None)

    def end(self) -> list[ZoneEvent]:
        """Nobody is watching any more."""
        return [event for wsta in list(self._present) for event in self._lose(wsta)]

    def changes(self) -> tuple[list[Span], list[Visit]]:
        """What is new since the last call. A stay that goes on is given up to its last fix."""
        for present in self._present.values():
            self._give(present, present.seen_at)
        changes = list(self._spans), list(self._visits)
        self._spans.clear()
        self._visits.clear()
        return changes

    def relabel(self, edited: Callable[[Label], Label]) -> None:
        """The site was edited. A visit goes on under its zone's new name."""
        for present in self._present.values():
            label = edited(Label(present.span.zone, present.span.floor))
            present.span.zone = label.zone
            if present.visit and label.zone:
                present.visit.zone = label.zone

    def _give(self, present: _Present, end: float) -> None:
        """No part is given twice, since it may have been forgotten meanwhile."""
        if present.given_until == end:
            return
        start = present.span.start if present.given_until is None else present.given_until
        self._spans.append(replace(present.span, start=start, end=end))
        if present.visit:
            self._visits.append(replace(present.visit, start=start, end=end))
        present.given_until = end

    def _begin(self, fix: Fix, time: float, visit: Visit | None) -> list[ZoneEvent]:
        wsta = fix.wsta or ""
        span = Span(wsta, time, time, fix.x, fix.y, fix.radius_m, fix.floor, fix.zone, fix.status)
        events = []
        if fix.zone is not None and visit is None:
            visit = Visit(wsta, fix.zone, time, time)
            events = [ZoneEvent("enter", wsta, fix.zone, time)]
        self._present[wsta] = _Present(span, visit, time, time)
        return events

    def _lose(self, wsta: str) -> list[ZoneEvent]:
        """Its stay ends with its last fix, and not when it was given up."""
        present = self._present.pop(wsta, None)
        if present is None:
            return []
        self._give(present, present.seen_at)
        return self._leave(present.visit, present.seen_at)

    def _leave(self, visit: Visit | None, time: float) -> list[ZoneEvent]:
        if visit is None:
            return []
        visit = replace(visit, end=time)
        return [ZoneEvent("leave", visit.wsta, visit.zone, time, visit.seconds)]


def _differs(fix: Fix, present: _Present, time: float) -> bool:
    span = present.span
    if (fix.zone, fix.floor) != (span.zone, span.floor):
        return True
    if time - span.start < _SHORTEST_SPAN_S:
        return False
    if fix.status != span.status:
        return True
    if fix.radius_m is None and time - present.near_at < _LONGEST_HOP_S:
        return False
    return _has_moved(fix, span)


def _has_moved(fix: Fix, span: Span) -> bool:
    if fix.x is None or fix.y is None or span.x is None or span.y is None:
        return (fix.x is None) != (span.x is None)
    radius_m = _USUAL_RADIUS_M if fix.radius_m is None else fix.radius_m
    moved_m = math.hypot(fix.x - span.x, fix.y - span.y)
    return moved_m > max(_LEAST_MOVE_M, _MOVE_IN_RADII * radius_m)
