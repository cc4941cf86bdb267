"""Choosing some of the building's own APs from a trial scan."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count
from statistics import median, mode, pstdev

from qaknn.boards.self_test import STEADY_SHARE, NetworkScans, levels
from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import listing, name_key
from qaknn.core.scan import PLAIN_SCAN_S
from qaknn.sources.connection import board_wstas, remember
from qaknn.sources.source import LAPTOP, WifiScanner
from qaknn.sources.wsta.board import Board
from qaknn.store.edits import Editor
from qaknn.store.site import Site

FEWEST_APS = 3  # with fewer, places are hard to tell apart
APS_FROM_ONE_SPOT = 12
_BOARD_SCANS = 10
_SLOW_SCANS = 3  # a laptop takes up to 8 s over each, and a phone longer
_FEWEST_SCANS_FOR_A_SPREAD = 5
_BOARD_CHANNELS = range(1, 15)
_STEADY_SPREAD_DB = 4.0
_RETUNING_MS = 30
_UNTESTED_LISTEN_MS = 120  # which the WSTA uses once a channel has not had the self-test


@dataclass(frozen=True)
class Reception:
    channel: int | None
    share: float  # of the scans that heard it
    median_dbm: float
    spread_db: float

    @property
    def is_steady(self) -> bool:
        return self.share >= STEADY_SHARE and self.spread_db <= _STEADY_SPREAD_DB


def listen(scanner: WifiScanner) -> NetworkScans:
    return scanner.networks(_BOARD_SCANS if isinstance(scanner, Board) else _SLOW_SCANS)


def candidates(site: Site, scanner: WifiScanner) -> NetworkScans:
    """A trial scan. A board would take an AP above 2.4 GHz for dead, so its site gets none."""
    trial = listen(scanner)
    remember(site, scanner.name)
    if scanner.address == LAPTOP and board_wstas(site.layout):
        return on_channels(trial, _BOARD_CHANNELS)
    return trial


def receptions(trial: NetworkScans) -> dict[str, Reception]:
    found = {}
    for bssid in dict.fromkeys(bssid for scan in trial for bssid in scan):
        heard = levels(trial, bssid)
        channel = mode(scan[bssid].channel for scan in trial if bssid in scan)
        share = len(heard) / len(trial)
        found[bssid] = Reception(channel, share, median(heard), pstdev(heard))
    return found


def on_channels(trial: NetworkScans, channels: Collection[int]) -> NetworkScans:
    return [
        {at: heard for at, heard in scan.items() if heard.channel in channels} for scan in trial
    ]


def scan_times_s(
    layout: Layout, trial: NetworkScans, most: int, instead: bool, listen_ms: int
) -> tuple[float, float]:
    """What a scan takes now, and would after adopting. `listen_ms` is 0 for plain scans."""
    before = set(layout.channels())
    if not (listen_ms and before):
        return PLAIN_SCAN_S, PLAIN_SCAN_S
    heard = receptions(trial)
    kept = {ap.channel for ap in layout.aps.values() if ap.existing} if instead else before
    after = kept | {heard[bssid].channel for bssid in _steadiest_new(trial, layout)[:most]}
    later_ms = listen_ms if after <= before else _UNTESTED_LISTEN_MS
    now_ms = len(before) * (listen_ms + _RETUNING_MS)
    return now_ms / 1000, len(after) * (later_ms + _RETUNING_MS) / 1000


def adopt(
    site: Site, trial: NetworkScans, most: int = APS_FROM_ONE_SPOT, instead: bool = False
) -> dict[str, Reception]:
    """Add the steadiest APs of the trial, and retire ours if `instead`. It is one step to undo."""
    heard = receptions(trial)
    with site.locked():
        snapshot = site.snapshot()
        bssids = _steadiest_new(trial, snapshot.layout)[:most]
        if not bssids:
            raise SiteError("No new AP is heard steadily here. Try from another spot.")
        chosen = dict(zip(_free_names(snapshot), bssids, strict=False))
        channels = {at: it.channel for at, it in heard.items() if it.channel in _BOARD_CHANNELS}
        added = {
            name: {"bssid": bssid, "channel": channels.get(bssid), "existing": True}
            for name, bssid in chosen.items()
        }
        ours = [name for name, ap in snapshot.layout.aps.items() if not ap.existing]
        if instead and ours:
            Editor(site).retire_aps(ours, added)
        else:
            Editor(site).change(f"adopting {listing(list(added), 3)}", {"aps": added})
    return {name: heard[bssid] for name, bssid in chosen.items()}


def _steadiest_new(trial: NetworkScans, layout: Layout) -> list[str]:
    """One BSSID for each radio that the site neither uses nor has retired, the best first."""
    heard = receptions(trial)
    known = {ap.bssid: ap for ap in (*layout.retired_aps.values(), *layout.aps.values())}
    adopted = [bssid for bssid in heard if bssid in known and known[bssid].existing]
    chosen: list[str] = []
    for bssid in sorted(heard, key=lambda bssid: _unsteadiness(heard[bssid], len(trial))):
        if bssid in known or len(levels(trial, bssid)) < int(STEADY_SHARE * len(trial)):
            continue
        if not any(_one_radio(bssid, other, heard) for other in (*adopted, *chosen)):
            chosen.append(bssid)
    return chosen


def _free_names(snapshot: Snapshot) -> Iterator[str]:
    """None that an AP has had: a namesake would get its id, and so its readings."""
    layout = snapshot.layout
    recorded = {column.name for capture in snapshot.captures for column in capture.columns}
    taken = set(map(name_key, [*layout.aps, *layout.retired_aps, *recorded]))
    return (name for number in count(1) if name_key(name := f"EX{number}") not in taken)


def _unsteadiness(reception: Reception, scans: int) -> tuple[float, float, float]:
    """The spread of a few scans is mostly luck, and would put a faint AP before the nearest."""
    spread_db = round(reception.spread_db) if scans >= _FEWEST_SCANS_FOR_A_SPREAD else 0
    return -reception.share, spread_db, -reception.median_dbm


def _one_radio(a: str, b: str, heard: dict[str, Reception]) -> bool:
    """One box offers several networks under nearly one BSSID. They all tell the same story."""
    alike = a[3:-1] == b[3:-1] and abs(heard[a].median_dbm - heard[b].median_dbm) <= 3
    return alike and heard[a].channel == heard[b].channel
