"""The official MicroPython image: fetching it once, and checking it before anything is erased."""

import os
import struct
from pathlib import Path
from urllib.parse import quote

import requests
from platformdirs import user_cache_path

from qaknn.core.errors import BoardError
from qaknn.store.files import write_whole

OFFICIAL_URL = "https://micropython.org/resources/firmware/ESP8266_GENERIC-20260824-v1.29.0.bin"

_MAX_BYTES = 4 * 2**20
_MAGIC = 0xE9
_ESP8266_CODE_RAM = range(0x40100000, 0x40110000)  # every ESP32 starts somewhere else
_LENGTH_AT = 0x8FFC  # where MicroPython's build records the image's length


def is_url(image: str) -> bool:
    return image.startswith(("http://", "https://"))


def local_path(image: str) -> Path:
    if not is_url(image):
        return Path(image)
    folder = Path(os.environ.get("QAKNN_CACHE") or user_cache_path("qaknn", appauthor=False))
    return folder / quote(image.partition("://")[2], safe="")


def obtain(image: str) -> Path:
    """A checked image, from a file, the cache or a URL."""
    path = local_path(image)
    if is_url(image) and not path.exists():
        content = _download(image)
        _check(content, image)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    if not path.is_file():
        raise BoardError(f"There is no image at {path}. Check the name.")
    with path.open("rb") as file:
        _check(file.read(_MAX_BYTES + 1), str(path))
    return path


def _download(url: str) -> bytes:
    content = b""
    try:
        with requests.get(url, stream=True, timeout=30) as response:
            response.raise_for_status()
            for chunk in response.iter_content(65536):
                content += chunk
                if len(content) > _MAX_BYTES:
                    break
    except requests.RequestException:
        raise BoardError(
            f"Could not download {url}. Go online, or fetch it another way and give --image FILE."
        ) from None
    return content


def _check(content: bytes, source: str) -> None:
    advice = "Use an ESP8266_GENERIC .bin from the MicroPython download page."
    magic, entry = struct.unpack("<B3xI", content[:8].ljust(8, b"\0"))
    if magic != _MAGIC or entry not in _ESP8266_CODE_RAM or len(content) > _MAX_BYTES:
        raise BoardError(f"{source} is not an ESP8266 image. {advice}")
    if len(content) < int.from_bytes(content[_LENGTH_AT : _LENGTH_AT + 4], "little") < _MAX_BYTES:
        raise BoardError(f"{source} is cut short. {advice}")
