"""A device that sends its scans when it likes. docs/phones.md is the contract."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from qaknn.core.errors import QaknnError
from qaknn.core.layout import PUSHED
from qaknn.core.limits import MAX_PUSHED_SCANS_PER_S, MAX_SCANS_IN_A_PUSH
from qaknn.core.scan import DAY_S, Scan, is_date
from qaknn.sources.source import Emit
from qaknn.tracking.events import Pace, Repeat, Trouble

Levels = Mapping[str, float]  # dBm, by an AP's name or BSSID

_EXPECTED_GAP_S = 30.0
_LEAST_SILENCE_S = 5.0
_LEAST_PHONE_SILENCE_S = 45.0  # Android may slow an app to a scan in 30 s at any moment
LONGEST_DELAY_S = 120.0  # allows for a clock that is a little off
_LONGEST_PRESENT_S = 30.0  # for which the last of a push with times says where the device is
_CLOCK_STEP_S = 1.0  # some count whole seconds
_LONGEST_STEP_S = 1.0  # between the scans of one report
_STAMPS_KEPT = 2 * MAX_SCANS_IN_A_PUSH
_GAPS_SHOWN = 8
_BEHIND = "Its latest scans are old by their own times. If they are new, set its clock."


class OverLimit(QaknnError):
    """More was pushed than the server takes."""


class Allowance:
    """A token bucket, which holds two of the largest pushes."""

    def __init__(self, wsta: str, things: str, per_s: int, in_a_push: int) -> None:
        self._refusal = f"{wsta} pushes more than {per_s} {things} a second, which is the limit."
        self._per_s = per_s
        self._most = 2 * in_a_push
        self._left = 0.0
        self._spent_at = -math.inf

    def spend(self, count: int, now: float) -> None:
        left = min(self._left + abs(now - self._spent_at) * self._per_s, self._most)
        if count > left:
            raise OverLimit(f"{self._refusal} Send fewer.")
        self._left = left - count
        self._spent_at = now


@dataclass(frozen=True)
class Push:
    """The scans of one request, the oldest first."""

    scans: Sequence[Levels]
    stamp: float = 0  # by the device's own clock, whatever that counts
    time: float | None = None  # the same in seconds since 1970, if it is a date
    is_from_a_phone: bool = False
    times: Sequence[float] = ()  # of each scan, by a clock that `check_times` has passed


@dataclass(frozen=True)
class Receipt:
    scans: list[Scan]  # those that had not come before
    late: list[Scan]  # at their own times. They say nothing of where the device is now.
    tracked: list[Scan]


def check_times(times: Sequence[float], scans: int, now: float, kept_days: float) -> None:
    """Refuses a clock that is plainly wrong."""
    if len(times) != scans:
        raise QaknnError(f"There are {scans} scans and {len(times)} times. Give each scan one.")
    if list(times) != sorted(times):
        raise QaknnError("The times go backwards. Send the oldest scan first.")
    advice = "Set the device's clock, or leave `times` out to have scans timed as they arrive."
    if is_date(times[-1] / 1000):
        raise QaknnError("The times seem to be in milliseconds. Send seconds since 1970.")
    if times[-1] > now + LONGEST_DELAY_S:
        ahead_s = times[-1] - now
        raise QaknnError(f"The last time is {ahead_s:.0f} s in the server's future. {advice}")
    if not is_date(times[0]):
        raise QaknnError(f"The time {times[0]:g} seems to count from a boot, not 1970. {advice}")
    if kept_days and times[-1] < now - kept_days * DAY_S:
        raise QaknnError(
            f"The times are older than the {kept_days:g} days of history that are kept. {advice}"
        )


class PushedSource:
    """A source with no thread, which passes on what it is handed."""

    address = PUSHED

    def __init__(self, name: str, pace: Pace) -> None:
        self.name = name
        self.pace = pace
        self._emit: Emit = lambda event: None

    def start(self, emit: Emit) -> None:
        self._emit = emit

    def stop(self) -> None:
        self._emit = lambda event: None


class PushingDevice(PushedSource):
    """One thread at a time may call `receive`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, Pace(_EXPECTED_GAP_S, _LEAST_SILENCE_S))
        self.gives_times = False  # with its scans, which then keep them
        self._received_at = -math.inf
        self._latest_time = -math.inf  # by its own clock
        self._gaps_s: tuple[float, ...] = ()
        self._last_scans: Sequence[Levels] = ()
        self._stamps: deque[int] = deque(maxlen=_STAMPS_KEPT)
        self._last_mark: int | None = None  # of a push with times
        self._allowance = Allowance(name, "scans", MAX_PUSHED_SCANS_PER_S, MAX_SCANS_IN_A_PUSH)

    def describe(self) -> str:
        gaps_s = self._gaps_s
        return f"pushed scans, every {fmean(gaps_s):.1f} s" if gaps_s else "pushed scans"

    def new_pace(self) -> Pace:
        """For following its late scans, whose gaps are not those of its reports."""
        pace = Pace(_EXPECTED_GAP_S, self.pace.least_silence_s)
        pace.interval_s = self.pace.interval_s
        return pace

    def receive(self, push: Push, now: float) -> Receipt:
        if push.is_from_a_phone:
            self.pace.least_silence_s = _LEAST_PHONE_SILENCE_S
        self.gives_times = bool(push.times)
        if push.times:
            return self._receive_timed(push, now)
        gap_s = self._note_push(len(push.scans), now)
        new = self._new_in(push)
        step_s = min(gap_s / len(push.scans), _LONGEST_STEP_S)
        times = [round(now - later * step_s, 3) for later in reversed(range(len(new)))]
        scans = [Scan(time, levels, self.name) for time, levels in zip(times, new, strict=True)]
        if push.time and self._is_late(push.time, now):
            late = [Scan(round(push.time, 3), levels, self.name) for levels in push.scans]
            return Receipt(scans, late, [])
        self._latest_time = min(push.time or now, now)
        self._track(scans)
        return Receipt(scans, [], scans)

    def _receive_timed(self, push: Push, now: float) -> Receipt:
        ahead_s = max(push.times[-1] - now, 0)  # of a clock that is a little fast
        marks = list(map(_mark, push.times, push.scans))
        scans = [
            Scan(round(time - ahead_s, 3), levels, self.name)
            for time, levels, mark in zip(push.times, push.scans, marks, strict=True)
            if mark not in self._stamps
        ]
        late_count = self._count_late(scans, now)
        late, recent = scans[:late_count], scans[late_count:]
        if recent:
            self._note_push(len(recent), now)
            self._stamps.extend(marks[-len(recent) :])
        if late and late[-1].time > self._latest_time:  # so its last fix no longer holds
            self._latest_time = late[-1].time
            self._emit(Trouble(self.name, _BEHIND))
            self._last_scans = ()
        tracked = []
        for scan in recent:
            self._latest_time = min(max(scan.time, self._latest_time), now)
            if [scan.rssi_dbm] != list(self._last_scans[-1:]):
                tracked.append(replace(scan, time=self._latest_time))
            self._last_scans = [scan.rssi_dbm]
        if recent:
            self._track(tracked)
        whole = _mark(push.times[-1], *push.scans)
        is_retry = whole == self._last_mark
        self._last_mark = whole
        return Receipt([] if is_retry else late + tracked, late, tracked)

    def _count_late(self, scans: list[Scan], now: float) -> int:
        """The others lead up to the present with no break."""
        earliest = now - _LONGEST_PRESENT_S
        for count in range(len(scans), 0, -1):
            time = scans[count - 1].time
            if time < earliest or self._is_late(time, now):
                return count
            earliest = time - max(self.pace.silence_s, _LONGEST_PRESENT_S)
        return 0

    def _track(self, scans: list[Scan]) -> None:
        for scan in scans:
            self._emit(scan)
        if not scans:
            self._emit(Repeat(self.name))

    def _note_push(self, scans: int, now: float) -> float:
        """Gives the time since the last."""
        gap_s = abs(now - self._received_at)
        self._allowance.spend(scans, now)
        self._received_at = now
        if gap_s < math.inf:
            self._gaps_s = (*self._gaps_s, gap_s)[-_GAPS_SHOWN:]
        return gap_s

    def _new_in(self, push: Push) -> list[Levels]:
        """A retry repeats a whole push. A phone that may not scan yet repeats its last scan."""
        if push.stamp:
            mark = _mark(push.stamp, *push.scans)
            if mark in self._stamps:
                return []
            self._stamps.append(mark)
        earlier = self._last_scans
        self._last_scans = push.scans
        if push.scans == earlier:
            return []
        before = [earlier[-1] if earlier else None, *push.scans]
        return [levels for levels, last in zip(push.scans, before, strict=False) if levels != last]

    def _is_late(self, time: float, now: float) -> bool:
        """It is old, or a later one has overtaken it."""
        latest = min(self._latest_time, now)  # our own clock may have been set back
        return time < max(now - LONGEST_DELAY_S, latest - _CLOCK_STEP_S)

    def forget_last_push(self) -> None:
        """It could not be stored, so a retry is no repeat."""
        self._last_scans = ()
        self._last_mark = None
        self._stamps.clear()


def _mark(stamp: float, *scans: Levels) -> int:
    return hash((stamp, *(frozenset(levels.items()) for levels in scans)))
