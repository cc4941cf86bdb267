"""The WSTA's main loop. It serves one request at a time, from either link."""

import os
import select
import sys

from micropython import const

import heap
from refusal import Refusal
from scanner import open_scanner

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

    from printer import Printer

_IDLE_MS = const(200)


class Wsta:
    """All that lasts from one request to the next. heap.py says why the imports are in here."""

    def __init__(self) -> None:
        self.scanner = open_scanner()
        self.boot = os.urandom(4).hex()
        self.nonces = b""  # with spaces between, as a list would take four times the heap
        self.table: str | None = None  # its id
        self.printer: Printer | None = None
        self.links = select.poll()
        self.links.register(sys.stdin, select.POLLIN)
        import http_request

        self.listener = http_request.listen()
        self.links.register(self.listener, select.POLLIN)
        import positioning

        positioning.start(self)

    def serve(self, stream: object) -> None:
        if stream is self.listener:
            import http_link

            http_link.serve(self)
        else:
            import usb_link

            usb_link.serve(self)

    def answer(self, method: bytes, target: bytes, is_authorised: bool) -> "Iterable[str]":
        """Scans are taken as the reply is read, and so after the routing has left the stack."""
        heap.tidy()
        try:
            import api

            return api.answer(self, method, target, is_authorised)
        except MemoryError:
            raise Refusal(507, "its memory is scattered: press its RST button, and try again")


def run(wsta: Wsta) -> None:
    router = wsta.scanner.router
    router.leave()  # the SDK remembers an earlier router
    print("qaknn WSTA ready")
    try:
        while True:
            is_busy = False
            # Two tries, so that a lasting fault in the first leaves the links served.
            try:
                heap.tidy()
                router.maintain()
                is_busy = wsta.printer.step() if wsta.printer else False
            except Exception as error:
                _report(error)
            try:
                for event in wsta.links.poll(0 if is_busy else _IDLE_MS):
                    wsta.serve(event[0])
            except Exception as error:
                _report(error)
            finally:
                wsta.scanner.radio.rest()  # a client may have left in the middle of a batch
    finally:
        wsta.listener.close()


def _report(error: Exception) -> None:
    print("qaknn WSTA:", type(error).__name__)
