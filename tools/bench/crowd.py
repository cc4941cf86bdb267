"""one core following 50 simulated WSTAs over HTTP, each making five scans a second"""

import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.synchronize import Event
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from qaknn.live.site_hub import SiteHub
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.site import Site
from tests import helpers
from tools.bench.timing import Results

_WSTAS = 50
_SCAN_S = 0.2
_SECONDS = int(os.environ.get("BENCH_SECONDS", "15"))


def run() -> Results:
    with crowded_site() as site:
        yield "Following 50 WSTAs, each with five scans a second", _followed(site)


@contextmanager
def crowded_site() -> Iterator[Site]:
    spawn = multiprocessing.get_context("spawn")
    ready = spawn.Event()
    done = spawn.Event()
    with TemporaryDirectory() as scratch:
        boards = spawn.Process(target=_boards, args=(Path(scratch), ready, done), daemon=True)
        boards.start()
        ready.wait(120)
        try:
            yield Site(Path(scratch, "site"))
        finally:
            done.set()
            boards.join()


def _boards(scratch: Path, ready: Event, done: Event) -> None:
    """In a process of their own, so that their work is not counted."""
    room = SimulatedRoom(scratch / "site")
    helpers.import_simulated(room.site, room.radio)
    with ExitStack() as stack:
        for number in range(_WSTAS):
            stack.enter_context(room.wsta(f"wsta{number}", _SCAN_S))
        ready.set()
        done.wait()


def _followed(site: Site) -> str:
    process = psutil.Process()
    fixes = Counter[str | None]()
    if hasattr(process, "cpu_affinity"):  # macOS cannot pin a process
        process.cpu_affinity(process.cpu_affinity()[:1])
    hub = SiteHub(site)
    with hub.listening(lambda fix, scan: fixes.update([fix.wsta] if scan else [])), hub:
        time.sleep(5)
        before = fixes.copy()
        start = time.monotonic()
        busy_before_s = time.process_time()
        oldest_s = 0.0
        for _ in range(_SECONDS):
            time.sleep(1)
            oldest_s = max(oldest_s, *(sighting.age_s or 0 for sighting in hub.sightings()))
        seconds = time.monotonic() - start
        busy_s = time.process_time() - busy_before_s
        memory_mb = process.memory_info().rss / 1e6
        slowest = min(fixes[name] - before[name] for name in hub.wstas)
    return (
        f"{busy_s / seconds:.0%} of a core and {memory_mb:.0f} MB. The slowest got "
        f"{slowest * _SCAN_S / seconds:.0%} of its fixes, and none was older than {oldest_s:.2f} s."
    )
