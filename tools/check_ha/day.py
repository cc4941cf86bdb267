"""A day at rest on a fast clock, through the real tracker and the real MQTT session."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qaknn.core.scan import PLAIN_SCAN_S, Scan
from qaknn.live.site_hub import SiteHub
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.presence import GRACE_S
from qaknn.mqtt.session import Heartbeat, Session
from qaknn.mqtt.topics import Home, Outbox, Topics
from qaknn.simulation.room import SimulatedRoom
from qaknn.tracking.pipeline import Sighting

_DAY_S = 86_400
_SETTLING_S = 10.0


class _Replay(SiteHub):
    sighting: Sighting

    def sightings(self) -> list[Sighting]:
        return [self.sighting]


def rows_in_a_day(
    room: SimulatedRoom, url: str, method: str, xy: tuple[float, float], rows: Callable[[], int]
) -> tuple[int, int]:
    """The rows that were written, and how often the zone of the fixes changed."""
    hub = _Replay(room.site, method=method)
    tracker = hub.require_locator().tracker()
    topics = Topics(room.site.secrets().id_on_broker)
    home = Home(hub, GRACE_S, retains_unlisted=True)
    own = Heartbeat.of(room.site)
    session = Session(Broker.at(url), topics, own, home, Outbox(), "homeassistant")
    zones = []

    def settled_rows() -> int:
        deadline = time.monotonic() + _SETTLING_S
        while time.monotonic() < deadline:
            session.step()
            time.sleep(0.1)
        return rows()

    with closing(session.connection):
        for number, levels in enumerate(room.radio.scans(*xy, int(_DAY_S / PLAIN_SCAN_S))):
            now = number * PLAIN_SCAN_S
            heard = {
                ap: dbm for ap, dbm in zip(hub.layout.aps, levels, strict=True) if np.isfinite(dbm)
            }
            fix = replace(tracker.update(Scan(now, heard)), wsta="tag")
            zones.append(fix.zone)
            hub.sighting = Sighting(fix, 0.0, heard)
            home.update(now)
            session.step()
            if number == 0:
                before = settled_rows()
        written = settled_rows() - before
        session.say_goodbye()
    return written, sum(one != other for one, other in pairwise(zones))
