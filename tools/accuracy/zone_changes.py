"""False zone changes and lag, in simulated 8 by 6 m rooms with four zones, 6 APs and 30 RPs."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S, Scan
from qaknn.core.templates import room
from qaknn.simulation.radio import SimulatedRadio
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from qaknn.tracking.tracker import FixTracker
from tests import helpers
from tools.blocks import Cells

_ROOMS = 6
_RESTS = 10
_REST_S = 180
_MOVES = 12
_STAY_S = 20
_WALK_M_PER_S = 1.0
_ZONES = {
    f"zone {x} {y}": {"polygon": [[x, y], [x + 4, y], [x + 4, y + 3], [x, y + 3]]}
    for x in (0, 4)
    for y in (0, 3)
}


def table(_datasets: Path) -> Iterator[Cells]:
    yield "One scan takes", "False changes an hour", "Median lag", "90th percentile", "Moves missed"
    rooms = [_room(seed) for seed in range(_ROOMS)]
    for scan_s in (PLAIN_SCAN_S, FAST_SCAN_S):
        rng = np.random.default_rng(0)
        hours = _ROOMS * _RESTS * _REST_S / 3600
        changes = sum(_changes_at_rest(*each, scan_s, rng) for each in rooms for _ in range(_RESTS))
        lags = np.array([_lag_s(*each, scan_s, rng) for each in rooms for _ in range(_MOVES)])
        median, slow = np.nanquantile(lags, [0.5, 0.9])
        missed = f"{np.isnan(lags).sum()} of {len(lags)}"
        yield f"{scan_s} s", f"{changes / hours:.1f}", f"{median:.1f} s", f"{slow:.1f} s", missed


def _room(seed: int) -> tuple[Locator, SimulatedRadio]:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "site"), {**room((8, 6), (6, 5), 6), "zones": _ZONES})
        radio = helpers.radio_for(site.layout, seed)
        helpers.import_simulated(site, radio, 60)
        return Locator(site), radio


def _zone(
    tracker: FixTracker, radio: SimulatedRadio, time: float, x: float, y: float
) -> str | None:
    levels = dict(zip(tracker.model.method.aps, radio.scans(x, y, 1)[0], strict=True))
    return tracker.update(Scan(time, levels)).zone


def _changes_at_rest(
    locator: Locator, radio: SimulatedRadio, scan_s: float, rng: np.random.Generator
) -> int:
    """Anywhere in the room, boundaries included. Counting starts after 20 s there."""
    tracker = locator.tracker()
    x, y = rng.uniform((0, 0), (8, 6))
    times = np.arange(-_STAY_S, _REST_S, scan_s).tolist()
    zones = [(time, _zone(tracker, radio, time, x, y)) for time in times]
    return sum(before != after for (time, before), (_, after) in pairwise(zones) if time >= 0)


def _lag_s(
    locator: Locator, radio: SimulatedRadio, scan_s: float, rng: np.random.Generator
) -> float:
    """From crossing the boundary, on a walk from the middle of one zone to that of the next."""
    tracker = locator.tracker()
    y = rng.choice([1.5, 4.5]) + rng.uniform(-0.5, 0.5)
    way = rng.choice([-1, 1])
    reach_m = rng.uniform(1.5, 2.5)
    goal = locator.zones.at(4 + way * reach_m, y, None)
    for time in np.arange(-_STAY_S - rng.uniform(0, scan_s), _STAY_S, scan_s).tolist():
        x = 4 + way * np.clip(time * _WALK_M_PER_S, -2, reach_m)
        if _zone(tracker, radio, time, x, y) == goal and time >= 0:
            return time
    return np.nan
