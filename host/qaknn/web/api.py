"""The HTTP API for other programs. docs/integrations.md is its contract."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

from qaknn.core.fix import Fix
from qaknn.core.layout import Section
from qaknn.core.scan import Scan, is_reading
from qaknn.engine.follower import Sighting
from qaknn.engine.hub import Hub
from qaknn.web.routing import get, post

_BACKLOG = 1000  # a client further behind than this loses its oldest fixes


def _reading(level: float) -> float:
    if not is_reading(level):
        raise ValueError("a level is in dBm, from -130 to below 0, or null if it was not heard")
    return level


Level = Annotated[float, AfterValidator(_reading)]


class Window(Section):
    scans: Annotated[list[dict[str, Level | None]], Field(min_length=1, max_length=1000)]
    method: str | None = None


def api_routes(hub: Hub, is_closing: Callable[[], bool]) -> list[Route]:
    def locate(window: Window) -> dict[str, Any]:
        locator = hub.locator_for(window.method)
        scans = [{ap: dbm for ap, dbm in scan.items() if dbm} for scan in window.scans]
        return locator.locate(scans).as_dict()

    async def stream(request: Request) -> StreamingResponse:
        return StreamingResponse(_events(hub, is_closing), media_type="text/event-stream")

    return [
        get("/api/fixes", lambda: [as_json(sighting) for sighting in hub.sightings()]),
        Route("/api/stream", stream),
        post("/api/locate", Window, locate),
    ]


def as_json(sighting: Sighting) -> dict[str, Any]:
    return sighting.fix.as_dict() | {
        "age_s": None if sighting.age_s is None else round(sighting.age_s, 3),
        "rssi_dbm": dict(sighting.rssi_dbm),
        "pace": sighting.pace,
        "trouble": sighting.trouble,
    }


async def _events(hub: Hub, is_closing: Callable[[], bool]) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    waiting = asyncio.Queue[Fix](_BACKLOG)

    def add(fix: Fix) -> None:
        if waiting.full():
            waiting.get_nowait()
        waiting.put_nowait(fix)

    def listener(fix: Fix, scan: Scan | None) -> None:
        with suppress(RuntimeError):  # the loop has just closed
            loop.call_soon_threadsafe(add, fix)

    with hub.listening(listener):
        while not is_closing():
            with suppress(TimeoutError):
                fix = await asyncio.wait_for(waiting.get(), 0.5)
                yield f"data: {json.dumps(fix.as_dict())}\n\n"
