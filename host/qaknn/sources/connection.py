"""From a WSTA's name or address to a scanner."""

from collections.abc import Callable, Generator
from urllib.parse import urlsplit

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import PUSHED, Layout
from qaknn.core.names import listing, name_key, quoted
from qaknn.core.scan import Scan
from qaknn.sources.laptop.scanner import Laptop
from qaknn.sources.source import LAPTOP, HeardNetwork, WifiScanner, networks_in
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.discovery import RoamingLink
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import Link
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink, port_of
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site


def open_wsta(
    site: Site, wsta: str | None, timeout_s: float, name_at: Callable[[str], str | None]
) -> WifiScanner:
    """The WSTA itself, unshared. `name_at` says which one another command has at a port."""
    wstas = PushingDevices(site).beside(site.layout)
    if wsta is None:
        if not wstas:
            raise no_wsta(site)
        wsta = next(iter(wstas))
    names = {name_key(name): name for name in wstas}
    if name := names.get(name_key(wsta)):
        return _by_name(site, name, wstas[name].address, timeout_s)
    if name_key(wsta) == LAPTOP:
        name = next((name for name in wstas if wstas[name].address == LAPTOP), LAPTOP)
        return Laptop(name, site)
    token = site.secrets().token
    link: Link
    if is_serial(wsta):
        link = UsbLink(wsta, token, None, timeout_s)
        name = name_at(port_of(wsta))  # a port can be open only once
    else:
        link = HttpLink(_url(site, wsta), token, None, timeout_s)
    return Board(name or link.identify().name, link, site)


def board_wstas(layout: Layout) -> list[str]:
    return [name for name, wsta in layout.wstas.items() if wsta.address not in (LAPTOP, PUSHED)]


def remember(site: Site, wsta: str) -> None:
    """Put the laptop among the site's WSTAs, if it is what surveys or adopts, and is not there."""
    if wsta == LAPTOP and LAPTOP not in map(name_key, site.layout.wstas):
        site.edit({"wstas": {LAPTOP: {"address": LAPTOP}}})


def _by_name(site: Site, name: str, address: str | None, timeout_s: float) -> WifiScanner:
    if address == LAPTOP:
        return Laptop(name, site)
    if address == PUSHED:
        return _Unserved(name, site)
    return Board(name, _link_by_name(site, name, timeout_s), site)


class _Unserved(WifiScanner):
    """A device that pushes, while there is no server for it to push to."""

    address = PUSHED

    def __init__(self, name: str, site: Site) -> None:
        self.name = name
        self._site = site

    def scans(self, count: int) -> Generator[Scan, None, None]:
        if self.name in self._site.layout.tags:
            raise LinkError(
                f"{self.name} is a tag, and no server is hearing the receivers. Start `qaknn serve "
                f"{quoted(self._site.path)}` in another terminal, with --mqtt or --share."
            )
        raise LinkError(
            f"{self.name} pushes its scans, and no server is taking them. "
            f"Start `qaknn serve {quoted(self._site.path)} --share` in another terminal."
        )

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        return networks_in(self.scans(count))

    def pace(self) -> str:
        return "pushed scans"

    def close(self) -> None:
        """It holds nothing."""


def no_wsta(site: Site) -> SiteError:
    if site.layout.receivers:
        return SiteError(f"No tag has a name yet. Name one with `qaknn tag {quoted(site.path)}`.")
    return SiteError(
        "The site has no WSTA. To use this computer's own Wi-Fi, add --wsta laptop (WSTA=laptop "
        f"with make). For a board, run `qaknn flash {quoted(site.path)} wsta`, or give --wsta URL."
    )


def _link_by_name(site: Site, name: str, timeout_s: float) -> Link:
    address = site.layout.wstas[name].address or ""
    token = site.secrets().token
    if is_serial(address):
        return UsbLink(address, token, name, timeout_s)
    if not address or _is_ip(address):
        return RoamingLink(site, name, timeout_s)
    return HttpLink(_url(site, address), token, None, timeout_s)


def is_serial(address: str) -> bool:
    is_com = address[:3].upper() == "COM" and address[3:].isdigit()
    return address.lower() == ANY_PORT or address.startswith(("/", "\\\\")) or is_com


def _is_ip(address: str) -> bool:
    host = address.removeprefix("http://").rstrip("/").split(":")[0]
    return address.startswith("http://") and host.replace(".", "").isdigit()


def _url(site: Site, address: str) -> str:
    url = address if "://" in address else f"http://{address}"
    try:
        parts = urlsplit(url)
        plausible = parts.scheme == "http" and parts.hostname and parts.port != 0
    except ValueError:
        plausible = False
    if not plausible or not {".", ":"} & set(address):
        known = listing(list(PushingDevices(site).beside(site.layout))) or "none yet"
        raise SiteError(
            f"{address!r} is not a WSTA of the site ({known}), `laptop`, an http:// address, "
            "a serial port or `usb`. Give one of those."
        )
    return url
