"""From a WSTA's name or address to a source."""

from urllib.parse import urlsplit

from qaknn.core.errors import SiteError
from qaknn.core.names import listing, name_key
from qaknn.sources.wsta.board import Wsta
from qaknn.sources.wsta.discovery import RoamingLink
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import TIMEOUT_S, Link
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink
from qaknn.store.site import Site


def connect(site: Site, wsta: str | None = None, timeout_s: float = TIMEOUT_S) -> Wsta:
    """`wsta` is a name in the site, a URL, a serial port or "usb". The default is the site's first.

    A WSTA given by name is first contacted when it is asked for something. One given by address
    is asked for its name here.
    """
    layout, token = site.layout, site.secrets().token
    names = {name_key(name): name for name in layout.wstas}
    if wsta is None and not names:
        raise SiteError(
            f"The site has no WSTA. Run `qaknn flash {site.path} wsta`, or give --wsta URL."
        )
    name = next(iter(layout.wstas)) if wsta is None else names.get(name_key(wsta))
    link: Link
    if name is not None:
        address = layout.wstas[name].address or ""
        if _is_serial(address):
            return Wsta(name, UsbLink(address, token, name, timeout_s), layout)
        if not address or _is_ip(address):
            return Wsta(name, RoamingLink(site, name, timeout_s), layout)
        return Wsta(name, HttpLink(_url(site, address), token, None, timeout_s), layout)
    assert wsta is not None
    if _is_serial(wsta):
        link = UsbLink(wsta, token, None, timeout_s)
    else:
        link = HttpLink(_url(site, wsta), token, None, timeout_s)
    return Wsta(link.identify().name, link, layout)


def connect_all(site: Site, wstas: list[str] | None) -> list[Wsta]:
    """The WSTAs asked for, or every one in the site."""
    wanted: list[str | None] = [*(wstas or site.layout.wstas)]
    return list({w.name: w for w in (connect(site, each) for each in wanted or [None])}.values())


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
        known = listing(list(site.layout.wstas)) or "none yet"
        raise SiteError(
            f"{address!r} is not a WSTA of the site ({known}), an http:// address, "
            "a serial port or `usb`. Give one of those."
        )
    return url
