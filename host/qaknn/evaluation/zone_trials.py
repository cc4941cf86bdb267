"""Ways to ask which zone a window is in, of a survey that lacks the stretch that it came from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from qaknn.core.layout import Layout
from qaknn.core.survey import Place, Stay, Survey, ZoneCapture
from qaknn.core.zones import Zones
from qaknn.evaluation.trials import WINDOWS_PER_PLACE, Trial, on_stays

_FOLDS = 4
_LEAST_SHARE_KEPT = 0.25  # of a zone's scans, for a capture to be left out whole
_FEWEST_SCANS_IN_A_BLOCK = 3
_GUARD_SHARE = 0.1  # of a capture, on each side of a block: six seconds of a minute

_Recording = TypeVar("_Recording", Stay, ZoneCapture)


class ZoneTrial(NamedTuple):
    trial: Trial
    truth: list[str | None]  # of each window. Those with None are not asked.


@dataclass(frozen=True)
class _Cut:
    """The rows of a capture that are asked in one fold."""

    fold: int
    rows: range
    guard: int = 0  # scans on each side, which are neither learned nor asked


def zone_trials(
    layout: Layout, survey: Survey, of_places: Sequence[Trial]
) -> tuple[list[ZoneTrial], list[str]]:
    """The trials, and the zones that they flatter by learning from the capture that is asked.

    `of_places` have left out RPs and stretches. They serve for all but a zone that is only the
    label of one RP, since nothing would be known of that zone without it.
    """
    zones = Zones(layout)
    zone_of = {place: zones.at(place.x, place.y, place.floor) for place in survey.places}
    known_otherwise = {*dict(layout.outlines()), *(each.zone for each in survey.zone_captures)}
    lone = {zone for zone, places in Counter(zone_of.values()).items() if zone and places == 1}
    lone -= known_otherwise
    trials = []
    for trial in of_places:
        truth = [zones.at(place.x, place.y, place.floor) for place in trial.truth]
        trials.append(ZoneTrial(trial, [None if zone in lone else zone for zone in truth]))

    by_zone: dict[str, list[Stay | ZoneCapture]] = {}
    for stay in survey.stays:
        if (zone := zone_of[stay.place]) and zone in lone:
            by_zone.setdefault(zone, []).append(stay)
    for capture in survey.zone_captures:
        by_zone.setdefault(capture.zone, []).append(capture)
    held_out, flattered = _held_out(survey, by_zone)
    return trials + held_out, flattered


def on_zone_captures(
    known: Survey, captures: Sequence[ZoneCapture], most: int | None = None
) -> list[ZoneTrial]:
    """Every window of these captures, or the `most` of each."""
    # The number only keeps the captures of one zone apart.
    stays = [
        Stay(Place(capture.zone, number, np.nan), capture.rssi_dbm, capture.listened)
        for number, capture in enumerate(captures)
    ]
    trials = on_stays(known, stays, most)
    return [ZoneTrial(each, [at.name for at in each.truth]) for each in trials]


def _held_out(
    survey: Survey, by_zone: dict[str, list[Stay | ZoneCapture]]
) -> tuple[list[ZoneTrial], list[str]]:
    folds: list[dict[int, _Cut]] = [{} for _ in range(_FOLDS)]  # by the id of a capture
    asked: list[list[ZoneCapture]] = [[] for _ in range(_FOLDS)]
    flattered = []
    for zone, captures in by_zone.items():
        lengths = [len(capture.rssi_dbm) for capture in captures]
        for capture, cuts in zip(captures, _cuts(lengths), strict=True):
            for cut in cuts:
                folds[cut.fold][id(capture)] = cut
                rssi_dbm = capture.rssi_dbm[cut.rows]
                times = np.full(len(rssi_dbm), np.nan)
                asked[cut.fold].append(ZoneCapture(zone, rssi_dbm, capture.listened, times))
                flattered += [zone] if cut.guard else []
    trials = []
    for cuts_by_id, zone_captures in zip(folds, asked, strict=True):
        stays = list(_without(survey.stays, cuts_by_id))
        kept = list(_without(survey.zone_captures, cuts_by_id))
        known = replace(survey, stays=stays, zone_captures=kept)
        trials += on_zone_captures(known, zone_captures, WINDOWS_PER_PLACE)
    return trials, list(dict.fromkeys(flattered))


def _cuts(lengths: list[int]) -> Iterator[list[_Cut]]:
    """For each capture of a zone: all of it if the zone can spare it, and else block by block."""
    for number, length in enumerate(lengths):
        fold = number % _FOLDS
        if 1 - sum(lengths[fold::_FOLDS]) / sum(lengths) >= _LEAST_SHARE_KEPT:
            yield [_Cut(fold, range(length))]
            continue
        blocks = min(length // _FEWEST_SCANS_IN_A_BLOCK, _FOLDS)
        guard = max(round(_GUARD_SHARE * length), 1)
        yield [
            _Cut(block, range(length * block // blocks, length * (block + 1) // blocks), guard)
            for block in range(blocks if blocks > 1 else 0)
        ]


def _without(captures: Sequence[_Recording], cuts: dict[int, _Cut]) -> Iterator[_Recording]:
    for capture in captures:
        cut = cuts.get(id(capture))
        if cut is None:
            yield capture
            continue
        before = slice(max(cut.rows.start - cut.guard, 0))
        after = slice(cut.rows.stop + cut.guard, None)
        for rows in (before, after):
            kept: dict[str, Any] = {"rssi_dbm": capture.rssi_dbm[rows]}
            if isinstance(capture, ZoneCapture):
                kept["times"] = capture.times[rows]
            if len(kept["rssi_dbm"]):
                yield replace(capture, **kept)
