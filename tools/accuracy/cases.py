"""What is surveyed and what is asked. A new case is a line in CASES, and at most one function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from qaknn.core.scan import FAST_SCAN_S
from qaknn.simulation.wheels import Wheels
from tools.accuracy.recordings import Recording, recording

WINDOW = 10
_REST_SCANS = 60
_TOUR_POINTS = 60
_TOUR_M_PER_S = 0.5

Mode = Literal["locate", "track", "smooth"]


@dataclass(frozen=True)
class Trial:
    """To locate, each recording that is asked gives one fix. Otherwise each of its scans does."""

    survey: Path  # a file of RPs or of walks, or a folder of walks
    asked: list[Recording]
    left_out: frozenset[str] = frozenset()  # points of the survey that nobody is given
    surveyed_share: float = 1.0  # of the RPs that radio-map is given. The peers get them all.
    of_tags: bool = False  # whether the APs are taken for the receivers that they were
    with_odometry: bool = False


@dataclass(frozen=True)
class Case:
    suite: str
    title: str
    folder: str
    trials: Callable[[Path], Iterator[Trial]]
    mode: Mode = "locate"


def _first_windows(folder: Path, name: str = "test.csv") -> list[Recording]:
    return [stay[:WINDOW] for stay in recording(folder / name).stays()]


def tests(folder: Path, files: str = "test.csv") -> Iterator[Trial]:
    for path in sorted(folder.glob(files)):
        yield Trial(path.with_name("survey.csv"), _first_windows(path.parent, path.name))


def all_windows(folder: Path) -> Iterator[Trial]:
    stays = recording(folder / "test.csv").stays()
    yield Trial(folder / "survey.csv", [window for stay in stays for window in stay.pieces(WINDOW)])


def rp_left_out(folder: Path) -> Iterator[Trial]:
    for window in _first_windows(folder):
        yield Trial(folder / "survey.csv", [window], left_out=frozenset(window.points.tolist()))


def shifted(folder: Path, shifts_db: Callable[[int], list[np.ndarray]]) -> Iterator[Trial]:
    """`shifts_db` gives, for a number of APs, what to add to their levels in each trial."""
    windows = _first_windows(folder)
    for shift_db in shifts_db(len(windows[0].scans.aps)):
        asked = [window.with_levels(window.scans.rssi_dbm + shift_db) for window in windows]
        yield Trial(folder / "survey.csv", asked)


ap_silent = partial(shifted, shifts_db=lambda aps: list(np.diag(np.full(aps, np.nan))))
weaker = partial(shifted, shifts_db=lambda aps: [np.full(aps, -6.0)])


def pair_swapped(folder: Path) -> Iterator[Trial]:
    """The first AP with the second, then the third with the fourth, and so on."""
    windows = _first_windows(folder)
    aps = len(windows[0].scans.aps)
    for second in range(1, aps, 2):
        order = np.arange(aps)
        order[[second - 1, second]] = second, second - 1
        asked = [window.with_levels(window.scans.rssi_dbm[:, order]) for window in windows]
        yield Trial(folder / "survey.csv", asked)


def walks(folder: Path) -> Iterator[Trial]:
    paths = sorted(folder.glob("walks/*.csv"))
    yield Trial(folder / "survey.csv", [recording(path) for path in paths])


def drives(folder: Path) -> Iterator[Trial]:
    paths = sorted(folder.glob("with_odometry/*.csv")) or sorted(folder.glob("walks/*.csv"))
    yield Trial(folder / "survey.csv", [recording(path) for path in paths], with_odometry=True)


def tours(folder: Path) -> Iterator[Trial]:
    """From the first test point on to the nearest that is left, with one scan at each."""
    test = recording(folder / "test.csv")
    left = np.unique(test.xy, axis=0, return_index=True)[1].tolist()
    rows = [left.pop(0)]
    while left and len(rows) < _TOUR_POINTS:
        rows.append(left.pop(np.hypot(*(test.xy[left] - test.xy[rows[-1]]).T).argmin()))
    tour = test[np.array(rows)]
    dx, dy = np.diff(tour.xy, axis=0).T
    times = np.cumsum([0, *np.hypot(dx, dy)]) / _TOUR_M_PER_S
    headings = np.append(np.arctan2(dy, dx), 0)
    poses = np.array(Wheels().roll_along(np.column_stack([times, tour.xy, headings])))
    tour = replace(tour, scans=replace(tour.scans, times=times), headings=headings, poses=poses)
    yield Trial(folder / "survey.csv", [tour], with_odometry=True)


def tag_walks(
    folder: Path, share: float = 1.0, offset_db: float = 0.0, every_s: float = 0.0
) -> Iterator[Trial]:
    asked = []
    for walk in next(walks(folder)).asked:
        rows = np.unique(walk.scans.times // every_s, return_index=True)[1] if every_s else np.s_[:]
        asked.append(walk.with_levels(walk.scans.rssi_dbm + offset_db)[rows])
    yield Trial(folder / "survey.csv", asked, surveyed_share=share, of_tags=True)


def part_surveyed(folder: Path, share: float) -> Iterator[Trial]:
    yield Trial(folder / "survey.csv", _first_windows(folder), surveyed_share=share)


no_survey = partial(part_surveyed, share=0.0)
quick = partial(part_surveyed, share=0.1)


def walked(folder: Path, asked: str = "test.csv") -> Iterator[Trial]:
    yield Trial(folder / "walks", _first_windows(folder, asked))


def at_rest(folder: Path) -> Iterator[Trial]:
    stays = recording(folder / "test.csv").stays()
    yield Trial(folder / "survey.csv", [stay[:_REST_SCANS].paced(FAST_SCAN_S) for stay in stays])


_PLACED = {
    "Feng office": "feng_office",
    "Feng corridor": "feng_corridor",
    "Cardiff": "cardiff_esp32",
    "TETAM": "tetam_ble",
    "Flat": "flat_ble",
}
_DRIVEN = {"Tokyo B14": "tokyo_b14", "Tokyo B3": "tokyo_b3", "Mall": "mall", "Flat": "flat_ble"}

SUITES = {
    "between": "Test points between the RPs",
    "large": "The same among a hundred or more existing APs",
    "at_points": "Later scans on the RPs themselves",
    "faults": "Each AP is silenced in turn, or every level is lowered",
    "changed": "Two APs are swapped, or another phone is used",
    "aged": "Up to 14 weeks after the survey",
    "no_survey": "Only the APs' positions are known",
    "quick": "Five scans at a tenth of the RPs, and at least four",
    "walked": "Recorded walks are the only survey",
    "walks": "A fix for each scan of a walk",
    "routes": "Walks that may leave the routes of a walked survey",
    "tags": "Walks of a Bluetooth tag among 12 receivers",
    "resting": "Tracking at rest, for up to 60 fast scans",
    "smoothed": "Walks, with later scans known too",
    "odometry": "Drives and walks with their recorded odometry",
    "odometry_smoothed": "The same, with later scans known too",
    "tours": "Simulated wheels drive between measured test points",
}
PARTLY_UNSEEN = {"tours"}  # these had no part in choosing the odometry's settings

CASES = (
    Case("between", "Ferreira, each RP left out", "ferreira", rp_left_out),
    Case("between", "Sadowski, nine sites", "sadowski", partial(tests, files="s?_*/test.csv")),
    Case("between", "Feng office", "feng_office", tests),
    Case("between", "Feng corridor", "feng_corridor", tests),
    Case("between", "Cardiff", "cardiff_esp32", tests),
    Case("between", "TETAM", "tetam_ble", tests),
    Case("large", "NYCU", "nycu_robot", tests),
    Case("large", "UJI library", "uji_library", tests),
    Case("large", "UJI library, month 12", "uji_library", partial(tests, files="test_*12.csv")),
    Case("large", "UJIIndoorLoc", "ujiindoorloc", tests),
    Case("at_points", "Ferreira", "ferreira", all_windows),
    Case("faults", "Ferreira, one AP silent", "ferreira", ap_silent),
    Case("faults", "Ferreira, 6 dB weaker", "ferreira", weaker),
    Case("faults", "Feng office, one AP silent", "feng_office", ap_silent),
    Case("changed", "Ferreira, two APs swapped", "ferreira", pair_swapped),
    Case("changed", "Feng office, two APs swapped", "feng_office", pair_swapped),
    Case("changed", "TETAM, two APs swapped", "tetam_ble", pair_swapped),
    Case("changed", "CSU, five other phones", "csu_phones", partial(tests, files="test_*.csv")),
    Case("aged", "NCEPU, the same week", "ncepu", tests),
    Case("aged", "NCEPU, week 4", "ncepu", partial(tests, files="test_week_04.csv")),
    Case("aged", "NCEPU, week 9", "ncepu", partial(tests, files="test_week_09.csv")),
    Case("aged", "NCEPU, week 14", "ncepu", partial(tests, files="test_week_14.csv")),
    Case("no_survey", "Ferreira", "ferreira", no_survey),
    *(Case("no_survey", title, folder, no_survey) for title, folder in _PLACED.items()),
    *(Case("quick", title, folder, quick) for title, folder in _PLACED.items()),
    Case("walked", "TETAM", "tetam_ble", walked),
    Case("walked", "Flat", "flat_ble", partial(walked, asked="survey.csv")),
    Case("walks", "TETAM", "tetam_ble", walks, "track"),
    Case("walks", "Flat", "flat_ble", walks, "track"),
    Case("walks", "WiFine", "wifine", walks, "track"),
    Case("routes", "Tokyo B14", "tokyo_b14", walks, "track"),
    Case("routes", "Tokyo B3", "tokyo_b3", walks, "track"),
    Case("routes", "Mall", "mall", walks, "track"),
    Case("tags", "TETAM", "tetam_ble", tag_walks, "track"),
    Case("tags", "TETAM, 8 dB weaker", "tetam_ble", partial(tag_walks, offset_db=-8), "track"),
    Case("tags", "TETAM, every 3 s", "tetam_ble", partial(tag_walks, every_s=3), "track"),
    Case("tags", "TETAM, a quick survey", "tetam_ble", partial(tag_walks, share=0.1), "track"),
    Case("tags", "TETAM, no survey", "tetam_ble", partial(tag_walks, share=0), "track"),
    Case("resting", "Feng office", "feng_office", at_rest, "track"),
    Case("resting", "Feng corridor", "feng_corridor", at_rest, "track"),
    Case("resting", "TETAM", "tetam_ble", at_rest, "track"),
    Case("smoothed", "TETAM", "tetam_ble", walks, "smooth"),
    Case("smoothed", "Flat", "flat_ble", walks, "smooth"),
    Case("smoothed", "WiFine", "wifine", walks, "smooth"),
    *(Case("odometry", title, folder, drives, "track") for title, folder in _DRIVEN.items()),
    *(
        Case("odometry_smoothed", title, folder, drives, "smooth")
        for title, folder in _DRIVEN.items()
    ),
    Case("tours", "Feng office", "feng_office", tours, "track"),
    Case("tours", "Feng corridor", "feng_corridor", tours, "track"),
    Case("tours", "Cardiff", "cardiff_esp32", tours, "track"),
    Case("tours", "NYCU", "nycu_robot", tours, "track"),
    Case("tours", "NCEPU", "ncepu", tours, "track"),
)
