"""What the self-test found about fast scans, which is kept on the flash."""

import json
import os

from micropython import const

from port import Radio

_FILE = const("fast.json")


def load(radio: Radio, crashed: bool) -> tuple:
    """The listening time and the channels that passed. A time of 0 means plain scans."""
    try:
        with open(_FILE) as file:
            listen_ms, channels = json.load(file)
    except (OSError, ValueError):
        return 0, []
    # Fast scans are the first suspect, so a crash ends them.
    if crashed or not radio.can_mask():
        os.remove(_FILE)
        return 0, []
    return listen_ms, channels


def save(listen_ms: int, channels: list) -> None:
    if listen_ms:
        with open(_FILE, "w") as file:
            json.dump([listen_ms, channels], file)
    else:
        os.remove(_FILE)
