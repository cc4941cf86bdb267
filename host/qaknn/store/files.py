"""Writing that survives a killed process or a full disk, be it of one file or of many."""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from qaknn.core.errors import SiteError
from qaknn.core.limits import MAX_LAYOUT_BYTES
from qaknn.exchange.text import read_text

Move = tuple[Path, Path]  # from, to

_PENDING = ".pending"
_MOVES = "moves.json"
_FILES_IN_A_BATCH = 32
_BATCHES_AT_ONCE = 16

_Item = TypeVar("_Item")


def read_toml(path: Path) -> str:
    if path.stat().st_size > MAX_LAYOUT_BYTES:
        limit_mb = MAX_LAYOUT_BYTES // 10**6
        raise SiteError(f"{path} is over the limit of {limit_mb} MB. Split the site up.")
    return read_text(path).replace("\r\n", "\n")


@contextmanager
def staged(path: Path, content: str | bytes, mode: int = 0o666) -> Iterator[Path]:
    """Write beside `path`, and put the result in its place if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")  # no reader looks at it
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    with staged(path, content, mode):
        pass


def odometry_beside(recording: Path) -> Path:
    return recording.parent / f"{recording.stem}.odometry.csv"


def write_private(path: Path, content: str | bytes) -> None:
    """For what is saved outside a site, and shows who was where."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(path, content, mode=0o600)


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


def commit(folder: Path, writes: Mapping[Path, str], moves: Sequence[Move] = ()) -> None:
    """Move and write these files: all of them or none. The caller holds the folder's lock.

    The new texts go to a scratch folder first, and then a list of the renames that are left to
    do. Once that list exists the change has happened, because `recover` will finish it. No file
    may be named twice, since the renames are made in any order, and perhaps a second time.
    """
    pending = folder / _PENDING
    pending.mkdir()
    try:
        arrivals = [(pending / str(number), path) for number, path in enumerate(writes)]
        for scratch, path in arrivals:
            scratch.write_bytes(writes[path].encode(errors="surrogateescape"))
        # A power cut must not trade a file for an empty one.
        _for_each(_flush, [scratch for scratch, path in arrivals if path.exists()])
        renames = [*moves, *arrivals]
        for parent in {target.parent for _, target in renames}:
            parent.mkdir(parents=True, exist_ok=True)
            if not os.access(parent, os.W_OK):
                raise PermissionError(errno.EACCES, "Permission denied", str(parent))
        listed = [[relative(folder, path) for path in rename] for rename in renames]
        write_whole(pending / _MOVES, json.dumps(listed))
    finally:
        recover(folder)


def recover(folder: Path) -> None:
    """Finish a change that was committed, and clear away one that was not."""
    pending = folder / _PENDING
    if not pending.exists():
        return
    if (pending / _MOVES).exists():
        _for_each(lambda names: _move(folder, *names), json.loads((pending / _MOVES).read_bytes()))
        (pending / _MOVES).unlink()
    _for_each(Path.unlink, [path for path in pending.iterdir() if path.is_file()])
    shutil.rmtree(pending)


def _move(folder: Path, source_name: str, target_name: str) -> None:
    source = inside(folder, source_name)
    target = inside(folder, target_name)
    try:
        _rename(source, target)
    except OSError as error:
        if not source.exists():
            return  # it was done before the kill
        raise SiteError(
            f"A change to {folder} is waiting for {target_name}: {error.strerror}. Close any "
            "spreadsheet that has the site's files open, and check that their disk is there and "
            "has room. The next command will finish it."
        ) from None


def _rename(source: Path, target: Path) -> None:
    """A folder of the site may be a link to another disk, which only a copy can reach."""
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        write_whole(target, source.read_bytes())
        source.unlink()


def _flush(path: Path) -> None:
    with path.open("ab", buffering=0) as file:  # Windows flushes only what is open for writing
        os.fsync(file.fileno())


def _for_each(action: Callable[[_Item], None], items: Sequence[_Item]) -> None:
    """Each action waits for the disk, which serves many in the time of one if they come at once."""

    def run_batch(start: int) -> None:
        for item in items[start : start + _FILES_IN_A_BATCH]:
            action(item)

    if len(items) <= _FILES_IN_A_BATCH:
        run_batch(0)
        return
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        list(pool.map(run_batch, range(0, len(items), _FILES_IN_A_BATCH)))


def relative(folder: Path, path: Path) -> str:
    return path.relative_to(folder).as_posix()


def inside(folder: Path, name: str) -> Path:
    """A site may come from someone else, so the names stored in it must not lead out of it."""
    path = Path(name)
    if path.anchor or ".." in path.parts:
        raise SiteError(f"{folder} refers to {name}, outside it. Delete its .pending and .cache.")
    return folder / path
