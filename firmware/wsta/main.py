"""The WSTA serves one request at a time, from either link, and scans only when asked.

The firmware is terse on purpose: each function and each distinct name stays on a 38 KiB heap.
"""

import gc
import select
import sys

import network

# First, so that no later failure leaves the image's own AP on with its public password.
network.WLAN(network.WLAN.IF_AP).active(False)


def run() -> None:
    import api  # the largest, while the heap is emptiest
    import http_link
    import router
    import settings
    import usb_link

    config = settings.load()
    station = router.Router(config)
    answer = api.Api(config, station)
    listener = http_link.listen(config.get("http_port", 80))
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    poll.register(sys.stdin, select.POLLIN)
    print("qaknn WSTA ready")
    try:
        while True:
            gc.collect()
            try:
                station.maintain()
                for item in poll.poll(200):
                    if item[0] is listener:
                        http_link.serve(listener.accept()[0], answer)
                    else:
                        usb_link.serve(answer)
            except Exception as error:  # not KeyboardInterrupt, which must reach the REPL
                print("qaknn WSTA:", type(error).__name__)
    finally:
        listener.close()


run()
