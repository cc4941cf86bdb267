"""a robot with odometry at 50 Hz, through `serve` and from a file"""

import http.client
import json
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from qaknn.core import templates
from qaknn.core.motion import Pose
from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S
from qaknn.exchange.cells import csv_text
from qaknn.live.batch import track_file
from qaknn.simulation.wheels import Wheels
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from tests import helpers
from tools.bench.timing import Results

_RATE_HZ = 50
_NODES_BATCH = 5  # the ROS node posts ten times a second
_WARM_UP_S = 5
_SERVED_S = 12
_FILE_S = 300
_RADIUS_M = 5.0
_SPEED_M_PER_S = 0.5

Drive = list[tuple[Pose, dict[str, float] | None]]  # each pose, and perhaps a scan


def run() -> Results:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "site"), templates.room((20, 15), (8, 6), 12))
        helpers.import_simulated(site, helpers.radio_for(site.layout))
        for scan_s in (FAST_SCAN_S, PLAIN_SCAN_S):
            drive = _drive(site, scan_s)
            robot = f"A robot with {_RATE_HZ} poses a second, {scan_s} s a scan"
            start = drive[: _SERVED_S * _RATE_HZ]
            yield f"{robot}, a request for each pose", _served(site, start, batch=1)
            yield "The same, in batches as the ROS node sends", _served(site, start, _NODES_BATCH)
            speed = f"{_speed(site, drive):.0f} times real time"
            yield f"`track` on a file of that drive, {scan_s} s a scan", speed


def _drive(site: Site, scan_s: float) -> Drive:
    radio = helpers.radio_for(site.layout)
    wheels = Wheels()
    drive: Drive = []
    for step in range(_FILE_S * _RATE_HZ):
        angle = step / _RATE_HZ * _SPEED_M_PER_S / _RADIUS_M
        x = 10 + _RADIUS_M * math.cos(angle)
        y = 7.5 + _RADIUS_M * math.sin(angle)
        scan = None
        if step % round(scan_s * _RATE_HZ) == 0:
            levels = zip(site.layout.aps, radio.scans(x, y, 1)[0].tolist(), strict=True)
            scan = {ap: dbm for ap, dbm in levels if math.isfinite(dbm)}
        drive.append((wheels.roll_to(Pose(step / _RATE_HZ, x, y, angle + math.pi / 2)), scan))
    return drive


def _served(site: Site, drive: Drive, batch: int) -> str:
    def post(path: str, **content: object) -> None:
        headers = {"Authorization": f"Bearer {helpers.TOKEN}"}
        kept.request("POST", path, json.dumps({"wsta": "robot", **content}).encode(), headers)
        answer = kept.getresponse()
        reply = json.load(answer)
        assert answer.status == 200, reply
        assert "problem" not in reply, reply

    unsent = []
    waits_s = []
    busy_s = []
    with helpers.running("serve", helpers.with_known_tokens(site).path, "--port", 0) as server:
        kept = http.client.HTTPConnection(helpers.address_of(server).split("/")[2], timeout=10)
        process = psutil.Process(server.pid)
        began = time.monotonic()
        for pose, scan in drive:
            time.sleep(max(began + pose.time - time.monotonic(), 0))
            if scan is not None:
                post("/api/scans", scans=[scan])
            unsent.append(pose._asdict())
            if len(unsent) < batch:
                continue
            sent = time.perf_counter()
            post("/api/odometry", poses=unsent)
            unsent.clear()
            if pose.time >= _WARM_UP_S:
                waits_s.append(time.perf_counter() - sent)
                busy_s.append(sum(process.cpu_times()[:2]))
        kept.close()
    share = (busy_s[-1] - busy_s[0]) / (_SERVED_S - _WARM_UP_S)
    slow_ms = 1000 * np.percentile(waits_s, 99)
    return f"{share:.0%} of a core. Of the requests, 99% are answered within {slow_ms:.0f} ms."


def _speed(site: Site, drive: Drive) -> float:
    aps = list(site.layout.aps)
    scans = [[pose.time, *map(scan.get, aps)] for pose, scan in drive if scan is not None]
    walk = helpers.write(site.path / "walk.csv", csv_text([["time", *aps], *scans]))
    poses = helpers.write(site.path / "poses.csv", csv_text([Pose._fields, *dict(drive)]))
    locator = Locator(site)
    began = time.process_time()
    fixes = list(track_file(locator, walk, odometry=poses))
    assert fixes[-1].heading is not None
    return _FILE_S / (time.process_time() - began)
