"""Turning a function into a route: reading the request within a limit, and explaining a failure."""

import asyncio
import html
import inspect
import json
import operator
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, Generic, TypeVar

from pydantic import ValidationError, create_model
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import ChoiceNeeded
from qaknn.core.layout import Section
from qaknn.core.limits import MAX_REQUEST_BYTES
from qaknn.core.mistakes import describe
from qaknn.live.hub import BACKLOG
from qaknn.sources.pushed import OverLimit

Item = TypeVar("Item")
ServerEvent = dict[str, str]  # the fields of a server-sent event
Runner = Callable[[Callable[[], Any]], Any]  # runs what it is given, and returns the result
_Table = dict[str, bool | int | float | str | None]  # which holds nothing that TOML cannot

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
_TOKEN_FORM = """<form action="{}" style="display: flex; gap: 8px; height: 44px">
<input name="token" aria-label="The token" placeholder="The token" autocomplete="off"
 autocapitalize="none" required autofocus style="flex: 1; min-width: 0; font: inherit">
<button style="font: inherit">Open</button>
</form>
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


def action(path: str, function: Callable[..., Any], through: Runner = operator.call) -> Route:
    """A JSON object of its arguments in, and JSON out. It runs in a thread, so it may take time."""
    shape = cache(lambda: _shape_of(function))

    async def endpoint(request: Request) -> Response:
        arguments = shape().model_validate_json(await read_body(request, MAX_REQUEST_BYTES))
        return JSONResponse(await run_in_threadpool(through, partial(function, **dict(arguments))))

    return Route(path, endpoint, methods=["POST"])


def _shape_of(function: Callable[..., Any]) -> type[Section]:
    fields: dict[str, Any] = {
        name: (
            _Table if each.annotation == Mapping[str, Any] else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for name, each in inspect.signature(function).parameters.items()
    }
    return create_model(function.__name__, __base__=Section, **fields)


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


def explain(request: Request, error: Exception) -> Response:
    status = 400
    message = str(error)
    if isinstance(error, ChoiceNeeded):
        status = 409  # the page puts the message to the user as a question
    elif isinstance(error, OverLimit):
        status = 429
    elif isinstance(error, ValidationError):
        message = f"The request is wrong: {describe(error)}."
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = error.detail
    elif isinstance(error, OSError):
        status = 500
        message = f"{error.strerror}. Check the disk and the site's folder."
    return refusal(request, status, message)


def refusal(request: Request, status: int, message: str, asks_for_token: bool = False) -> Response:
    """A page for a person, and JSON for a program."""
    if request.scope["path"] == "/data":  # FIND3's form
        return JSONResponse({"success": False, "message": message}, status)
    if wants_a_page(request):
        text = re.sub("`(.*?)`", r"<code>\1</code>", html.escape(message))
        form = _TOKEN_FORM.format(request.state.way_to_page) if asks_for_token else ""
        return HTMLResponse(_REFUSAL.format(text) + form, status)
    return JSONResponse({"error": message}, status)


def wants_a_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")
