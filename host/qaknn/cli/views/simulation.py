"""Forecasts in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from qaknn.cli.views.terminal import print_table
from qaknn.core.layout import Layout
from qaknn.evaluation.survey_times import METHOD, Outcome

Errors = Mapping[str, Mapping[str, Any]]  # by method

_SHARES = {"right_floor": "floor", "right_zone": "zone"}


def print_errors(results: Sequence[tuple[Layout, Errors]]) -> None:
    print("WITH EVERY RP CAPTURED")
    rows = [
        [str(len(layout.aps)), str(len(layout.rps)), *map(_error, errors.values())]
        for layout, errors in results
    ]
    print_table(["APs", "RPs", *results[0][1]], rows, labels=0)


def print_outcomes(layout: Layout, outcomes: Sequence[Outcome]) -> None:
    print(f"BY TIME SPENT SURVEYING, moving included, with {len(layout.aps)} APs")
    shares = [key for key in _SHARES if outcomes[0].error[key] is not None]
    rows = [
        [
            f"{each.minutes:g} min, {each.scan_s} s a scan" if each.minutes else "no survey",
            str(each.rps),
            f"{each.used_minutes:.0f} min",
            _error(each.error),
            *(f"{each.error[key]:.0%}" for key in shares),
        ]
        for each in outcomes
    ]
    print_table(["", "RPs", "takes", METHOD, *(_SHARES[key] for key in shares)], rows)


def _error(error: Mapping[str, Any]) -> str:
    return f"{error['mean_m']:.2f} ± {error['spread_m']:.2f} m"
