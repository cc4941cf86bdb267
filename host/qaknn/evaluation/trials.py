"""Ways to split a survey into what a method may learn and what it is asked."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from qaknn.core.scan import Array, evenly, rows_alike
from qaknn.core.survey import Place, Stay, Survey, distances_along_m, xy_of
from qaknn.methods.windows import consecutive

WINDOWS_PER_PLACE = 5  # of a survey's own. More from one stay would only repeat the answer.
LATEST_DAYS = 5
# Each group left out costs a fit of every method, so in a large site a group is many places.
_MOST_GROUPS = 64
_FEWEST_GROUPS = 5
_WORK_BUDGET = 30_000  # groups times places times APs
STRETCH_M = 4.0
_GUARD_M = 1.0  # along the walk, and several times the distance over which fading changes
_MOST_STRETCH_GROUPS = 10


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
    passed_over: int = 0  # windows that a sample left unasked

    @property
    def true_xy(self) -> Array:
        return xy_of(self.truth)

    def parts(self) -> Iterator[Part]:
        """A method takes a missing reading for silence, so it must not know of an unasked AP."""
        shape = (len(self.truth), len(self.known.aps))
        listened = np.ones(shape, bool) if self.listened is None else self.listened
        for rows in rows_alike(listened):
            uses_ap = listened[rows[0]]
            aps = list(compress(self.known.aps, uses_ap))
            known = self.known if uses_ap.all() else self.known.with_aps(aps)
            yield Part(rows, uses_ap, known, self.windows[rows].compress(uses_ap, axis=2))


class _Window(NamedTuple):
    place: Place
    rssi_dbm: Array
    listened: Array


class _Stretch(NamedTuple):
    pieces: list[Stay]
    with_guard: list[Stay]


def by_test(
    survey: Survey, seed: int, only: Container[str] | None = None
) -> dict[str, list[Trial]]:
    """The tests that the survey allows of itself."""
    splitters: dict[str, Callable[[], list[Trial]]] = {
        "between_rps": lambda: between_rps(survey, seed),
        "between_stretches": lambda: between_stretches(survey),
        "across_days": lambda: across_days(survey),
        "at_rps": lambda: at_rps(survey, seed),
    }
    tests = {test: split() for test, split in splitters.items() if only is None or test in only}
    return {test: trials for test, trials in tests.items() if trials and survey.gives_positions}


def at_rps(survey: Survey, seed: int = 0) -> list[Trial]:
    """The paper's split: a random half of each RP's windows is learned, the rest asked."""
    rng = np.random.default_rng(seed)
    learned: list[Stay] = []
    asked: list[_Window] = []
    for place, stays in survey.stays_by_place.items():
        if not place.is_rp:
            learned += stays
            continue
        windows = _windows(stays, survey.window)
        shuffled = [windows[index] for index in rng.permutation(len(windows))]
        half = (len(shuffled) + 1) // 2
        learned += _joined(shuffled[:half])
        asked += shuffled[half:]
    return _trial(survey.with_stays(learned), asked)


def between_rps(survey: Survey, seed: int = 0) -> list[Trial]:
    """Each RP is asked of a survey that has none of its scans."""
    places = [place for place in survey.places if place.is_rp]
    if not places or (len(survey.places) < 3 and not survey.with_stays([]).gives_positions):
        return []
    groups = min(len(places), _affordable_groups(survey))
    trials = []
    for group in np.array_split(np.random.default_rng(seed).permutation(len(places)), groups):
        left_out = {places[index] for index in group}
        known = survey.with_stays([stay for stay in survey.stays if stay.place not in left_out])
        trials += _sampled(known, [stay for stay in survey.stays if stay.place in left_out])
    return trials


def between_stretches(survey: Survey) -> list[Trial]:
    """Each stretch of a walk is asked of a survey that has neither it nor the scans beside it."""
    stretches = [stretch for pieces in _walks(survey) for stretch in _stretches(pieces)]
    if not stretches:
        return []
    groups = min(len(stretches), _affordable_groups(survey), _MOST_STRETCH_GROUPS)
    trials = []
    for group in range(groups):
        left_out = stretches[group::groups]  # dealt in turn, so that no two gaps join
        hidden = {piece.place for stretch in left_out for piece in stretch.with_guard}
        known = survey.with_stays([stay for stay in survey.stays if stay.place not in hidden])
        if known.gives_positions:
            trials += _sampled(known, [piece for stretch in left_out for piece in stretch.pieces])
    return trials


def _affordable_groups(survey: Survey) -> int:
    affordable = _WORK_BUDGET // (len(survey.places) * len(survey.aps))
    return max(min(affordable, _MOST_GROUPS), _FEWEST_GROUPS)


def _walks(survey: Survey) -> list[list[Stay]]:
    by_walk: dict[str, list[Stay]] = {}
    for stay in survey.stays:
        if stay.walk is not None:
            by_walk.setdefault(stay.walk, []).append(stay)
    return list(by_walk.values())


def _stretches(pieces: list[Stay]) -> Iterator[_Stretch]:
    """Cut by the distance walked, so that a pause is never on both sides of a cut."""
    xy = np.concatenate([piece.xy for piece in pieces if piece.xy is not None])
    along_m = distances_along_m(xy)
    ends = np.cumsum([len(piece.rssi_dbm) for piece in pieces])
    from_m = along_m[[0, *ends[:-1]]]
    to_m = along_m[ends - 1]
    numbers = from_m // STRETCH_M
    for members in np.split(np.arange(len(pieces)), np.flatnonzero(np.diff(numbers)) + 1):
        first = members[0]
        last = members[-1]
        # With slow scans the next piece may be farther off than the guard. It goes all the same.
        start = min(int(np.searchsorted(to_m, from_m[first] - _GUARD_M)), max(first - 1, 0))
        stop = max(int(np.searchsorted(from_m, to_m[last] + _GUARD_M, "right")), last + 2)
        yield _Stretch(pieces[first : last + 1], pieces[start:stop])


def across_days(survey: Survey) -> list[Trial]:
    """Each of the latest days is asked of the others, at the places that those cover too."""
    trials = []
    for day in sorted({stay.day for stay in survey.stays if stay.day})[-LATEST_DAYS:]:
        known = survey.with_stays([stay for stay in survey.stays if stay.day != day])
        that_day = [stay for stay in survey.stays if stay.day == day]
        trials += _sampled(known, [stay for stay in that_day if stay.place in known.stays_by_place])
    return trials


def on_stays(known: Survey, stays: Iterable[Stay], most: int | None = None) -> list[Trial]:
    """Every window of these stays, or the `most` of each place, evenly spread."""
    asked = []
    total = 0
    for at_one_place in known.with_stays(list(stays)).stays_by_place.values():
        windows = _windows(at_one_place, known.window)
        total += len(windows)
        if most and len(windows) > most:
            windows = [windows[index] for index in evenly(len(windows) - 1, most)]
        asked += windows
    return _trial(known, asked, total - len(asked))


def _sampled(known: Survey, stays: Iterable[Stay]) -> list[Trial]:
    return on_stays(known, stays, WINDOWS_PER_PLACE)


def _windows(stays: list[Stay], size: int) -> list[_Window]:
    return [
        _Window(stay.place, rssi_dbm, stay.listened)
        for stay in stays
        for rssi_dbm in consecutive(stay.rssi_dbm, size)
    ]


def _joined(windows: list[_Window]) -> Iterator[Stay]:
    """One place's windows as stays, one for each set of APs that was listened for."""
    for rows in rows_alike(window.listened for window in windows):
        first = windows[rows[0]]
        rssi_dbm = np.concatenate([windows[row].rssi_dbm for row in rows])
        yield Stay(first.place, rssi_dbm, first.listened)


def _trial(known: Survey, asked: list[_Window], passed_over: int = 0) -> list[Trial]:
    if not asked:
        return []
    trial = Trial(
        known=known,
        windows=np.array([window.rssi_dbm for window in asked]),
        truth=[window.place for window in asked],
        listened=np.array([window.listened for window in asked]),
        passed_over=passed_over,
    )
    return [trial]
