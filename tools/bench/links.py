"""ten scans through the real firmware, over the fake radio's own time for them"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from qaknn.live.client import connect_board
from tests import helpers
from tests.fakes.nodemcu import NodeMcu
from tools.bench.timing import Results


def run() -> Results:
    with TemporaryDirectory() as scratch:
        site = helpers.site_with_aps(Path(scratch, "site"))
        board = NodeMcu(Path(scratch, "board"))
        try:
            networks = helpers.our_networks(site) + helpers.neighbours(30)
            board.sdk.air = lambda: networks
            links = {"HTTP": helpers.install_wsta(board, site), "USB at 115200 baud": board.port}
            board.sdk.speed = 1
            board.real_uart = True
            for name, address in links.items():
                for listen_ms in (120, 30):
                    with connect_board(site, address, "be timed") as wsta:
                        wsta.networks(1, listen_ms, [4])
                        wsta.keep_fast_scans(listen_ms, [4])
                        ratios = []
                        for _ in range(5):
                            start = time.perf_counter()
                            radio_s = board.sdk.radio_s
                            list(wsta.scans(10))
                            ratios.append(
                                (time.perf_counter() - start) / (board.sdk.radio_s - radio_s)
                            )
                    yield f"{name}, listening {listen_ms} ms", f"{median(ratios):.3f}"
        finally:
            board.close()
