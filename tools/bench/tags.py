"""`serve` following simulated tags, each heard twice a second by 12 receivers"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from qaknn.core import templates
from qaknn.store.site import Site
from tests import helpers
from tests.mqtt.mosquitto import Mosquitto
from tools.bench.timing import Results

_ROOM_M = (20, 15)
_RECEIVERS = 12
_BATCH_S = 0.1
_BATCHES_IN_A_ROUND = 5  # in which every receiver hears every tag once
_WARM_UP_S = 5
_SECONDS = int(os.environ.get("BENCH_SECONDS", "10"))
_PROBE = "mac:c0:00:00:00:ff:ff"  # heard only now and then, to time the way from reading to fix

Send = Callable[[list[tuple[str, str, float]]], object]  # receiver, tag and dBm


def run() -> Results:
    for tags, way in ((50, "HTTP"), (50, "ESPresense"), (500, "HTTP")):
        connected = _over_http if way == "HTTP" else _over_mqtt
        with TemporaryDirectory() as scratch:
            site = _site(Path(scratch), tags)
            with connected(site) as (server, url, send):
                work = f"{tags} tags and {_RECEIVERS} receivers, through {way}"
                yield work, _measured(site, server, url, send)


def _site(scratch: Path, tags: int) -> Site:
    site = Site.create(scratch / "site", templates.room(_ROOM_M, (8, 6), _RECEIVERS))
    helpers.import_simulated(site, helpers.radio_for(site.layout))
    wstas = {f"tag{n}": {"tag": f"mac:{0xC0 << 40 | n:012x}"} for n in range(tags)}
    receivers = {name: {"receiver": name} for name in site.layout.aps}
    site.edit({"aps": receivers, "wstas": wstas | {"probe": {"tag": _PROBE}}})
    return helpers.with_known_tokens(site)


@contextmanager
def _over_http(site: Site) -> Iterator[tuple[psutil.Process, str, Send]]:
    with helpers.running("serve", site.path, "--port", 0) as server:
        url = helpers.address_of(server)

        def send(readings: list[tuple[str, str, float]]) -> None:
            rows = [{"receiver": at, "tag": tag, "rssi": dbm} for at, tag, dbm in readings]
            helpers.owner.post(f"{url}api/readings", json={"readings": rows}).raise_for_status()

        yield psutil.Process(server.pid), url, send


@contextmanager
def _over_mqtt(site: Site) -> Iterator[tuple[psutil.Process, str, Send]]:
    """Here the server also publishes every tag to Home Assistant."""
    with Mosquitto(site.path.parent) as broker:
        broker.start()
        nodes = Client(CallbackAPIVersion.VERSION2)
        nodes.connect("127.0.0.1", broker.port)

        def send(readings: list[tuple[str, str, float]]) -> None:
            for at, tag, dbm in readings:
                its_id = tag.removeprefix("mac:").replace(":", "")
                message = {"id": its_id, "mac": its_id, "rssi": dbm, "rssi@1m": -59, "raw": 2.0}
                nodes.publish(f"espresense/devices/{its_id}/{at}", json.dumps(message))

        with helpers.running("serve", site.path, "--port", 0, "--mqtt", broker.url) as server:
            yield psutil.Process(server.pid), helpers.address_of(server), send


def _measured(site: Site, server: psutil.Process, url: str, send: Send) -> str:
    batches = _batches(site)
    probe = [(at, _PROBE, -60.0) for at in site.layout.receivers]
    probed_at: list[float] = []
    fixed_at = SimpleQueue[float]()
    threading.Thread(target=_watch_the_probe, args=(url, fixed_at), daemon=True).start()
    due = time.monotonic()
    for number in range(-round(_WARM_UP_S / _BATCH_S), round(_SECONDS / _BATCH_S)):
        if number == 0:
            start = due = time.monotonic()  # and what the warm-up has left over is not made up
            busy_before_s = sum(server.cpu_times()[:2])
            sent = 0
        batch = batches[number % len(batches)]
        if number >= 0:
            sent += len(batch)
        if number >= 0 and number % 21 == 0:  # out of step with the scans
            probed_at.append(time.monotonic())
            batch = batch + probe
        send(batch)
        due += _BATCH_S
        time.sleep(max(due - time.monotonic(), 0))
    seconds = time.monotonic() - start
    busy_s = sum(server.cpu_times()[:2]) - busy_before_s
    time.sleep(1)
    fixes = np.array([*(fixed_at.get() for _ in range(fixed_at.qsize())), np.inf])
    waits_s = fixes[fixes.searchsorted(probed_at)] - probed_at
    kept_up = f"A fix came within {waits_s.max():.2f} s" if waits_s.max() < 2 else "It fell behind"
    return (
        f"{sent / seconds:.0f} readings a second took {busy_s / seconds:.0%} of a core and "
        f"{server.memory_info().rss / 1e6:.0f} MB. {kept_up}."
    )


def _batches(site: Site) -> list[list[tuple[str, str, float]]]:
    """Twenty rounds, with each tag resting at a spot of its own."""
    layout = site.layout
    radio = helpers.radio_for(layout)
    tags = [identity for identity in layout.tags.values() if identity != _PROBE]
    spots = np.random.default_rng(0).uniform((0, 0), _ROOM_M, (len(tags), 2))
    levels_dbm = [radio.scans(x, y, 20) for x, y in spots]
    return [
        [
            (at, tags[tag], dbm)
            for tag in range(part, len(tags), _BATCHES_IN_A_ROUND)
            for at, dbm in zip(layout.receivers, levels_dbm[tag][row].tolist(), strict=True)
            if np.isfinite(dbm)
        ]
        for row in range(20)
        for part in range(_BATCHES_IN_A_ROUND)
    ]


def _watch_the_probe(url: str, fixed_at: SimpleQueue[float]) -> None:
    with helpers.owner.get(f"{url}api/stream", stream=True) as stream:
        for line in stream.iter_lines(chunk_size=None):
            if b'"probe"' in line and b'"lost"' not in line:
                fixed_at.put(time.monotonic())
