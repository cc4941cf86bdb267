"""A MicroPython image: fetching it once, and checking it before anything is erased."""

import logging
import os
from pathlib import Path
from urllib.parse import quote

import requests
from platformdirs import user_cache_path

from qaknn.boards.chips import ESP8266, Chip, chip_of, is_whole, release_of
from qaknn.core.errors import BoardError
from qaknn.store.files import write_whole

log = logging.getLogger(__name__)

_MAX_BYTES = 4 * 2**20
# The releases with the .mpy format that our mpy-cross writes. A later one is asked once it runs.
_FIRST_RELEASE = (1, 23)


def needs_download(image: str) -> bool:
    """A URL does, unless the cache has a whole copy."""
    if not _is_url(image):
        return False
    path = _cached(image)
    content = _read(path) if path.is_file() else b""
    chip = chip_of(content)
    return not (chip and is_whole(content, chip))


def _cached(url: str) -> Path:
    folder = Path(os.environ.get("QAKNN_CACHE") or user_cache_path("qaknn", appauthor=False))
    return folder / quote(url.partition("://")[2], safe="")


def obtain(image: str, chip: Chip = ESP8266) -> Path:
    """A checked image for this chip, from a file, the cache or a URL."""
    path = _cached(image) if _is_url(image) else Path(image)
    if needs_download(image):
        if path.exists():
            log.warning("The cached image is damaged, so it is downloaded again.")
        content = _download(image)
        _check(content, image, chip)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    elif path.is_file():
        _check(_read(path), image, chip)
    else:
        raise BoardError(f"There is no image at {path}. Check the name.")
    return path


def _is_url(image: str) -> bool:
    return image.startswith(("http://", "https://"))


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_BYTES + 1)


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


def _check(content: bytes, source: str, chip: Chip) -> None:
    made_for = chip_of(content)
    release = release_of(content)
    if made_for is None or len(content) > _MAX_BYTES:
        fault = f"is not an {chip.label} image"
    elif made_for != chip:
        fault = f"is for an {made_for.label}, and this board is an {chip.label}"
    elif not is_whole(content, chip):
        fault = "is damaged or cut short"
    elif release and release < _FIRST_RELEASE:
        fault = f"is MicroPython {release[0]}.{release[1]}, too old for our .mpy files"
    else:
        return
    raise BoardError(f"{source} {fault}. Nothing was erased. Use a fresh copy of {chip.image_url}")
