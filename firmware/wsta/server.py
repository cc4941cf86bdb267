"""The WSTA's main loop. It serves one request at a time, from either link.

heap.py says why some imports are inside functions.
"""

import select
import sys

from micropython import const

import heap
import state
from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from socket import socket
    from typing import Iterable  # noqa: UP035

_IDLE_MS = const(200)

links = select.poll()


def start() -> "socket":
    """Open both links, and take up the table. Returns HTTP's listening socket."""
    links.register(sys.stdin, select.POLLIN)
    import http_request

    listener = http_request.listen()
    links.register(listener, select.POLLIN)
    import positioning

    positioning.start()
    return listener


def run(listener: "socket") -> None:
    router = state.scanner.router
    router.leave()  # the SDK remembers an earlier router
    print("qaknn WSTA ready")
    try:
        while True:
            is_busy = False
            # Two tries, so that a lasting fault in the first leaves the links served.
            try:
                heap.tidy()
                router.maintain()
                is_busy = state.printer.step() if state.printer else False
            except Exception as error:
                _report(error)
            try:
                for event in links.poll(0 if is_busy else _IDLE_MS):
                    _serve(event[0], listener)
            except Exception as error:
                _report(error)
            finally:
                state.scanner.radio.rest()  # a client may have left in the middle of a batch
    finally:
        listener.close()


def _serve(stream: object, listener: "socket") -> None:
    scans_before = state.scanner.count
    if stream is listener:
        import http_link

        http_link.serve(listener, answer)
    else:
        import usb_link

        usb_link.serve(answer)
    if state.scanner.count != scans_before:  # whoever asked for scans will ask for more
        state.scanner.router.postpone_join()


def answer(method: bytes, target: bytes, is_authorised: bool) -> "Iterable[str]":
    """Scans are taken as the reply is read, and so after the routing has left the stack."""
    heap.tidy()
    try:
        import api

        return api.answer(method, target, is_authorised)
    except MemoryError:
        raise Refusal(507, "its memory is scattered: press its RST button, and try again")


def _report(error: Exception) -> None:
    print("qaknn WSTA:", type(error).__name__)
