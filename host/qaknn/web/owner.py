"""What other commands ask of the one that owns the site. live/client.py is the other side."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.fix import LOST
from qaknn.core.limits import MAX_POSES_IN_A_PUSH
from qaknn.core.motion import Pose
from qaknn.core.scan import Scan
from qaknn.live.hub import Hub, Tap, among
from qaknn.live.ownership import Ownership
from qaknn.sources.poller import Poller
from qaknn.tracking.events import Event, Motion, Trouble
from qaknn.web.routing import HEARTBEAT, Outbox, ServerEvent, get, server_event, stream

_CHECK_S = 0.05


def owner_routes(hub: Hub, ownership: Ownership) -> list[Route]:
    def wstas() -> dict[str, Any]:
        lost = {each.fix.wsta for each in hub.sightings() if each.fix.status == LOST}
        return {
            name: {"address": source.address, "is_lost": name in lost}
            for name, source in hub.sources.items()
        }

    def step_down(request: Request) -> Response:
        ownership.step_down()
        return JSONResponse(None)

    return [
        get("/owner/wstas", wstas),
        stream("/owner/scans", lambda request: _scans(hub, ownership, request)),
        stream("/owner/loan", lambda request: _loan(hub, request)),
        Route("/owner/step-down", step_down, methods=["POST"]),
    ]


async def _scans(hub: Hub, ownership: Ownership, request: Request) -> AsyncIterator[ServerEvent]:
    name = request.query_params.get("wsta", "")
    outbox = Outbox[dict[str, Any]]()
    poses = deque[Pose](maxlen=MAX_POSES_IN_A_PUSH)  # which go with the next scan

    def keep(motion: Motion) -> None:
        if motion.wsta == name:
            poses.extend(motion.poses)

    def send(event: Event) -> None:
        if isinstance(event, Trouble):
            outbox.put({"trouble": event.reason})
        elif isinstance(event, Scan):
            scan = {
                "time": event.time,
                "rssi_dbm": dict(event.rssi_dbm),
                "listened": None if event.listened is None else list(event.listened),
                "delay_s": event.delay_s,
                "poses": list(poses),
            }
            poses.clear()
            outbox.put(scan | {"sent": time.time(), "pace": hub.source(name).describe()})

    tap = Tap(hub, name)
    tap.start(send)
    messages = outbox.items(lambda: ownership.is_held and request.state.goes_on())
    try:
        with among(hub.motion_listeners, keep):
            async for message in messages:
                yield server_event(message)
    finally:
        tap.stop()


async def _loan(hub: Hub, request: Request) -> AsyncIterator[ServerEvent]:
    """The board is left alone from the first message, until the client hangs up."""
    poller = hub.sources.get(request.query_params.get("wsta", ""))
    if not isinstance(poller, Poller):
        return
    while poller.is_lent or poller.has_let_go:  # to another client
        yield HEARTBEAT
        await asyncio.sleep(_CHECK_S)
    poller.is_lent = True
    try:
        while not poller.has_let_go and poller in hub.sources.values():
            yield HEARTBEAT
            await asyncio.sleep(_CHECK_S)
        yield server_event("lent")
        async for _ in Outbox[None]().items(request.state.goes_on):
            yield HEARTBEAT
    finally:
        poller.is_lent = False
