"""What every request must pass: the right Host, Origin and token."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qaknn.core.limits import MAX_REQUEST_BYTES
from qaknn.store.tokens import Keyring
from qaknn.web.public_url import PublicUrl
from qaknn.web.pushing import is_push
from qaknn.web.routing import read_body, refusal, wants_a_page

_COOKIE_S = 400 * 24 * 3600  # the longest that browsers allow
_TOKEN_IN_PATH = re.compile(r"/push/([^/]*)/*(/.*)")  # for clients that cannot send a header
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
_NO_TOKEN = (
    "The token is missing, wrong or has been replaced. `qaknn token SITE` prints it, to paste "
    "into the page's field. A program sends it as `Authorization: Bearer TOKEN`."
)
_NO_PUSH_TOKEN = (
    "The token is missing, wrong or has been replaced. `qaknn token SITE --push` prints it. Send "
    "it as `Authorization: Bearer TOKEN`, or begin the path with /push/TOKEN."
)
_NAME_THE_PROXY = (
    "Behind an HTTPS proxy, start `qaknn serve` with `--public-url` and the address that the "
    "browser shows, such as `--public-url https://home.example/qaknn/`."
)
# Anyone can send these, so they are a reason to explain, and never one to allow.
_SIGNS_OF_A_PROXY = ("forwarded", "x-forwarded-host", "x-forwarded-proto")


class _Family(BaseModel):
    f: str


class Guard:
    """With no keyring it asks for no token, and serves only names for this computer's loopback.

    A request that passes has `state.may_edit`, which is False if it may only push scans. One that
    takes long asks `state.is_closing()`, or `state.goes_on()`, which also minds a rotated token.
    """

    def __init__(
        self,
        app: ASGIApp,
        keyring: Keyring | None,
        *,
        public_url: PublicUrl | None,
        cookie: str,
        clients_password: str,
        is_closing: Callable[[], bool],
    ) -> None:
        self._app = app
        self._keyring = keyring
        self._public_url = public_url
        self._cookie = cookie
        self._secure_cookie = f"__Secure-{cookie}"  # browsers keep such a name from plain HTTP
        self._clients_password = clients_password  # of other commands on the site
        self._is_closing = is_closing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = [pair for pair in message["headers"] if pair[0].decode() not in _HEADERS]
                message["headers"] = own + _RAW_HEADERS
            await send(message)

        public = self._public_url
        path = public.strip(scope["path"]) if public else scope["path"]
        way_to_page = "../" * (path.count("/") - 1) or "./"
        if public and not path:  # the page's relative URLs need the last slash
            query = scope["query_string"].decode("latin-1")
            redirect = RedirectResponse(f"{public.prefix}/?{query}".removesuffix("?"))
            await redirect(scope, receive, send_with_headers)
            return
        token_in_path = ""
        if prefixed := _TOKEN_IN_PATH.fullmatch(path):
            token_in_path, path = prefixed.groups()
        scope = {**scope, "path": path, "raw_path": path.encode()}
        request = Request(scope, receive)
        request.state.way_to_page = way_to_page
        request.state.is_closing = self._is_closing
        responder = self._check_sender(request)
        if responder is None:
            responder = self._check_token(request, token_in_path)
            if responder and (request.method, scope["path"]) == ("POST", "/data"):
                # FIND3's ESP client has a fixed path too, so its family is its token.
                with suppress(HTTPException, ClientDisconnect, ValidationError):
                    body = await read_body(request, MAX_REQUEST_BYTES)
                    responder = self._check_token(request, _Family.model_validate_json(body).f)
                    receive = _replaying(body)
        await (responder or self._app)(scope, receive, send_with_headers)

    def _check_sender(self, request: Request) -> Response | None:
        headers = dict(reversed(request.headers.items()))  # quicker to ask, and the first holds
        host = headers.get("host", "").lower()
        public = self._public_url
        origins = [public.origin] if public else []
        if not (public and public.is_named_by(host)):
            if not self._is_ours(host):
                message = "That is not this server's name. Use the link that it printed."
                advice = "A proxy must pass on the Host header that the browser sent."
                return refusal(request, 403, f"{message} {_NAME_THE_PROXY} {advice}")
            origins.append(f"http://{host}")
        is_forwarded = any(sign in headers for sign in _SIGNS_OF_A_PROXY)
        if is_forwarded and not public and (_is_opening(request) or wants_a_page(request)):
            return refusal(request, 403, f"This came through a proxy. {_NAME_THE_PROXY}")
        # A link on another site may open the page, and nothing more.
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        origin = headers.get("origin", origins[0]).lower()
        if origin not in origins or (from_elsewhere and not _is_opening(request)):
            return refusal(
                request, 403, f"Other websites may not use this server. {_NAME_THE_PROXY}"
            )
        return None

    def _check_token(self, request: Request, pushers_token: str) -> Response | None:
        keyring = self._keyring
        if keyring is None:
            request.state.may_edit = True
            request.state.goes_on = lambda: not self._is_closing()
            return None
        tokens = keyring.current()
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        in_query = request.query_params.get("token", "") if request.scope["query_string"] else ""
        pushes = is_push(request.method, request.scope["path"])
        offered = [
            bearer.strip() if scheme.lower() == "bearer" else "",
            request.cookies.get(self._cookie, ""),
            request.cookies.get(self._secure_cookie, ""),
        ]
        if pushes:
            offered += [pushers_token, in_query]
        pasted = in_query.strip().rpartition("?token=")[2]  # the whole link will do too
        if _is_opening(request) and in_query and _is_among(tokens.serve, [pasted, *offered]):
            return self._sign_in(request, tokens.serve)
        request.state.may_edit = any(
            _is_among(token, offered) for token in (tokens.serve, self._clients_password)
        )
        request.state.goes_on = lambda: (
            not self._is_closing() and keyring.current().serve == tokens.serve
        )
        may_push = _is_among(tokens.push, [*offered, pushers_token, in_query])
        if request.state.may_edit or (may_push and pushes):
            return None
        if may_push:
            message = "This token may only push scans. `qaknn token SITE` prints the server's own."
            return refusal(request, 403, message, asks_for_token=True)
        refused = refusal(
            request, 401, _NO_PUSH_TOKEN if pushes else _NO_TOKEN, asks_for_token=True
        )
        refused.headers["www-authenticate"] = "Bearer"
        return refused

    def _sign_in(self, request: Request, token: str) -> Response:
        """Moves the token from the address bar to a cookie.

        A proxy that rewrites the Host leaves no sure sign of itself. So the browser is given the
        secure cookie and sent back here. If it returns without, it is not at the public address.
        """
        public = self._public_url
        is_public = public is not None and (
            public.is_named_by(request.headers["host"].lower())
            or _is_among(token, [request.cookies.get(self._secure_cookie, "")])
        )
        if public and (is_public or "again" not in request.query_params):
            target = f"{public.prefix}/" if is_public else f"?token={quote(token)}&again"
            response = RedirectResponse(target, 303)
            path = public.prefix or "/"
            response.set_cookie(
                self._secure_cookie, token, _COOKIE_S, path=path, secure=True, httponly=True
            )
        else:
            response = RedirectResponse("./", 303)
            # With no path, the browser keeps it to the folder that it sees the page in.
            response.set_cookie(self._cookie, token, _COOKIE_S, path=None, httponly=True)
        return response

    def _is_ours(self, host: str) -> bool:
        """Any other name could be a stranger's, pointed at this address to get round Origin."""
        has_token = self._keyring is not None
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback or has_token
        own = socket.gethostname().lower()
        return name == "localhost" or (has_token and name in (own, f"{own}.local"))


def _replaying(body: bytes) -> Receive:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive


def _is_opening(request: Request) -> bool:
    return (request.method, request.scope["path"]) == ("GET", "/")


def _is_among(token: str, offered: list[str]) -> bool:
    return any(secrets.compare_digest(text.encode(), token.encode()) for text in offered)
