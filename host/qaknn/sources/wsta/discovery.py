"""Finding a WSTA whose address has changed, by listening for its announcements."""

import logging
import socket
import time
from collections.abc import Generator, Iterator
from contextlib import suppress

from qaknn.core.errors import LinkError, SiteError
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import TIMEOUT_S, Identity, Reply
from qaknn.store.site import Site

log = logging.getLogger(__name__)

_LISTEN_S = 5.0  # the board announces itself every two seconds while it is idle


class RoamingLink:
    """HTTP to the remembered address, or to wherever the board now says that it is."""

    def __init__(self, site: Site, name: str, timeout_s: float = TIMEOUT_S) -> None:
        self._site = site
        self._name = name
        self._timeout_s = timeout_s
        self._secrets = site.secrets()
        self.address = site.layout.wstas[name].address or ""
        self._link: HttpLink | None = None

    def identify(self) -> Identity:
        return (self._link or self._find()).identify()

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        try:
            yield from (self._link or self._find()).ask(target, method)
        except LinkError:
            self.close()
            raise

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _find(self) -> HttpLink:
        failure = f"{self._name} has not announced itself. Check that it has power."
        for url in self._candidates():
            link = HttpLink(url, self._secrets.token, self._name, self._timeout_s)
            try:
                link.identify()
            except LinkError as error:
                failure = str(error)
                continue
            self._remember(url)
            self._link = link
            return link
        raise LinkError(f"{failure} If the network blocks it, plug it in and use --wsta usb.")

    def _candidates(self) -> Iterator[str]:
        if self.address:
            yield self.address
        port = self._site.layout.network.announce_port
        listen_s = min(_LISTEN_S, self._timeout_s)
        yield from announced(port, self._secrets.site_id, self._name, listen_s)

    def _remember(self, url: str) -> None:
        if url != self.address:
            self.address = url
            log.warning("%s is now at %s.", self._name, url)
            # If it cannot be written down, it can be found again next time.
            with suppress(OSError, SiteError), self._site.locked():
                if self._name in self._site.layout.wstas:  # it may have been removed meanwhile
                    self._site.edit({"wstas": {self._name: {"address": url}}})


def announced(port: int, site_id: str, name: str, listen_s: float) -> Iterator[str]:
    """Each address that claims to be this WSTA, once. Nothing is sent, and nothing is trusted."""
    deadline = time.monotonic() + listen_s
    seen = set()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        # Several WSTAs may be looked for at once. macOS needs the second option for that.
        for option in ("SO_REUSEADDR", "SO_REUSEPORT"):
            if hasattr(socket, option):
                listener.setsockopt(socket.SOL_SOCKET, getattr(socket, option), 1)
        try:
            listener.bind(("", port))
        except OSError:
            raise LinkError(f"UDP port {port} is taken, so give the address with --wsta.") from None
        while (left_s := deadline - time.monotonic()) > 0:
            listener.settimeout(left_s)
            try:
                message, (ip, _) = listener.recvfrom(1024)
            except OSError:
                continue
            match message.decode(errors="replace").split(" ", 3):
                case ["qaknn", site, http_port, sender] if (site, sender) == (site_id, name):
                    if http_port.isascii() and http_port.isdigit() and (ip, http_port) not in seen:
                        seen.add((ip, http_port))
                        yield http_address(ip, int(http_port))


def http_address(ip: str, port: int) -> str:
    return f"http://{ip}" if port == 80 else f"http://{ip}:{port}"
