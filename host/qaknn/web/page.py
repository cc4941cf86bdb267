"""What the page asks of the server. These routes change with the page, and are no API."""

import asyncio
import math
import mimetypes
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import LOST
from qaknn.core.layout import Layout
from qaknn.core.names import floor_named
from qaknn.live.site_hub import SiteHub
from qaknn.methods import method_class
from qaknn.simulation.room import Carrier
from qaknn.store.edits import Editor
from qaknn.tracking.pipeline import Sighting
from qaknn.web.adopting import Adopter
from qaknn.web.api import as_json
from qaknn.web.corrections import Corrections
from qaknn.web.history_view import history_view_routes
from qaknn.web.reporting import Reporter
from qaknn.web.routing import ServerEvent, action, get, server_event, stream
from qaknn.web.site_view import heat_map, neighbours_view, site_view
from qaknn.web.surveying import Surveying

_STATIC = Path(__file__).with_name("static")
# Not left to the system's table: on Windows it can call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_CHECK_S = 0.1
_HEARTBEAT_S = 1.0
_SILENT_RECEIVER_S = 60.0
_LARGEST_K = 1000  # a vote takes k² steps


@dataclass(frozen=True)
class SiteRevision:
    """The site at one revision. While site.toml has a mistake, the snapshot is the last good."""

    revision: str
    snapshot: Snapshot
    mistake: str | None = None


class Page:
    def __init__(self, hub: SiteHub, carrier: Carrier | None) -> None:
        """`carrier` is the demo's WSTA, which the page may move."""
        self._hub = hub
        self._site = hub.site
        self._editor = Editor(hub.site)
        self.surveying = Surveying(hub, self._editor, carrier)
        self._run_id = secrets.token_hex(4)  # every run of the server counts revisions from 0
        self._latest = SiteRevision("", Snapshot(Layout()))
        self._reporter = Reporter(hub)
        self._adopter = Adopter(hub, self.surveying.change)
        self._current()

    def routes(self) -> list[Route]:
        return [
            get("/page/site", self._view),
            Route("/page/now", lambda request: JSONResponse(self._now(request.query_params))),
            stream("/page/stream", self._changes),
            action("/page/method", self._choose_method),
            action("/page/k", self._choose_k),
            *self.surveying.routes(),
            *Corrections(self._editor, self.surveying.change).routes(),
            Route("/plans/{name}", self._plan),
            *self._reporter.routes(),
            *self._adopter.routes(),
            *history_view_routes(self._hub.historian.history),
            *_static_routes(),
        ]

    def _choose_method(self, name: str) -> None:
        self._hub.choose(name)

    def _choose_k(self, k: Annotated[int, Field(le=_LARGEST_K)] | None) -> None:
        self._hub.choose_k(k)

    def _current(self) -> SiteRevision:
        steps = self._editor.steps_made
        revision = f"{self._run_id}.{self._hub.revision}.{steps}.{self.surveying.ended}"
        latest = self._latest
        if latest.revision != revision:
            try:
                latest = SiteRevision(revision, self._site.snapshot())
            except SiteError as error:
                latest = SiteRevision(revision, latest.snapshot, str(error))
            self._latest = latest
        return latest

    def _view(self) -> dict[str, Any]:
        return site_view(self._site, self._current().snapshot) | {"warnings": self._hub.warnings}

    async def _changes(self, request: Request) -> AsyncIterator[ServerEvent]:
        """All that is happening now, whenever it differs, and as a heartbeat."""
        sent: dict[str, Any] = {"moment": -math.inf, "wstas": []}
        with suppress(QaknnError, OSError):  # the page then asks once, and is told why
            now = await run_in_threadpool(self._now, request.query_params)
            while request.state.goes_on():
                is_due = now["moment"] - sent["moment"] >= _HEARTBEAT_S
                if is_due or _timeless(now) != _timeless(sent):
                    sent = now
                    yield server_event(now)
                await asyncio.sleep(_CHECK_S)
                now = await run_in_threadpool(self._now, request.query_params)

    def _now(self, query: QueryParams) -> dict[str, Any]:
        moment = time.monotonic()  # all that follows is at least this new
        hub = self._hub
        surveying = self.surveying.status(lambda: self._current().snapshot)
        latest = self._current()
        sightings = hub.sightings()
        return {
            "moment": moment,
            "revision": latest.revision,
            "method": hub.method,
            "takes_k": method_class(hub.method).takes_k,
            "k": hub.k,
            "problem": hub.problem,
            "mistake": latest.mistake,
            "wstas": [_with_recent_levels(sighting, hub.layout) for sighting in sightings],
            "receivers": {name: self._state_of(name) for name in hub.layout.receivers},
            "heats": _heats(sightings, query),
            "neighbours": [
                neighbours_view(each.fix, each.fix.neighbours)
                for each in sightings
                if each.fix.neighbours and each.fix.wsta in query.getlist("neighbours")
            ],
            "findings": [
                asdict(found) | {"sentence": found.sentence, "remedy": found.remedy}
                for found in hub.findings()
            ],
            "undo": self._editor.last_step(),
            "redo": self._editor.next_step(),
            "reporting": self._reporter.doing,
            **self._adopter.status(),
            **surveying,
        }

    def _state_of(self, receiver: str) -> str:
        """Not every receiver can say that it has gone offline."""
        receivers = self._hub.tags.receivers
        if receiver in receivers.offline:
            return "offline"
        is_heard = time.time() - receivers.heard_at.get(receiver, 0) < _SILENT_RECEIVER_S
        return "online" if is_heard else "silent"

    def _plan(self, request: Request) -> Response:
        name = request.path_params["name"]
        path = self._site.plans_path / name
        if name not in self._current().snapshot.layout.plans or not path.is_file():
            raise HTTPException(404, "The site has no such picture.")
        kind = name.rpartition(".")[2].replace("jpg", "jpeg")
        return FileResponse(path, media_type=f"image/{kind}")


def _with_recent_levels(sighting: Sighting, layout: Layout) -> dict[str, Any]:
    """Receivers report in turn, so a tag's last scan has only some of them."""
    shown = as_json(sighting)
    if sighting.fix.wsta in layout.tags:
        heard = (each for scan in sighting.recent_scans for each in scan.rssi_dbm.items())
        shown["rssi_dbm"] = {receiver: round(level) for receiver, level in heard}
    return shown


def _heats(sightings: list[Sighting], query: QueryParams) -> list[dict[str, Any]]:
    """The belief of each WSTA that the query names, on the floor that it names with it."""
    beliefs = {each.fix.wsta: each.fix.belief for each in sightings}
    heats = []
    for wsta, floor in zip(query.getlist("heat"), query.getlist("floor"), strict=False):
        belief = beliefs.get(wsta)
        if belief is not None and (drawn := heat_map(belief, floor_named(floor))):
            heats.append(drawn | {"wsta": wsta})
    return heats


def _timeless(now: dict[str, Any]) -> dict[str, Any]:
    """Without what changes by the clock alone. A lost WSTA's fix is always stamped now."""
    wstas = [
        wsta | {"age_s": None, "time": None if wsta["status"] == LOST else wsta["time"]}
        for wsta in now["wstas"]
    ]
    return now | {"moment": None, "wstas": wstas}


def _static_routes() -> list[Route]:
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)
    files = StaticFiles(directory=_STATIC, html=True)
    return [Route(path, files, methods=["GET"]) for path in ("/", "/{name}")]
