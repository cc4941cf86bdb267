"""Sharing a small heap between the code and a scan's results, which come all at once.

The modules below keep no state, and whatever lasts imports them only inside a function. So they can
be unloaded at any time: one that is running stays until it returns, and the rest are garbage.
"""

import gc
import sys

from micropython import const

MAX_REQUEST_BYTES = 1024

_UNLOADABLE = const(
    "api channel_table fast_scans http_link http_request joining locator matching positioning "
    "printer scan_lines settings signing status upload usb_link usb_request"
)
_WORKING_BYTES = const(12_000)  # what a request may take, with the code that it has yet to load


def unload_code() -> None:
    for name in _UNLOADABLE.split():
        sys.modules.pop(name, None)


def tidy() -> None:
    """Between requests. While there is room the code stays, as reading the flash takes time."""
    gc.collect()
    if gc.mem_free() < _WORKING_BYTES:
        unload_code()
        gc.collect()
