"""Scans that devices push to the server. docs/phones.md is the contract.

No reply says anything about a position, since the push token may not read those.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Name, Section
from qaknn.core.limits import (
    MAX_NAME_LENGTH,
    MAX_NETWORKS_IN_A_SCAN,
    MAX_REQUEST_BYTES,
    MAX_SCANS_IN_A_PUSH,
)
from qaknn.core.names import bssid
from qaknn.exchange.find3 import Record
from qaknn.live.hub import Hub
from qaknn.live.learning import Learner
from qaknn.sources.pushed import Levels, OverLimit
from qaknn.web.api import Level
from qaknn.web.routing import read_body, wrong_request

log = logging.getLogger(__name__)

_FIX_S = 2.0  # a reply waits for the fix, though less long than Android's client waits for it
_NEEDS_OWN_TOKEN = (
    "Learning changes the site, so it needs the server's own token, which `qaknn token SITE` "
    "prints. With the push token, scans are only tracked."
)
_LEARNT_ENOUGH = "That zone has enough scans from this device, so they are only tracked now."

_Ap = Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]
_Heard = Annotated[dict[_Ap, Level | None], Field(max_length=MAX_NETWORKS_IN_A_SCAN)]


class Push(Section):
    wsta: Name
    scans: Annotated[list[_Heard], Field(min_length=1, max_length=MAX_SCANS_IN_A_PUSH)]
    zone: Name | None = None  # to learn


def is_push(method: str, path: str) -> bool:
    """Whether the push token may make this request."""
    return method == "POST" and path in ("/api/scans", "/data")


def push_routes(hub: Hub) -> list[Route]:
    receiver = _Receiver(hub)

    def own_form(body: bytes, may_edit: bool) -> dict[str, Any]:
        push = Push.model_validate_json(body)
        report = [{bssid(ap) or ap: dbm for ap, dbm in scan.items() if dbm} for scan in push.scans]
        new, is_learning = receiver.take(push.wsta, report, push.zone, may_edit)
        return {"accepted": new, "repeated": len(report) - new, "learning": is_learning}

    def find3_form(body: bytes, may_edit: bool) -> dict[str, Any]:
        record = Record.model_validate_json(body)
        if record.sensors.wifi is None:
            raise HTTPException(400, "That has no Wi-Fi scan, and nothing else is used. Send one.")
        new, is_learning = receiver.take(
            record.device, [record.rssi_dbm], record.location, may_edit, record
        )
        message = "inserted data" if new else "That scan came before, so it was left out."
        if record.location and not is_learning:
            message = _LEARNT_ENOUGH
        return {"success": True, "message": message}

    return [
        _route("/api/scans", own_form, lambda message: {"error": message}),
        _route("/data", find3_form, lambda message: {"success": False, "message": message}),
    ]


def _route(path: str, handle: Callable[[bytes, bool], Any], refusal: Callable[[str], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            body = await read_body(request, MAX_REQUEST_BYTES)
            return JSONResponse(await run_in_threadpool(handle, body, request.state.may_edit))
        except ValidationError as error:
            return JSONResponse(refusal(wrong_request(error).detail), 400)
        except HTTPException as error:
            return JSONResponse(refusal(error.detail), error.status_code)
        except QaknnError as error:
            return JSONResponse(refusal(str(error)), 429 if isinstance(error, OverLimit) else 400)

    return Route(path, endpoint, methods=["POST"])


class _Receiver:
    def __init__(self, hub: Hub) -> None:
        hub.roster.take_pushes()
        self._roster = hub.roster
        self._learner = hub.closing.enter_context(Learner(hub))
        self._told: set[str] = set()

    def take(
        self,
        wsta: str,
        report: Sequence[Levels],
        zone: str | None,
        may_edit: bool,
        record: Record | None = None,
    ) -> tuple[int, bool]:
        """How many of the scans are new, and whether they are being learnt."""
        mailbox = self._roster.mailbox(wsta)
        if not zone:
            self._learner.end(mailbox.name)
        new = mailbox.put(report, record.stamp if record else None)
        mailbox.wait_until_read(_FIX_S)
        if not zone:
            return len(new), False
        if not may_edit:
            if mailbox.name not in self._told:  # FIND3's app shows no reply
                self._told.add(mailbox.name)
                log.warning("%s may not learn. %s", mailbox.name, _NEEDS_OWN_TOKEN)
            raise HTTPException(403, _NEEDS_OWN_TOKEN)
        if record and record.time:  # it may be from a log that is played back
            new = [replace(scan, time=record.time) for scan in new]
        return len(new), self._learner.learn(mailbox.name, zone, new)
