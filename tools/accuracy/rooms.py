"""How often the room is right, in sites whose rooms have only names."""

import csv
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from qaknn.core.fix import Fix
from qaknn.core.scan import Scans
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.live.batch import track_file
from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from tools.accuracy.cases import WINDOW
from tools.accuracy.peers import means, powed
from tools.blocks import Cells

FOLDERS = ("shib_house", "htw_rooms", "sphere_house")
_AT_REST = {"shib_house": "House, 20 days later", "htw_rooms": "University, the next two months"}
_WALKS = {"SPHERE, a walk": "s04.csv", "SPHERE, walks with a dead radio": "s0[678].csv"}
_TAG_CASES = {  # the folder of readings, and whether the rooms were captured
    "Every packet, no survey": ("packets", False),
    "Every packet, surveyed": ("packets", True),
    "ESPresense 3, surveyed": ("espresense_3", True),
    "ESPresense 4, surveyed": ("espresense_4", True),
}
_ESPRESENSE_4_AVERAGE_S = "15"
_SETTLING_S = 6
_LOOK_S = 0.5


def table(datasets: Path) -> Iterator[Cells]:
    yield "Test", "Rooms", "Fixes", "Right", "Claimed", "Best peer"
    for folder, title in _AT_REST.items():
        survey = datasets / folder / "survey.csv"
        zones, windows = _windows(survey.with_name("test.csv"), WINDOW)
        with TemporaryDirectory() as scratch:
            locator = Locator(import_survey(Path(scratch, "site"), survey).site)
            fixes = [locator.locate(window) for window in windows]
        yield title, *_cells(locator, fixes, zones), f"{_best_peer(survey, windows, zones):.0%}"
    house = datasets / "sphere_house"
    with TemporaryDirectory() as scratch:
        locator = Locator(import_survey(Path(scratch, "site"), house / "survey.csv").site)
        for title, files in _WALKS.items():
            paths = sorted(house.glob(f"walks/{files}"))
            fixes = [fix for path in paths for fix in track_file(locator, path)]
            zones = [zone for path in paths for zone in _columns(path)["zone"]]
            yield title, *_cells(locator, fixes, zones), ""


def _cells(locator: Locator, fixes: list[Fix], zones: list[str]) -> Cells:
    right = fmean(fix.zone == zone for fix, zone in zip(fixes, zones, strict=True))
    claimed = fmean(fix.zone_probability or 0 for fix in fixes)
    return str(len(locator.layout.zone_names())), str(len(fixes)), f"{right:.0%}", f"{claimed:.0%}"


def _windows(path: Path, size: int) -> tuple[list[str], list[Scans]]:
    """The true zones, and the windows that the stays are cut into."""
    scans = read_scan_file(path, {}, ReadOptions()).scans
    columns = _columns(path)
    zones = []
    windows = []
    for _, stay in groupby(range(len(scans)), columns["point"].__getitem__):
        rows = np.array(list(stay))
        for start in range(0, len(rows), size):
            zones.append(columns["zone"][rows[start]])
            windows.append(scans[rows[start : start + size]])
    return zones, windows


def _best_peer(survey: Path, windows: list[Scans], zones: list[str]) -> float:
    """The share that is right. The peers learn from windows, or else from single scans."""
    shares = []
    for size in (WINDOW, 1):
        known_zones, known = _windows(survey, size)
        for peer, features in (
            (KNeighborsClassifier(1, metric="braycurtis"), powed),
            (RandomForestClassifier(random_state=0), means),
        ):
            peer.fit([features(window.rssi_dbm) for window in known], known_zones)
            asked = [features(window.columns(known[0].aps)) for window in windows]
            shares.append(peer.score(asked, zones))
    return max(shares)


def table_of_tags(datasets: Path) -> Iterator[Cells]:
    house = datasets / "tags/house"
    yield "Readings", "Time in the right room", "False changes an hour"
    for title, (readings, is_surveyed) in _TAG_CASES.items():
        receivers = _columns(house / "receivers.csv")
        if readings == "espresense_4":
            receivers["average_s"] = [_ESPRESENSE_4_AVERAGE_S] * len(receivers["zone"])
        survey = house / "survey.csv" if is_surveyed else None
        with TemporaryDirectory() as scratch:
            site = import_survey(Path(scratch, "site"), survey, receivers=receivers).site
            runs = [
                _looks(Locator(site), house / readings / truth.name, truth)
                for truth in sorted(house.glob("packets/*.csv"))
            ]
        right = np.concatenate([shown == true for shown, true in runs])
        false_changes = sum(
            np.sum((shown[1:] != shown[:-1]) & (shown[1:] != true[1:])) for shown, true in runs
        )
        hours = len(right) * _LOOK_S / 3600
        yield title, f"{right.mean():.1%}", f"{false_changes / hours:.0f}"


def _looks(locator: Locator, readings: Path, truth: Path) -> tuple[np.ndarray, np.ndarray]:
    """The room that a screen shows and the true one, twice a second."""
    given = {name: cells for name, cells in _columns(readings).items() if name != "zone"}
    fixes = list(track_file(locator, given))
    true = _columns(truth)
    true_at = np.array(true["time"], float)
    times = np.arange(_SETTLING_S, true_at[-1], _LOOK_S)
    fixed_at = np.array([fix.time for fix in fixes])
    shown = np.array(["", *(fix.zone or "" for fix in fixes)])
    return (
        shown[fixed_at.searchsorted(times, "right")],
        np.array(true["zone"])[true_at.searchsorted(times, "right") - 1],
    )


def _columns(path: Path) -> dict[str, list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
