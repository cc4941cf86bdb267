"""Turning a function into a route: reading the request within a limit, and explaining a failure."""

import asyncio
import html
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import ChoiceNeeded
from qaknn.core.layout import describe
from qaknn.core.limits import MAX_REQUEST_BYTES
from qaknn.live.hub import BACKLOG

Body = TypeVar("Body", bound=BaseModel)
Item = TypeVar("Item")
ServerEvent = dict[str, str]  # the fields of a server-sent event

HEARTBEAT = {"comment": "alive"}
_HEARTBEAT_S = 10
_CHECK_S = 0.25

_REFUSAL = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>qaknn</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 36rem; margin: 3rem auto; padding: 0 1rem">
<h1>qaknn</h1>
<p>{}</p>
"""


async def read_body(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(
                413, f"That is over the limit of {max_bytes // 10**6} MB. Send less."
            )
    return bytes(body)


def post(path: str, shape: type[Body], handle: Callable[[Body], Any]) -> Route:
    """JSON of that shape in, and JSON out. `handle` runs in a thread, so it may take its time."""

    async def endpoint(request: Request) -> Response:
        try:
            body = shape.model_validate_json(await read_body(request, MAX_REQUEST_BYTES))
        except ValidationError as error:
            raise wrong_request(error) from None
        return JSONResponse(await run_in_threadpool(handle, body))

    return Route(path, endpoint, methods=["POST"])


def get(path: str, answer: Callable[[], Any]) -> Route:
    return Route(path, lambda request: JSONResponse(answer()))


def stream(path: str, events: Callable[[Request], AsyncIterator[ServerEvent]]) -> Route:
    """`events` sends its own heartbeat, so that a busy stream carries nothing but data."""

    async def endpoint(request: Request) -> Response:
        return EventSourceResponse(events(request), ping=0, sep="\n")

    return Route(path, endpoint)


class Outbox(Generic[Item]):
    """From the hub's thread to one stream. A client that is far behind loses the oldest."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting = asyncio.Queue[Item](BACKLOG)

    def put(self, item: Item) -> None:
        with suppress(RuntimeError):  # the loop has just closed
            self._loop.call_soon_threadsafe(self._add, item)

    def _add(self, item: Item) -> None:
        if self._waiting.full():
            self._waiting.get_nowait()
        self._waiting.put_nowait(item)

    async def items(self, goes_on: Callable[[], bool]) -> AsyncIterator[Item | None]:
        """None when a heartbeat is due."""
        sent_at = self._loop.time()
        while True:
            item = None
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_S):
                    item = await self._waiting.get()
            if not goes_on():
                return
            if item or self._loop.time() - sent_at >= _HEARTBEAT_S:
                yield item
                sent_at = self._loop.time()


def server_event(content: Any) -> ServerEvent:
    return HEARTBEAT if content is None else {"data": json.dumps(content)}


def wrong_request(error: ValidationError) -> HTTPException:
    return HTTPException(400, f"The request is wrong: {describe(error)}.")


def explain(request: Request, error: Exception) -> Response:
    status = 400
    message = str(error)
    if isinstance(error, ChoiceNeeded):
        status = 409  # the page puts the message to the user as a question
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = error.detail
    elif isinstance(error, OSError):
        status = 500
        message = f"{error.strerror}. Check the disk and the site's folder."
    return refusal(request, status, message)


def refusal(request: Request, status: int, message: str) -> Response:
    """A page for a person, and JSON for a program."""
    if "text/html" in request.headers.get("accept", ""):
        text = re.sub("`(.*?)`", r"<code>\1</code>", html.escape(message))
        return HTMLResponse(_REFUSAL.format(text), status)
    return JSONResponse({"error": message}, status)
