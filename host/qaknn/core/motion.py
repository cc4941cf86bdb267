"""How a WSTA says that it has moved, from its wheels or steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from qaknn.core.scan import Array


class Pose(NamedTuple):
    """In seconds, metres and radians anticlockwise from x, in the odometry's own frame."""

    time: float
    x: float
    y: float
    heading: float


@dataclass(frozen=True)
class Odometry:
    """The poses of a whole walk: a row for each, as in `Pose`, in the order of the recording."""

    poses: Array

    @classmethod
    def of(cls, poses: Iterable[Iterable[float]]) -> Self:
        """A pose with a blank in it is left out."""
        rows = np.array([*map(tuple, poses)], float).reshape(-1, len(Pose._fields))
        return cls(rows[np.isfinite(rows).all(axis=1)])

    def before_each(self, times: Array) -> Iterator[tuple[Pose, ...]]:
        """For each scan's time, the poses that have come since the scan before it."""
        poses = [*map(Pose._make, self.poses.tolist())]
        start = 0
        for time in times.tolist():
            end = start
            while end < len(poses) and poses[end].time <= time:
                end += 1
            yield tuple(poses[start:end])
            start = end


def wrapped(angle: float) -> float:
    """The same angle, from -pi to pi."""
    return math.remainder(angle, math.tau)
