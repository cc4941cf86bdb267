"""What every request must pass: the right Host, Origin and token."""

import ipaddress
import secrets
import socket
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "qaknn_token"
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """With no token, only names for this computer's loopback are served."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        responder = self._intercept(Request(scope)) or self._app
        await responder(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        if not self._is_ours(host):
            return _refusal(403, "That is not this server's name. Use the link that it printed.")
        # A link on another site may open the page, and nothing more.
        opening = (request.method, request.scope["path"]) == ("GET", "/")
        from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        origin = request.headers.get("origin", f"http://{host}").lower()
        if origin != f"http://{host}" or (from_elsewhere and not opening):
            return _refusal(403, "Other websites may not use this server.")
        if self._token is None:
            return None
        if opening and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)  # so that it does not stay in the address bar
            response.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE, "")):
            return None
        return _refusal(
            401, "This needs the token. Use the link or QR code that the server printed."
        )

    def _is_ours(self, host: str) -> bool:
        """Any other name could be a stranger's, pointed at this address to get round Origin."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback or self._token is not None
        own = socket.gethostname().lower()
        return name == "localhost" or (self._token is not None and name in (own, f"{own}.local"))

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), (self._token or "").encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
