"""From events to fixes. `live`, `serve`, `track` and `evaluate` all run this, and so agree.

It has no thread, clock or I/O: the caller says what time it is, in seconds.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

from qaknn.core.fix import LOST, Fix
from qaknn.core.layout import Layout
from qaknn.core.motion import LONGEST_COAST_S, Odometry, Pose
from qaknn.core.scan import Scan, Scans
from qaknn.tracking.events import Burst, Event, Motion, Pace, Repeat, Trouble
from qaknn.tracking.model import Model
from qaknn.tracking.tracker import FixTracker

NO_SURVEY = "no-survey"
SITE_ERROR = "site-error"  # there may well be a survey, but a mistake keeps it from being used
WAITING = "Waiting for the first scan."

_LONGEST_REPEAT_S = 300.0  # repeats show that a device is there, but not for ever where it is
# The scans of so long show a WSTA's pace.
_RECENT_S = 5.0
_MOST_RECENT_SCANS = 40
_POSE_LASTS_S = 2.0
_MOVED_FIX_EVERY_S = 0.2  # listeners need no more, however quick the odometry is


@dataclass(frozen=True)
class Sighting:
    """What is known of a WSTA at this moment. A stale position is never part of it."""

    fix: Fix
    age_s: float | None = None
    rssi_dbm: Mapping[str, float] = field(default_factory=dict)  # by the APs' names
    pace: str = ""  # in the words of its source
    trouble: str | None = None
    recent_scans: tuple[Scan, ...] = ()  # of the last few seconds, as the source gave them
    fresh_s: float = 2.0  # for how long a fix of this WSTA counts as current


class _Latest(NamedTuple):
    """Replaced whole, so that another thread may read a sighting."""

    fix: Fix
    scans: tuple[Scan, ...]  # the last is that of the fix
    arrived: float
    silence_s: float  # that was allowed then, which a shorter interval must not cut short


@dataclass
class _Device:
    name: str
    pace: Pace
    tracker: FixTracker | None = None
    latest: _Latest | None = None
    reported_at: float = math.nan  # repeats count
    moved_at: float = math.nan  # when odometry last gave a fix
    published_at: float = math.nan
    trouble: str | None = WAITING
    is_announced_lost: bool = False

    @property
    def fresh_s(self) -> float:
        latest = self.latest
        if latest is None:
            return self.pace.silence_s
        repeated_s = min(abs(self.reported_at - latest.arrived), _LONGEST_REPEAT_S)
        return max(self.pace.silence_s, latest.silence_s) + repeated_s

    def may_coast(self, now: float) -> bool:
        longest_s = max(LONGEST_COAST_S, self.fresh_s)
        return self.latest is not None and abs(now - self.latest.arrived) <= longest_s

    def why_lost(self, now: float) -> str | None:
        return None if abs(now - self.moved_at) <= _POSE_LASTS_S else self.why_no_scans(now)

    def why_no_scans(self, now: float) -> str | None:
        # The clock may also have been set back.
        is_stale = self.latest is not None and abs(now - self.latest.arrived) > self.fresh_s
        return self.trouble or (self.pace.when_silent if is_stale else None)


class Pipeline:
    """`offset_db` gives how much louder a WSTA is known to hear than the one that surveyed."""

    def __init__(
        self,
        model: Model | None = None,
        offset_db: Callable[[Model, str], float] = lambda model, wsta: 0.0,
    ) -> None:
        self._model = model
        self._layout = model.layout if model else Layout()
        self._site_error: str | None = None
        self._offset_db = offset_db
        self._devices: dict[str, _Device] = {}

    def add(self, wsta: str, pace: Pace | None = None) -> None:
        self._devices = self._devices | {wsta: _Device(wsta, pace or Pace())}

    def remove(self, wsta: str, now: float) -> list[Fix]:
        self._devices = {name: each for name, each in self._devices.items() if name != wsta}
        return [self._lost_fix(wsta, now)]

    def feed(self, event: Event, now: float) -> list[Fix]:
        """`now` is when it arrived."""
        device = self._devices[event.wsta or ""]
        match event:
            case Scan():
                return [self._locate(device, (event,), now)]
            case Burst():
                return [self._locate(device, event.scans, now)]
            case Motion():
                return self._move(device, event.poses, now)
            case Repeat():
                self._note_report(device, now)
                return []
            case Trouble():
                device.trouble = event.reason
                return self._announce_if_lost(device, now)

    def tick(self, now: float) -> list[Fix]:
        """A `lost` fix for each WSTA that has just been silent for too long."""
        return [fix for each in self._devices.values() for fix in self._announce_if_lost(each, now)]

    def use(
        self, model: Model | None, layout: Layout, now: float, site_error: str | None = None
    ) -> list[Fix]:
        """Go by another model, or by none. Gives each current fix that this changes."""
        self._model = model
        self._layout = model.layout if model else layout
        self._site_error = site_error
        changed = []
        for device in self._devices.values():
            latest = device.latest
            if latest and not device.why_lost(now):
                fix = self._fix(device, latest.scans[-1], is_new=False)
                device.latest = latest._replace(fix=fix)
                changed += [fix] if fix != latest.fix else []
        return changed

    def tracker(self, wsta: str) -> FixTracker | None:
        return device.tracker if (device := self._devices.get(wsta)) else None

    def sighting(self, wsta: str, now: float) -> Sighting:
        return self._sighting(self._devices[wsta], now)

    def sightings(self, now: float) -> list[Sighting]:
        return [self._sighting(device, now) for device in self._devices.values()]

    def _locate(self, device: _Device, scans: tuple[Scan, ...], now: float) -> Fix:
        fixes = [self._fix(device, scan, is_new=True) for scan in scans]
        self._note_report(device, now)
        earlier = device.latest.scans if device.latest else ()
        kept = (earlier + scans)[-_MOST_RECENT_SCANS:]
        device.latest = _Latest(fixes[-1], kept, now, device.pace.silence_s)
        device.trouble = None
        device.is_announced_lost = False
        device.published_at = now
        return fixes[-1]

    def _move(self, device: _Device, poses: tuple[Pose, ...], now: float) -> list[Fix]:
        if self._model is None:
            return []
        tracker = self._lent_tracker(device, self._model)
        fix = tracker.move(poses)
        device.tracker = tracker
        if device.latest is None:
            return []
        if not (fix and device.may_coast(now)):
            # The last fix stands, but its heading is not that of these poses.
            unturned = replace(device.latest.fix, heading=None, heading_sd=None)
            device.latest = device.latest._replace(fix=unturned)
            return []
        device.latest = device.latest._replace(fix=replace(fix, wsta=device.name))
        device.moved_at = now
        if abs(now - device.published_at) < _MOVED_FIX_EVERY_S:
            return []
        device.published_at = now
        device.is_announced_lost = False
        return [device.latest.fix]

    def _note_report(self, device: _Device, now: float) -> None:
        if not device.trouble:  # an outage says nothing of the pace
            device.pace.note_report(abs(now - device.reported_at))
        device.reported_at = now

    def _fix(self, device: _Device, scan: Scan, is_new: bool) -> Fix:
        if self._model is None:
            device.tracker = None
            status = SITE_ERROR if self._site_error else NO_SURVEY
            return Fix(time=scan.time, wsta=device.name, status=status, method="")
        tracker = self._lent_tracker(device, self._model)
        fix = (None if is_new else tracker.current()) or tracker.update(scan)
        device.tracker = tracker
        return replace(fix, wsta=device.name)

    def _lent_tracker(self, device: _Device, model: Model) -> FixTracker:
        """The caller gives it back, unless it fails, as its state may then be the cause."""
        tracker = device.tracker
        device.tracker = None
        if tracker is None or tracker.model is not model:
            return model.tracker(tracker, self._offset_db(model, device.name))
        return tracker

    def _announce_if_lost(self, device: _Device, now: float) -> list[Fix]:
        if device.is_announced_lost or device.why_lost(now) in (None, WAITING):
            return []
        device.is_announced_lost = True
        return [self._lost_fix(device.name, now)]

    def _lost_fix(self, wsta: str, now: float) -> Fix:
        method = self._model.name if self._model else ""
        return Fix(time=round(now, 3), wsta=wsta, status=LOST, method=method)

    def _sighting(self, device: _Device, now: float) -> Sighting:
        trouble = device.why_lost(now)
        latest = device.latest
        age_s = abs(now - latest.arrived) if latest else None
        if trouble or latest is None:
            lost = self._lost_fix(device.name, now)
            return Sighting(lost, age_s, trouble=trouble, fresh_s=device.fresh_s)
        if trouble := device.why_no_scans(now):  # it coasts, and its levels are stale
            return Sighting(latest.fix, age_s, trouble=trouble, fresh_s=device.fresh_s)
        last = latest.scans[-1]
        return Sighting(
            latest.fix,
            age_s,
            self._layout.by_name(last.rssi_dbm),
            trouble=self._site_error if latest.fix.status == SITE_ERROR else None,
            recent_scans=tuple(s for s in latest.scans if 0 <= last.time - s.time <= _RECENT_S),
            fresh_s=device.fresh_s,
        )


def follow(
    model: Model, walk: Scans, offset_db: float = 0.0, odometry: Odometry | None = None
) -> Iterator[Fix]:
    """A fix for each scan of one WSTA's recorded walk, as `live` would have given it."""
    pipeline = Pipeline(model, lambda model, wsta: offset_db)
    pipeline.add("")
    aps = tuple(model.layout.aps)
    marks = walk.listened(aps)
    legs = (odometry or Odometry.of([])).legs(walk)
    for row, (time, (poses, delay_s)) in enumerate(zip(walk.times.tolist(), legs, strict=True)):
        if poses:
            pipeline.feed(Motion("", poses), time)
        levels = dict(zip(walk.aps, walk.rssi_dbm[row].tolist(), strict=True))
        listened = None if marks is None else frozenset(compress(aps, marks[row]))
        yield from pipeline.feed(Scan(time, levels, listened=listened, delay_s=delay_s), time)
