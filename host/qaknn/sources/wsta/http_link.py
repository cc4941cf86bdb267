"""The link over HTTP. Requests are signed as docs/firmware.md says, and the token is never sent."""

import hmac
import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from qaknn.core.errors import LinkError
from qaknn.sources.source import seconds_since
from qaknn.sources.wsta.link import (
    MAX_LINE_BYTES,
    TIMEOUT_S,
    Challenge,
    Identity,
    Reply,
    decode_reply,
    garbled,
    stranger,
)

_CONNECT_TIMEOUT_S = 3.0
# For a board that gives no receipts. DHCP can give its address away at any time.
_PROOF_LASTS_S = 3.0
_ATTEMPTS = 3  # a nonce is lost when the board restarts, or gives out many newer ones
_SIGNATURE_DIGITS = 32
# A request of over 536 bytes reaches an ESP8266 only when it is sent again.
_NO_EXTRAS = dict.fromkeys(("Accept-Encoding", "User-Agent"), urllib3.util.SKIP_HEADER)


class HttpLink:
    """With `name`, the board must be that WSTA and must itself have the address that we dial."""

    def __init__(
        self, url: str, token: str, name: str | None = None, timeout_s: float = TIMEOUT_S
    ) -> None:
        self.address = url.rstrip("/")
        self._token = token
        self._name = name
        self._timeout_s = float(timeout_s)
        self._proved_at = 0.0
        self._proved_name = ""
        self._nonce: str | None = None  # from the board, for our next request
        # No session: it would go through a proxy, and follow redirects.
        self._adapter = HTTPAdapter()
        self._adapter.poolmanager.pool_classes_by_scheme = {"http": _Pool}

    def identify(self) -> Identity:
        self._proved_at = 0.0
        self._nonce = None
        challenge = Challenge(self._token)
        with self._exchange(self._request("GET", challenge.target)) as response:
            identity = challenge.identity_in(next(self._replies(response), {}), self.address)
        expected = self._name, urlsplit(self.address).hostname
        if self._name is not None and (identity.name, identity.ip) != expected:
            raise LinkError(
                f"{self.address} answers for {identity.name} at {identity.ip}, and is not "
                f"{self._name} itself. If that is intended, give the address with --wsta."
            )
        self._proved_at = time.time()
        self._proved_name = identity.name
        self._nonce = _nonce_in(response)
        return identity

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if not self._nonce and seconds_since(self._proved_at) > _PROOF_LASTS_S:
                self.identify()
            request = self._request(method, target)
            receipt = self._sign(request)
            with self._exchange(request) as response:
                if receipt is None:
                    if response.status_code == HTTPStatus.UNAUTHORIZED:
                        raise LinkError(
                            f"The WSTA at {self.address} has older firmware, which takes no signed "
                            "requests. Plug it in and flash it again with `qaknn flash SITE`."
                        )
                elif hmac.compare_digest(ascii(response.headers.get("Receipt")), ascii(receipt)):
                    self._nonce = _nonce_in(response)
                elif attempts_left:
                    continue
                else:
                    next(self._replies(response), None)  # a refusal has the better message
                    raise stranger(self.address)
                yield from self._replies(response)
                return

    def close(self) -> None:
        self._adapter.close()

    def _request(self, method: str, target: str) -> requests.PreparedRequest:
        try:
            return requests.Request(method, self.address + target, _NO_EXTRAS).prepare()
        except requests.RequestException:
            raise LinkError(f"{self.address} is not a valid address. Correct it.") from None

    def _sign(self, request: requests.PreparedRequest) -> str | None:
        """Spend the nonce, if there is one. Returns the receipt that only the board can give."""
        nonce = self._nonce
        if not nonce:
            return None
        self._nonce = None
        self._proved_at = 0.0
        target = request.path_url.removeprefix(urlsplit(self.address).path)
        signature = self._digest(f"{self._proved_name}\n{nonce}\n{request.method}\n{target}")
        request.headers["Authorization"] = f"Signed {nonce} {signature}"
        return self._digest(signature)

    def _digest(self, text: str) -> str:
        key = hmac.digest(self._token.encode(), b"requests", "sha256")
        return hmac.digest(key, text.encode(errors="replace"), "sha256").hex()[:_SIGNATURE_DIGITS]

    @contextmanager
    def _exchange(self, request: requests.PreparedRequest) -> Iterator[requests.Response]:
        timeout = min(_CONNECT_TIMEOUT_S, self._timeout_s), self._timeout_s
        try:
            with self._adapter.send(request, stream=True, timeout=timeout) as response:
                yield response
        except (requests.RequestException, urllib3.exceptions.HTTPError, OSError) as error:
            raise LinkError(
                f"The WSTA at {self.address} {_what_happened(error)}. Check that it has power "
                "and is on this laptop's network."
            ) from None

    def _replies(self, response: requests.Response) -> Iterator[Reply]:
        pending = b""
        deadline = time.monotonic() + self._timeout_s
        while chunk := response.raw.read1(4096, decode_content=False):
            *lines, pending = (pending + chunk).split(b"\n")
            if len(pending) > MAX_LINE_BYTES:
                raise garbled(self.address)
            if lines:
                yield from (decode_reply(line, self.address) for line in lines)
                deadline = time.monotonic() + self._timeout_s
            elif time.monotonic() > deadline:
                raise TimeoutError
        if pending:
            raise ConnectionResetError


def _nonce_in(response: requests.Response) -> str | None:
    nonce = response.headers.get("Nonce", "")
    return nonce if nonce.isascii() and nonce.isalnum() else None


def _what_happened(error: Exception) -> str:
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError | TimeoutError):
        return "did not answer in time"
    cause = error.args[0] if error.args else None
    if isinstance(cause, urllib3.exceptions.MaxRetryError):
        return "cannot be reached"
    return "broke off its reply"


class _Connection(urllib3.connection.HTTPConnection):
    """A socket's timeout starts again with each byte, so headers that drip would never end."""

    def getresponse(self) -> Any:
        assert isinstance(self.timeout, float)
        deadline = time.monotonic() + self.timeout
        watchdog = threading.Timer(self.timeout, _cut, [self.sock])
        watchdog.daemon = True
        watchdog.start()
        try:
            return super().getresponse()
        finally:
            watchdog.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection
