"""Stand-ins for the MicroPython modules that the WSTA's firmware imports."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

LOOPBACK = "127.0.0.1"
_HEAP_FREE_BYTES = 15_000

ScanResult = tuple[bytes, bytes, int, int, int, int]  # as WLAN.scan() gives it


class PowerOff(BaseException):
    """Like Ctrl-C, this passes through the firmware's handlers."""


class Hardware:
    """One board. Its network is loopback, and its announcements go nowhere."""

    def __init__(self, scan: Callable[[], list[ScanResult]], port: int) -> None:
        self.port = port
        self.listening = threading.Event()
        self.off = threading.Event()
        self._scan = scan

    def modules(self) -> dict[str, Any]:
        return {
            "network": self._network(),
            "socket": self._socket(),
            "select": SimpleNamespace(poll=lambda: _Poll(self.off), POLLIN=1),
            "machine": SimpleNamespace(
                **dict.fromkeys(("mem8", "mem16", "mem32")),
                reset_cause=int,
                freq=lambda hz=160_000_000: hz,
                Timer=lambda _: SimpleNamespace(init=_nothing, deinit=_nothing),
            ),
            "micropython": SimpleNamespace(const=lambda value: value),
            "uctypes": SimpleNamespace(),
            "os": SimpleNamespace(
                uname=lambda: SimpleNamespace(release="simulated"), urandom=os.urandom, listdir=list
            ),
            "time": SimpleNamespace(
                ticks_ms=lambda: int(time.monotonic() * 1000),
                ticks_add=int.__add__,
                ticks_diff=int.__sub__,
            ),
            "gc": SimpleNamespace(
                **dict.fromkeys(("collect", "enable", "disable", "threshold"), _nothing),
                mem_free=lambda: _HEAP_FREE_BYTES,
            ),
            "sys": SimpleNamespace(stdin=None),
        }

    def _network(self) -> Any:
        def scan() -> list[ScanResult]:
            if self.off.is_set():
                raise PowerOff
            if found := self._scan():
                return found
            raise OSError("scan failed")

        interface = SimpleNamespace(
            scan=scan,
            isconnected=lambda: True,
            ifconfig=lambda: (LOOPBACK, "255.255.255.255"),
            **dict.fromkeys(("active", "config", "connect", "disconnect"), _nothing),
        )

        class WLAN:
            IF_STA = 0
            IF_AP = 1
            PM_NONE = 0

            def __new__(cls, _: int) -> Any:
                return interface

        modes = {"MODE_11B": 1, "MODE_11G": 2, "MODE_11N": 3}
        return SimpleNamespace(WLAN=WLAN, phy_mode=_nothing, **modes)

    def _socket(self) -> Any:
        board = self

        class Socket(socket.socket):
            def bind(self, _: Any) -> None:
                super().bind((LOOPBACK, board.port))
                board.port = self.getsockname()[1]

            def listen(self, backlog: int = 0) -> None:
                super().listen(backlog)
                board.listening.set()

            def sendto(self, data: Any, *_: Any) -> int:
                return len(data)

        return SimpleNamespace(**vars(socket) | {"socket": Socket})


class _Poll:
    """Windows has no select.poll, and select.select there takes sockets only."""

    def __init__(self, off: threading.Event) -> None:
        self._off = off
        self._sockets: list[socket.socket] = []

    def register(self, stream: socket.socket | None, _: int) -> None:
        self._sockets += [stream] if stream else []

    def poll(self, timeout_ms: int) -> list[tuple[socket.socket, int]]:
        if self._off.is_set():
            raise PowerOff
        ready, _, _ = select.select(self._sockets, [], [], timeout_ms / 1000)
        return [(stream, 1) for stream in ready]


def _nothing(*_: object, **__: object) -> None:
    pass
