"""The page's ways to survey: at an RP, along a route, in a zone, or by correcting an answer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import FloorName, Metres, Section
from qaknn.core.layout_changes import find
from qaknn.core.names import floor_named
from qaknn.core.routes import suggested_route
from qaknn.core.scan import Scan
from qaknn.live.expected_error import outlook
from qaknn.live.hub import Hub
from qaknn.live.surveyor import save_correction
from qaknn.simulation.room import Carrier
from qaknn.sources.connection import remember
from qaknn.sources.source import Scanner
from qaknn.store.edits import Editor
from qaknn.web.capturing import Capturer
from qaknn.web.demo import carry_along, carry_into, carry_to
from qaknn.web.long_work import slow_get
from qaknn.web.routing import post
from qaknn.web.walking import Walker

Result = TypeVar("Result")


class Spot(Section):
    x: Metres
    y: Metres
    floor: FloorName = None


class CaptureOrder(Section):
    where: str | Spot  # an RP, or the place for a new one
    wsta: str | None = None
    redo: bool = False


class Whereabouts(Section):
    zone: str
    wsta: str | None = None


class ZoneOrder(Whereabouts):
    redo: bool = False


class WalkOrder(Section):
    route: Annotated[list[tuple[Metres, Metres]], Field(max_length=10_000)]
    floor: FloorName = None
    wsta: str | None = None


class Tap(Section):
    index: int  # of the corner


class Surveying:
    """One capture, walk or change at a time. `carrier` is the demo's WSTA, which it moves."""

    def __init__(self, hub: Hub, editor: Editor, carrier: Carrier | None) -> None:
        self._hub = hub
        self._site = hub.site
        self._editor = editor
        self._carrier = carrier
        self._capturer = Capturer(hub)
        self._walker = Walker(hub)
        self._corrected: dict[Path, tuple[Scan, ...]] = {}  # the scans of each correction
        self._turn = threading.RLock()

    def close(self) -> None:
        """Store a walk that is still under way."""
        self._walker.stop()

    def routes(self) -> list[Route]:
        walker = self._walker
        return [
            slow_get("/page/outlook", self._outlook),
            Route("/page/route", self._suggestion),
            post("/page/capture", CaptureOrder, self._capture),
            post("/page/capture-zone", ZoneOrder, self._capture_zone),
            post("/page/stop", Section, lambda _: self._capturer.stop()),
            post("/page/correct", Whereabouts, self._correct),
            post("/page/walk/begin", WalkOrder, self._begin_walk),
            post("/page/walk/corner", Tap, lambda tap: walker.corner(tap.index)),
            post("/page/walk/back", Section, lambda _: walker.walk.back()),
            post("/page/walk/again", Section, lambda _: walker.walk.again()),
            post("/page/walk/skip", Section, lambda _: walker.walk.skip()),
            post("/page/walk/pause", Section, lambda _: walker.walk.pause()),
            post("/page/walk/resume", Section, lambda _: walker.walk.resume()),
            post("/page/walk/stop", Section, lambda _: walker.stop()),
            post("/page/move", Spot, self._move),
        ]

    @property
    def ended(self) -> int:
        """How many captures and walks have."""
        return self._capturer.ended + self._walker.ended

    def status(self, snapshot: Callable[[], Snapshot]) -> dict[str, Any]:
        attempt = self._capturer.latest  # first, so that its end never shows before its scans do
        carrier = self._carrier
        return {
            "capture": attempt.status(snapshot()) if attempt else None,
            "walk": self._walker.status(snapshot()),
            "knows_pace": self._scan_s() is not None,
            "simulated": {"x": carrier.x, "y": carrier.y} if carrier else None,
        }

    def change(self, action: Callable[[], Result]) -> Result:
        """Change the site, and have the hub take it in."""
        with self._idle():
            result = action()
        self._hub.refresh()
        return result

    @contextmanager
    def _idle(self) -> Iterator[None]:
        with self._turn:
            if self._capturer.running:
                raise SiteError("A capture is running. Let it finish, or stop it.")
            if self._walker.running:
                raise SiteError("A walk is under way. Finish it, or stop it.")
            yield

    def _scan_s(self) -> float | None:
        """Of the first WSTA that is scanning."""
        for sighting in self._hub.sightings():
            scans = sighting.recent_scans
            if len(scans) > 1:
                return (scans[-1].time - scans[0].time) / (len(scans) - 1)
        return None

    def _outlook(self) -> dict[str, Any] | None:
        locator = self._hub.locator
        found = outlook(locator, self._scan_s()) if locator else None
        return asdict(found) | {"sentence": found.sentence} if found else None

    def _suggestion(self, request: Request) -> Response:
        floor = floor_named(request.query_params.get("floor"))
        return JSONResponse(suggested_route(self._hub.layout, floor))

    def _source(self, wsta: str | None) -> Scanner:
        source = self._hub.source(wsta)
        remember(self._site, source.name)
        return source

    def _capture(self, order: CaptureOrder) -> None:
        source = self._source(order.wsta)
        where = order.where
        with self._idle():
            if isinstance(where, Spot):
                name = self.change(lambda: self._editor.add_rp(where.x, where.y, where.floor))
            else:
                name = self._site.rp_named(where)
            if self._carrier:
                rp = self._site.layout.rps[name]
                carry_to(self._carrier, rp.x, rp.y)
            self._capturer.start_at_rp(source, name, order.redo)

    def _capture_zone(self, order: ZoneOrder) -> None:
        source = self._source(order.wsta)
        with self._idle():
            layout = self._site.layout
            zone = find("zone", order.zone, layout.zone_names())
            if self._carrier:
                carry_into(self._carrier, layout, zone)
            self._capturer.start_in_zone(source, zone, order.redo)

    def _correct(self, truth: Whereabouts) -> None:
        wsta = self._source(truth.wsta).name
        self.change(lambda: self._save_recent_scans(wsta, truth.zone))

    def _save_recent_scans(self, wsta: str, zone: str) -> None:
        """No scan is stored twice or for two rooms, unless its correction was undone."""
        sightings = (each for each in self._hub.sightings() if each.fix.wsta == wsta)
        recent = next((each.recent_scans for each in sightings), ())
        stored = [
            scan for path, scans in self._corrected.items() if path.exists() for scan in scans
        ]
        fresh = tuple(scan for scan in recent if scan not in stored)
        if recent and not fresh:
            raise SiteError("Those scans are stored already. If the room was wrong, undo that.")
        self._corrected[save_correction(self._site, zone, wsta, fresh)] = fresh

    def _begin_walk(self, order: WalkOrder) -> None:
        source = self._source(order.wsta)
        with self._idle():
            walk = self._walker.start(source, order.route, order.floor)
        if self._carrier:
            arguments = self._carrier, walk, lambda: self._walker.is_running(walk)
            threading.Thread(target=carry_along, args=arguments, daemon=True).start()

    def _move(self, spot: Spot) -> None:
        if not self._carrier:
            raise HTTPException(404, "Only the demo's WSTA can be moved from here.")
        left, bottom, right, top = self._site.layout.bounds()
        with nullcontext() if self._capturer.is_in_a_zone else self._idle():
            carry_to(self._carrier, min(max(spot.x, left), right), min(max(spot.y, bottom), top))
