"""Stopping, asking and restarting a board through MicroPython's raw REPL.

mpremote is not used for this: it sends Ctrl-C only once, and a board that is starting misses that.
"""

import ast
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import serial

from qaknn.core.errors import BoardError, LinkError
from qaknn.sources.wsta.ports import find_again, is_native, open_port

_STOP_AND_GO_RAW = b"\r\x03\x01"  # Ctrl-C, Ctrl-A
_LEAVE_RAW = b"\x02"
_RUN = b"\x04"  # Ctrl-D, which on an empty line is a soft reset
_RAW_BANNER = r"raw REPL; CTRL-B to exit\r\n>"
_RELEASE_S = 1.0
_RETRY_S = 0.2
_ANSWER_S = 10.0
_PATIENCE_S = 30.0
_RESET = b"import machine; machine.reset()"
_STATION_OFF = "import network; network.WLAN(0).active(False)"
_AP_OFF = "import network; network.WLAN(1).active(False)"


class RawRepl:
    """Silence raises TimeoutError, and a pulled cable another OSError."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self.output = ""  # since the last keys were sent

    def enter(self, deadline: float) -> None:
        while True:
            try:
                self.send(_STOP_AND_GO_RAW, _RAW_BANNER, _RETRY_S)
                break
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise
        # This frees the heap, and mounts the files if Ctrl-C came before that was done.
        self.send(_RUN, rf"(?s)soft reboot.*{_RAW_BANNER}", _ANSWER_S)

    def run(self, code: str) -> str:
        """What the code prints. It must fit the board's input ring of 255 bytes."""
        found = self.send(code.encode() + _RUN, r"(?s)OK(.*)\x04(.*)\x04>", _ANSWER_S)
        if error := found[2].strip():
            raise BoardError(
                f"MicroPython on the board failed ({error.splitlines()[-1]!a}). "
                "Run this again with --erase."
            )
        return found[1]

    def value(self, expression: str) -> Any:
        text = self.run(f"import hashlib, os, sys\nprint(repr({expression}))")
        try:
            return ast.literal_eval(text.strip())
        except (SyntaxError, ValueError):
            raise BoardError("The board's answer was damaged. Try another cable.") from None

    def send(self, keys: bytes, answer: str, patience_s: float) -> re.Match[str]:
        deadline = time.monotonic() + patience_s
        self.output = ""
        self._port.write(keys)
        while not (found := re.search(answer, self.output)):
            if time.monotonic() > deadline:
                raise TimeoutError
            self.output += self._port.read(self._port.in_waiting or 1).decode(errors="replace")
        return found


def interrupt(port: str, patience_s: float) -> bool:
    """Stop what the board is running, and change no file. False if MicroPython does not answer."""
    try:
        with _entered(port, patience_s) as repl:
            repl.run(_AP_OFF)  # the image's own has a public password
    except OSError:
        return False
    return True


def mpy_version(port: str) -> int:
    """The format of the .mpy files that the board loads, or 0 if it is too old to say."""
    with raw_repl(port) as repl:
        return int(repl.value("getattr(sys.implementation, '_mpy', 0) & 0xFF"))


def restart(port: str, banner: str, patience_s: float) -> re.Match[str]:
    """Reset the board, and wait for the firmware to say that it is ready."""
    with raw_repl(port, patience_s) as repl:
        try:
            if not is_native(port):
                return repl.send(_RESET + _RUN, banner, patience_s)
            # A real reset would take the port away, and the banner with it.
            repl.run(_STATION_OFF)
            repl.send(_LEAVE_RAW, ">>> ", _ANSWER_S)  # in raw mode, main.py would not be run
            return repl.send(_RUN, banner, patience_s)
        except TimeoutError:
            error = re.findall(r"^\w+Error", repl.output, re.MULTILINE)
    raise BoardError(
        f"The firmware did not start ({error[-1] if error else 'no answer'}). "
        "Run this again with --erase."
    )


@contextmanager
def raw_repl(port: str, patience_s: float = _PATIENCE_S) -> Iterator[RawRepl]:
    """For a board that must answer: silence and a pulled cable are a BoardError."""
    try:
        with _entered(port, patience_s) as repl:
            yield repl
    except OSError:
        raise BoardError(
            f"No MicroPython answers on {port}. Check the cable, press RST, and run this again."
        ) from None


@contextmanager
def _entered(device: str, patience_s: float) -> Iterator[RawRepl]:
    """Stop what the board is running, however long it takes to start within `patience_s`."""
    start = time.monotonic()
    # A port may be held for a moment after it was closed, or listed before it can be opened.
    opening_s = patience_s if is_native(device) else min(patience_s, _RELEASE_S)
    while True:
        with ExitStack() as stack:
            try:
                repl = RawRepl(stack.enter_context(open_port(find_again(device))))
                repl.enter(start + patience_s)
            except (OSError, LinkError) as error:
                limit_s = opening_s if isinstance(error, LinkError) else patience_s
                if time.monotonic() - start > limit_s:
                    raise
            else:
                yield repl
                return
        time.sleep(_RETRY_S)
