"""What the page asks of the server. These routes change with the page, and are no API."""

import secrets
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from qaknn.core.assembly import Contents
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout, Section
from qaknn.core.names import floor_named
from qaknn.engine.follower import Sighting
from qaknn.engine.hub import Hub
from qaknn.simulation.room import Carrier
from qaknn.store.edits import Editor
from qaknn.web.api import as_json
from qaknn.web.corrections import Corrections
from qaknn.web.heat_map import heat_map
from qaknn.web.routing import get, post
from qaknn.web.site_view import site_view
from qaknn.web.surveying import Surveying

_STATIC = Path(__file__).with_name("static")
# Not left to the system's table: on Windows it can call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Named(Section):
    name: str


@dataclass(frozen=True)
class Snapshot:
    """The site at one revision. While site.toml has a mistake, the contents are the last good."""

    revision: str
    contents: Contents
    mistake: str | None = None


class Page:
    def __init__(self, hub: Hub, carrier: Carrier | None) -> None:
        """`carrier` is the demo's WSTA, which the page may move."""
        self._hub = hub
        self._site = hub.site
        self._editor = Editor(hub.site)
        self.surveying = Surveying(hub, self._editor, carrier)
        self._run_id = secrets.token_hex(4)  # every run of the server counts revisions from 0
        self._snapshot = Snapshot("", Contents(Layout()))
        self._reporting = threading.Lock()
        self._report: tuple[object, str] | None = None
        self._current()

    def routes(self) -> list[Route]:
        return [
            get("/page/site", self._view),
            Route("/page/now", lambda request: JSONResponse(self._now(request.query_params))),
            post("/page/method", Named, lambda method: self._hub.choose(method.name)),
            *self.surveying.routes(),
            *Corrections(self._editor, self.surveying.change, self._hub.findings).routes(),
            Route("/plans/{name}", self._plan),
            Route("/report", self._evaluation),
            Route("/", _static),
            Route("/{name}", _static),
        ]

    def _current(self) -> Snapshot:
        steps = self._editor.steps_made
        revision = f"{self._run_id}.{self._hub.revision}.{steps}.{self.surveying.ended}"
        snapshot = self._snapshot
        if snapshot.revision != revision:
            try:
                snapshot = Snapshot(revision, self._site.contents())
            except SiteError as error:
                snapshot = Snapshot(revision, snapshot.contents, str(error))
            self._snapshot = snapshot
        return snapshot

    def _view(self) -> dict[str, Any]:
        return site_view(self._site, self._current().contents) | {"warnings": self._hub.warnings}

    def _now(self, query: Mapping[str, str]) -> dict[str, Any]:
        hub = self._hub
        surveying = self.surveying.status(lambda: self._current().contents)
        snapshot = self._current()
        sightings = hub.sightings()
        return {
            "revision": snapshot.revision,
            "method": hub.method,
            "problem": hub.problem,
            "mistake": snapshot.mistake,
            "wstas": [as_json(sighting) for sighting in sightings],
            "heat": _heat(sightings, query),
            "findings": [
                asdict(found) | {"sentence": found.sentence, "remedy": found.remedy}
                for found in hub.findings()
            ],
            "undo": self._editor.last_step(),
            **surveying,
        }

    def _plan(self, request: Request) -> Response:
        name = request.path_params["name"]
        path = self._site.plans_path / name
        if name not in self._current().contents.layout.plans or not path.is_file():
            raise HTTPException(404, "The site has no such picture.")
        kind = name.rpartition(".")[2].replace("jpg", "jpeg")
        return FileResponse(path, media_type=f"image/{kind}")

    def _evaluation(self, request: Request) -> Response:
        with self._reporting:
            method = self._hub.method
            key = (self._site.stamp(), method)  # k and the choice of APs last as long as the server
            if not self._report or self._report[0] != key:
                self._report = (key, self._report_html(method))
            return HTMLResponse(self._report[1])

    def _report_html(self, method: str) -> str:
        from qaknn.evaluation.assessment import evaluate
        from qaknn.evaluation.report.page import Report

        evaluation = evaluate(self._site, k=self._hub.k, use_aps=self._hub.use_aps)
        # A report leads with its layout's method.
        locating = evaluation.layout.locating.model_copy(update={"method": method})
        layout = evaluation.layout.model_copy(update={"locating": locating})
        return Report(replace(evaluation, layout=layout)).html(self._site.path.resolve().name)


def _heat(sightings: list[Sighting], query: Mapping[str, str]) -> dict[str, Any] | None:
    """The belief of the WSTA that the query names, if it names one."""
    fix = next((each.fix for each in sightings if each.fix.wsta == query.get("heat")), None)
    if fix is None or fix.belief is None:
        return None
    drawn = heat_map(fix.belief, floor_named(query.get("floor")))
    return drawn and drawn | {"wsta": fix.wsta}


def _static(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for path in _STATIC.iterdir():
        if path.name == name:
            return FileResponse(path, media_type=_TYPES[path.suffix])
    raise HTTPException(404, "There is nothing at this address. The page is at /.")
