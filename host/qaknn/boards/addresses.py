"""Where a receiver or a phone reaches `qaknn serve`. Every command loads it, so it stays light."""

import re
from typing import TYPE_CHECKING

from qaknn.core.errors import BoardError

if TYPE_CHECKING:
    from qaknn.core.layout import Layout

SERVE_PORT = 8266
_SERVER = re.compile(r"(?:http://)?([a-z0-9][a-z0-9.-]*)(?::(\d{1,5}))?/?", re.ASCII)
_OFF_THE_NETWORK = ("127.", "169.254.")


def own_addresses() -> list[str]:
    """This computer's, the likeliest first: home networks mostly begin 192, and containers' 172."""
    import ifaddr

    def unlikeliness(ip: str) -> tuple[bool, ...]:
        return ip.startswith(_OFF_THE_NETWORK), ip.startswith("172."), not ip.startswith("192.")

    own = [ip.ip for each in ifaddr.get_adapters() for ip in each.ips if isinstance(ip.ip, str)]
    return sorted(own, key=unlikeliness)


def server_address(text: str) -> str:
    """As HOST:PORT."""
    found = _SERVER.fullmatch(text.strip().lower())
    if not found or not 0 < int(found[2] or SERVE_PORT) < 2**16:
        # It is not repeated, as a link that was pasted may hold a token.
        raise BoardError("Give --server as HOST or HOST:PORT. A receiver speaks plain HTTP only.")
    if found[1] in ("localhost", "0.0.0.0") or found[1].startswith("127."):
        raise BoardError(
            f"To a receiver, {found[1]} is the receiver itself. Give --server the address that "
            "the computer has on the local network."
        )
    return f"{found[1]}:{int(found[2] or SERVE_PORT)}"


def usual_server(layout: "Layout", mac: str) -> str:
    """The one that this board reports to, or else another receiver's, or else this computer."""
    records = [layout.boards.get(mac), *reversed(layout.boards.values())]
    if known := next((record.server for record in records if record and record.server), None):
        return known
    own = own_addresses()
    if not own or own[0].startswith(_OFF_THE_NETWORK):
        raise BoardError("This computer is on no network. Join one, or give --server HOST.")
    return f"{own[0]}:{SERVE_PORT}"
