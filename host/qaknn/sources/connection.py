"""From a WSTA's name or address to a source."""

from urllib.parse import urlsplit

from qaknn.core.errors import SiteError
from qaknn.core.layout import PUSHED, Layout
from qaknn.core.names import listing, name_key, quoted
from qaknn.sources.laptop.scanner import Laptop
from qaknn.sources.pushed import PushedWsta
from qaknn.sources.relay import wsta_held_at
from qaknn.sources.sharing import SharedScanner
from qaknn.sources.source import LAPTOP, WifiScanner
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.discovery import RoamingLink
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import TIMEOUT_S, Link
from qaknn.sources.wsta.sharing import SharedWsta
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink, port_of
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site


def connect(site: Site, wsta: str | None = None, timeout_s: float = TIMEOUT_S) -> WifiScanner:
    """`wsta` is a name in the site, "laptop", a URL, a serial port or "usb".

    The default is the site's first. A WSTA given by name is first contacted when it is asked for
    something. A board given by address is asked for its name here. Any is shared with other
    commands that run on the site.
    """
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
        return SharedScanner(Laptop(name, site), site)
    return _by_address(site, wsta, timeout_s)


def connect_board(site: Site, wsta: str | None, purpose: str) -> Board:
    """For what only a board can do, such as "hold a table". The default is the site's first."""
    scanner = connect(site, wsta or next(iter(board_wstas(site.layout)), None))
    if not isinstance(scanner, Board):
        raise SiteError(
            f"{scanner.name} is not one of our boards, and only a board can {purpose}. "
            f"Name one with --wsta, or flash one with `qaknn flash {quoted(site.path)} wsta`."
        )
    return scanner


def board_wstas(layout: Layout) -> list[str]:
    return [name for name, wsta in layout.wstas.items() if wsta.address not in (LAPTOP, PUSHED)]


def remember(site: Site, wsta: str) -> None:
    """Put the laptop among the site's WSTAs, if it is what surveys or adopts, and is not there."""
    if wsta == LAPTOP and LAPTOP not in map(name_key, site.layout.wstas):
        site.edit({"wstas": {LAPTOP: {"address": LAPTOP}}})


def _by_name(site: Site, name: str, address: str | None, timeout_s: float) -> WifiScanner:
    if address == LAPTOP:
        return SharedScanner(Laptop(name, site), site)
    if address == PUSHED:
        return PushedWsta(name, site)
    return SharedWsta(name, _link_by_name(site, name, timeout_s), site)


def _by_address(site: Site, wsta: str, timeout_s: float) -> Board:
    name = None
    token = site.secrets().token
    link: Link
    if _is_serial(wsta):
        link = UsbLink(wsta, token, None, timeout_s)
        name = wsta_held_at(site, port_of(wsta))  # a port can be open only once
    else:
        link = HttpLink(_url(site, wsta), token, None, timeout_s)
    return SharedWsta(name or link.identify().name, link, site)


def no_wsta(site: Site) -> SiteError:
    return SiteError(
        "The site has no WSTA. To use this computer's own Wi-Fi, add --wsta laptop (WSTA=laptop "
        f"with make). For a board, run `qaknn flash {quoted(site.path)} wsta`, or give --wsta URL."
    )


def _link_by_name(site: Site, name: str, timeout_s: float) -> Link:
    address = site.layout.wstas[name].address or ""
    token = site.secrets().token
    if _is_serial(address):
        return UsbLink(address, token, name, timeout_s)
    if not address or _is_ip(address):
        return RoamingLink(site, name, timeout_s)
    return HttpLink(_url(site, address), token, None, timeout_s)


def _is_serial(address: str) -> bool:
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
