"""the history of 50 WSTAs for 30 days, each walking a tenth of the time among four zones"""

import http.client
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.core.scan import DAY_S, Scan
from qaknn.core.templates import room
from qaknn.simulation.radio import SimulatedRadio
from qaknn.store.history import History
from qaknn.store.history_file import opened
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from qaknn.store.tokens import Keyring
from qaknn.tracking.pipeline import Pipeline
from qaknn.tracking.timeline import Timeline
from tests import helpers
from tools.bench.timing import Results

_WSTAS = 50
_DAYS = 30
_SCAN_S = 0.2
_ROUNDS = 9  # of a rest and a walk. The file repeats these.
_REST_S = 180
_WALK_S = 20
_SAMPLE_S = _ROUNDS * (_REST_S + _WALK_S)
_WALK_M_PER_S = 1.0
_ZONES = {
    f"zone {x} {y}": {"polygon": [[x, y], [x + 4, y], [x + 4, y + 3], [x, y + 3]]}
    for x in (0, 4)
    for y in (0, 3)
}


def run() -> Results:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "site"), {**room((8, 6), (6, 5), 6), "zones": _ZONES})
        radio = helpers.radio_for(site.layout)
        helpers.import_simulated(site, radio, 60)
        start = time.time() - _DAYS * DAY_S
        scans = _scans(site, radio, start)
        history = History(site)
        _fill(history, _timeline(Locator(site), scans))
        yield (
            f"The history of {_WSTAS} WSTAs for {_DAYS} days, each walking a tenth of the time",
            f"{history.path.stat().st_size / 1e6:.0f} MB",
        )
        yield from _ask(site, start)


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


def _timeline(locator: Locator, scans: list[Scan]) -> Timeline:
    pipeline = Pipeline(locator)
    pipeline.add("")
    timeline = Timeline()
    for scan in scans:
        timeline.take(pipeline.feed(scan, scan.time)[0])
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
                [[1000 * shift_s] for shift_s in range(0, _DAYS * DAY_S, _SAMPLE_S)],
            )


def _ask(site: Site, start: float) -> Results:
    day = f"from={start + 9 * DAY_S}&to={start + 10 * DAY_S}"
    month = f"from={start}&to={start + _DAYS * DAY_S}"
    questions = [
        ("Asking it where every WSTA was at one time", f"at?time={start + 9.5 * DAY_S}", 9),
        ("Asking for a day's trail of one WSTA", f"trail?{day}&wsta=w7", 9),
        ("Asking for a month's visits of one WSTA", f"visits?{month}&wsta=w7", 5),
        ("Asking for a month's visits of all", f"visits?{month}", 1),
    ]
    headers = {"Authorization": f"Bearer {Keyring(site).current().serve}"}
    with helpers.running("serve", site.path, "--port", 0) as server:
        connection = http.client.HTTPConnection(helpers.address_of(server).split("/")[2])

        def seconds_for(query: str) -> float:
            began = time.perf_counter()
            connection.request("GET", f"/api/history/{query}", headers=headers)
            answer = connection.getresponse()
            content = answer.read()
            assert answer.status == 200 and b"zone " in content, content
            return time.perf_counter() - began

        try:
            for question, query, times in questions:
                taken_s = median(seconds_for(query) for _ in range(times))
                yield question, f"{1000 * taken_s:,.0f} ms"
        finally:
            connection.close()
