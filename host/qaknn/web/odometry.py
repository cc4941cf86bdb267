"""Odometry that robots push to the server. docs/robots.md is the contract."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field, FiniteFloat
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import SiteError
from qaknn.core.layout import Name, Section
from qaknn.core.limits import MAX_ODOMETRY_M, MAX_POSES_IN_A_PUSH, MAX_REQUEST_BYTES
from qaknn.core.motion import Pose
from qaknn.core.scan import LATEST_DATE_S
from qaknn.live.site_hub import SiteHub
from qaknn.web.api import as_json
from qaknn.web.routing import read_body

_LONGEST_BLOCK_S = 0.003  # most poses take less, and waking the event loop again is costly


def _seconds(stamp: float) -> float:
    if abs(stamp) > LATEST_DATE_S:
        raise ValueError("a time is in seconds, not in milliseconds or nanoseconds")
    return stamp


_Metres = Annotated[FiniteFloat, Field(ge=-MAX_ODOMETRY_M, le=MAX_ODOMETRY_M)]


class PushedPose(Section):
    time: Annotated[FiniteFloat, AfterValidator(_seconds)]
    x: _Metres
    y: _Metres
    heading: FiniteFloat


class PushedOdometry(Section):
    wsta: Name
    poses: Annotated[list[PushedPose], Field(min_length=1, max_length=MAX_POSES_IN_A_PUSH)]


def odometry_route(hub: SiteHub) -> Route:
    async def endpoint(request: Request) -> Response:
        pushed = PushedOdometry.model_validate_json(await read_body(request, MAX_REQUEST_BYTES))
        poses = [Pose(each.time, each.x, each.y, each.heading) for each in pushed.poses]
        taking = hub.submit(partial(_take, hub, pushed.wsta, poses, request.state.may_edit))
        try:
            return JSONResponse(taking.result(_LONGEST_BLOCK_S))
        except TimeoutError:
            return JSONResponse(await asyncio.wrap_future(taking))

    return Route("/api/odometry", endpoint, methods=["POST"])


def _take(hub: SiteHub, wsta: str, poses: list[Pose], may_read: bool) -> dict[str, Any]:
    try:
        source = hub.source(wsta)
    except SiteError:  # odometry adds no WSTA, since the name may be misspelt
        return _unused(f"No scan has come from {wsta}. Check the name, and that it scans.")
    if hub.locator and not hub.locator.takes_odometry:
        return _unused(f"The method {hub.method} takes no odometry here. Use radio-map.")
    accepted = hub.take_poses(source, poses)
    if not may_read:
        return {"accepted": accepted, "fix": None}
    sighting = hub.pipeline.sighting(source.name, time.time())
    fix = as_json(replace(sighting, pace=source.describe()))
    return {"accepted": accepted, "fix": fix | {"pose_time": hub.odometers[source.name].own_time}}


def _unused(problem: str) -> dict[str, Any]:
    return {"accepted": 0, "fix": None, "problem": problem}
