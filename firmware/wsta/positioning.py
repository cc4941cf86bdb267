"""The requests that concern the table, which `qaknn embed` leaves on the board.

The modules that do the work are imported when they are needed, so they cost other boards no heap.
"""

import gc
import os
import sys

from micropython import const

from refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from scanner import Scanner

_TABLE = const("table.bin")
_PRINTING = const("table.printing")  # an empty file, which is there while fixes are to be printed
_MOST_SCANS = const(100)
_LOADING_THRESHOLD_BYTES = const(256)


class Positioning:
    def __init__(self, scanner: "Scanner") -> None:
        self.scanner = scanner
        self.forget()
        self.load()

    def forget(self) -> None:
        """The next load comes between requests, when the heap has its longest free runs."""
        self.locator: Any = None
        self.printer: Any = None
        self.is_loaded = False

    def load(self) -> None:
        if self.is_loaded:
            return
        self.is_loaded = True
        try:
            if exists(_TABLE):
                # MicroPython keeps all names in a pool, which needs a long free run to grow.
                # So even the modules that are not wanted yet have theirs taken in now.
                for name in ("matching", "upload", "printer"):
                    imported(name)
                    del sys.modules[name]
                self.locator = imported("locator").Locator(self.scanner, _TABLE)
                if exists(_PRINTING):
                    self.printer = imported("printer").Printer(self.locator)
        except (ValueError, MemoryError):
            self.locator = None  # the board must still run, to take another table

    def answer(self, method: str, path: str, options: dict) -> dict:
        try:
            return self.route(method + " " + path, options)
        except MemoryError:
            if path == "/position":
                raise Refusal(503, "more networks are in range than its memory holds")
            raise Refusal(507, "its memory is scattered: press its RST button, and try again")

    def route(self, request: str, options: dict) -> dict:
        if request == "GET /position":
            return self.position(int(options.get("scans", 0)))
        if request == "POST /table/piece":
            if self.printer:
                self.printer.pause()
            return {"size": imported("upload").add_piece(options)}
        if request == "POST /table/finish":
            imported("upload").finish(options, _TABLE)
            if options.get("printing") == "1":
                open(_PRINTING, "w").close()
            elif "printing" in options:
                remove(_PRINTING)
        elif request == "POST /table/remove":
            remove(_PRINTING)
            remove(_TABLE)
        else:
            raise Refusal(404, "try GET /position")
        self.forget()
        return {}

    def position(self, scans: int) -> dict:
        self.load()
        if not self.locator:
            raise Refusal(404, "there is no table: run qaknn embed SITE")
        if not 0 <= scans <= _MOST_SCANS:
            raise Refusal(400, "scans is 1 to 100")
        return self.locator.fix(scans)

    def idle(self) -> bool:
        self.load()
        return self.printer.step() if self.printer else False

    def health(self) -> dict:
        self.load()
        table = self.locator.about["id"] if self.locator else None
        return {"table": table, "printing": bool(self.printer)}


def imported(name: str) -> "Any":
    """With garbage collected at once, a module fills the heap's holes and spares its long runs."""
    usual_threshold = gc.threshold()
    gc.threshold(_LOADING_THRESHOLD_BYTES)
    try:
        return __import__(name)
    finally:
        gc.threshold(usual_threshold)


def exists(name: str) -> bool:
    try:
        open(name, "rb").close()
    except OSError:
        return False
    return True


def remove(name: str) -> None:
    if exists(name):
        os.remove(name)
