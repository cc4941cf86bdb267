"""How a WSTA says that it has moved, from its wheels or steps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from qaknn.core.scan import Array, Scan, Scans

LONGEST_COAST_S = 60.0  # on odometry alone, which does not notice being carried off


class Pose(NamedTuple):
    """In seconds, metres and radians anticlockwise from x, in the odometry's own frame."""

    time: float
    x: float
    y: float
    heading: float

    @property
    def position(self) -> complex:
        """x + iy, so that a rotation is a product."""
        return complex(self.x, self.y)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(sum(self))


class Leg(NamedTuple):
    """The poses that lead up to one scan, and how late that scan came."""

    poses: tuple[Pose, ...]
    delay_s: float


@dataclass(frozen=True)
class Odometry:
    """The poses of a whole walk: a row for each, as in `Pose`, in the order of the recording."""

    poses: Array

    @classmethod
    def of(cls, poses: Iterable[Iterable[float]]) -> Self:
        """A pose with a blank in it is left out."""
        rows = np.array([*map(tuple, poses)], float).reshape(-1, len(Pose._fields))
        return cls(rows[np.isfinite(rows).all(axis=1)])

    def legs(self, walk: Scans | Sequence[Scan]) -> Iterator[Leg]:
        """One for each scan."""
        times = self.poses[:, 0].tolist()
        if isinstance(walk, Scans):
            moments = np.column_stack([walk.times, walk.each_delay_s]).tolist()
        else:
            moments = [(scan.time, scan.delay_s) for scan in walk]
        start = 0
        for time, delay_s in moments:
            end = start
            while end < len(times) and times[end] <= time:
                end += 1
            yield Leg(tuple(map(Pose._make, self.poses[start:end].tolist())), delay_s)
            start = end


def wrapped(angle: float) -> float:
    """The same angle, from -pi to pi."""
    return math.remainder(angle, math.tau)
