"""A simulated house with a receiver in each room, and Bluetooth devices that move about in it."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from qaknn.core.layout import Changes
from qaknn.core.reading import Reading
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.building import Building, house
from qaknn.simulation.radio import Propagation, SimulatedRadio
from qaknn.simulation.room import Carrier, in_the_background
from qaknn.store.site import Site

DRAGGED = "keys"
_INTERVAL_S = 0.25  # between a device's packets
_PACE_M_PER_S = 0.5
_REST_S = 12.0
_HEIGHT_M = 1.0
_BEACON = "ibeacon:5117a7ed-0000-4000-8000-000000000000"
# Each receiver's room, x and y.
_RECEIVERS = {
    "cooker": ("kitchen", 0.6, 0.6),
    "dresser": ("dining room", 0.6, 7.4),
    "coat rack": ("hall", 5.0, 0.6),
    "television": ("living room", 9.4, 6.0),
}


@dataclass(frozen=True)
class _Device:
    name: str | None
    identity: str
    loudness_db: float  # over that of the usual beacon
    stops: tuple[tuple[float, float], ...]  # it rests at each, and goes round and round

    def position(self, time_s: float) -> tuple[float, float]:
        corners = np.repeat([*self.stops, self.stops[0]], 2, axis=0)[:-1]
        legs_m = np.linalg.norm(np.diff(corners, axis=0), axis=1)
        times_s = np.cumsum([0, *np.where(legs_m > 0, legs_m / _PACE_M_PER_S, _REST_S)])
        x, y = (float(np.interp(time_s % times_s[-1], times_s, axis)) for axis in corners.T)
        return x, y


_DEVICES = (
    _Device(DRAGGED, f"{_BEACON}-1-1", 0, ((2, 2),)),
    _Device("cat", f"{_BEACON}-1-2", -8, ((8, 6), (5, 2), (2, 1.5), (2, 6))),
    _Device("watch", "mac:c2:00:00:00:00:01", 6, ((1.5, 6.5),)),
    _Device(None, f"{_BEACON}-1-3", 0, ((9.1, 5.7),)),  # beside a receiver, as if to be named
    _Device(None, "mac:c2:00:00:00:00:02", -4, ((5, 2.5),)),
)


class SimulatedHouse:
    """Its site knows where the receivers are, and nothing of how loud the tags are."""

    def __init__(self, path: Path, seed: int = 0) -> None:
        self.site = Site.create(path, _ground_floor())
        self.carrier = Carrier(*_DEVICES[0].position(0))
        xyz = np.array([(x, y, _HEIGHT_M) for _, x, y in _RECEIVERS.values()])
        self._radio = SimulatedRadio(
            xyz,
            _HEIGHT_M,
            Propagation.bluetooth(len(xyz)),
            np.random.default_rng(seed),
            Building(self.site.layout),
        )

    def heard_by(self, hub: SiteHub) -> AbstractContextManager[None]:
        """The receivers report to the hub, until the block ends."""
        start = time.monotonic()

        def report(stopping: threading.Event) -> None:
            while not stopping.wait(_INTERVAL_S):
                readings = list(self._readings(time.monotonic() - start, time.time()))
                hub.call(partial(hub.tags.hear, readings))

        return in_the_background(report)

    def _readings(self, elapsed_s: float, now: float) -> Iterator[Reading]:
        for device in _DEVICES:
            is_dragged = device.name == DRAGGED
            x, y = (self.carrier.x, self.carrier.y) if is_dragged else device.position(elapsed_s)
            levels_dbm = self._radio.scans(x, y, 1)[0] + device.loudness_db
            for receiver, rssi_dbm in zip(_RECEIVERS, levels_dbm.tolist(), strict=True):
                if math.isfinite(rssi_dbm):
                    yield Reading(now, receiver, device.identity, rssi_dbm)


def _ground_floor() -> Changes:
    """That alone, as the page drags a tag about on one floor."""
    whole = house()
    return {
        "room": whole["room"],
        "zones": {
            name: {"polygon": zone["polygon"]}
            for name, zone in whole["zones"].items()
            if zone["floor"] == 0
        },
        "aps": {
            name: {"receiver": name, "zone": zone, "x": x, "y": y, "z": _HEIGHT_M}
            for name, (zone, x, y) in _RECEIVERS.items()
        },
        "wstas": {device.name: {"tag": device.identity} for device in _DEVICES if device.name},
    }
