"""Running esptool and mpremote, whose command lines are their stable interfaces."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from qaknn.core.errors import BoardError
from qaknn.sources.wsta.ports import open_port

_BAUDS = (460800, 115200)
# First, so that a board left half done neither starts nor offers the image's public AP.
_PREPARE = """import network, os
network.WLAN(network.WLAN.IF_AP).active(False)
if "main.py" in os.listdir():
    os.remove("main.py")
"""


def read_mac(port: str) -> str:
    """The station's MAC. This also shows that the chip is an ESP8266."""
    open_port(port).close()  # our own error says what to do about a busy or forbidden port
    succeeded, output = _run("esptool", "--port", port, "--no-stub", "read-mac", timeout_s=60)
    chip = re.search(r"(?:Detecting chip type\.\.\.|Chip type:)\s*(ESP[\w-]+)", output)
    if chip and not chip[1].startswith(("ESP8266", "ESP8285")):
        raise BoardError(f"The chip on {port} is an {chip[1]}. Plug in an ESP8266 board.")
    mac = re.search(r"MAC:\s+((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", output)
    if not (succeeded and mac):
        raise BoardError(
            f"No ESP8266 answers on {port}. Hold FLASH, press RST, and try again; "
            "or try another cable."
        )
    return mac[1]


def write_image(port: str, image: Path, flash_mode: str) -> None:
    for baud in _BAUDS:
        succeeded, output = _run(
            *("esptool", "--chip", "esp8266", "--port", port, "--baud", str(baud), "write-flash"),
            *("--erase-all", "--flash-size", "detect", "--flash-mode", flash_mode),
            *("0", str(image.resolve())),
            timeout_s=300,
        )
        if succeeded:
            return
    reason = " ".join(output.partition("fatal error occurred:")[2].split())[:150] or "no answer"
    raise BoardError(f"Writing the image failed ({reason}). Try another cable, and run this again.")


def prepare(port: str, patience_s: float) -> bool:
    """Stop what the board is running. False if MicroPython does not answer there."""
    deadline = time.monotonic() + patience_s  # the first boot formats the flash
    while not _run("mpremote", "connect", f"port:{port}", "exec", _PREPARE, timeout_s=30)[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def upload(port: str, files: Sequence[Path], config: str) -> None:
    """The config holds secrets, so it travels as a private file and no output is passed on."""
    with tempfile.TemporaryDirectory() as private:
        Path(private, "config.json").write_bytes(config.encode())
        copies = []
        for path in (Path(private, "config.json"), *files):
            copies += ["fs", "cp", str(path), f":{path.name}", "+"]
        if not _run("mpremote", "connect", f"port:{port}", *copies[:-1], timeout_s=120)[0]:
            raise BoardError(
                f"Copying files to {port} failed. Check the cable, and run this again."
            )


def restart(port: str, banner: str, patience_s: float) -> re.Match[str]:
    """Reset the board from its REPL, and wait for the firmware to say that it is ready."""
    deadline = time.monotonic() + patience_s
    output = ""
    # Ctrl-C and Ctrl-B give the ordinary prompt from any state. What is typed before it is lost.
    steps = {b"\r\x03\x02": r"(?s)MicroPython.*>>> ", b"import machine; machine.reset()\r": banner}
    found = None
    with open_port(port) as serial:
        for keys, answer in steps.items():
            serial.write(keys)
            output = ""
            while not (found := re.search(answer, output)) and time.monotonic() < deadline:
                output += serial.read(serial.in_waiting or 1).decode(errors="replace")
    if found:
        return found
    error = re.findall(r"^\w+Error", output, re.MULTILINE)
    raise BoardError(
        f"The firmware did not start ({error[-1] if error else 'no answer'}). "
        "Run this again with --erase."
    )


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
