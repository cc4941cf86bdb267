"""The page's ways to survey: at an RP, along a route, in a zone, or by correcting an answer."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from statistics import fmean
from typing import Annotated, Any, TypeVar

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import FloorName, Layout, Metres, Section
from qaknn.core.layout_changes import find
from qaknn.core.names import floor_named
from qaknn.core.routes import suggested_route
from qaknn.live.expected_error import expected_error
from qaknn.live.hub import Tap
from qaknn.live.session import CaptureSession
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import ZONE_S, GuidedCapture
from qaknn.live.walk import Walk
from qaknn.simulation.room import Carrier
from qaknn.sources.connection import remember
from qaknn.store.edits import Editor
from qaknn.web.capturing import ServedCapture
from qaknn.web.routing import action, get

Result = TypeVar("Result")
_Corners = Annotated[list[tuple[Metres, Metres]], Field(max_length=10_000)]

_FIT_WAIT_S = 0.3
_DEMO_PACE_M_PER_S = 0.7
_DEMO_STEP_S = 0.05


class Position(Section):
    x: Metres
    y: Metres
    floor: FloorName = None


class Surveying:
    """One capture, walk or change at a time. `carrier` is the demo's WSTA, which it moves."""

    def __init__(self, hub: SiteHub, editor: Editor, carrier: Carrier | None) -> None:
        self._hub = hub
        self._site = hub.site
        self._editor = editor
        self._carrier = carrier
        self._capture: ServedCapture | None = None  # the latest, as is the walk
        self._walk: Walk | None = None
        self._begun = 0  # captures and walks
        self._turn = threading.RLock()

    def routes(self) -> list[Route]:
        return [
            get("/page/expected-error", self._expected_error),
            Route("/page/route", self._suggestion),
            action("/page/capture", self._capture_rp),
            action("/page/capture-zone", self._capture_zone),
            action("/page/stop", self._stop_capture),
            action("/page/correct", self._correct),
            action("/page/walk/begin", self._begin_walk),
            action("/page/walk/corner", self._pass_corner),
            action("/page/walk/back", lambda: self._open_walk().back()),
            action("/page/walk/again", lambda: self._open_walk().again()),
            action("/page/walk/skip", lambda: self._open_walk().skip()),
            action("/page/walk/pause", lambda: self._open_walk().pause()),
            action("/page/walk/resume", lambda: self._open_walk().resume()),
            action("/page/walk/stop", self.close),
            action("/page/move", self._move),
        ]

    @property
    def _is_capturing(self) -> bool:
        return self._capture is not None and self._capture.running

    @property
    def _is_walking(self) -> bool:
        return self._walk is not None and not self._walk.is_closed

    @property
    def ended(self) -> int:
        """How many captures and walks have."""
        return self._begun - (self._is_capturing or self._is_walking)

    def status(self, snapshot: Callable[[], Snapshot]) -> dict[str, Any]:
        carrier = self._carrier
        return {
            "capture": self._capture.status(snapshot) if self._capture else None,
            "walk": _walk_status(self._walk, snapshot) if self._walk else None,
            "knows_pace": self._scan_s() is not None,
            "simulated": {"x": carrier.x, "y": carrier.y} if carrier else None,
        }

    def change(self, edit: Callable[[], Result]) -> Result:
        """Change the site, and have the hub take it in."""
        with self._idle():
            result = edit()
        self._refresh()
        return result

    def _refresh(self) -> None:
        """A large site takes seconds to fit, and the next tap need not wait for that."""
        # Python may abort if it exits while a daemon thread is inside scipy.
        fitting = threading.Thread(target=self._hub.refresh, name="refresh", daemon=False)
        fitting.start()
        fitting.join(_FIT_WAIT_S)

    @contextmanager
    def _idle(self) -> Iterator[None]:
        with self._turn:
            if self._is_capturing:
                raise SiteError("A capture is running. Let it finish, or stop it.")
            if self._is_walking:
                raise SiteError("A walk is under way. Finish it, or stop it.")
            yield

    def _scan_s(self) -> float | None:
        """Of the first WSTA that is scanning."""
        for sighting in self._hub.sightings():
            scans = sighting.recent_scans
            if len(scans) > 1:
                return (scans[-1].time - scans[0].time) / (len(scans) - 1)
        return None

    def _expected_error(self) -> dict[str, Any] | None:
        locator = self._hub.locator
        found = expected_error(locator, self._scan_s()) if locator else None
        return asdict(found) | {"sentence": found.sentence} if found else None

    def _suggestion(self, request: Request) -> Response:
        floor = floor_named(request.query_params.get("floor"))
        return JSONResponse(suggested_route(self._hub.layout, floor))

    def _wsta(self, spelling: str | None) -> str:
        name = self._hub.source(spelling).name
        remember(self._site, name)
        return name

    def _capture_rp(
        self, where: str | Position, wsta: str | None = None, redo: bool = False
    ) -> None:
        """`where` is an RP, or the place for a new one."""
        wsta = self._wsta(wsta)
        with self._idle():
            if isinstance(where, Position):
                name = self.change(lambda: self._editor.add_rp(where.x, where.y, where.floor))
            else:
                name = self._site.rp_named(where)
            if self._carrier:
                rp = self._site.layout.rps[name]
                _carry_to(self._carrier, rp.x, rp.y)
            self._serve(GuidedCapture.at_rp(self._site, wsta, name, redo=redo))

    def _capture_zone(self, zone: str, wsta: str | None = None, redo: bool = False) -> None:
        wsta = self._wsta(wsta)
        with self._idle():
            layout = self._site.layout
            zone = find("zone", zone, layout.zone_names())
            if self._carrier:
                _carry_into(self._carrier, layout, zone)
            self._serve(GuidedCapture.in_zone(self._site, wsta, zone, ZONE_S, redo))

    def _stop_capture(self) -> None:
        if self._capture:
            self._capture.stop()

    def _serve(self, guided: GuidedCapture) -> None:
        number = self._capture.number + 1 if self._capture else 1
        self._capture = ServedCapture(self._hub, guided, number)
        self._begun += 1

    def _correct(self, zone: str, wsta: str | None = None) -> None:
        """A tap says where the WSTA is now, and nothing of where it was. So the next scans count.

        They are as many as it makes in a few seconds, and replace no capture.
        """
        name = self._wsta(wsta)
        recent = {each.fix.wsta: each.recent_scans for each in self._hub.sightings()}.get(name)
        if not recent:
            raise SiteError(f"{name} is not scanning. Wait for a fix, and try again.")

        def begin() -> tuple[CaptureSession, int]:
            return CaptureSession.in_zone(self._site, zone, name, redo=None), 0

        with self._idle():
            self._serve(GuidedCapture(begin, scans=len(recent)))

    def _begin_walk(
        self, route: _Corners, floor: FloorName = None, wsta: str | None = None
    ) -> None:
        wsta = self._wsta(wsta)
        with self._idle():
            walk = Walk(self._site, Tap(self._hub, wsta), route, floor).__enter__()
            self._walk = walk
            self._begun += 1
        if self._carrier:
            threading.Thread(target=_carry_along, args=[self._carrier, walk], daemon=True).start()

    def _open_walk(self) -> Walk:
        """It stays open past its last corner, for a tap to be taken back."""
        if self._walk is None or self._walk.is_closed:
            raise SiteError("No walk is under way. Start one.")
        return self._walk

    def _pass_corner(self, index: int) -> None:
        """A tap names its corner, so that one that is sent twice does not also pass the next."""
        with self._turn:
            walk = self._open_walk()
            if index == walk.progress.next_corner:
                walk.corner()

    def close(self) -> None:
        """Store the walk, if one is under way."""
        with self._turn:
            if self._is_walking:
                self._open_walk().close()
                self._refresh()

    def _move(self, x: Metres, y: Metres) -> None:
        if not self._carrier:
            raise HTTPException(404, "Only the demo's WSTA can be moved from here.")
        left, bottom, right, top = self._site.layout.bounds()
        is_in_a_zone = self._capture and self._capture.running and self._capture.kind == "zone"
        with nullcontext() if is_in_a_zone else self._idle():
            _carry_to(self._carrier, min(max(x, left), right), min(max(y, bottom), top))


