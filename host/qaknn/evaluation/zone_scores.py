"""How often the zone is right, what each is taken for, and what would help."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError
from qaknn.core.layout import Layout
from qaknn.core.names import counted, listing
from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey, ZoneCapture
from qaknn.core.zones import Zones
from qaknn.evaluation.scores import Tick, fit
from qaknn.evaluation.wording import worded
from qaknn.evaluation.zone_trials import ZoneTrial
from qaknn.methods import MethodChoice
from qaknn.methods.windows import unpadded
from qaknn.methods.zones.labels import labelled_captures
from qaknn.tracking.model import Model

NONE_OF_THESE = "none of these"

_GOOD_SHARE = 0.8
_TELLING_DB = 6.0  # about what a level varies by within one room
_SILENCE_DBM = -100.0


@dataclass(frozen=True)
class Advice:
    zone: str
    need: str  # more-scans or another-ap
    message: str


@dataclass
class ZoneScore:
    """An answer of None is "none of these", which is right where the truth is no known zone."""

    zones: list[str]
    answers: dict[str, Counter[str | None]]  # by the true zone
    flattered: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)
    method: str | None = None  # that gave the positions, where there are any
    sampled: str | None = None  # what was not asked

    @property
    def windows(self) -> int:
        return sum(answers.total() for answers in self.answers.values())

    @property
    def right_share(self) -> float | None:
        return sum(map(self._right, self.answers)) / self.windows if self.windows else None

    def share(self, zone: str) -> float:
        return self._right(zone) / self.answers[zone].total()

    def worst_first(self) -> list[str]:
        return sorted(self.answers, key=self.share)

    def _right(self, zone: str) -> int:
        return self.answers[zone][zone if zone in self.zones else None]

    def mistakes(self, zone: str) -> list[tuple[str | None, int]]:
        """The commonest first."""
        right = zone if zone in self.zones else None
        return [pair for pair in self.answers[zone].most_common() if pair[0] != right]

    @property
    def sentence(self) -> str:
        if not self.windows:
            return "No zone has enough scans to be tested."
        said = f"The zone is right in {self.right_share:.0%} of {counted(self.windows, 'window')}."
        return f"{said} {self.sampled}" if self.sampled else said

    @property
    def remarks(self) -> list[str]:
        caveat = (
            f"This is too kind to {listing(self.flattered)}, where parts of one capture had to be "
            "tested against each other. "
            "Capture there again, best on another day, for a fair figure."
        )
        return [caveat] * bool(self.flattered) + [each.message for each in self.advice]

    def as_dict(self) -> dict[str, Any]:
        return {
            "windows": self.windows,
            "right_zone": self.right_share,
            "method": self.method,
            "sampled": self.sampled,
            "by_zone": {
                zone: {
                    "windows": answers.total(),
                    "right_zone": self.share(zone),
                    "answers": {said: count for said, count in answers.items() if said},
                    "none_of_these": answers[None],
                }
                for zone, answers in self.answers.items()
            },
            "flattered": self.flattered,
            "advice": [asdict(each) for each in self.advice],
        }


def score_zones(
    layout: Layout, trials: Sequence[ZoneTrial], method: MethodChoice, k: int | None, tick: Tick
) -> ZoneScore:
    """Each window is answered as `qaknn locate` would, with `method` for the positions."""
    snapshot = Snapshot(layout)
    names = layout.zone_names()
    answers: dict[str, Counter[str | None]] = {name: Counter() for name in names}
    for number, (trial, truth) in enumerate(trials):
        for part in trial.parts():
            rows = zip(part.rows, part.windows, strict=True)
            asked = [(zone, unpadded(window)) for row, window in rows if (zone := truth[row])]
            said = _answers(part.known, snapshot, method, k, [window for _, window in asked])
            for (zone, _), answer in zip(asked, said, strict=True):
                tick(number / len(trials))
                answers.setdefault(zone, Counter())[answer] += 1
    return ZoneScore(names, {zone: counts for zone, counts in answers.items() if counts})


def _answers(
    known: Survey, snapshot: Snapshot, method: MethodChoice, k: int | None, windows: list[Array]
) -> Iterable[str | None]:
    if not windows:
        return []
    fitted = None
    with suppress(MethodError):  # nothing gives positions
        fitted = fit(method, known, k)
    try:
        model = Model("", fitted, known.aps, snapshot, known)
    except MethodError:  # nor is any zone captured by name
        return [None] * len(windows)
    return (model.locate(window).zone for window in windows)


def advice(layout: Layout, survey: Survey, score: ZoneScore) -> Iterator[Advice]:
    """For each zone that could not be tested, or that is often missed, the worst first."""
    by_zone: dict[str | None, list[ZoneCapture]] = {}
    for capture in labelled_captures(survey, Zones(layout)):
        by_zone.setdefault(capture.zone, []).append(capture)
    for zone in sorted(score.zones, key=lambda zone: zone in score.answers and score.share(zone)):
        scans = sum(len(capture.rssi_dbm) for capture in by_zone.get(zone, []))
        if zone not in score.answers:
            lack = f"only {counted(scans, 'scan')}" if scans else "no scans"
            yield Advice(zone, "more-scans", f"{zone} has {lack}, and is untested. Survey it.")
        elif _is_often_missed(score, zone):
            other, _ = score.mistakes(zone)[0]
            said = f"{zone} is right {score.share(zone):.0%} of the time, and "
            said += f"is taken for {other}." if other else "is not always recognised."
            if scans and other in by_zone and _look_alike(by_zone[zone], by_zone[other]):
                remedy = worded(
                    "No AP tells the two apart, so put another AP in one of them.", layout
                )
                yield Advice(zone, "another-ap", f"{said} {remedy}")
            else:
                remedy = f"It has {counted(scans, 'scan')}. Capture more, in all its parts."
                yield Advice(zone, "more-scans", f"{said} {remedy}")


def _is_often_missed(score: ZoneScore, zone: str) -> bool:
    """One miss in a handful of windows is no pattern."""
    misses = sum(count for _, count in score.mistakes(zone))
    return score.share(zone) < (_GOOD_SHARE if misses > 1 else 0.5)


def _look_alike(first: list[ZoneCapture], second: list[ZoneCapture]) -> bool:
    return not (np.abs(_levels_dbm(first) - _levels_dbm(second)) >= _TELLING_DB).any()


def _levels_dbm(captures: list[ZoneCapture]) -> Array:
    """Each AP's mean, or NaN if it was never listened for."""
    means_dbm = mean_heard(np.concatenate([capture.rssi_dbm for capture in captures], dtype=float))
    listened = np.any([capture.listened for capture in captures], axis=0)
    return np.where(listened, np.nan_to_num(means_dbm, nan=_SILENCE_DBM), np.nan)
