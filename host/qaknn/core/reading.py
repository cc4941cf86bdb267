"""What a receiver heard of a tag, and the identities by which tags are told apart."""

import hashlib
import re
from base64 import b64decode
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from qaknn.core.names import bssid

IDENTITY_FORMS = (
    "ibeacon:UUID-MAJOR-MINOR, eddystone:NAMESPACE-INSTANCE, mac:ADDRESS, irk:KEY or espresense:ID"
)
_IRK_BYTES = 16
_IBEACON = re.compile(r"([0-9a-f-]{32,36})[-_:](\d{1,5})[-_:](\d{1,5})", re.ASCII)
_EDDYSTONE = re.compile(r"([0-9a-f]{20})[-_:]?([0-9a-f]{12})")
_EDDY = re.compile(r"eddy:([0-9a-f]{8}([0-9a-f]{2}))\2([0-9a-f]{10}-[0-9a-f]{12})")
_IRK_MARK = re.compile(r"[0-9a-f]{12}")
# ESPresense makes these from the kind of a device, so every device of that kind has the same.
_SHARED = tuple(f"espresense:{kind}:" for kind in ("apple", "md", "sd", "name"))


class Reading(NamedTuple):
    """`tag` is a name in the site, or else an identity. `time` is in seconds."""

    time: float
    receiver: str
    tag: str
    rssi_dbm: float


def identity_of(text: str) -> str | None:
    """The one spelling of an identity, or None if this is none. An IRK gives way to its mark."""
    text = text.strip()
    if key := irk_in(text):
        return irk_identity(key)
    if address := bssid(text):
        return f"mac:{address}"
    kind, _, rest = text.partition(":")
    value = rest.lower()
    match kind.lower():
        case "irk" if _IRK_MARK.fullmatch(value):
            return f"irk:{value}"
        case "mac" if address := bssid(value):
            return f"mac:{address}"
        case "ibeacon" if parts := _IBEACON.fullmatch(value):
            return _ibeacon(parts[1], int(parts[2]), int(parts[3]))
        case "eddystone" if parts := _EDDYSTONE.fullmatch(value):
            return f"eddystone:{parts[1]}-{parts[2]}"
        case "espresense" if rest:
            return _of_espresense(rest)
    return None


def _ibeacon(uuid: str, major: int, minor: int) -> str | None:
    with suppress(ValueError):
        if max(major, minor) < 2**16:
            return f"ibeacon:{UUID(uuid)}-{major}-{minor}"
    return None


def _of_espresense(its_id: str) -> str | None:
    """Where other receivers would give the same device an identity, it is that one."""
    if its_id.lower().startswith("irk:"):  # never repeated, even if it is mistyped
        return identity_of(its_id)
    if parts := _EDDY.fullmatch(its_id):  # ESPresense writes the fifth byte twice
        return f"eddystone:{parts[1]}{parts[3]}"
    return identity_of(its_id.removeprefix("known:")) or f"espresense:{its_id}"


def irk_in(text: str) -> bytes | None:
    """The key in `irk:KEY`. As in Home Assistant, one in base64 has its bytes the other way."""
    kind, _, written = text.strip().removeprefix("espresense:").partition(":")
    if kind.lower() == "irk":
        with suppress(ValueError):
            is_base64 = written.endswith("=")
            key = b64decode(written)[::-1] if is_base64 else bytes.fromhex(written)
            return key if len(key) == _IRK_BYTES else None
    return None


def irk_identity(key: bytes) -> str:
    """A mark that tells keys apart, and from which no key follows."""
    return f"irk:{hashlib.sha256(key).hexdigest()[:12]}"


def caution_about(identity: str) -> str | None:
    """Why it may not do to follow a device by."""
    if identity.startswith(_SHARED):
        return "Other devices of its kind have the same id, and would be taken for it."
    if resolvable_address(identity):
        return "It may change its address within minutes, as phones do. Those need an IRK."
    return None


def resolvable_address(identity: str) -> bytes | None:
    """An address of the kind that phones change every few minutes: its top bits are 01."""
    if identity.startswith("mac:") and identity[4] in "4567":
        return bytes.fromhex(identity[4:].replace(":", ""))
    return None
