"""the history of 50 WSTAs for 30 days, each walking a tenth of the time among four zones"""

import http.client
import threading
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.core.templates import room
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.radio import SimulatedRadio
from qaknn.store.history import History
from qaknn.store.history_file import opened
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from qaknn.store.tokens import Keyring
from qaknn.tracking.pipeline import Pipeline
from qaknn.tracking.timeline import Timeline
from qaknn.web.server import Server
from tests import helpers
from tools.bench.crowd import crowded_site

_WSTAS = 50
_DAYS = 30
_DAY_S = 86_400
_SCAN_S = 0.2
_ROUNDS = 9  # of a rest and a walk. The file repeats these.
_REST_S = 180
_WALK_S = 20
_SAMPLE_S = _ROUNDS * (_REST_S + _WALK_S)
_WALK_M_PER_S = 1.0
_WORK_S = 15
_ZONES = {
    f"zone {x} {y}": {"polygon": [[x, y], [x + 4, y], [x + 4, y + 3], [x, y + 3]]}
    for x in (0, 4)
    for y in (0, 3)
}


def run() -> None:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "site"), {**room((8, 6), (6, 5), 6), "zones": _ZONES})
        radio = helpers.radio_for(site.layout)
        helpers.import_simulated(site, radio, 60)
        start = time.time() - _DAYS * _DAY_S
        scans = _scans(site, radio, start)
        _sample(Locator(site, "quartile-majority"), scans)
        timeline, fix_s = _sample(Locator(site), scans)
        _fill(History(site), timeline)
        _ask(site, start)
    _work(fix_s)


def _scans(site: Site, radio: SimulatedRadio, start: float) -> list[Scan]:
    rng = np.random.default_rng(0)
    here, goal = rng.uniform((0, 0), (8, 6), (2, 2))
    scans = []
    for second in np.arange(0, _SAMPLE_S, _SCAN_S).tolist():
        if second % (_REST_S + _WALK_S) >= _REST_S:
            while (distance_m := np.linalg.norm(goal - here)) < _WALK_M_PER_S * _SCAN_S:
                goal = rng.uniform((0, 0), (8, 6))
            here = here + _WALK_M_PER_S * _SCAN_S * (goal - here) / distance_m
        levels = radio.scans(here[0], here[1], 1)[0].tolist()
        scans.append(Scan(start + second, dict(zip(site.layout.aps, levels, strict=True))))
    return scans


def _sample(locator: Locator, scans: list[Scan]) -> tuple[Timeline, float]:
    """A timeline that has taken the fixes, and the CPU seconds that it needed for each."""
    pipeline = Pipeline(locator)
    pipeline.add("")
    fixes = [replace(pipeline.feed(scan, scan.time)[0], belief=None) for scan in scans]
    began = time.thread_time()
    timeline = _timeline(fixes)
    fix_s = (time.thread_time() - began) / len(fixes)
    spans, _ = _timeline(fixes).changes()
    resting = sum((span.start - scans[0].time) % (_REST_S + _WALK_S) < _REST_S for span in spans)
    print(
        f"  {locator.name} makes {60 * resting / (_ROUNDS * _REST_S):.2f} spans a minute at rest, "
        f"and {60 * (len(spans) - resting) / (_ROUNDS * _WALK_S):.1f} on the move"
    )
    return timeline, fix_s


def _timeline(fixes: list[Fix]) -> Timeline:
    timeline = Timeline()
    for fix in fixes:
        timeline.take(fix)
    return timeline


def _fill(history: History, timeline: Timeline) -> None:
    """In the order of time, as a server would, since that decides how full the pages are."""
    history.write(*timeline.changes())
    cells = {"spans": "label, x_cm, y_cm, radius_cm", "visits": "label"}
    with opened(history.path, to_write=True) as db:
        db.execute("DELETE FROM wstas")
        db.executemany("INSERT INTO wstas VALUES (?, ?)", [(n + 1, f"w{n}") for n in range(_WSTAS)])
        for table, rest in cells.items():
            db.execute(f"CREATE TEMP TABLE sample_{table} AS SELECT * FROM {table}")
            db.execute(f"DELETE FROM {table}")
            db.executemany(
                f"INSERT INTO {table} SELECT id, start_ms + ?, length_ms, {rest} "
                f"FROM wstas CROSS JOIN sample_{table}",
                [[1000 * shift_s] for shift_s in range(0, _DAYS * _DAY_S, _SAMPLE_S)],
            )
        spans, visits = (db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in cells)
    print(
        f"  {spans:,} spans and {visits:,} visits take {history.path.stat().st_size / 1e6:.0f} MB"
    )


def _ask(site: Site, start: float) -> None:
    day = f"from={start + 9 * _DAY_S}&to={start + 10 * _DAY_S}"
    month = f"from={start}&to={start + _DAYS * _DAY_S}"
    questions = [
        ("the place of every WSTA at a time", f"at?time={start + 9.5 * _DAY_S}", 9),
        ("a day's trail of one", f"trail?{day}&wsta=w7", 9),
        ("a month's visits of one", f"visits?{month}&wsta=w7", 5),
        ("a day's trail of all", f"trail?{day}", 1),
        ("a month's visits of all", f"visits?{month}", 1),
    ]
    headers = {"Authorization": f"Bearer {Keyring(site).current().serve}"}
    with SiteHub(site, serving=True) as hub:
        server = Server(site, None, 0, share=False)
        thread = threading.Thread(target=server.run, args=[hub])
        thread.start()
        connection = http.client.HTTPConnection(server.addresses()[0].removeprefix("http://"))

        def seconds_for(query: str) -> float:
            began = time.perf_counter()
            connection.request("GET", f"/api/history/{query}", headers=headers)
            answer = connection.getresponse()
            content = answer.read()
            assert answer.status == 200 and b"zone " in content, content
            return time.perf_counter() - began

        try:
            for question, query, times in questions:
                before_s = time.process_time()
                wall_ms = 1000 * median(seconds_for(query) for _ in range(times))
                cpu_ms = 1000 * (time.process_time() - before_s) / times
                print(f"  {question} takes {wall_ms:,.0f} ms, and {cpu_ms:,.0f} ms of CPU")
        finally:
            connection.close()
            server.stop()
            thread.join()


def _work(fix_s: float) -> None:
    """The writer's thread and the timeline, beside the rest of a hub that follows a crowd."""
    fixes: list[float | None] = []

    def cpu_s() -> np.ndarray:
        (writer,) = (each.native_id for each in threading.enumerate() if each.name == "history")
        (used,) = (each for each in psutil.Process().threads() if each.id == writer)
        keeping_s = used.user_time + used.system_time + fix_s * len(fixes)
        return np.array([keeping_s, time.process_time()])

    with crowded_site() as site, SiteHub(site) as hub, hub.historian.keeping():
        hub.listeners.append(lambda fix, scan: fixes.append(fix.time))
        time.sleep(3)
        before = cpu_s()
        time.sleep(_WORK_S)
        keeping_s, all_s = cpu_s() - before
    print(f"  keeping adds {keeping_s / (all_s - keeping_s):.1%} to the work of following 50 WSTAs")
