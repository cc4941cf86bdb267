"""Writing that survives a killed process or a full disk."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def scratch_name(path: Path) -> Path:
    """A sibling that no reader looks at."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


@contextmanager
def staged(path: Path, content: str | bytes, mode: int = 0o666) -> Iterator[Path]:
    """Write beside `path`, and put the result in its place if the block succeeds."""
    scratch = scratch_name(path)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with staged(path, content):
        pass


def append_whole(path: Path, text: str) -> None:
    """Add all of the text, on disk by the time this returns, or none of it."""
    data = text.encode()
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
