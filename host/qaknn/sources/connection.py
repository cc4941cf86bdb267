"""From a WSTA's name or address to a source."""

from urllib.parse import urlsplit

from qaknn.core.errors import SiteError
from qaknn.core.names import listing, name_key
from qaknn.sources.relay import wsta_held_at
from qaknn.sources.wsta.board import Wsta
from qaknn.sources.wsta.discovery import RoamingLink
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.link import TIMEOUT_S, Link
from qaknn.sources.wsta.sharing import SharedWsta
from qaknn.sources.wsta.usb_link import ANY_PORT, UsbLink, port_of
from qaknn.store.site import Site


def connect(site: Site, wsta: str | None = None, timeout_s: float = TIMEOUT_S) -> Wsta:
    """`wsta` is a name in the site, a URL, a serial port or "usb". The default is the site's first.

    A WSTA given by name is first contacted when it is asked for something. One given by address
    is asked for its name here. Either is shared with other commands that run on the site.
    """
    names = {name_key(name): name for name in site.layout.wstas}
    if wsta is None:
        if not names:
            raise no_wsta(site)
        wsta = next(iter(names.values()))
    if name := names.get(name_key(wsta)):
        return SharedWsta(name, _link_by_name(site, name, timeout_s), site)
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
        f"The site has no WSTA. Run `qaknn flash {site.path} wsta`, or give --wsta URL."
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
        known = listing(list(site.layout.wstas)) or "none yet"
        raise SiteError(
            f"{address!r} is not a WSTA of the site ({known}), an http:// address, "
            "a serial port or `usb`. Give one of those."
        )
    return url
