"""Ways to split a survey into what a method may learn and what it is asked."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Stay, Survey
from qaknn.methods.windows import consecutive

_WINDOWS_PER_PLACE = 5  # more from one stay would only repeat the same answer
# Each group left out costs a fit of every method, so in a large site a group is many places.
_MOST_GROUPS = 64
_FEWEST_GROUPS = 5
_WORK_BUDGET = 30_000  # groups times places times APs


@dataclass(frozen=True)
class Trial:
    known: Survey
    windows: Array
    truth: list[Place]


def at_rps(survey: Survey, seed: int = 0) -> list[Trial]:
    """The paper's split: a random half of each place's windows is learned, the rest asked."""
    rng = np.random.default_rng(seed)
    known, asked = [], []
    for place, stays in survey.stays_by_place.items():
        windows = rng.permutation(_windows(stays, survey.window))
        half = (len(windows) + 1) // 2
        known.append(Stay(place, windows[:half].reshape(-1, len(survey.aps))))
        asked += [(place, window) for window in windows[half:]]
    return _trial(survey.with_stays(known), asked)


def between_rps(survey: Survey, seed: int = 0) -> list[Trial]:
    """Each place is asked of a survey that has none of its scans."""
    places = survey.places
    if len(places) < 3:
        return []
    affordable = _WORK_BUDGET // (len(places) * len(survey.aps))
    groups = min(len(places), max(min(affordable, _MOST_GROUPS), _FEWEST_GROUPS))
    trials = []
    for group in np.array_split(np.random.default_rng(seed).permutation(len(places)), groups):
        left_out = {places[index] for index in group}
        known = survey.with_stays([stay for stay in survey.stays if stay.place not in left_out])
        trials += on_stays(known, [stay for stay in survey.stays if stay.place in left_out])
    return trials


def across_days(survey: Survey) -> list[Trial]:
    """Each of the latest days is asked of the others, at the places that those cover too."""
    trials = []
    for day in sorted({stay.day for stay in survey.stays if stay.day})[-_FEWEST_GROUPS:]:
        known = survey.with_stays([stay for stay in survey.stays if stay.day != day])
        asked = [s for s in survey.stays if s.day == day and s.place in known.stays_by_place]
        trials += on_stays(known, asked)
    return trials


def on_stays(known: Survey, stays: Iterable[Stay]) -> list[Trial]:
    asked = []
    for place, its_stays in known.with_stays(list(stays)).stays_by_place.items():
        windows = _windows(its_stays, known.window)
        evenly = np.linspace(0, len(windows) - 1, min(len(windows), _WINDOWS_PER_PLACE))
        asked += [(place, window) for window in windows[evenly.round().astype(int)]]
    return _trial(known, asked)


def _windows(stays: list[Stay], size: int) -> Array:
    return np.concatenate([consecutive(stay.rssi_dbm, size) for stay in stays])


def _trial(known: Survey, asked: list[tuple[Place, Array]]) -> list[Trial]:
    if not asked:
        return []
    return [Trial(known, np.array([window for _, window in asked]), [place for place, _ in asked])]
