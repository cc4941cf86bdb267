"""The tables of suites and of cases. The second is also the record that a new run is held to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

from tools.accuracy.cases import PARTLY_UNSEEN, SUITES
from tools.accuracy.measurement import Figures
from tools.blocks import read_table, write_table

_SUITES_HEADING = "Suite|What is asked|In view|Error|Ratio|In the circle"
_CASES_HEADING = "Suite|Case|Error|Best peer|Its error|Ratio|In the circle|Radius|Flagged|Expected"
EXACT_M = 0.02  # a ratio of errors below this says nothing

# Room for rounding, and for another machine's arithmetic.
_SLACK_M = 0.005
_ERROR_GROWTH = 1.02
_RADIUS_GROWTH = 1.05
_SLACK_SHARE = 0.02

Key = tuple[str, str]  # the suite and the case


@dataclass(frozen=True)
class Row:
    ours: Figures
    peer: str
    peer_error_m: float

    @property
    def ratio(self) -> float | None:
        is_exact = min(self.ours.error_m, self.peer_error_m) < EXACT_M
        return None if is_exact else self.ours.error_m / self.peer_error_m


def read_rows(page: Path) -> dict[Key, Row]:
    rows = {}
    for written in read_table(page, "cases"):
        cells = [cell.strip("%") for cell in written]
        suite, title, error, peer, peer_error, _, in_circle, radius, flagged, expected = cells
        ours = Figures(
            error_m=float(error),
            in_circle=float(in_circle) / 100,
            radius_m=float(radius),
            flagged=float(flagged) / 100,
            expected_m=float(expected or "nan"),
        )
        rows[suite, title] = Row(ours, peer, float(peer_error))
    return rows


def write_rows(page: Path, rows: Mapping[Key, Row]) -> None:
    cases = (cells_of(key, row) for key, row in rows.items())
    write_table(page, "cases", [_CASES_HEADING.split("|"), *cases])
    written = read_rows(page)  # so that the summary is the same whichever suites were measured
    suites = (
        _summary(suite, [written[key] for key in keys])
        for suite, keys in groupby(written, lambda key: key[0])
    )
    write_table(page, "suites", [_SUITES_HEADING.split("|"), *suites])


def _summary(suite: str, rows: list[Row]) -> list[str]:
    errors_m = [row.ours.error_m for row in rows]
    ratios = [row.ratio for row in rows if row.ratio]
    return [
        f"`{suite}`",
        SUITES[suite],
        "in part" if suite in PARTLY_UNSEEN else "yes",
        _span(errors_m, ".1f"),
        f"{geometric_mean(ratios):.2f}" if ratios else "",
        _span([row.ours.in_circle for row in rows], ".0%"),
    ]


def _span(values: list[float], form: str) -> str:
    least = format(min(values), form)
    most = format(max(values), form)
    return least if least == most else f"{least} to {most}"


def cells_of(key: Key, row: Row) -> list[str]:
    ours = row.ours
    return [
        *key,
        f"{ours.error_m:.3f}",
        row.peer,
        f"{row.peer_error_m:.3f}",
        "" if row.ratio is None else f"{row.ratio:.2f}",
        f"{ours.in_circle:.0%}",
        f"{ours.radius_m:.2f}",
        f"{ours.flagged:.0%}",
        "" if math.isnan(ours.expected_m) else f"{ours.expected_m:.2f}",
    ]


def slips(was: Figures, now: Figures) -> Iterator[str]:
    """Each test is of what must hold, so that a NaN fails it."""
    if not now.error_m <= was.error_m * _ERROR_GROWTH + _SLACK_M:
        yield f"the error rose from {was.error_m:.3f} to {now.error_m:.3f} m"
    if not now.in_circle >= was.in_circle - _SLACK_SHARE:
        yield f"the share in the circle fell from {was.in_circle:.0%} to {now.in_circle:.0%}"
    if not now.flagged <= was.flagged + _SLACK_SHARE:
        yield f"the flagged share rose from {was.flagged:.0%} to {now.flagged:.0%}"
    if not now.radius_m <= was.radius_m * _RADIUS_GROWTH + _SLACK_M:
        yield f"the radius rose from {was.radius_m:.2f} to {now.radius_m:.2f} m"
