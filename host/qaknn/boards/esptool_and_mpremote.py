"""Running esptool and mpremote, whose command lines are their stable interfaces.

Each function takes the port under its first name, and follows a board whose port changes.
"""

import hashlib
import itertools
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qaknn.boards.chips import CHIPS, Chip
from qaknn.boards.repl import Prompt, prompt_at
from qaknn.core.errors import BoardError
from qaknn.sources.wsta.ports import find_again, is_native, open_port

log = logging.getLogger(__name__)

# On the board: the digest of our main.py, then the names of our files. Others are the user's.
MANIFEST = "firmware.txt"

_BAUDS = (460800, 115200)
_PATIENCE_S = 30.0
# Opening the port resets some boards, so later tries let the board start before mpremote knocks.
_UPLOAD_PAUSES_S = (0, 2, 5)
_MAIN_BYTES = 2000  # more than our main.py has, and little enough for the heap
_STATION_OFF = "import network; network.WLAN(0).active(False)"
_AP_OFF = "import network; network.WLAN(1).active(False)"


def detect(port: str) -> tuple[Chip, str]:
    """The chip, and its station's MAC."""
    open_port(find_again(port)).close()  # our own error says what to do about a busy port
    succeeded, output = _esptool(port, "--no-stub", "read-mac", timeout_s=60)
    family = re.search(r"(?:Detecting chip type\.\.\.|Connected to)\s*(ESP[\w-]+)", output)
    name = family[1].lower().replace("-", "") if family else ""
    if family and name not in CHIPS:
        known = ", ".join(chip.label for chip in CHIPS.values())
        raise BoardError(f"The chip on {port} is an {family[1]}. Plug in one of these: {known}.")
    # A C6 prints an address of eight bytes first.
    mac = re.search(r"MAC:\s+((?:[0-9a-f]{2}:){5}[0-9a-f]{2})\s", output)
    if not (succeeded and family and mac):
        raise BoardError(
            f"No board answers on {port}. Hold FLASH or BOOT, press RST, and try again; "
            "or try another cable."
        )
    return CHIPS[name], mac[1]


def write_image(port: str, chip: Chip, image: Path, flash_mode: str) -> None:
    """Erase the board, and write MicroPython."""
    find_again(port)
    # After an ordinary reset over its own USB, a chip may stay in its bootloader.
    after = "watchdog-reset" if is_native(port) else "hard-reset"
    for baud in _BAUDS:
        succeeded, output = _esptool(
            port,
            *("--chip", chip.name, "--baud", str(baud), "--after", after, "write-flash"),
            *("--erase-all", "--flash-size", "detect", "--flash-mode", flash_mode),
            *(hex(chip.offset), str(image.resolve())),
            timeout_s=300,
        )
        if succeeded:
            return
    reason = " ".join(output.partition("fatal error occurred:")[2].split())[:150] or "no answer"
    raise BoardError(f"Writing the image failed ({reason}). Try another cable, and run this again.")


def prepare(port: str, patience_s: float) -> bool:
    """Stop what the board is running, and change no file. False if MicroPython does not answer."""
    try:
        with prompt_at(port, patience_s) as prompt:
            prompt.run(_AP_OFF)  # the image's own has a public password
    except OSError:
        return False
    return True


def mpy_version(port: str) -> int:
    """The format of the .mpy files that the board loads, or 0 if it is too old to say."""
    with _prompt(port) as prompt:
        return int(prompt.value("getattr(sys.implementation, '_mpy', 0) & 0xFF"))


def upload(port: str, files: Sequence[Path], config: str) -> None:
    """The config holds secrets, so it travels as a private file and no output is passed on."""
    with tempfile.TemporaryDirectory() as private:
        Path(private, MANIFEST).write_bytes(manifest(files).encode())
        Path(private, "config.json").write_bytes(config.encode())
        copies = []
        for path in (Path(private, MANIFEST), Path(private, "config.json"), *files):
            copies += ["+", "fs", "cp", str(path), f":{path.name}"]
        for pause_s in _UPLOAD_PAUSES_S:
            with _prompt(port) as prompt:
                _make_way(prompt, {path.name for path in files})
            connect = ("connect", f"port:{find_again(port)}", "sleep", str(pause_s))
            if _run("mpremote", *connect, *copies, timeout_s=120)[0]:
                return
    raise BoardError(f"Copying files to {port} failed. Check the cable, and run this again.")


def manifest(files: Sequence[Path]) -> str:
    main = b"".join(path.read_bytes() for path in files if path.name == "main.py")
    digest = hashlib.sha256(main[:_MAIN_BYTES]).hexdigest()
    return "\n".join([digest, *(path.name for path in files)])


def restart(port: str, banner: str, patience_s: float) -> re.Match[str]:
    """Reset the board, and wait for the firmware to say that it is ready."""
    with _prompt(port, patience_s) as prompt:
        try:
            if not is_native(port):
                return prompt.reset(banner, patience_s)
            # A real reset would take the port away, and the banner with it.
            prompt.run(_STATION_OFF)
            return prompt.soft_reset(banner, patience_s)
        except TimeoutError:
            error = re.findall(r"^\w+Error", prompt.output, re.MULTILINE)
    raise BoardError(
        f"The firmware did not start ({error[-1] if error else 'no answer'}). "
        "Run this again with --erase."
    )


def _make_way(prompt: Prompt, shipped: set[str]) -> None:
    """Remove main.py, so that a board left half done does not start, and our stale files."""
    present = set(prompt.value("os.listdir()"))
    listed = prompt.value(f"open('{MANIFEST}').read()").split() if MANIFEST in present else []
    hiding = {name.removesuffix(".mpy") + ".py" for name in shipped if name.endswith(".mpy")}
    ours = set(listed or hiding)  # firmware that was not compiled left no list
    if "main.py" in present:
        digest = prompt.value(f"hashlib.sha256(open('main.py', 'rb').read({_MAIN_BYTES})).digest()")
        if digest.hex() in listed:
            prompt.run("os.remove('main.py')")
        else:
            _set_aside(prompt, "main.py", present)
    for name in sorted(present - shipped - {"main.py"}):
        if name in ours:
            prompt.run(f"os.remove({name!r})")
        elif name in hiding:
            _set_aside(prompt, name, present)


def _set_aside(prompt: Prompt, name: str, present: set[str]) -> None:
    spares = (f"{name.removesuffix('.py')}_{number}.py" for number in itertools.count(1))
    spare = next(spare for spare in spares if spare not in present)
    prompt.run(f"os.rename({name!r}, {spare!r})")
    log.warning("The board had another %s, which is kept there as %s.", name, spare)


@contextmanager
def _prompt(port: str, patience_s: float = _PATIENCE_S) -> Iterator[Prompt]:
    try:
        with prompt_at(port, patience_s) as prompt:
            yield prompt
    except OSError:
        raise BoardError(
            f"No MicroPython answers on {port}. Check the cable, press RST, and run this again."
        ) from None


def _esptool(port: str, *arguments: str, timeout_s: float) -> tuple[bool, str]:
    """An S3 leaves the bus when esptool calls its bootloader, so it gets a second try."""
    for _ in range(2):
        done = _run("esptool", "--port", find_again(port), *arguments, timeout_s=timeout_s)
        if done[0] or not is_native(port):
            break
    return done


def _run(module: str, *arguments: str, timeout_s: float) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            [sys.executable, "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_s,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, ""
    return done.returncode == 0, done.stdout
