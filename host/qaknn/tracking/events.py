"""What a source tells the pipeline about a WSTA, and how long it may go without doing so."""

from collections import deque
from dataclasses import dataclass

from qaknn.core.motion import Pose
from qaknn.core.scan import PLAIN_SCAN_S, Scan

LONGEST_SILENCE_S = 900.0
_GAPS_KEPT = 8


@dataclass(frozen=True)
class Burst:
    """Scans that were taken after a rest, for one fix."""

    wsta: str
    scans: tuple[Scan, ...]


@dataclass(frozen=True)
class Motion:
    """Poses of its odometry, the oldest first, timed by the same clock as its scans."""

    wsta: str
    poses: tuple[Pose, ...]


@dataclass(frozen=True)
class Repeat:
    """The device is there, but has only sent its last scan again."""

    wsta: str


@dataclass(frozen=True)
class Trouble:
    """No scan will come for now, and this is why."""

    wsta: str
    reason: str


Event = Scan | Burst | Motion | Repeat | Trouble


class Pace:
    """A WSTA is lost after three of its usual gaps with no report."""

    def __init__(self, expected_gap_s: float = PLAIN_SCAN_S, least_silence_s: float = 2.0) -> None:
        self.least_silence_s = least_silence_s
        self.when_silent = "No new scan has come. Check that it has power, and that it scans."
        self.interval_s: float | None = None  # between its reports, if site.toml sets one
        self._expected_gap_s = expected_gap_s  # until it has shown its own pace
        self._gaps_s = deque([expected_gap_s] * 2, maxlen=_GAPS_KEPT)
        self._usual_gap_s = expected_gap_s

    def note_report(self, gap_s: float) -> None:
        if gap_s > 0:  # the scans of one report arrive together
            self._gaps_s.append(gap_s)
        # The longest gap may have been an outage. But a device that has just slowed down is
        # believed at once, as far as its kind is expected to be slow.
        second_longest_s = sorted(self._gaps_s)[-2]
        latest_s = min(self._gaps_s[-1], self._expected_gap_s)
        self._usual_gap_s = max(second_longest_s, latest_s)

    @property
    def silence_s(self) -> float:
        learnt_s = min(max(3 * self._usual_gap_s, self.least_silence_s), LONGEST_SILENCE_S)
        return max(learnt_s, 3 * (self.interval_s or 0))
