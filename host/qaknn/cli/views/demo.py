"""The demo: the real survey and live code against a simulated room."""

import math
import queue
import time
from contextlib import closing, nullcontext
from statistics import fmean

import numpy as np
from rich.console import Group
from rich.live import Live
from rich.text import Text

from qaknn.cli.output import describe, note, print_json
from qaknn.cli.views.live import live_view
from qaknn.cli.views.room_map import Mark
from qaknn.cli.views.survey import capture_with_bar
from qaknn.cli.views.terminal import notes, results
from qaknn.core.errors import LinkError
from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.engine.follower import Follower
from qaknn.engine.hub import Hub
from qaknn.engine.locator import Locator
from qaknn.simulation.room import FAST_SCAN_S, Carrier, SimulatedRoom
from qaknn.sources.connection import connect

BANNER = "SIMULATED: the real WSTA firmware, on loopback, against a made-up radio. No hardware."
_COMPARED = "quartile-centroid"
_SURVEY_SCANS = 30
_WEB_SURVEY_SCANS = 10  # someone is waiting for each
_ZONES = {
    "desk": {"polygon": [[0, 1.78], [1.75, 1.78], [1.75, 3.56], [0, 3.56]]},
    "sofa": {"polygon": [[1.75, 1.78], [3.5, 1.78], [3.5, 3.56], [1.75, 3.56]]},
    "entrance": {"polygon": [[0, 0], [3.5, 0], [3.5, 1.78], [0, 1.78]]},
}
# (share of the walk's time, x, y): a rest on an RP, a round between the RPs, a rest on another.
_ROUTE = np.array(
    [
        (0.00, 0.4375, 0.445),
        (0.12, 0.4375, 0.445),
        (0.32, 2.7, 0.9),
        (0.40, 2.7, 0.9),
        (0.58, 2.6, 2.7),
        (0.74, 0.9, 2.7),
        (0.84, 1.3125, 1.335),
        (1.00, 1.3125, 1.335),
    ]
)


def run_demo(room: SimulatedRoom, seconds: float, as_json: bool) -> None:
    note(BANNER)
    with room.wsta() as carrier:
        survey_room(room, carrier)
        errors_m = _follow(room, carrier, seconds, as_json)
    means = ", ".join(f"{name} {fmean(errors):.2f} m" for name, errors in errors_m.items())
    note(f"Mean error on this simulated walk: {means}.")


def serve_demo(room: SimulatedRoom, port: int, share: bool, empty: bool) -> None:
    from qaknn.cli.views.links import show_links
    from qaknn.web.server import Server

    note(BANNER)
    server = Server(None, port, share)
    room.site.edit({"zones": _ZONES, "locating": {"scans_per_capture": _WEB_SURVEY_SCANS}})
    with room.wsta() as carrier:
        if not empty:
            survey_room(room, carrier)
        carrier.x, carrier.y = _ROUTE[4, 1:].tolist()
        with Hub(room.site) as hub:
            show_links(server)
            server.run(hub, carrier)


def survey_room(room: SimulatedRoom, carrier: Carrier) -> None:
    note("Surveying the QA-kNN paper's room, with scans sped up.")
    carrier.scan_s = 0
    console = notes()
    with closing(connect(room.site)) as source:
        for name, rp in room.site.layout.rps.items():
            carrier.x = rp.x
            carrier.y = rp.y
            capture_with_bar(console, room.site, source, name, _SURVEY_SCANS)
    carrier.scan_s = FAST_SCAN_S


def _follow(
    room: SimulatedRoom, carrier: Carrier, seconds: float, as_json: bool
) -> dict[str, list[float]]:
    locator = Locator(room.site)
    rival = Locator(room.site, _COMPARED).tracker()
    errors_m: dict[str, list[float]] = {locator.name: [], _COMPARED: []}
    arrivals: queue.Queue[tuple[Fix, Scan | None]] = queue.Queue()
    console = results()
    screen = Live(console=console) if console.is_terminal and not as_json else None
    follower = Follower(connect(room.site), locator, lambda *arrival: arrivals.put(arrival))
    start = time.monotonic()
    _move(carrier, 0)
    with follower, screen or nullcontext():
        while (share := (time.monotonic() - start) / seconds) < 1:
            fix, scan = arrivals.get(timeout=20)
            if scan is None:
                raise LinkError(f"The simulated WSTA was lost: {follower.sighting().trouble}")
            true = (carrier.x, carrier.y)
            other = rival.update(scan)
            _move(carrier, share)
            if fix.x is None or fix.y is None or other.x is None or other.y is None:
                continue
            error_m = math.dist(true, (fix.x, fix.y))
            other_error_m = math.dist(true, (other.x, other.y))
            errors_m[locator.name].append(error_m)
            errors_m[_COMPARED].append(other_error_m)
            lines = [
                f"true x {true[0]:.2f}  y {true[1]:.2f}",
                f"{fix.method} {describe(fix)}  off by {error_m:.2f} m",
                f"{other.method} {describe(other)}  off by {other_error_m:.2f} m",
            ]
            if screen:
                marks = [
                    Mark(other.x, other.y, "Q", "magenta", "QA-kNN"),
                    Mark(*true, "X", "bold", "true"),
                ]
                view = live_view(locator.layout, [follower.sighting()], marks)
                screen.update(Group(Text(BANNER, "yellow"), view, *map(Text, lines)))
            elif as_json:
                truth = {"true_x": true[0], "true_y": true[1], "error_m": round(error_m, 3)}
                print_json(fix.as_dict() | truth | {"simulated": True, "qa_knn": other.as_dict()})
            else:
                print(" | ".join(lines))
    return errors_m


def _move(carrier: Carrier, share: float) -> None:
    times, xs, ys = _ROUTE.T
    carrier.x, carrier.y = (round(float(np.interp(share, times, axis)), 4) for axis in (xs, ys))
