"""From a file to its text."""

from pathlib import Path

from turbohtml.detect import detect

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_FILE_BYTES


def check_file(path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the name and the folder.")
    if path.stat().st_size > max_bytes:
        raise TableError(f"{path} is over the limit of {max_bytes // 10**6} MB. Split it up.")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Decoded as Firefox would, whose detector is made for text with few letters beyond ASCII."""
    check_file(path, max_bytes)
    data = path.read_bytes()
    return data.decode(detect(data).codec or "utf-8").removeprefix("\ufeff")
