"""The requests that concern the table, which `qaknn embed` leaves on the board."""

import os

from micropython import const

import heap
import state
from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

_TABLE = const("table.bin")
_PRINTING = const("table.printing")  # an empty file, which is there while fixes are to be printed
_MOST_SCANS = const(100)


def start() -> None:
    """Take up the table, and begin or end the printing, as the files on the flash say."""
    state.table = None
    state.printer = None
    if not _exists(_TABLE):
        return
    from locator import Locator

    try:
        locator = Locator(state.scanner, _TABLE)
    except (ValueError, MemoryError):
        return  # the board must still run, to take another table
    state.table = locator.id
    if _exists(_PRINTING):
        from printer import Printer

        state.printer = Printer(locator)


def answer(request: str, options: dict) -> "dict | Iterable[str]":
    if request == "GET /position":
        return _position(int(options.get("scans", 0)))
    import upload

    if request == "POST /table/piece":
        if state.printer:
            state.printer.pause()
        return {"size": upload.add_piece(options)}
    if request == "POST /table/finish":
        upload.finish(options, _TABLE)
        if options.get("printing") == "1":
            open(_PRINTING, "w").close()
        elif "printing" in options:
            _remove(_PRINTING)
    elif request == "POST /table/remove":
        _remove(_PRINTING)
        _remove(_TABLE)
    else:
        raise Refusal(404, "try GET /position")
    return _finish()


def _finish() -> "Iterable[str]":
    """As a generator it runs once the routing and the upload have left the heap."""
    heap.tidy()
    start()
    yield "{}\n"


def _position(scans: int) -> "Iterable[str]":
    if not state.table:
        raise Refusal(404, "there is no table: run qaknn embed SITE")
    if not 0 <= scans <= _MOST_SCANS:
        raise Refusal(400, "scans is 1 to 100")
    if state.printer:
        return state.printer.locator.lines(scans)
    from locator import Locator

    return Locator(state.scanner, _TABLE).lines(scans)


def _exists(path: str) -> bool:
    try:
        open(path, "rb").close()
    except OSError:
        return False
    return True


def _remove(path: str) -> None:
    if _exists(path):
        os.remove(path)
