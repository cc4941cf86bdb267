"""The demo: the real survey and live code against a simulated room."""

import math
import queue
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from qaknn.cli.output import describe, note, print_json
from qaknn.cli.views.live import live_view
from qaknn.cli.views.room_map import Mark
from qaknn.cli.views.terminal import results
from qaknn.core.errors import LinkError
from qaknn.core.fix import Fix
from qaknn.core.names import counted
from qaknn.core.scan import Scan
from qaknn.live.client import connect
from qaknn.live.follower import Follower
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.robot import Robot
from qaknn.simulation.room import Carrier, SimulatedRoom
from qaknn.simulation.tags import DRAGGED, SimulatedHouse
from qaknn.store.locator import Locator
from qaknn.tracking.tracker import FixTracker

_Show = Callable[[RenderableType, list[str], dict[str, Any]], None]

BANNER = "SIMULATED: the real WSTA firmware, on loopback, against a made-up radio. No hardware."
_COMPARED = "quartile-centroid"
_SURVEY_SHARE = 0.6  # of the walk's time
_SCANS_PER_RP = 50  # for the page: five windows, so that an RP can win several of QA-kNN's votes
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


@dataclass(frozen=True)
class _Step:
    """One moment of the walk."""

    x: float
    y: float
    captured: int  # RPs
    scan: Scan
    fix: Fix
    rival: Fix | None  # QA-kNN has nothing to say before the first capture

    def error_m(self, fix: Fix) -> float:
        return math.hypot((fix.x or 0) - self.x, (fix.y or 0) - self.y)

    def lines(self, rps: int) -> list[str]:
        return [
            f"{self.captured} of {rps} RPs captured",
            f"true x {self.x:.2f}  y {self.y:.2f}",
            *(
                f"{fix.method} {describe(fix)}  off by {self.error_m(fix):.2f} m"
                for fix in (self.fix, self.rival)
                if fix
            ),
        ]

    def marks(self) -> list[Mark]:
        true = Mark(self.x, self.y, "X", "bold", "true")
        if self.rival is None:
            return [true]
        return [Mark(self.rival.x or 0, self.rival.y or 0, "Q", "magenta", "QA-kNN"), true]

    def as_dict(self) -> dict[str, Any]:
        return self.fix.as_dict() | {
            "true_x": self.x,
            "true_y": self.y,
            "error_m": round(self.error_m(self.fix), 3),
            "captured_rps": self.captured,
            "simulated": True,
            "qa_knn": self.rival.as_dict() if self.rival else None,
        }


def run_demo(room: SimulatedRoom, seconds: float, as_json: bool) -> None:
    note(BANNER)
    note("The dot starts from the APs' positions alone, and sharpens as the RPs are captured.")
    unsurveyed = Locator(room.site)
    with room.wsta() as carrier:
        steps = list(_follow(room, carrier, seconds, as_json))
    note("The same simulated walk, followed again from its start:")
    note(f"  With no survey, {_replayed(unsurveyed, steps)}")
    if captured := len(room.site.snapshot().survey.places):
        for method in (unsurveyed.name, _COMPARED):
            note(
                f"  With {counted(captured, 'RP')}, {_replayed(Locator(room.site, method), steps)}"
            )


def _replayed(locator: Locator, steps: list[_Step]) -> str:
    tracker = locator.tracker()
    fixes = [(step, fix) for step in steps if (fix := _placed(tracker.update(step.scan)))]
    error_m = fmean(step.error_m(fix) for step, fix in fixes)
    radii_m = [fix.radius_m for _, fix in fixes if fix.radius_m]
    circle = f", in a circle of radius {fmean(radii_m):.2f} m" if radii_m else ""
    return f"{locator.name} is off by {error_m:.2f} m on average{circle}."


