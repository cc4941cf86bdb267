"""A way to ask a WSTA something, whatever carries the question."""

import hmac
import json
import secrets
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Protocol

from qaknn.core.errors import LinkError

Reply = dict[str, Any]

MAX_LINE_BYTES = 32_768  # a scan of a thousand networks
# The board may finish two plain scans for a client that has left before it starts on ours.
TIMEOUT_S = 8.0
_MAX_REASON_CHARS = 100


class FailedScanError(LinkError):
    """The board answers, but could not take this scan."""


@dataclass(frozen=True)
class Identity:
    name: str
    ip: str  # empty while it has not joined a router
    firmware: str


class Link(Protocol):
    @property
    def address(self) -> str: ...

    def identify(self) -> Identity:
        """Have the board prove that it belongs to the site. Raises LinkError."""

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        """Each line of the reply as it arrives. Raises LinkError."""

    def close(self) -> None: ...


class Challenge:
    """By which a board proves that it belongs to the site, with neither side sending the token."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._text = secrets.token_hex(16)
        self.target = f"/identity?challenge={self._text}"

    def identity_in(self, reply: Reply, address: str) -> Identity:
        checked(reply, {"name": str, "address": str, "proof": str}, address)
        signed = f"{self._text} {reply['address']} {reply['name']}".encode(errors="replace")
        expected = hmac.new(self._token.encode(), signed, "sha256").hexdigest()
        if not (reply["proof"].isascii() and hmac.compare_digest(expected, reply["proof"])):
            raise stranger(address)
        return Identity(reply["name"], reply["address"], str(reply.get("firmware")))


def decode_reply(line: bytes, address: str) -> Reply:
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        raise garbled(address)
    if "error" not in reply:
        return reply
    reason = str(reply["error"]).encode("unicode_escape").decode()[:_MAX_REASON_CHARS]
    if reply.get("status") == HTTPStatus.SERVICE_UNAVAILABLE:
        raise FailedScanError(
            f"The WSTA at {address} could not scan: {reason}. "
            "If that goes on, press its RST button, or try from another spot."
        )
    raise LinkError(
        f"The WSTA at {address} refused: {reason}. If that goes on, run `qaknn flash SITE wsta`."
    )


def stranger(address: str) -> LinkError:
    return LinkError(
        f"The device at {address} is not a WSTA of this site. Check the address, "
        "or flash it for this site with `qaknn flash SITE wsta`."
    )


def garbled(address: str) -> LinkError:
    return LinkError(f"{address} sent something that is not a WSTA's reply. Check the address.")


def ask_once(link: Link, method: str, target: str, shape: Mapping[str, Any]) -> Reply:
    """A reply of one line, which must have these keys with values of these types."""
    for reply in link.ask(target, method):
        return checked(reply, shape, link.address)
    raise garbled(link.address)


def checked(reply: Reply, shape: Mapping[str, Any], address: str) -> Reply:
    if not all(isinstance(reply.get(key), kind) for key, kind in shape.items()):
        raise garbled(address)
    return reply
