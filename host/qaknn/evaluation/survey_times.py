"""What so many minutes of surveying would give, in the simulator."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.layout import Layout, Rp
from qaknn.core.routes import helpful_order
from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S
from qaknn.core.survey import Place
from qaknn.evaluation.forecast import Simulation, random_spots
from qaknn.live.expected_error import moving_s

METHOD = "radio-map"  # the only one that needs no survey
MINUTES = (5, 60)

_CLOSEST_RPS_M = 0.5  # about as closely as anyone would mark them
_SPOTS_TRIED = 1000


@dataclass(frozen=True)
class Outcome:
    minutes: float  # allowed
    scan_s: float | None  # None with no survey
    rps: int
    used_minutes: float  # fewer where no room is left for another RP
    error: dict[str, Any]


class Itinerary:
    """The RPs in the order that `qaknn survey` offers them, and then new ones in the gaps."""

    def __init__(self, layout: Layout) -> None:
        planned = {name: rp for name, rp in layout.rps.items() if not rp.test}
        # No site has such names.
        extra = {f"\0{n}": rp for n, rp in enumerate(_in_the_gaps(layout))}
        self._layout = layout.model_copy(update={"rps": planned | extra})
        self._names = helpful_order(Snapshot(layout), planned)
        self._names += helpful_order(Snapshot(layout.model_copy(update={"rps": extra})), extra)

    def seconds(self, rps: int, scan_s: float) -> float:
        """To capture the first so many, moving included."""
        scanning_s = rps * self._layout.locating.scans_per_capture * scan_s
        return scanning_s + moving_s(self._layout, self._names[:rps])

    def rps_within(self, seconds: float, scan_s: float) -> int:
        counts = range(1, len(self._names) + 1)
        return bisect_right(counts, seconds, key=lambda rps: self.seconds(rps, scan_s))

    def places(self, rps: int) -> list[Place]:
        named = [(name, self._layout.rps[name]) for name in self._names[:rps]]
        return [Place(name, rp.x, rp.y, rp.floor) for name, rp in named]


def _in_the_gaps(layout: Layout) -> list[Rp]:
    taken = [rp for rp in layout.rps.values() if not rp.test]
    planned = len(taken)
    for spot in random_spots(layout, _SPOTS_TRIED, np.random.default_rng(0)):
        gaps_m = (
            math.hypot(rp.x - spot.x, rp.y - spot.y) for rp in taken if rp.floor == spot.floor
        )
        if all(gap_m >= _CLOSEST_RPS_M for gap_m in gaps_m):
            taken.append(Rp(x=spot.x, y=spot.y, floor=spot.floor))
    return taken[planned:]


def outcomes(simulation: Simulation) -> Iterator[Outcome]:
    """No survey, and then each time with plain and with fast scans, all in the same rooms."""
    itinerary = Itinerary(simulation.layout)

    @cache
    def error(rps: int) -> dict[str, Any]:
        return simulation.run([METHOD], places=itinerary.places(rps))[METHOD]

    yield Outcome(0, None, 0, 0, error(0))
    for minutes in MINUTES:
        for scan_s in (PLAIN_SCAN_S, FAST_SCAN_S):
            rps = itinerary.rps_within(60 * minutes, scan_s)
            used_minutes = round(itinerary.seconds(rps, scan_s) / 60, 1)
            yield Outcome(minutes, scan_s, rps, used_minutes, error(rps))
