"""Taking the demo's WSTA to wherever the survey says that it is."""

import math
import time
from statistics import fmean

from qaknn.core.layout import Layout
from qaknn.live.walk import Walk
from qaknn.simulation.room import Carrier

_PACE_M_PER_S = 0.7
_STEP_S = 0.05


def carry_to(carrier: Carrier, x: float, y: float) -> None:
    carrier.x = x
    carrier.y = y


def carry_into(carrier: Carrier, layout: Layout, zone: str) -> None:
    """A zone that is only a name is wherever the user has put the WSTA."""
    polygon = next((each.polygon for name, each in layout.outlines() if name == zone), None)
    if polygon:
        carry_to(carrier, fmean(x for x, _ in polygon), fmean(y for _, y in polygon))


def carry_along(carrier: Carrier, walk: Walk) -> None:
    """It sets off at each tap, and waits at the next corner."""
    before = time.monotonic()
    while not walk.is_closed:
        progress = walk.progress
        now = time.monotonic()
        step_m = 0 if progress.paused else _PACE_M_PER_S * (now - before)
        before = now
        x, y = walk.route[min(progress.next_corner, progress.corners - 1)]
        apart_m = math.hypot(x - carrier.x, y - carrier.y)
        share = step_m / apart_m if progress.moving and apart_m > step_m else 1
        carry_to(carrier, carrier.x + share * (x - carrier.x), carrier.y + share * (y - carrier.y))
        time.sleep(_STEP_S)
