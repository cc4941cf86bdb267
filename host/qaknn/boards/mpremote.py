"""Copying our files to a board with mpremote, and leaving the user's own files there."""

import hashlib
import itertools
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from qaknn.boards import toolchain
from qaknn.boards.repl import RawRepl, raw_repl
from qaknn.core.errors import BoardError
from qaknn.sources.wsta.ports import find_again

log = logging.getLogger(__name__)

# On the board: the digest of our main.py, then the names of our files. Others are the user's.
MANIFEST = "firmware.txt"

# Opening the port resets some boards, so retries let the board start before mpremote's Ctrl-C.
_UPLOAD_PAUSES_S = (0, 2, 5)
_MAIN_BYTES = 2000  # more than our main.py has, and little enough for the heap


def upload(port: str, files: Sequence[Path], config: str) -> None:
    """The config holds secrets, so it travels as a private file and no output is passed on."""
    with tempfile.TemporaryDirectory() as private:
        Path(private, MANIFEST).write_bytes(manifest(files).encode())
        Path(private, "config.json").write_bytes(config.encode())
        copies = []
        for path in (Path(private, MANIFEST), Path(private, "config.json"), *files):
            copies += ["+", "fs", "cp", str(path), f":{path.name}"]
        for pause_s in _UPLOAD_PAUSES_S:
            with raw_repl(port) as repl:
                _remove_old_files(repl, {path.name for path in files})
            connect = ("connect", f"port:{find_again(port)}", "sleep", str(pause_s))
            if toolchain.run("mpremote", *connect, *copies, timeout_s=120)[0]:
                return
    raise BoardError(f"Copying files to {port} failed. Check the cable, and run this again.")


def manifest(files: Sequence[Path]) -> str:
    main = b"".join(path.read_bytes() for path in files if path.name == "main.py")
    digest = hashlib.sha256(main[:_MAIN_BYTES]).hexdigest()
    return "\n".join([digest, *(path.name for path in files)])


def _remove_old_files(repl: RawRepl, shipped: set[str]) -> None:
    """Remove main.py, so that a board left half done does not start, and our stale files."""
    present = set(repl.value("os.listdir()"))
    listed = repl.value(f"open('{MANIFEST}').read()").split() if MANIFEST in present else []
    hiding = {name.removesuffix(".mpy") + ".py" for name in shipped if name.endswith(".mpy")}
    ours = set(listed or hiding)  # firmware that was not compiled left no list
    if "main.py" in present:
        digest = repl.value(f"hashlib.sha256(open('main.py', 'rb').read({_MAIN_BYTES})).digest()")
        if digest.hex() in listed:
            repl.run("os.remove('main.py')")
        else:
            _set_aside(repl, "main.py", present)
    for name in sorted(present - shipped - {"main.py"}):
        if name in ours:
            repl.run(f"os.remove({name!r})")
        elif name in hiding:
            _set_aside(repl, name, present)


def _set_aside(repl: RawRepl, name: str, present: set[str]) -> None:
    spares = (f"{name.removesuffix('.py')}_{number}.py" for number in itertools.count(1))
    spare = next(spare for spare in spares if spare not in present)
    repl.run(f"os.rename({name!r}, {spare!r})")
    log.warning("The board had another %s, which is kept there as %s.", name, spare)
