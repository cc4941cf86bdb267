"""The requests that concern the table, which `qaknn embed` leaves on the board."""

import os

from micropython import const

import heap
from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

    from server import Wsta

_TABLE = const("table.bin")
_PRINTING = const("table.printing")  # an empty file, which is there while fixes are to be printed
_MOST_SCANS = const(100)


def start(wsta: "Wsta") -> None:
    """Take up the table, and begin or end the printing, as the files on the flash say."""
    wsta.table = None
    wsta.printer = None
    if not _exists(_TABLE):
        return
    from locator import Locator

    try:
        locator = Locator(wsta.scanner, _TABLE)
    except (ValueError, MemoryError):
        return  # the board must still run, to take another table
    wsta.table = locator.id
    if _exists(_PRINTING):
        from printer import Printer

        wsta.printer = Printer(locator)


def answer(wsta: "Wsta", request: str, options: dict) -> "dict | Iterable[str]":
    if request == "GET /position":
        return _position(wsta, int(options.get("scans", 0)))
    import upload

    if request == "POST /table/piece":
        if wsta.printer:
            wsta.printer.pause()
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
    return _finish(wsta)


def _finish(wsta: "Wsta") -> "Iterable[str]":
    """As a generator it runs once the routing and the upload have left the heap."""
    heap.tidy()
    start(wsta)
    yield "{}\n"


def _position(wsta: "Wsta", scans: int) -> "Iterable[str]":
    if not wsta.table:
        raise Refusal(404, "there is no table: run qaknn embed SITE")
    if not 0 <= scans <= _MOST_SCANS:
        raise Refusal(400, "scans is 1 to 100")
    if wsta.printer:
        return wsta.printer.locator.lines(scans)
    from locator import Locator

    return Locator(wsta.scanner, _TABLE).lines(scans)


def _exists(path: str) -> bool:
    try:
        open(path, "rb").close()
    except OSError:
        return False
    return True


def _remove(path: str) -> None:
    if _exists(path):
        os.remove(path)
