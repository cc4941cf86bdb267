"""Choosing some of the building's own APs from a trial scan."""

from dataclasses import dataclass
from itertools import count
from statistics import median, mode, pstdev

from qaknn.boards.self_test import Trial, levels
from qaknn.core.errors import SiteError
from qaknn.core.names import name_key
from qaknn.store.site import Site

TRIAL_SCANS = 10
_STEADY_SHARE = 0.8


@dataclass(frozen=True)
class Reception:
    channel: int
    share: float  # of the scans that heard it
    median_dbm: float
    spread_db: float


def receptions(trial: Trial) -> dict[str, Reception]:
    found = {}
    for bssid in dict.fromkeys(bssid for scan in trial for bssid in scan):
        heard = levels(trial, bssid)
        channel = mode(scan[bssid].channel for scan in trial if bssid in scan)
        share = len(heard) / len(trial)
        found[bssid] = Reception(channel, share, median(heard), pstdev(heard))
    return found


def adopt(site: Site, trial: Trial, most: int, instead: bool = False) -> dict[str, Reception]:
    """Add the steadiest APs of the trial to the site, under names of our own."""
    with site.locked():
        layout = site.layout
        known = {ap.bssid: ap for ap in layout.aps.values() if ap.bssid}
        heard = receptions(trial)
        radios = [bssid for bssid in heard if bssid in known and known[bssid].existing]
        steady = [b for b, r in heard.items() if r.share >= _STEADY_SHARE and b not in known]
        names = (f"EX{n}" for n in count(1) if name_key(f"EX{n}") not in layout.ap_spellings)
        chosen: dict[str, str] = {}
        for bssid in sorted(steady, key=lambda bssid: _unsteadiness(heard[bssid])):
            if len(chosen) < most and not any(_one_radio(bssid, other, heard) for other in radios):
                radios.append(bssid)
                chosen[next(names)] = bssid
        if not chosen:
            raise SiteError("No new AP is heard steadily here. Try from another spot.")
        ours = [name for name, ap in layout.aps.items() if instead and not ap.existing]
        added = {
            name: {"bssid": bssid, "channel": heard[bssid].channel, "existing": True}
            for name, bssid in chosen.items()
        }
        site.edit({"aps": dict.fromkeys(ours) | added})
    return {name: heard[bssid] for name, bssid in chosen.items()}


def _unsteadiness(reception: Reception) -> tuple[float, float, float]:
    return -reception.share, round(reception.spread_db), -reception.median_dbm


def _one_radio(a: str, b: str, heard: dict[str, Reception]) -> bool:
    """One box offers several networks under nearly one BSSID. They all tell the same story."""
    alike = a[3:-1] == b[3:-1] and abs(heard[a].median_dbm - heard[b].median_dbm) <= 3
    return alike and heard[a].channel == heard[b].channel
