"""The WSTA's own firmware files, run in a thread against stand-ins for MicroPython's modules."""

import builtins
import io
import json
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import Any, Self

from qaknn.boards import firmware
from qaknn.core.errors import BoardError

ScanResult = tuple[bytes, bytes, int, int, int, int]  # as WLAN.scan() gives it

LOOPBACK = "127.0.0.1"
_HEAP_FREE_BYTES = 15_000
_PATIENCE_S = 60  # only a fault takes this long, however busy the computer is


class PowerOff(BaseException):
    """Like Ctrl-C, this passes through the firmware's handlers."""


class SimulatedBoard:
    """On while in a `with` block. Entering it again is a reboot at the same address.

    Its network is loopback, and its announcements go nowhere.
    """

    def __init__(self, config: dict[str, Any], scan: Callable[[], list[ScanResult]]) -> None:
        self._config = config
        self._scan = scan
        self._port = 0

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self._port}"

    def __enter__(self) -> Self:
        self._listening = threading.Event()
        self._off = threading.Event()
        self._thread = threading.Thread(target=self._boot, daemon=True)
        self._thread.start()
        if not self._listening.wait(_PATIENCE_S):
            raise BoardError("The simulated WSTA could not listen on loopback. Check the firewall.")
        return self

    def __exit__(self, *_: object) -> None:
        self._off.set()
        self._thread.join(_PATIENCE_S)

    def _boot(self) -> None:
        """Each board has its own imports and files, so several can share one process."""
        modules = self._modules()
        modules["sys"].modules = modules
        sources = {path.stem: path for path in firmware.files("wsta")}

        def load(name: str, *arguments: Any) -> Any:
            if name not in modules and name in sources:
                module = modules[name] = ModuleType(name)
                vars(module)["__builtins__"] = private
                exec(compile(sources[name].read_bytes(), sources[name], "exec"), vars(module))
            return modules[name] if name in modules else builtins.__import__(name, *arguments)

        private = vars(builtins) | {"__import__": load, "open": self._open, "print": lambda *_: 0}
        with suppress(PowerOff):
            load("main")

    def _open(self, name: str, *_: str) -> io.StringIO:
        if name != "config.json":
            raise FileNotFoundError(name)
        return io.StringIO(json.dumps(self._config))

    def _modules(self) -> dict[str, Any]:
        return {
            "network": self._network(),
            "socket": self._socket(),
            "select": SimpleNamespace(poll=lambda: _Poll(self._off), POLLIN=1),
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
            if self._off.is_set():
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
                super().bind((LOOPBACK, board._port))
                board._port = self.getsockname()[1]

            def listen(self, backlog: int = 0) -> None:
                super().listen(backlog)
                board._listening.set()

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
