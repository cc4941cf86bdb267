"""The files that go on a board."""

import atexit
import hashlib
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from qaknn.boards import toolchain
from qaknn.boards.chips import CHIPS, ESP8266
from qaknn.core.errors import BoardError
from qaknn.core.layout import Layout
from qaknn.store.secrets import Secrets

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the firmware inside the package, and a checkout keeps it beside host/.
FIRMWARE = (
    _PACKAGE / "firmware" if (_PACKAGE / "firmware").is_dir() else _PACKAGE.parents[1] / "firmware"
)

_MAIN = "main.py"
_MAX_SSID_BYTES = 32
_SHARED = {  # what each role takes from outside its own folder
    "ap": ["ports/{port}/port.py"],
    "wsta": ["ports/{port}/*.py", "station/*.py"],
    "receiver": ["ports/esp32/port.py", "station/*.py"],
    "tag": [],
}


def files(role: str, port: str = ESP8266.port) -> list[Path]:
    """The sources. main.py comes last, so that a board with half of its files does not start."""
    patterns = ["common/*.py", f"{role}/*.py", *_SHARED[role]]
    found = [path for pattern in patterns for path in FIRMWARE.glob(pattern.format(port=port))]
    return sorted(found, key=lambda path: (path.name == _MAIN, path.name))


def version(role: str) -> str:
    """The same for every chip."""
    ports = sorted({chip.port for chip in CHIPS.values()})
    text = "".join(path.read_text(encoding="utf-8") for port in ports for path in files(role, port))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


@cache
def compiled(role: str, port: str = ESP8266.port) -> list[Path]:
    """What is uploaded. main.py stays as it is, since a board starts from no other file."""
    folder = Path(tempfile.mkdtemp(prefix="qaknn-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return [path if path.name == _MAIN else _compile(path, folder) for path in files(role, port)]


def mpy_version(role: str, port: str = ESP8266.port) -> int:
    """The format of the compiled files, from the second byte of one."""
    return compiled(role, port)[0].read_bytes()[1]


def _compile(source: Path, folder: Path) -> Path:
    target = folder / f"{source.stem}.mpy"
    # Named as its module is, since each further name would take room on the board's heap.
    succeeded, output = toolchain.run("mpy-cross", "-s", source.stem, "-o", target, source)
    if not succeeded:
        reason = " ".join(output.split())
        raise BoardError(f"mpy-cross cannot compile {source} ({reason}). Correct it there.")
    return target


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


def receiver_config(receiver_id: str, server: str, secrets: Secrets) -> dict[str, Any]:
    """Of the site's tokens it gets only the one that cannot ask where anything is."""
    host, _, port = server.partition(":")
    return {
        "receiver": receiver_id,
        "server_host": host,
        "server_port": int(port),
        "push_token": secrets.push_token,
        "router_ssid": secrets.router_ssid,
        "router_password": secrets.router_password,
    }


def tag_config(identity: str) -> dict[str, Any]:
    """A tag is easily lost, so it holds only what it tells everybody."""
    uuid, major, minor = identity.removeprefix("ibeacon:").rsplit("-", 2)
    return {"uuid": uuid.replace("-", ""), "major": int(major), "minor": int(minor)}