def serve_demo(
    room: SimulatedRoom, port: int, share: bool, survey_s: float | None, has_robot: bool
) -> None:
    """With no `survey_s`, the survey is left to the user."""
    from qaknn.cli.views.links import show_links
    from qaknn.web.server import Server

    note(BANNER)
    server = Server(None, None, port, share)
    if not room.site.layout.zones:
        room.site.edit({"zones": _ZONES})
    name = "robot" if has_robot else "wsta"
    with room.wsta(name) as carrier, SiteHub(room.site, serving=True) as hub, ExitStack() as stack:
        carrier.x, carrier.y = _ROUTE[4, 1:].tolist()
        if survey_s is not None:
            note("The dot starts with no survey, and sharpens as a second WSTA captures the RPs.")
            stack.enter_context(room.background_survey(survey_s, hub.refresh, _SCANS_PER_RP))
        if has_robot:
            note("The robot finds its heading as it drives. Drag the cross to carry it off.")
            stack.enter_context(Robot(room, carrier).driving(hub, name))
        server.run(hub, carrier, on_start=lambda: show_links(server))


def serve_tags(house: SimulatedHouse, port: int, share: bool) -> None:
    from qaknn.cli.views.links import show_links
    from qaknn.web.server import Server

    server = Server(None, None, port, share)
    note("SIMULATED: receivers and tags in a house, with a made-up radio. No hardware.")
    note(f"Drag the cross to carry the {DRAGGED}, and open Tags to name another device.")
    with SiteHub(house.site, serving=True) as hub, house.heard_by(hub):
        server.run(hub, house.carrier, on_start=lambda: show_links(server))


def _follow(
    room: SimulatedRoom, carrier: Carrier, seconds: float, as_json: bool
) -> Iterator[_Step]:
    arrivals: queue.Queue[tuple[Fix, Scan | None, Locator]] = queue.Queue()
    locator = Locator(room.site)
    rival: FixTracker | None = None

    def refit() -> None:
        nonlocal locator, rival
        locator = Locator(room.site)
        follower.use(locator)
        rival = Locator(room.site, _COMPARED).tracker(rival)

    def arrive(fix: Fix, scan: Scan | None) -> None:
        arrivals.put((fix, scan, locator))

    follower = Follower(connect(room.site), locator, arrive)
    _move(carrier, 0)
    survey = room.background_survey(_SURVEY_SHARE * seconds, refit)
    with follower, survey, showing(BANNER, as_json) as show:
        start = time.monotonic()
        while (share := (time.monotonic() - start) / seconds) < 1:
            fix, scan, used = arrivals.get(timeout=20)
            if scan is None:
                raise LinkError(f"The simulated WSTA was lost: {follower.sighting().trouble}")
            other = rival.update(scan) if rival else None
            captured = len(used.snapshot.survey.places)
            step = _Step(carrier.x, carrier.y, captured, scan, fix, _placed(other))
            _move(carrier, share)
            if not _placed(fix):
                continue
            yield step
            view = live_view(used.layout, [follower.sighting()], step.marks())
            show(view, step.lines(len(used.layout.rps)), step.as_dict())


@contextmanager
def showing(banner: str, as_json: bool) -> Iterator[_Show]:
    """Each step is drawn on a terminal, and is otherwise a line of text or of JSON."""
    console = results()
    screen = Live(console=console) if console.is_terminal and not as_json else None

    def show(view: RenderableType, lines: list[str], content: dict[str, Any]) -> None:
        if screen:
            screen.update(Group(Text(banner, "yellow"), view, *map(Text, lines)))
        elif as_json:
            print_json(content)
        else:
            print(" | ".join(lines))

    with screen or nullcontext():
        yield show


def _placed(fix: Fix | None) -> Fix | None:
    return fix if fix and fix.x is not None else None


def _move(carrier: Carrier, share: float) -> None:
    times, xs, ys = _ROUTE.T
    carrier.x, carrier.y = (round(float(np.interp(share, times, axis)), 4) for axis in (xs, ys))
