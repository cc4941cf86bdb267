"""Someone with a second WSTA, who surveys a simulated room while the first is being followed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from qaknn.core.errors import SiteError
from qaknn.live.client import connect
from qaknn.live.pending import pending_rps
from qaknn.live.survey import capture
from qaknn.simulation.room import Carrier, SimulatedRoom
from qaknn.sources.source import Scanner

_WAITING_SHARE = 0.3  # of the time, to show what no survey gives


@contextmanager
def background_survey(
    room: SimulatedRoom, seconds: float, on_capture: Callable[[], object]
) -> Iterator[None]:
    """Capture the pending RPs over about this long, with scans sped up, until the block ends."""
    site = room.site
    carrier = Carrier(0, 0, scan_s=0)
    stopping = threading.Event()
    first_at = time.monotonic() + _WAITING_SHARE * seconds

    def survey(source: Scanner) -> None:
        names = pending_rps(site)
        for index, name in enumerate(names):
            due = first_at + (1 - _WAITING_SHARE) * seconds * index / len(names)
            if stopping.wait(max(due - time.monotonic(), 0)):
                return
            # Meanwhile the user may have captured, removed or spoilt it.
            with suppress(SiteError):
                if name in site.snapshot().pending_rps():
                    rp = site.layout.rps[name]
                    carrier.x = rp.x
                    carrier.y = rp.y
                    carrier.floor = rp.floor
                    list(capture(site, source, name))
                    on_capture()

    with room.board("surveyor", carrier) as board, closing(connect(site, board.url)) as source:
        thread = threading.Thread(target=survey, args=[source], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
