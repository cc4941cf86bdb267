"""The HTTP API for other programs. docs/integrations.md is its contract."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from starlette.routing import Route

from qaknn.core.fix import Fix
from qaknn.core.layout import Section
from qaknn.core.limits import MAX_WINDOW
from qaknn.core.scan import Scan, is_reading
from qaknn.live.follower import Sighting
from qaknn.live.hub import Hub
from qaknn.live.subscription import BACKLOG
from qaknn.web.routing import Event, get, post, stream

_LOOK_S = 0.25
_HEARTBEAT_S = 10
_HEARTBEAT = {"comment": "alive"}


def _reading(level: float) -> float:
    if not is_reading(level):
        raise ValueError("a level is in dBm, from -130 to below 0, or null if it was not heard")
    return level


Level = Annotated[float, AfterValidator(_reading)]


class Window(Section):
    scans: Annotated[list[dict[str, Level | None]], Field(min_length=1, max_length=MAX_WINDOW)]
    method: str | None = None


def api_routes(hub: Hub) -> list[Route]:
    def with_problem(answer: dict[str, Any]) -> dict[str, Any]:
        problem = hub.problem
        return answer | {"problem": problem} if problem else answer

    def locate(window: Window) -> dict[str, Any]:
        locator = hub.locator_for(window.method)
        scans = [{ap: dbm for ap, dbm in scan.items() if dbm} for scan in window.scans]
        return with_problem(locator.locate(scans).as_dict())

    return [
        get("/api/fixes", lambda: [with_problem(as_json(each)) for each in hub.sightings()]),
        stream("/api/stream", lambda request: _fixes(hub, request.state.goes_on)),
        post("/api/locate", Window, locate),
    ]


def as_json(sighting: Sighting) -> dict[str, Any]:
    return sighting.fix.as_dict() | {
        "age_s": None if sighting.age_s is None else round(sighting.age_s, 3),
        "rssi_dbm": dict(sighting.rssi_dbm),
        "pace": sighting.pace,
        "trouble": sighting.trouble,
    }


async def _fixes(hub: Hub, goes_on: Callable[[], bool]) -> AsyncIterator[Event]:
    """Each WSTA's current fix, and then every new one."""
    loop = asyncio.get_running_loop()
    waiting = asyncio.Queue[Fix](BACKLOG)  # a client further behind loses its oldest fixes

    def add(fix: Fix) -> None:
        if waiting.full():
            waiting.get_nowait()
        waiting.put_nowait(fix)

    def listener(fix: Fix, scan: Scan | None) -> None:
        with suppress(RuntimeError):  # the loop has just closed
            loop.call_soon_threadsafe(add, fix)

    with hub.listening(listener):
        first = [sighting.fix for sighting in hub.sightings()]
        for event in [{"data": json.dumps(each.as_dict())} for each in first] or [_HEARTBEAT]:
            yield event
        sent_at = loop.time()
        while True:
            fix = None
            with suppress(TimeoutError):
                fix = await asyncio.wait_for(waiting.get(), _LOOK_S)
            if not goes_on():
                return
            if fix and not any(fix is sent for sent in first):
                yield {"data": json.dumps(fix.as_dict())}
                sent_at = loop.time()
            elif loop.time() - sent_at >= _HEARTBEAT_S:
                yield _HEARTBEAT
                sent_at = loop.time()
