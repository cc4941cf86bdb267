"""Finding a WSTA whose address has changed, by listening for its announcements."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from qaknn.core.errors import LinkError, SiteError
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import Identity
from qaknn.store.site import Site

log = logging.getLogger(__name__)

_LISTEN_S = 5.0  # the board announces itself every two seconds while it is idle


class RoamingLink(HttpLink):
    """HTTP to the remembered address, or to wherever the board now says that it is."""

    def __init__(self, site: Site, name: str, timeout_s: float) -> None:
        address = site.layout.wstas[name].address or ""
        super().__init__(address, site.secrets().token, name, timeout_s)
        self._site = site
        self._wsta = name

    def identify(self) -> Identity:
        failure = f"{self._wsta} has not announced itself. Check that it has power."
        for url in self._candidates():
            try:
                if url != self.address:
                    HttpLink(url, self._token, self._wsta, self._timeout_s).identify()
                    self._remember(url)
                return super().identify()
            except LinkError as error:
                failure = str(error)
        raise LinkError(f"{failure} If the network blocks it, plug it in and use --wsta usb.")

    def _candidates(self) -> Iterator[str]:
        if self.address:
            yield self.address
        port = self._site.layout.network.announce_port
        listen_s = min(_LISTEN_S, self._timeout_s)
        yield from announced(port, self._site.secrets().site_id, self._wsta, listen_s)

    def _remember(self, url: str) -> None:
        self.address = url
        log.warning("%s is now at %s.", self._wsta, url)
        # If it cannot be written down, it can be found again next time.
        with suppress(OSError, SiteError), self._site.locked():
            if self._wsta in self._site.layout.wstas:  # it may have been removed meanwhile
                self._site.edit({"wstas": {self._wsta: {"address": url}}})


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
