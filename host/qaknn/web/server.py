"""Putting the routes behind the guard, on a socket."""

import hashlib
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from types import FrameType

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from qaknn.boards.addresses import own_addresses
from qaknn.core.errors import QaknnError
from qaknn.live.ownership import Duty, Ownership
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.room import Carrier
from qaknn.store.site import Site
from qaknn.store.tokens import Keyring
from qaknn.web.api import api_routes
from qaknn.web.guard import Guard
from qaknn.web.history import history_routes
from qaknn.web.odometry import odometry_route
from qaknn.web.owner import owner_routes
from qaknn.web.public_url import PublicUrl
from qaknn.web.pushing import Pushes
from qaknn.web.readings import reading_routes
from qaknn.web.routing import explain, get

log = logging.getLogger(__name__)

_NOT_PUBLISHING = (
    "Another qaknn command has this site, and only that one publishes over MQTT. "
    "This one will when that has ended."
)


class Server:
    """Listens as soon as it is made. It asks for a token, unless it is the demo's on loopback.

    `site` keeps the tokens, and is None for the demo.
    """

    def __init__(
        self,
        site: Site | None,
        host: str | None,
        port: int,
        share: bool,
        public_url: PublicUrl | None = None,
    ) -> None:
        try:
            self._address = ipaddress.IPv4Address(host or ("0.0.0.0" if share else "127.0.0.1"))
        except ValueError:
            raise QaknnError(f"{host} is not an IPv4 address. Give one, or use --share.") from None
        self.site = site
        self._public_url = public_url
        self.is_shared = share or public_url is not None or not self._address.is_loopback
        self.keyring = Keyring(site) if site or self.is_shared else None
        try:
            self._socket = socket.create_server((str(self._address), port))
        except OSError as error:
            raise QaknnError(
                f"Cannot listen on {self._address}:{port} ({os.strerror(error.errno or 0)}). "
                "Choose another with --port."
            ) from None
        # Connections inherit it. Without it, a body waits 40 ms for its headers to be acknowledged.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._port = self._socket.getsockname()[1]
        self._stopping = threading.Event()

    def addresses(self) -> list[str]:
        """With no token, and the likeliest first: a proxy's, a home network's, a container's."""
        hosts = own_addresses() if self._address.is_unspecified else [str(self._address)]
        public = [str(self._public_url).removesuffix("/")] if self._public_url else []
        return public + [f"http://{host}:{self._port}" for host in hosts]

    def links(self) -> list[str]:
        """To open the page with."""
        query = f"?token={self.keyring.current().serve}" if self.keyring else ""
        return [f"{address}/{query}" for address in self.addresses()]

    def push_links(self) -> list[str]:
        """To give a FIND3 client as its server."""
        prefix = f"/push/{self.keyring.current().push}" if self.keyring else ""
        return [address + prefix for address in self.addresses()]

    def run(
        self,
        hub: SiteHub,
        carrier: Carrier | None = None,
        duty: Duty = nullcontext,
        on_start: Callable[[], object] = lambda: None,
    ) -> None:
        """The page and the API, until Ctrl-C, SIGTERM or `stop`."""
        from qaknn.web.page import Page  # which `live` need not wait for

        page = Page(hub, carrier)
        pushes = Pushes(hub)
        routes = [
            odometry_route(hub),  # routes are tried in turn, and this one is asked most
            *api_routes(hub),
            *history_routes(hub),
            *pushes.routes(),
            *reading_routes(hub),
            get("/page/push-links", self.push_links),
            *page.routes(),
        ]
        with (
            self._socket,
            self._ownership(hub, duty, lasting=True) as ownership,
            closing(page.surveying),
            closing(pushes),
            suppress(KeyboardInterrupt),
        ):
            self._serve(hub, ownership, routes, on_start)

    @contextmanager
    def in_the_background(self, hub: SiteHub, duty: Duty) -> Iterator[None]:
        """Only what other commands ask of the site's owner, for the length of the block."""
        with self._ownership(hub, duty, lasting=False) as ownership:
            threading.Thread(target=self._serve, args=[hub, ownership, []], daemon=True).start()
            try:
                yield
            finally:
                self.stop()

    def _ownership(self, hub: SiteHub, duty: Duty, lasting: bool) -> Ownership:
        @contextmanager
        def with_history() -> Iterator[None]:
            with duty(), hub.historian.keeping():
                yield

        def tell(is_owner: bool) -> None:
            hub.devices.is_owner = is_owner
            if not is_owner and duty is not nullcontext:
                log.warning("%s", _NOT_PUBLISHING)

        host = "127.0.0.1" if self._address.is_unspecified else self._address
        return Ownership(
            hub.site,
            f"http://{host}:{self._port}",
            lasting,
            with_history if lasting else duty,
            tell,
        )

    def _serve(
        self,
        hub: SiteHub,
        ownership: Ownership,
        routes: list[Route],
        on_start: Callable[[], object] = lambda: None,
    ) -> None:
        app = Starlette(
            routes=[*routes, *owner_routes(hub, ownership)],
            exception_handlers=dict.fromkeys(
                (QaknnError, OSError, ValidationError, HTTPException, ClientDisconnect), explain
            ),
        )
        # These redirects are made from the Host and the path, which a proxy may have changed.
        app.router.redirect_slashes = self._public_url is None
        # A browser keeps one set of cookies for all the ports of a host.
        folder = hashlib.sha256(bytes(hub.site.path.resolve())).hexdigest()[:12]
        guard = Guard(
            app,
            self.keyring,
            public_url=self._public_url,
            cookie=f"qaknn_{folder if self.site else 'demo'}",
            clients_password=ownership.password,
            is_closing=self._stopping.is_set,
        )
        config = uvicorn.Config(
            guard,
            # Uvicorn would take httptools wherever that is installed. It sets no limit on headers,
            # and refuses bare line feeds and the offer of HTTP/2 that Java's client makes.
            http="h11",
            lifespan="off",
            ws="none",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        server = _Uvicorn(config, self._stopping)
        with server.capture_signals():  # or Ctrl-C may break in while asyncio makes its loop
            on_start()
            server.run([self._socket])

    def stop(self) -> None:
        self._stopping.set()


class _Uvicorn(uvicorn.Server):
    """Returns after a signal. Uvicorn's own would raise it again, and so end the process."""

    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True

    async def on_tick(self, counter: int) -> bool:
        if await super().on_tick(counter):
            self._stopping.set()
        return self._stopping.is_set()
