"""The HTTP API for other programs. docs/integrations.md is its contract."""

from collections.abc import AsyncIterator
from contextlib import nullcontext
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from starlette.requests import Request
from starlette.routing import Route

from qaknn.core.fix import Fix
from qaknn.core.history import ZoneEvent
from qaknn.core.limits import MAX_WINDOW
from qaknn.core.scan import is_reading
from qaknn.live.site_hub import SiteHub
from qaknn.tracking.pipeline import Sighting
from qaknn.web.routing import HEARTBEAT, Outbox, ServerEvent, action, get, server_event, stream


def _reading(level: float) -> float:
    if not is_reading(level):
        raise ValueError("a level is in dBm, from -130 to below 0, or null if it was not heard")
    return level


Level = Annotated[float, AfterValidator(_reading)]
_Window = Annotated[list[dict[str, Level | None]], Field(min_length=1, max_length=MAX_WINDOW)]


def api_routes(hub: SiteHub) -> list[Route]:
    def with_problem(answer: dict[str, Any]) -> dict[str, Any]:
        problem = hub.problem
        return answer | {"problem": problem} if problem else answer

    def locate(scans: _Window, method: str | None = None) -> dict[str, Any]:
        heard = [{ap: dbm for ap, dbm in scan.items() if dbm} for scan in scans]
        return with_problem(hub.locator_for(method).locate(heard).as_dict())

    return [
        get("/api/fixes", lambda: [with_problem(as_json(each)) for each in hub.sightings()]),
        stream("/api/stream", lambda request: _news(hub, request)),
        action("/api/locate", locate),
    ]


def as_json(sighting: Sighting) -> dict[str, Any]:
    return sighting.fix.as_dict() | {
        "age_s": None if sighting.age_s is None else round(sighting.age_s, 3),
        "rssi_dbm": dict(sighting.rssi_dbm),
        "pace": sighting.pace,
        "trouble": sighting.trouble,
    }


async def _news(hub: SiteHub, request: Request) -> AsyncIterator[ServerEvent]:
    """Each WSTA's current fix, and then every new one. Zone events come only if asked for."""
    outbox = Outbox[Fix | ZoneEvent]()
    wants_events = request.query_params.get("events", "0").lower() not in ("0", "false")
    with (
        hub.listening(lambda fix, scan: outbox.put(fix)),
        hub.historian.listening(outbox.put) if wants_events else nullcontext(),
    ):
        current = [sighting.fix for sighting in hub.sightings()]
        for event in [server_event(fix.as_dict()) for fix in current] or [HEARTBEAT]:
            yield event
        async for item in outbox.items(request.state.goes_on):
            if isinstance(item, ZoneEvent):
                yield {"event": item.event} | server_event(item.as_dict())
            elif not any(item is sent for sent in current):
                yield server_event(item and item.as_dict())
