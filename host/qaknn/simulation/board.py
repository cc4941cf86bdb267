"""The WSTA's own firmware files, run in a thread against simulated hardware."""

import builtins
import io
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, Self

from qaknn.boards import firmware
from qaknn.core.errors import BoardError
from qaknn.simulation.hardware import LOOPBACK, Hardware, PowerOff, ScanResult

_PATIENCE_S = 60  # only a fault takes this long, however busy the computer is


class SimulatedBoard:
    """On while in a `with` block. Entering it again is a reboot at the same address."""

    def __init__(self, config: dict[str, Any], scan: Callable[[], list[ScanResult]]) -> None:
        self._config = config
        self._scan = scan
        self._hardware = Hardware(scan, port=0)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self._hardware.port}"

    def __enter__(self) -> Self:
        self._hardware = Hardware(self._scan, self._hardware.port)
        self._thread = threading.Thread(target=self._boot, daemon=True)
        self._thread.start()
        if not self._hardware.listening.wait(_PATIENCE_S):
            raise BoardError("The simulated WSTA could not listen on loopback. Check the firewall.")
        return self

    def __exit__(self, *_: object) -> None:
        self._hardware.off.set()
        self._thread.join(_PATIENCE_S)

    def _boot(self) -> None:
        """Each board has its own imports and files, so several can share one process."""
        modules = self._hardware.modules()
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
