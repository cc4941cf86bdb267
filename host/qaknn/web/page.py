"""What the page asks of the server. These routes change with the page, and are no API."""

import threading
from pathlib import Path
from typing import Any, Literal

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from qaknn.core.layout import FloorName, Metres, Section
from qaknn.core.limits import MAX_PICTURE_BYTES
from qaknn.engine.hub import Hub
from qaknn.engine.surveyor import free_rp_name
from qaknn.exchange import cells
from qaknn.simulation.room import Carrier
from qaknn.web.api import as_json
from qaknn.web.bodies import get, post, read_body
from qaknn.web.capturing import Capturer
from qaknn.web.editing import Editor
from qaknn.web.plans import store_picture
from qaknn.web.site_view import site_view

_STATIC = Path(__file__).with_name("static")
# Not left to the system's table: on Windows it can call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


Entry = dict[str, int | float | str | list[list[float]] | None]


class Named(Section):
    name: str


class Spot(Section):
    x: Metres
    y: Metres
    floor: FloorName = None


class CaptureOrder(Section):
    where: str | Spot  # an RP, or the place for a new one
    wsta: str | None = None
    redo: bool = False


class Edit(Section):
    label: str
    changes: dict[Literal["aps", "rps", "zones", "plans"], dict[str, Entry | None]]


class Page:
    def __init__(self, hub: Hub, carrier: Carrier | None) -> None:
        """`carrier` is the demo's WSTA, which the page may move."""
        self._hub, self._site, self._carrier = hub, hub.site, carrier
        self._editor = Editor(hub.site)
        self._capturer = Capturer(hub, self._editor)
        self._reporting = threading.Lock()
        self._report: tuple[str, str] | None = None

    def routes(self) -> list[Route]:
        return [
            get("/page/site", lambda: site_view(self._site)),
            get("/page/now", self._now),
            post("/page/method", Named, lambda method: self._hub.choose(method.name)),
            post("/page/capture", CaptureOrder, self._capture),
            post("/page/stop", Section, lambda _: self._capturer.stop()),
            post("/page/drop", Named, lambda rp: self._change(self._editor.drop, rp.name)),
            post("/page/undo", Section, lambda _: self._change(self._editor.undo)),
            post("/page/edit", Edit, lambda e: self._change(self._editor.edit, e.label, e.changes)),
            post("/page/move", Spot, self._move),
            Route("/page/plan", self._upload_plan, methods=["POST"]),
            Route("/plans/{name}", self._plan),
            Route("/report", self._evaluation),
            Route("/", _static),
            Route("/{name}", _static),
        ]

    def _now(self) -> dict[str, Any]:
        capture = self._capturer.status()  # first, so that its end never shows before its revision
        hub, carrier, steps = self._hub, self._carrier, list(self._editor.steps)
        return {
            "revision": hub.revision,
            "method": locator.name if (locator := hub.locator) else None,
            "problem": hub.problem,
            "wstas": [as_json(sighting) for sighting in hub.sightings()],
            "capture": capture,
            "undo": steps[-1].label if steps else None,
            "simulated": {"x": carrier.x, "y": carrier.y} if carrier else None,
        }

    def _change(self, action: Any, *arguments: Any) -> None:
        self._capturer.require_idle()
        action(*arguments)
        self._hub.refresh()

    def _capture(self, order: CaptureOrder) -> None:
        follower = self._capturer.follower(order.wsta)
        if isinstance(order.where, Spot):
            with self._site.locked():
                name = free_rp_name(self._site)
                self._editor.edit(f"adding {name}", {"rps": {name: order.where.model_dump()}})
            self._hub.refresh()
        else:
            name = self._site.rp_named(order.where)
        if self._carrier:
            rp = self._site.layout.rps[name]
            self._carrier.x, self._carrier.y = rp.x, rp.y
        self._capturer.start(follower, name, order.redo)

    def _move(self, spot: Spot) -> None:
        if not self._carrier:
            raise HTTPException(404, "Only the demo's WSTA can be moved from here.")
        self._capturer.require_idle()
        left, bottom, right, top = self._site.layout.bounds()
        self._carrier.x = min(max(spot.x, left), right)
        self._carrier.y = min(max(spot.y, bottom), top)

    async def _upload_plan(self, request: Request) -> Response:
        content = await read_body(request, MAX_PICTURE_BYTES)
        floor = cells.floor(request.query_params.get("floor", ""))

        def place() -> None:
            name, layout = store_picture(self._site, content, floor), self._site.layout
            left, bottom, right, _ = layout.bounds()
            old = {other: None for other, plan in layout.plans.items() if plan.floor == floor}
            new = {"x": left, "y": bottom, "width_m": right - left, "floor": floor}
            self._editor.edit("adding the floor plan", {"plans": {**old, name: new}})

        return JSONResponse(await run_in_threadpool(self._change, place))

    def _plan(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._site.layout.plans or not (self._site.plans_path / name).is_file():
            raise HTTPException(404, "The site has no such picture.")
        kind = name.rpartition(".")[2].replace("jpg", "jpeg")
        return FileResponse(self._site.plans_path / name, media_type=f"image/{kind}")

    def _evaluation(self, request: Request) -> Response:
        from qaknn.evaluation.evaluating import evaluate
        from qaknn.evaluation.report.page import Report

        with self._reporting:
            fingerprint = self._site.fingerprint()
            if not self._report or self._report[0] != fingerprint:
                html = Report(evaluate(self._site)).html(self._site.path.resolve().name)
                self._report = fingerprint, html
            return HTMLResponse(self._report[1])


def _static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for path in _STATIC.iterdir():
        if path.name == name:
            return FileResponse(path, media_type=_TYPES[path.suffix])
    raise HTTPException(404, "There is nothing at this address. The page is at /.")
