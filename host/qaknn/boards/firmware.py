"""The files that go on a board."""

import hashlib
from pathlib import Path
from typing import Any

from qaknn.core.layout import Layout
from qaknn.store.secrets import Secrets

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the firmware inside the package, and a checkout keeps it beside host/.
FIRMWARE = (
    _PACKAGE / "firmware" if (_PACKAGE / "firmware").is_dir() else _PACKAGE.parents[1] / "firmware"
)

_MAX_SSID_BYTES = 32


def files(role: str) -> list[Path]:
    """main.py comes last, so that a board with half of its files does not start."""
    found = [*(FIRMWARE / "common").glob("*.py"), *(FIRMWARE / role).glob("*.py")]
    return sorted(found, key=lambda path: (path.name == "main.py", path.name))


def version(role: str) -> str:
    text = "".join(path.read_text(encoding="utf-8") for path in files(role))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def ap_config(name: str, layout: Layout, secrets: Secrets) -> dict[str, Any]:
    """An AP hangs on a wall within anyone's reach, so it gets no secret but its own key."""
    ssid = f"qaknn-{secrets.site_id}-{name}".encode("ascii", "replace")[:_MAX_SSID_BYTES]
    return {
        "ssid": ssid.decode(),
        "key": secrets.ap_key,
        "channel": layout.radio.channel,
        "standard": layout.radio.standard,
        "txpower_dbm": layout.radio.txpower_dbm,
    }


def wsta_config(name: str, layout: Layout, secrets: Secrets) -> dict[str, Any]:
    return {
        "name": name,
        "site": secrets.site_id,
        "firmware": version("wsta"),
        "token": secrets.token,
        "router_ssid": secrets.router_ssid,
        "router_password": secrets.router_password,
        "standard": layout.radio.standard,
        "http_port": layout.network.http_port,
        "announce_port": layout.network.announce_port,
    }
