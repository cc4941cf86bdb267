"""Identifying a chip and writing MicroPython to it, through its bootloader, with esptool.

Each function takes the port under its first name, and follows a board whose port changes.
"""

import re
from dataclasses import replace
from pathlib import Path

from qaknn.boards import toolchain
from qaknn.boards.chips import CHIPS, Chip
from qaknn.core.errors import BoardError
from qaknn.sources.wsta.ports import find_again, is_native, open_port

_BAUDS = (460800, 115200)


def detect(port: str) -> tuple[Chip, str]:
    """The chip, and its station's MAC. A board that cannot hold MicroPython is refused."""
    open_port(find_again(port)).close()  # our own error says what to do about a busy port
    succeeded, output = _esptool(port, "--no-stub", "flash-id", timeout_s=60)
    family = re.search(r"(?:Detecting chip type\.\.\.|Connected to)\s*(ESP[\w-]+)", output)
    name = family[1].lower().replace("-", "") if family else ""
    if family and name not in CHIPS:
        known = ", ".join(chip.label for chip in CHIPS.values())
        raise BoardError(
            f"The chip on {port} is an {family[1]}. Plug in one of these: {known}. Nothing was "
            "erased. A receiver or a tag needs Bluetooth, which the ESP8266 and the S2 lack."
        )
    # A C6 prints an address of eight bytes first.
    mac = re.search(r"MAC:\s+((?:[0-9a-f]{2}:){5}[0-9a-f]{2})\s", output)
    if not (succeeded and family and mac):
        raise BoardError(
            f"No board answers on {port}. Hold FLASH or BOOT, press RST, and try again; "
            "or try another cable."
        )
    return _with_its_flash(CHIPS[name], output), mac[1]


def _with_its_flash(chip: Chip, output: str) -> Chip:
    size = re.search(r"Detected flash size: (\d+)([KM])B", output)
    if not size:
        return chip  # a make that esptool does not know, and takes for 4 MB
    megabytes = int(size[1]) / (1024 if size[2] == "K" else 1)
    if megabytes < chip.least_flash_mb:
        raise BoardError(
            f"This {chip.label} has {megabytes:g} MB of flash, and MicroPython needs "
            f"{chip.least_flash_mb} MB. Nothing was erased. Use a board with more."
        )
    if chip.most_flash_mb and megabytes > chip.most_flash_mb:
        return replace(chip, flash_size=f"{chip.most_flash_mb}MB")
    return chip


def write_image(port: str, chip: Chip, image: Path, flash_mode: str) -> None:
    """Erase the board, and write MicroPython."""
    find_again(port)
    # After an ordinary reset over its own USB, a chip may stay in its bootloader.
    after = "watchdog-reset" if is_native(port) else "hard-reset"
    for baud in _BAUDS:
        succeeded, output = _esptool(
            port,
            *("--chip", chip.name, "--baud", str(baud), "--after", after, "write-flash"),
            *("--erase-all", "--flash-size", chip.flash_size, "--flash-mode", flash_mode),
            *(hex(chip.offset), str(image.resolve())),
            timeout_s=300,
        )
        if succeeded:
            return
    reason = " ".join(output.partition("fatal error occurred:")[2].split())[:150] or "no answer"
    raise BoardError(f"Writing the image failed ({reason}). Try another cable, and run this again.")


def _esptool(port: str, *arguments: str, timeout_s: float) -> tuple[bool, str]:
    """An S3 leaves the bus when esptool calls its bootloader, so it gets a second try."""
    for _ in range(2):
        done = toolchain.run("esptool", "--port", find_again(port), *arguments, timeout_s=timeout_s)
        if done[0] or not is_native(port):
            break
    return done
