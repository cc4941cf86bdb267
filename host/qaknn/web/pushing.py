"""Scans that devices push to the server. docs/phones.md is the contract.

No reply says anything about a position, since the push token may not read those.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field, FiniteFloat, StringConstraints
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import QaknnError
from qaknn.core.fix import LOST, Fix
from qaknn.core.layout import Name, Section
from qaknn.core.limits import (
    MAX_NAME_LENGTH,
    MAX_NETWORKS_IN_A_SCAN,
    MAX_REQUEST_BYTES,
    MAX_SCANS_IN_A_PUSH,
)
from qaknn.core.names import bssid
from qaknn.core.scan import Scan
from qaknn.exchange.find3 import Record
from qaknn.live.backfill import Backfill
from qaknn.live.lessons import Lessons
from qaknn.live.site_hub import SiteHub
from qaknn.sources.pushed import Push, PushingDevice, Receipt, check_times
from qaknn.web.api import Level
from qaknn.web.routing import read_body

log = logging.getLogger(__name__)

_NEEDS_OWN_TOKEN = (
    "Learning changes the site, so it needs the server's own token, which `qaknn token SITE` "
    "prints. With the push token, scans are only tracked."
)
_LEARNT_ENOUGH = "That zone has enough scans from this device, so they are only tracked now."
_REPEATED = "That scan came before, so it was left out."
_LATE = "That scan is old by its own time, so it is not tracked. If it is new, set the clock."
_JOINED = "That scan is old by its own time, so it joined the history. If it is new, set the clock."

_Ap = Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]
_Heard = Annotated[dict[_Ap, Level | None], Field(max_length=MAX_NETWORKS_IN_A_SCAN)]


class PushedScans(Section):
    wsta: Name
    scans: Annotated[list[_Heard], Field(min_length=1, max_length=MAX_SCANS_IN_A_PUSH)]
    times: list[FiniteFloat] | None = None
    zone: Name | None = None  # to learn


def is_push(method: str, path: str) -> bool:
    """Whether the push token may make this request."""
    return method == "POST" and path in ("/api/scans", "/api/readings", "/api/odometry", "/data")


class Outcome(NamedTuple):
    receipt: Receipt
    is_learning: bool
    joined: int  # late scans that the history has gained


class Pushes:
    """A reply comes once the fix is made, and once what is to be learnt is on disk."""

    def __init__(self, hub: SiteHub) -> None:
        self._hub = hub
        self._lessons = Lessons(hub.site)
        self._backfill = Backfill(hub)
        self._logged: dict[str, str] = {}  # by WSTA
        hub.listeners.append(self._pause_the_lost)

    def close(self) -> None:
        self._hub.call(self._lessons.close)

    def routes(self) -> list[Route]:
        return [_route("/api/scans", self._own_form), _route("/data", self._find3_form)]

    def _own_form(self, body: bytes, may_edit: bool) -> dict[str, Any]:
        pushed = PushedScans.model_validate_json(body)
        scans = [{bssid(ap) or ap: dbm for ap, dbm in scan.items() if dbm} for scan in pushed.scans]
        if pushed.times is not None:
            check_times(pushed.times, len(scans), time.time(), self._hub.layout.history.days)
        push = Push(scans, times=pushed.times or ())
        receipt, is_learning, joined = self._take(pushed.wsta, push, pushed.zone, may_edit)
        answer = {
            "accepted": len(receipt.tracked) + joined,
            "repeated": len(scans) - len(receipt.tracked) - len(receipt.late),
            "learning": is_learning,
        }
        return answer | {"late": len(receipt.late)} if push.times else answer

    def _find3_form(self, body: bytes, may_edit: bool) -> dict[str, Any]:
        record = Record.model_validate_json(body)
        if record.sensors.wifi is None and not record.rssi_dbm:
            raise HTTPException(400, "That has no Wi-Fi or Bluetooth scan. Send one.")
        push = Push([record.rssi_dbm], record.stamp, record.time, is_from_a_phone=True)
        outcome = self._take(record.device, push, record.location, may_edit)
        message = "inserted data" if outcome.receipt.scans else _REPEATED
        if record.location and not outcome.is_learning:
            message = _LEARNT_ENOUGH
        elif outcome.receipt.late and not record.location:
            message = _JOINED if outcome.joined else _LATE
            self._log_once(record.device, message)
        return {"success": True, "message": message}

    def _take(self, wsta: str, push: Push, zone: str | None, may_edit: bool) -> Outcome:
        hub = self._hub
        finished = self._lessons.finished
        device, receipt, is_learning = hub.call(lambda: self._receive(wsta, push, zone, may_edit))
        if self._lessons.finished != finished:
            hub.refresh()  # which makes the device's fix again, with what it has taught
        try:
            joined = self._backfill.take(device, receipt)
        except (QaknnError, OSError) as error:
            message = f"Late scans could not join the history. Send them again later. {error}"
            self._log_once(device.name, message)
            raise HTTPException(507, message) from None
        return Outcome(receipt, is_learning, joined)

    def _receive(
        self, wsta: str, push: Push, zone: str | None, may_edit: bool
    ) -> tuple[PushingDevice, Receipt, bool]:
        device = self._hub.devices.pushing_device(wsta)
        receipt = device.receive(push, time.time())
        if not zone:
            self._lessons.end(device.name)
        elif not may_edit:
            self._log_once(device.name, _NEEDS_OWN_TOKEN)
            raise HTTPException(403, _NEEDS_OWN_TOKEN)
        scans = receipt.scans
        if push.time:  # it may be from a log that is played back
            scans = [replace(scan, time=push.time) for scan in scans]
        is_learning = zone is not None and self._learn(device, zone, scans)
        return device, receipt, is_learning

    def _learn(self, device: PushingDevice, zone: str, scans: list[Scan]) -> bool:
        try:
            return self._lessons.learn(device.name, zone, scans, time.time())
        except (QaknnError, OSError) as error:
            device.forget_last_push()
            status, reason = 400, str(error)
            if isinstance(error, OSError):
                status, reason = 507, f"{error.strerror}. Check the server's disk."
            message = f"That was tracked, but could not be stored: {reason}"
            self._log_once(device.name, message)
            raise HTTPException(status, message) from None

    def _pause_the_lost(self, fix: Fix, scan: Scan | None) -> None:
        if fix.status == LOST:
            self._lessons.pause(fix.wsta or "")

    def _log_once(self, wsta: str, message: str) -> None:
        """FIND3's app shows no reply."""
        if self._logged.get(wsta) != message:
            self._logged[wsta] = message
            log.warning("%s: %s", wsta, message)


def _route(path: str, handle: Callable[[bytes, bool], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = await read_body(request, MAX_REQUEST_BYTES)
        return JSONResponse(await run_in_threadpool(handle, body, request.state.may_edit))

    return Route(path, endpoint, methods=["POST"])
