"""A board proves that it belongs to the site without either side sending the token."""

import hmac
import secrets
from collections.abc import Callable

from qaknn.core.errors import LinkError
from qaknn.sources.wsta.link import Identity, Reply, checked


def identify(ask: Callable[[str], Reply], token: str, address: str) -> Identity:
    challenge = secrets.token_hex(16)
    shape = {"name": str, "address": str, "proof": str}
    reply = checked(ask(f"/identity?challenge={challenge}"), shape, address)
    signed = f"{challenge} {reply['address']} {reply['name']}".encode(errors="replace")
    expected = hmac.new(token.encode(), signed, "sha256").hexdigest()
    if not (reply["proof"].isascii() and hmac.compare_digest(expected, reply["proof"])):
        raise LinkError(
            f"The device at {address} is not a WSTA of this site. Check the address, "
            "or flash it for this site with `qaknn flash SITE wsta`."
        )
    return Identity(reply["name"], reply["address"], str(reply.get("firmware")))
