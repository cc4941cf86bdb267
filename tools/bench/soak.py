"""a month of `serve` with MQTT on a fast clock, with reboots, outages and edits every day"""

import logging
import queue
import time
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import requests

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan
from qaknn.live.client import connect
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import capture
from qaknn.mqtt.broker import Broker
from qaknn.mqtt.publisher import published
from qaknn.simulation.room import Carrier, SimulatedRoom
from qaknn.store.edits import Editor
from qaknn.web.server import Server
from tests import helpers
from tests.mqtt.mosquitto import Listener, Mosquitto
from tools.bench.api import served
from tools.bench.timing import Results

_DAYS = 30
_SETTLING_DAYS = 5  # caches and pools fill first
_INTERVAL_S = 30
_SCANS_A_DAY = 86_400 // _INTERVAL_S


class _Wanderer:
    """A WSTA that scans every 30 s by its own clock, which runs as fast as fixes can be made."""

    name = "wanderer"

    def __init__(self, room: SimulatedRoom) -> None:
        self._room = room
        self._rng = np.random.default_rng(0)
        self._now = time.time()
        self._waiting = queue.Queue[Scan]()

    def live_a_day(self) -> None:
        bssids = self._room.site.layout.bssids
        for x, y in self._rng.uniform(0, 3.5, (24, 2)):  # somewhere else each hour
            for levels in self._room.radio.scans(x, y, _SCANS_A_DAY // 24).tolist():
                self._now += _INTERVAL_S
                heard = {at: dbm for at, dbm in zip(bssids, levels, strict=True) if dbm < 0}
                self._waiting.put(Scan(self._now, heard, self.name))
            helpers.until(self._waiting.empty)

    def scans(self, count: int) -> Generator[Scan, None, None]:
        for _ in range(count):
            try:
                yield self._waiting.get(timeout=1)
            except queue.Empty:
                raise LinkError("It is out for the night.") from None

    def pace(self) -> str:
        return "a scan every 30 s"

    def close(self) -> None:
        pass


def run() -> Results:
    logging.getLogger("qaknn").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        room = SimulatedRoom(Path(scratch, "site"))
        helpers.import_simulated(room.site, room.radio)
        broker.start()
        yield from _soak(room, broker)


def _soak(room: SimulatedRoom, broker: Mosquitto) -> Results:
    board = room.board("wsta", Carrier(1, 1, scan_s=0.02))
    with board:
        room.site.edit({"wstas": {"wsta": {"address": board.url}}})
    wanderer = _Wanderer(room)
    hub = SiteHub(room.site, ["wsta"], sources=[wanderer], serving=True)
    fixes = Counter[str | None]()
    samples = []
    mqtt = Broker.at(broker.url)
    with (
        Listener(broker) as listener,
        published(hub, mqtt, "homeassistant", lambda _: None, wait=True),
        hub.listening(lambda fix, scan: fixes.update([fix.wsta] if scan else [])),
        hub,
        served(hub) as server,
    ):
        for day in range(_DAYS):
            with board:  # which is a reboot, after a night without power
                wanderer.live_a_day()
                _use(server, hub, day)
                _outlast_an_outage(broker, listener)
                samples.append(_resources())
    yield "Fixes", ", ".join(f"{count:,} of {name}" for name, count in fixes.items())
    for day in (_SETTLING_DAYS, _DAYS // 2, _DAYS):
        yield f"Day {day}", "{:.1f} MB, {} threads, {} open files".format(*samples[day - 1])


def _use(server: Server, hub: SiteHub, day: int) -> None:
    """Someone looks, a phone reports, an RP is surveyed again, and the layout has a typo."""
    site = hub.site
    address = server.addresses()[0]
    with requests.Session() as browser:
        browser.get(server.links()[0], timeout=20).raise_for_status()
        with browser.get(f"{address}/api/stream", stream=True, timeout=20) as stream:
            next(stream.iter_lines())
        push = {"wsta": "phone", "scans": [{"AP1": -40 - day, "AP2": -50}]}
        browser.post(f"{address}/api/scans", json=push, timeout=20).raise_for_status()
    helpers.until(lambda: _captured(hub, f"RP{day % 16 + 1}"))
    Editor(site).add_zone(f"zone {day}", [(0, 0), (2, 0), (2, 2)])
    hub.refresh()
    text = site.layout_text()
    site.layout_path.write_text(text + "[oops", encoding="utf-8")
    hub.refresh()
    site.layout_path.write_text(text, encoding="utf-8")
    Editor(site).undo()
    hub.refresh()


def _captured(hub: SiteHub, rp: str) -> bool:
    with suppress(LinkError), connect(hub.site, "wsta") as wsta:
        return bool(list(capture(hub.site, wsta, rp, redo=True)))
    return False


def _outlast_an_outage(broker: Mosquitto, listener: Listener) -> None:
    broker.kill()
    broker.start()
    listener.heard.clear()
    helpers.until(lambda: listener.payloads("/fix"))


def _resources() -> tuple[float, int, int]:
    process = psutil.Process()
    return process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()
