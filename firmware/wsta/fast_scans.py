"""What the self-test found about fast scans, which is kept on the flash."""

import json
import os

from micropython import const

from refusal import Refusal
from scanner import Scanner

_FILE = const("fast.json")


def restore(scanner: Scanner) -> None:
    try:
        with open(_FILE) as file:
            scanner.listen_ms, scanner.channels = json.load(file)
    except (OSError, ValueError):
        return
    # Fast scans are the first suspect, so a crash ends them.
    if scanner.crashed or not scanner.radio.can_mask():
        keep(scanner, 0, [])


def start_trial(scanner: Scanner, channels: list) -> None:
    if not (channels and scanner.radio.can_mask()):
        raise Refusal(400, "this board cannot mask channels")
    keep(scanner, 0, [])  # so a reset during the trial leaves plain scans
    scanner.has_had_trial = True


def keep(scanner: Scanner, listen_ms: int, channels: list) -> None:
    if listen_ms:
        if not scanner.has_had_trial:
            raise Refusal(400, "run the self-test first")
        with open(_FILE, "w") as file:
            json.dump([listen_ms, channels], file)
    elif scanner.listen_ms:
        os.remove(_FILE)
    scanner.listen_ms = listen_ms
    scanner.channels = channels
