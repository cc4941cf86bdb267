"""Putting the routes behind the guard, on a socket."""

import ipaddress
import os
import secrets
import socket
from contextlib import closing, suppress

import ifaddr
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from qaknn.core.errors import QaknnError
from qaknn.engine.hub import Hub
from qaknn.simulation.room import Carrier
from qaknn.web.api import api_routes
from qaknn.web.guard import Guard
from qaknn.web.page import Page
from qaknn.web.routing import explain

TOKEN_VARIABLE = "QAKNN_SERVE_TOKEN"


class Server:
    """Listens as soon as it is made. Anything beyond loopback gets a token, asked for or not."""

    def __init__(self, host: str | None, port: int, share: bool) -> None:
        try:
            self._address = ipaddress.IPv4Address(host or ("0.0.0.0" if share else "127.0.0.1"))
        except ValueError:
            raise QaknnError(f"{host} is not an IPv4 address. Give one, or use --share.") from None
        self.token = _token() if share or not self._address.is_loopback else None
        try:
            self._socket = socket.create_server((str(self._address), port))
        except OSError as error:
            raise QaknnError(
                f"Cannot listen on {self._address}:{port} ({os.strerror(error.errno or 0)}). "
                "Choose another with --port."
            ) from None

    def links(self) -> list[str]:
        """The likeliest first: a home or campus network before a container's."""
        hosts = [str(self._address)]
        if self._address.is_unspecified:
            own = [
                ip.ip for each in ifaddr.get_adapters() for ip in each.ips if isinstance(ip.ip, str)
            ]
            hosts = sorted(
                own, key=lambda ip: (ip.startswith(("127.", "169.254.")), ip.startswith("172."))
            )
        query = f"?token={self.token}" if self.token else ""
        return [f"http://{host}:{self._socket.getsockname()[1]}/{query}" for host in hosts]

    def run(self, hub: Hub, carrier: Carrier | None = None) -> None:
        """Until Ctrl-C or `stop`."""
        page = Page(hub, carrier)
        app = Starlette(
            routes=[
                *api_routes(hub, lambda: self._uvicorn.should_exit),
                *page.routes(),
            ],
            exception_handlers=dict.fromkeys(
                (QaknnError, OSError, HTTPException, ClientDisconnect), explain
            ),
        )
        config = uvicorn.Config(
            Guard(app, self.token),
            lifespan="off",
            ws="none",
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        self._uvicorn = uvicorn.Server(config)
        with self._socket, closing(page.surveying), suppress(KeyboardInterrupt):
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(16)
    if len(token) < 16 or not (token.isascii() and token.isalnum()):
        raise QaknnError(
            f"{TOKEN_VARIABLE} needs 16 or more letters and digits. Change or unset it."
        )
    return token
