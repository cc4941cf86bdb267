"""A whole simulated installation: a site, its radio, and WSTAs that can be moved about."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from qaknn.boards.firmware import ap_config, wsta_config
from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes, Layout
from qaknn.core.names import Floor
from qaknn.core.scan import FAST_SCAN_S
from qaknn.core.templates import room
from qaknn.live.client import connect
from qaknn.live.pending import pending_rps
from qaknn.live.survey import capture
from qaknn.simulation.board import ScanResult, SimulatedBoard
from qaknn.simulation.building import Building
from qaknn.simulation.radio import Propagation, SimulatedRadio
from qaknn.store.site import LAYOUT_FILE, Site

_BSSID_START = b"\x02qakn"
_WAITING_SHARE = 0.3  # of a background survey's time, to show what no survey gives


@dataclass
class Carrier:
    """Where a simulated WSTA truly is, and how long its scans take."""

    x: float
    y: float
    scan_s: float = FAST_SCAN_S
    floor: Floor = None  # None is the lowest

    @classmethod
    def in_the_middle(cls, layout: Layout, scan_s: float = FAST_SCAN_S) -> Self:
        left, bottom, right, top = layout.bounds()
        return cls((left + right) / 2, (bottom + top) / 2, scan_s)


@contextmanager
def in_the_background(work: Callable[[threading.Event], object]) -> Iterator[None]:
    """The work has a thread for the length of the block, and must end once its event is set."""
    stopping = threading.Event()
    thread = threading.Thread(target=work, args=[stopping], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def is_simulated(path: Path) -> bool:
    aps = Site(path).layout.aps.values() if (path / LAYOUT_FILE).is_file() else ()
    return bool(aps) and all((ap.bssid or "").startswith(_BSSID_START.hex(":")) for ap in aps)


class SimulatedRoom:
    """The zones among `changes` get walls. Those that are drawn later are only areas."""

    def __init__(self, path: Path, seed: int = 0, changes: Changes | None = None) -> None:
        is_kept = is_simulated(path)  # by an earlier demo
        self.site = Site(path) if is_kept else Site.create(path, changes or room())
        self.seed = seed
        if not is_kept:
            numbered = enumerate(self.site.layout.aps, 1)
            bssids = {name: (_BSSID_START + bytes([n])).hex(":") for n, name in numbered}
            self.site.edit({"aps": {name: {"bssid": bssid} for name, bssid in bssids.items()}})
        layout = self.site.layout
        # A retired AP keeps its place in the radio, or the others would sound unlike their survey.
        every_ap = (layout.retired_aps | layout.aps).items()
        aps = dict(sorted(every_ap, key=lambda named: named[1].bssid or ""))
        self._bssids = {
            name: bytes.fromhex((ap.bssid or "").replace(":", "")) for name, ap in aps.items()
        }
        secrets = self.site.secrets()
        self._ssids = {name: ap_config(name, layout, secrets)["ssid"].encode() for name in aps}
        self._channel = layout.radio.channel
        rng = np.random.default_rng(seed)
        xyz = np.array([(ap.x, ap.y, ap.z) for ap in aps.values()])
        height_m = layout.room.wsta_height_m or 0
        propagation = Propagation.realistic(len(aps), rng)
        walled = {} if is_kept else layout.zones
        building = Building(layout.model_copy(update={"aps": aps, "zones": walled}))
        self.radio = SimulatedRadio(xyz, height_m, propagation, rng, building)
        self.dead_aps: set[str] = set()

    def board(self, name: str, carrier: Carrier) -> SimulatedBoard:
        config = wsta_config(name, self.site.layout, self.site.secrets())
        return SimulatedBoard(config, lambda: self._scan(carrier))

    @contextmanager
    def wsta(self, name: str = "wsta", scan_s: float = FAST_SCAN_S) -> Iterator[Carrier]:
        """Switch on a WSTA in the middle of the room, and enter it in the site."""
        carrier = Carrier.in_the_middle(self.site.layout, scan_s)
        with self.board(name, carrier) as board:
            self.site.edit({"wstas": {name: {"address": board.url}}})
            yield carrier

    @contextmanager
    def surveyor(self, scans: int | None = None) -> Iterator[Callable[[str], None]]:
        """A second WSTA, whose scans take no time. The function has it capture an RP."""
        carrier = Carrier(0, 0, scan_s=0)

        def capture_rp(name: str) -> None:
            rp = self.site.layout.rps[name]
            carrier.x, carrier.y, carrier.floor = rp.x, rp.y, rp.floor
            list(capture(self.site, source, name, scans))

        with (
            self.board("surveyor", carrier) as board,
            closing(connect(self.site, board.url)) as source,
        ):
            yield capture_rp

    @contextmanager
    def background_survey(
        self, seconds: float, on_capture: Callable[[], object], scans: int | None = None
    ) -> Iterator[None]:
        """Until the block ends, the surveyor captures the pending RPs over about this long."""
        first_at = time.monotonic() + _WAITING_SHARE * seconds

        def survey(stopping: threading.Event) -> None:
            names = pending_rps(self.site)
            for index, name in enumerate(names):
                due = first_at + (1 - _WAITING_SHARE) * seconds * index / len(names)
                if stopping.wait(max(due - time.monotonic(), 0)):
                    return
                # Meanwhile the user may have captured, removed or spoilt it.
                with suppress(SiteError):
                    if name in self.site.snapshot().pending_rps():
                        capture_rp(name)
                        on_capture()

        with self.surveyor(scans) as capture_rp, in_the_background(survey):
            yield

    def _scan(self, carrier: Carrier) -> list[ScanResult]:
        time.sleep(carrier.scan_s)
        levels = self.radio.scans(carrier.x, carrier.y, 1, carrier.floor)[0]
        return [
            (self._ssids[name], bssid, self._channel, int(level), 3, 0)
            for (name, bssid), level in zip(self._bssids.items(), levels, strict=True)
            if np.isfinite(level) and name not in self.dead_aps
        ]
