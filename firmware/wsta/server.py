"""The WSTA's main loop. It serves one request at a time, from either link."""

import gc
import select
import sys

from micropython import const

import settings
import usb_link
from api import Api
from http_link import HttpLink
from positioning import Positioning
from scanner import open_scanner

_IDLE_MS = const(200)


def run() -> None:
    config = settings.load()
    scanner = open_scanner(config)
    router = scanner.router
    router.leave()  # the SDK remembers an earlier router
    positioning = Positioning(scanner)
    api = Api(config, scanner, positioning)
    http = HttpLink(config, api)
    links = select.poll()
    links.register(http.listener, select.POLLIN)
    links.register(sys.stdin, select.POLLIN)
    print("qaknn WSTA ready")
    try:
        while True:
            gc.collect()
            is_busy = False
            # Two tries, so that a lasting fault in the first leaves the links served.
            try:
                router.maintain()
                is_busy = positioning.idle()
            except Exception as error:
                _report(error)
            try:
                for event in links.poll(0 if is_busy else _IDLE_MS):
                    if event[0] is http.listener:
                        http.serve()
                    else:
                        usb_link.serve(api)
            except Exception as error:
                _report(error)
            finally:
                scanner.radio.rest()  # a client may have left in the middle of a batch
    finally:
        http.listener.close()


def _report(error: Exception) -> None:
    print("qaknn WSTA:", type(error).__name__)
