"""What every method offers."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from qaknn.core.fix import Belief, Covariance, Finding, Neighbours
from qaknn.core.motion import Leg, Pose
from qaknn.core.names import Floor
from qaknn.core.scan import ROUND_S, Array, unheard
from qaknn.core.survey import Survey

# After a silence this long the WSTA may be anywhere, and earlier scans say nothing about it.
MAX_GAP_S = 5.0
FAILED_SCANS = 3  # one scan that hears nothing proves nothing, but a run of them does


@dataclass(frozen=True)
class Estimate:
    x: float
    y: float
    floor: Floor = None
    radius_m: float | None = None
    status: str = "ok"
    dead_aps: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    offset_db: float | None = None  # how much louder this WSTA hears, where a tracker learns that
    covariance_m2: Covariance | None = None
    belief: Belief | None = field(default=None, compare=False, repr=False)
    heading: float | None = None
    heading_sd: float | None = None
    neighbours: Neighbours | None = field(default=None, compare=False, repr=False)

    @property
    def shifted_aps(self) -> dict[str, float]:
        return {found.aps[0]: found.shift_db for found in self.findings if found.shift_db}


class Tracker(ABC):
    """Follows one WSTA. Unless its method `takes_odometry`, it goes by the scans alone."""

    @abstractmethod
    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None, delay_s: float = 0.0
    ) -> Estimate | None:
        """Take the next scan, heard `delay_s` earlier. None if there is nothing recent to go by."""

    def move(self, poses: Sequence[Pose]) -> None:  # noqa: B027
        """Take the next poses of the odometry."""

    def coast(self) -> Estimate | None:
        """At the last pose. None while it has to go by the scans alone."""
        return None

    def carry_on(self, earlier: "Tracker") -> None:  # noqa: B027
        """Keep what the tracker of an earlier survey had learnt from the odometry."""


class Method(ABC):
    """Making one fits it. A window has a row for each scan and a column for each AP.

    `listened` has the shape of the levels, and marks the APs that each scan could have heard.
    None marks them all. To `estimate`, an AP that was not asked for looks like a missed reading.
    """

    takes_k: ClassVar[bool] = False
    takes_odometry = False
    needs_places: ClassVar[bool] = True  # else the APs' positions are enough
    _is_of_tags = False

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        self._is_of_tags = survey.is_of_tags
        self.listen_for(survey.aps, survey.window, ~unheard(survey.means_dbm))

    def listen_for(self, aps: tuple[str, ...], window: int, surveyed: Array) -> None:
        self.aps = aps
        self.window = window
        self.surveyed = surveyed
        self._blanks = np.where(surveyed, 0.0, np.nan)

    def known_only(self, rssi_dbm: Array) -> Array:
        """Without the readings of APs that the survey never heard."""
        return rssi_dbm + self._blanks

    def locate(self, window: Array, listened: Array | None = None) -> Estimate | None:
        """None if the window hears no AP that the survey did."""
        window = self.known_only(asked_only(window, listened))
        return None if np.isnan(window).all() else self.estimate(window)

    @abstractmethod
    def estimate(self, window: Array) -> Estimate | None: ...

    def tracker(self, offset_db: float = 0.0) -> Tracker:
        """`offset_db` is what is remembered of the WSTA, for a method that learns it."""
        # A tag's scans may be seconds apart, and a window of them would lag far behind it.
        return SlidingWindow(self, ROUND_S if self._is_of_tags else np.inf)

    def smooth(
        self,
        times: Array,
        rssi_dbm: Array,
        offset_db: float = 0.0,
        listened: Array | None = None,
        drive: Iterable[Leg] | None = None,
    ) -> Iterator[Estimate | None]:
        """An estimate for each scan of one WSTA's walk, from the scans on both sides of it.

        A method that `takes_odometry` also uses the `drive`, which has a leg for each scan.
        """
        steps_s = np.diff(times)
        longest_s = longest_step_s(np.median(steps_s)) if len(steps_s) else 0
        gaps = np.flatnonzero((steps_s < 0) | (steps_s > longest_s))
        half = self.window // 2
        for stretch in np.split(asked_only(rssi_dbm, listened), gaps + 1):
            for row in range(len(stretch)):
                yield self.locate(stretch[max(row - half, 0) : row - half + self.window])


class StorableMethod(Method):
    """A method that is slow to fit, and so offers what it has learned as plain arrays."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """Of numbers or text, and never of objects, which could only be stored by pickling."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The method that gave these arrays."""


def asked_only(rssi_dbm: Array, listened: Array | None) -> Array:
    return rssi_dbm if listened is None else np.where(listened, rssi_dbm, np.nan)


def longest_step_s(usual_step_s: float) -> float:
    """A longer time between two scans is a gap. So a logger that is always slow has none."""
    return max(MAX_GAP_S, 3 * usual_step_s)


def covers_most(shared: Array, heard_there: Array) -> Array:
    """Whether a window hears most of the APs that were heard at a place.

    Only then is the place excused the APs that it did not listen for. Otherwise a wing that was
    surveyed with other APs would match every window, as nothing there contradicts it.
    """
    return 2 * shared > heard_there


class RecentScans:
    """The last few scans, back to the last gap."""

    def __init__(self, size: int) -> None:
        self._scans: deque[Array] = deque(maxlen=size)
        self._time = -np.inf
        self._step_s = np.inf

    def add(self, time: float, rssi_dbm: Array) -> Array:
        step_s = time - self._time
        if step_s < 0 or step_s > longest_step_s(self._step_s):
            self._scans.clear()
        self._time = time
        self._step_s = step_s if 0 <= step_s < np.inf else 0.0
        self._scans.append(rssi_dbm)
        return np.array(self._scans)


class SlidingWindow(Tracker):
    def __init__(self, method: Method, span_s: float = np.inf) -> None:
        self._method = method
        self._span_s = span_s
        self._times = RecentScans(method.window)
        self._recent = RecentScans(method.window)

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None, delay_s: float = 0.0
    ) -> Estimate | None:
        window = self._recent.add(time, asked_only(rssi_dbm, listened))
        is_old = time - self._times.add(time, np.array(time)) > self._span_s
        return self._method.locate(window[~is_old])
