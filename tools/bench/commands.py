"""CPU seconds of each command and library call, in a small site and in one ten times larger"""

import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE, STDOUT
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import qaknn
from qaknn.boards.embedding import make_table
from qaknn.core import templates
from qaknn.core.scan import Scans
from qaknn.live.client import connect
from qaknn.live.survey import capture
from qaknn.simulation.room import SimulatedRoom
from tests.helpers import QAKNN
from tools.bench.timing import Results

_GRIDS = (20, 10), (50, 40)  # of RPs, a metre apart. The walk has a scan for each.
HEADING = ("Work", *(f"{columns * rows:,} RPs" for columns, rows in _GRIDS))
_APS = 12
_SCANS = 10
_CAPTURES = 5

_Timings = Iterator[tuple[str, float]]


def run() -> Results:
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        sites = _timings(Path(small), _GRIDS[0]), _timings(Path(large), _GRIDS[1])
        for (name, small_s), (_, large_s) in zip(*sites, strict=True):
            yield name, f"{small_s:.2f}", f"{large_s:.2f}"


def _timings(folder: Path, grid: tuple[int, int]) -> _Timings:
    size = f"{grid[0]}x{grid[1]}"
    room = SimulatedRoom(folder / "site", changes=templates.room(grid, grid, _APS))
    site = room.site.path
    survey, scans, walk = _files(folder, room)
    yield "`init`", _command_s("init", folder / "blank", "--room", size, "--grid", size)
    yield "`import`", _command_s("import", folder / "imported", survey)
    qaknn.import_survey(site, survey)
    yield "`export`", _command_s("export", site, folder / "exported")
    yield "`locate`, with its fit", _command_s("locate", site, scans)
    yield "`locate` again", _command_s("locate", site, scans)
    yield "`track`", _command_s("track", site, walk)
    yield "`edit`", _command_s("edit", site, "rename", "rp", "RP1", "door")
    yield "`undo`", _command_s("undo", site)
    yield "`path-loss`", _command_s("path-loss", site)
    yield "`simulate`", _command_s("simulate", "--layout", site, "--repeats", 1)
    with room.wsta(scan_s=0):
        yield "`live`, to its first fix", _command_s("live", site, "--count", 1)
        yield "`survey` of one RP", _command_s("survey", site, "--redo", "RP1", "--yes")
        with connect(room.site) as source:
            room.site.snapshot()
            captures_s = _call_s(
                lambda: [list(capture(room.site, source, "RP2")) for _ in range(_CAPTURES)]
            )
        yield "Each further capture", captures_s / _CAPTURES
    yield "`serve`, to its address", _start_s("serve", site, "--port", 0)
    yield from _library(room)


def _library(room: SimulatedRoom) -> _Timings:
    site = qaknn.Site(room.site.path)
    yield "`Site.survey`", _call_s(site.survey)
    locator = qaknn.Locator(site)
    aps = tuple(site.layout.aps)
    window = Scans(aps, room.radio.scans(3.2, 4.1, _SCANS), np.arange(_SCANS))
    yield (
        "100 calls of `Locator.locate`",
        _call_s(lambda: [locator.locate(window) for _ in range(100)]),
    )
    yield "`embed`'s table", _call_s(lambda: make_table(site, None, None))


def _files(folder: Path, room: SimulatedRoom) -> list[Path]:
    """A survey, one point of it, and a walk past every RP."""
    layout = room.site.layout
    aps = ",".join(layout.aps)
    survey = [f"point,x,y,{aps}"]
    walk = [f"time,{aps}"]
    for second, (name, rp) in enumerate(layout.rps.items()):
        scans = room.radio.scans(rp.x, rp.y, _SCANS + 1).tolist()
        first, *others = (",".join(f"{level:.0f}" for level in scan) for scan in scans)
        walk.append(f"{second},{first}")
        survey += [f"{name},{rp.x},{rp.y},{row}" for row in others]
    texts = {"survey": survey, "scans": survey[: _SCANS + 1], "walk": walk}
    for name, lines in texts.items():
        (folder / f"{name}.csv").write_text("\n".join(lines).replace("nan", "") + "\n")
    return [folder / f"{name}.csv" for name in texts]


def _call_s(job: Callable[[], object]) -> float:
    start = time.thread_time()  # the simulated WSTA has a thread of its own
    job()
    return time.thread_time() - start


def _command(arguments: tuple[object, ...]) -> list[str]:
    return [*QAKNN, *map(str, arguments)]


def _command_s(*arguments: object) -> float:
    def children_s() -> float:
        times = psutil.Process().cpu_times()
        return times.children_user + times.children_system

    start = children_s()
    done = subprocess.run(_command(arguments), capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return children_s() - start


def _start_s(*arguments: object) -> float:
    """Until it prints an address."""
    with psutil.Popen(_command(arguments), stdout=PIPE, stderr=STDOUT) as server:
        try:
            assert any(b"http://" in line for line in server.stdout)
            times = server.cpu_times()
        finally:
            server.terminate()
    return times.user + times.system
