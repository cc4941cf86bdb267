"""One method fitted twice, for a site that has both Wi-Fi APs and receivers.

The two kinds of radio share no level, noise or survey, and no scan asks both.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from qaknn.core.motion import Leg, Pose
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, Method, Tracker

Fit = Callable[[Survey], Method | None]  # None where that survey is too little for the method


class TwoKinds(Method):
    """Readings go to the kind that most of them are of."""

    def __init__(self, survey: Survey, fit: Fit) -> None:
        super().__init__(survey)
        self.for_wifi = fit(survey.of_kind(receivers=False))
        self.for_tags = fit(survey.of_kind(receivers=True))
        parts = [part for part in (self.for_wifi, self.for_tags) if part]
        self.takes_odometry = any(part.takes_odometry for part in parts)
        self._columns = {part: np.isin(self.aps, part.aps) for part in parts}

    def part_for(self, rssi_dbm: Array) -> Method | None:
        readings = np.atleast_2d(np.isfinite(rssi_dbm)).sum(axis=0)
        counts = {part: readings[columns].sum() for part, columns in self._columns.items()}
        return max(counts, key=counts.__getitem__) if any(counts.values()) else None

    def share_of(
        self, part: Method, rssi_dbm: Array, listened: Array | None
    ) -> tuple[Array, Array | None]:
        columns = self._columns[part]
        return rssi_dbm[..., columns], None if listened is None else listened[..., columns]

    def estimate(self, window: Array) -> Estimate | None:
        return self.locate(window)

    def locate(self, window: Array, listened: Array | None = None) -> Estimate | None:
        part = self.part_for(window)
        return part.locate(*self.share_of(part, window, listened)) if part else None

    def tracker(self, offset_db: float = 0.0) -> Tracker:
        return _Tracker(self, offset_db)

    def smooth(
        self,
        times: Array,
        rssi_dbm: Array,
        offset_db: float = 0.0,
        listened: Array | None = None,
        drive: Iterable[Leg] | None = None,
    ) -> Iterator[Estimate | None]:
        part = self.part_for(rssi_dbm)
        if part is None:
            return iter([None] * len(times))
        rssi_dbm, listened = self.share_of(part, rssi_dbm, listened)
        return part.smooth(times, rssi_dbm, offset_db, listened, drive)


class _Tracker(Tracker):
    def __init__(self, method: TwoKinds, offset_db: float) -> None:
        self._method = method
        self._offset_db = offset_db
        self._part: Method | None = None  # of the last scan that heard anything
        self._trackers: dict[Method, Tracker] = {}

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None, delay_s: float = 0.0
    ) -> Estimate | None:
        self._part = part = self._method.part_for(rssi_dbm) or self._part
        if part is None:
            return None
        rssi_dbm, listened = self._method.share_of(part, rssi_dbm, listened)
        return self._tracker_of(part).update(time, rssi_dbm, listened, delay_s)

    def move(self, poses: Sequence[Pose]) -> None:
        if self._part:
            self._tracker_of(self._part).move(poses)

    def coast(self) -> Estimate | None:
        return self._tracker_of(self._part).coast() if self._part else None

    def carry_on(self, earlier: Tracker) -> None:
        if isinstance(earlier, _Tracker) and earlier._part:
            is_a_tag = earlier._part is earlier._method.for_tags
            self._part = self._method.for_tags if is_a_tag else self._method.for_wifi
            if self._part:
                self._tracker_of(self._part).carry_on(earlier._tracker_of(earlier._part))

    def _tracker_of(self, part: Method) -> Tracker:
        if part not in self._trackers:
            self._trackers[part] = part.tracker(self._offset_db)
        return self._trackers[part]