def _walk_status(walk: Walk, snapshot: Callable[[], Snapshot]) -> dict[str, Any]:
    return asdict(walk.progress) | {
        "name": walk.name,
        "route": walk.route,
        "floor": walk.floor,
        "running": not walk.is_closed,
        "stored": walk.name in snapshot().captures_by_walk,
    }


# The demo's WSTA goes wherever the survey says that it is.


def _carry_to(carrier: Carrier, x: float, y: float) -> None:
    carrier.x = x
    carrier.y = y


def _carry_into(carrier: Carrier, layout: Layout, zone: str) -> None:
    """A zone that is only a name is wherever the user has put the WSTA."""
    polygon = next((each.polygon for name, each in layout.outlines() if name == zone), None)
    if polygon:
        _carry_to(carrier, fmean(x for x, _ in polygon), fmean(y for _, y in polygon))


def _carry_along(carrier: Carrier, walk: Walk) -> None:
    """It sets off at each tap, and waits at the next corner."""
    before = time.monotonic()
    while not walk.is_closed:
        progress = walk.progress
        now = time.monotonic()
        step_m = 0 if progress.paused else _DEMO_PACE_M_PER_S * (now - before)
        before = now
        x, y = walk.route[min(progress.next_corner, progress.corners - 1)]
        apart_m = math.hypot(x - carrier.x, y - carrier.y)
        share = step_m / apart_m if progress.moving and apart_m > step_m else 1
        _carry_to(carrier, carrier.x + share * (x - carrier.x), carrier.y + share * (y - carrier.y))
        time.sleep(_DEMO_STEP_S)
