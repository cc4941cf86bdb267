"""Turning a function into a route: reading the request within a limit, and explaining a failure."""

import html
import re
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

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

Body = TypeVar("Body", bound=BaseModel)
Event = dict[str, str]  # the fields of a server-sent event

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


def stream(path: str, events: Callable[[Request], AsyncIterator[Event]]) -> Route:
    """`events` sends its own heartbeat, so that a busy stream carries nothing but data."""

    async def endpoint(request: Request) -> Response:
        return EventSourceResponse(events(request), ping=0, sep="\n")

    return Route(path, endpoint)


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
