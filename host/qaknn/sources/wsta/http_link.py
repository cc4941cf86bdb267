"""The link over HTTP. The token goes only to a board that has just proved itself."""

import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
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
    Identity,
    Reply,
    decode_reply,
    garbled,
    identify,
)

_CONNECT_TIMEOUT_S = 3.0
# DHCP can give an address away while we are not talking to it.
_PROOF_LASTS_S = 3.0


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
        # No session: it would show the token to a proxy, and follow redirects.
        self._adapter = HTTPAdapter()
        self._adapter.poolmanager.pool_classes_by_scheme = {"http": _Pool}

    def identify(self) -> Identity:
        identity = identify(self._first_line, self._token, self.address)
        expected = self._name, urlsplit(self.address).hostname
        if self._name is not None and (identity.name, identity.ip) != expected:
            raise LinkError(
                f"{self.address} answers for {identity.name} at {identity.ip}, and is not "
                f"{self._name} itself. If that is intended, give the address with --wsta."
            )
        return identity

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        if seconds_since(self._proved_at) > _PROOF_LASTS_S:
            self.identify()
        self._proved_at = 0.0
        last_heard = 0.0
        for reply in self._replies(method, target, {"Authorization": f"Bearer {self._token}"}):
            last_heard = time.time()
            yield reply
        self._proved_at = last_heard

    def close(self) -> None:
        self._adapter.close()

    def _first_line(self, target: str) -> Reply:
        return next(self._replies("GET", target, {}), {})

    def _replies(self, method: str, target: str, headers: dict[str, str]) -> Iterator[Reply]:
        timeout = min(_CONNECT_TIMEOUT_S, self._timeout_s), self._timeout_s
        try:
            request = requests.Request(method, self.address + target, headers).prepare()
            with self._adapter.send(request, stream=True, timeout=timeout) as response:
                for line in self._lines(response.raw):
                    yield decode_reply(line, self.address)
        except (requests.RequestException, urllib3.exceptions.HTTPError, OSError) as error:
            raise LinkError(
                f"The WSTA at {self.address} {_what_happened(error)}. Check that it has power "
                "and is on this laptop's network."
            ) from None

    def _lines(self, body: Any) -> Iterator[bytes]:
        pending = b""
        deadline = time.monotonic() + self._timeout_s
        while chunk := body.read1(4096, decode_content=False):
            *lines, pending = (pending + chunk).split(b"\n")
            if len(pending) > MAX_LINE_BYTES:
                raise garbled(self.address)
            if lines:
                yield from lines
                deadline = time.monotonic() + self._timeout_s
            elif time.monotonic() > deadline:
                raise TimeoutError
        if pending:
            raise ConnectionResetError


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
