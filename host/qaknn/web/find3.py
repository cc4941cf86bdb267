"""A place for the token in a FIND3 client whose path is fixed, as the ESP client's is."""

from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qaknn.web.routing import read_body, refusal

_MAX_BYTES = 100_000  # it is read before any token is checked


class _Family(BaseModel):
    f: str = Field(pattern=r"^[!-~]{1,200}$")


class FamilyAsToken:
    """Stands before the guard, and offers it the family of a bare `POST /data` as a token."""

    def __init__(self, guard: ASGIApp) -> None:
        self._guard = guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_find3 = (request.method, scope["path"]) == ("POST", "/data")
        if not is_find3 or "authorization" in request.headers:
            await self._guard(scope, receive, send)
            return
        try:
            body = await read_body(request, _MAX_BYTES)
        except (HTTPException, ClientDisconnect):
            await refusal(request, 413, "That is too long for one scan.")(scope, receive, send)
            return
        with suppress(ValidationError):
            bearer = f"Bearer {_Family.model_validate_json(body).f}".encode()
            scope = {**scope, "headers": [*scope["headers"], (b"authorization", bearer)]}
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._guard(scope, receive_again, send)
