"""A device that sends its scans when it likes. docs/phones.md is the contract."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from qaknn.core.errors import QaknnError
from qaknn.core.layout import PUSHED
from qaknn.core.limits import MAX_PUSHED_SCANS_PER_S, MAX_SCANS_IN_A_PUSH
from qaknn.core.scan import Scan
from qaknn.sources.source import Emit
from qaknn.tracking.events import Pace, Repeat

Levels = Mapping[str, float]  # dBm, by an AP's name or BSSID

_EXPECTED_GAP_S = 30.0
_LEAST_SILENCE_S = 5.0
_LEAST_PHONE_SILENCE_S = 45.0  # Android may slow an app to a scan in 30 s at any moment
_LONGEST_DELAY_S = 120.0  # allows for a clock that is a little off
_CLOCK_STEP_S = 1.0  # some count whole seconds
_LONGEST_STEP_S = 1.0  # between the scans of one report
_BURST_SCANS = 2 * MAX_SCANS_IN_A_PUSH
_STAMPS_KEPT = 100
_GAPS_SHOWN = 8


class OverLimit(QaknnError):
    """More was pushed than the server takes."""


@dataclass(frozen=True)
class Push:
    """The scans of one request, the oldest first."""

    scans: Sequence[Levels]
    stamp: float = 0  # by the device's own clock, whatever that counts
    time: float | None = None  # the same in seconds since 1970, if it is a date
    is_from_a_phone: bool = False


@dataclass(frozen=True)
class Receipt:
    scans: list[Scan]  # those that had not come before
    is_late: bool  # so they say nothing of where the device is now


class PushingDevice:
    """A source with no thread. One thread at a time may call `receive`."""

    address = PUSHED

    def __init__(self, name: str) -> None:
        self.name = name
        self.pace = Pace(_EXPECTED_GAP_S, _LEAST_SILENCE_S)
        self._emit: Emit = lambda event: None
        self._received_at = -math.inf
        self._latest_time = -math.inf  # by its own clock
        self._gaps_s: tuple[float, ...] = ()
        self._last_scans: Sequence[Levels] = ()
        self._stamps: deque[int] = deque(maxlen=_STAMPS_KEPT)
        self._allowance = float(_BURST_SCANS)

    def start(self, emit: Emit) -> None:
        self._emit = emit

    def stop(self) -> None:
        self._emit = lambda event: None

    def describe(self) -> str:
        gaps_s = self._gaps_s
        return f"pushed scans, every {fmean(gaps_s):.1f} s" if gaps_s else "pushed scans"

    def receive(self, push: Push, now: float) -> Receipt:
        gap_s = abs(now - self._received_at)
        self._spend(len(push.scans), gap_s)
        self._received_at = now
        if gap_s < math.inf:
            self._gaps_s = (*self._gaps_s, gap_s)[-_GAPS_SHOWN:]
        if push.is_from_a_phone:
            self.pace.least_silence_s = _LEAST_PHONE_SILENCE_S

        new = self._new_in(push)
        step_s = min(gap_s / len(push.scans), _LONGEST_STEP_S)
        times = [round(now - later * step_s, 3) for later in reversed(range(len(new)))]
        scans = [Scan(time, levels, self.name) for time, levels in zip(times, new, strict=True)]
        if self._is_late(push, now):
            return Receipt(scans, is_late=True)
        for scan in scans:
            self._emit(scan)
        if not scans:
            self._emit(Repeat(self.name))
        return Receipt(scans, is_late=False)

    def _spend(self, scans: int, gap_s: float) -> None:
        """A token bucket."""
        allowance = min(self._allowance + gap_s * MAX_PUSHED_SCANS_PER_S, _BURST_SCANS)
        if scans > allowance:
            raise OverLimit(
                f"{self.name} pushes more than {MAX_PUSHED_SCANS_PER_S} scans a second, "
                "which is the limit. Send fewer."
            )
        self._allowance = allowance - scans

    def _new_in(self, push: Push) -> list[Levels]:
        """A retry repeats a whole push. A phone that may not scan yet repeats its last scan."""
        if push.stamp:
            mark = hash((push.stamp, *(frozenset(levels.items()) for levels in push.scans)))
            if mark in self._stamps:
                return []
            self._stamps.append(mark)
        earlier = self._last_scans
        self._last_scans = push.scans
        if push.scans == earlier:
            return []
        before = [earlier[-1] if earlier else None, *push.scans]
        return [levels for levels, last in zip(push.scans, before, strict=False) if levels != last]

    def _is_late(self, push: Push, now: float) -> bool:
        """It is old, or a later one has overtaken it."""
        if push.time is None:
            return False
        if push.time < max(now - _LONGEST_DELAY_S, self._latest_time - _CLOCK_STEP_S):
            return True
        self._latest_time = min(push.time, now)
        return False

    def forget_last_push(self) -> None:
        """It could not be stored, so a retry is no repeat."""
        self._last_scans = ()
        self._stamps.clear()
