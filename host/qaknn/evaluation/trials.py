"""Ways to split a survey into what a method may learn and what it is asked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Stay, Survey
from qaknn.methods.windows import consecutive

_WINDOWS_PER_PLACE = 5  # more from one stay would only repeat the same answer
_LATEST_DAYS = 5
# Each group left out costs a fit of every method, so in a large site a group is many places.
_MOST_GROUPS = 64
_FEWEST_GROUPS = 5
_WORK_BUDGET = 30_000  # groups times places times APs


class Part(NamedTuple):
    """The windows of a trial that listened for the same APs, and the survey of just those."""

    rows: list[int]
    uses_ap: Array  # for each AP of the whole survey
    known: Survey
    windows: Array


@dataclass(frozen=True)
class Trial:
    known: Survey
    windows: Array
    truth: list[Place]
    listened: Array | None = None  # by window and AP. None if all listened for every AP.

    @property
    def true_xy(self) -> Array:
        return np.array([(place.x, place.y) for place in self.truth])

    def parts(self) -> Iterator[Part]:
        """A method takes a missing reading for silence, so it must not know of an unasked AP."""
        shape = (len(self.truth), len(self.known.aps))
        listened = np.ones(shape, bool) if self.listened is None else self.listened
        for rows in _rows_alike(listened):
            uses_ap = listened[rows[0]]
            aps = list(compress(self.known.aps, uses_ap))
            known = self.known if uses_ap.all() else self.known.with_aps(aps)
            yield Part(rows, uses_ap, known, self.windows[rows].compress(uses_ap, axis=2))


class _Window(NamedTuple):
    place: Place
    rssi_dbm: Array
    listened: Array


def at_rps(survey: Survey, seed: int = 0) -> list[Trial]:
    """The paper's split: a random half of each place's windows is learned, the rest asked."""
    rng = np.random.default_rng(seed)
    learned: list[Stay] = []
    asked: list[_Window] = []
    for stays in survey.stays_by_place.values():
        windows = _windows(stays, survey.window)
        shuffled = [windows[index] for index in rng.permutation(len(windows))]
        half = (len(shuffled) + 1) // 2
        learned += _joined(shuffled[:half])
        asked += shuffled[half:]
    return _trial(survey.with_stays(learned), asked)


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
    for day in sorted({stay.day for stay in survey.stays if stay.day})[-_LATEST_DAYS:]:
        known = survey.with_stays([stay for stay in survey.stays if stay.day != day])
        that_day = [stay for stay in survey.stays if stay.day == day]
        trials += on_stays(known, [stay for stay in that_day if stay.place in known.stays_by_place])
    return trials


def on_stays(known: Survey, stays: Iterable[Stay]) -> list[Trial]:
    """A few windows from each place of these stays, evenly spread."""
    asked = []
    for at_one_place in known.with_stays(list(stays)).stays_by_place.values():
        windows = _windows(at_one_place, known.window)
        evenly = np.linspace(0, len(windows) - 1, min(len(windows), _WINDOWS_PER_PLACE))
        asked += [windows[index] for index in evenly.round().astype(int)]
    return _trial(known, asked)


def _windows(stays: list[Stay], size: int) -> list[_Window]:
    return [
        _Window(stay.place, rssi_dbm, stay.listened)
        for stay in stays
        for rssi_dbm in consecutive(stay.rssi_dbm, size)
    ]


def _joined(windows: list[_Window]) -> Iterator[Stay]:
    """One place's windows as stays, one for each set of APs that was listened for."""
    for rows in _rows_alike(window.listened for window in windows):
        first = windows[rows[0]]
        rssi_dbm = np.concatenate([windows[row].rssi_dbm for row in rows])
        yield Stay(first.place, rssi_dbm, first.listened)


def _rows_alike(listened: Iterable[Array]) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    for row, flags in enumerate(listened):
        groups.setdefault(flags.tobytes(), []).append(row)
    return list(groups.values())


def _trial(known: Survey, asked: list[_Window]) -> list[Trial]:
    if not asked:
        return []
    trial = Trial(
        known=known,
        windows=np.array([window.rssi_dbm for window in asked]),
        truth=[window.place for window in asked],
        listened=np.array([window.listened for window in asked]),
    )
    return [trial]
