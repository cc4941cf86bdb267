"""Turning a function into a route: reading the request within a limit, and explaining a failure."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from qaknn.core.errors import ChoiceNeeded
from qaknn.core.layout import describe
from qaknn.core.limits import MAX_REQUEST_BYTES

Body = TypeVar("Body", bound=BaseModel)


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
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(message, status)
    return JSONResponse({"error": message}, status)
