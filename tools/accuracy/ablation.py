"""What each setting of radio-map is worth: how the figures move when it is switched off."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.radio_map import settings
from tools.accuracy.cases import Case
from tools.accuracy.measurement import measure
from tools.accuracy.table import EXACT_M

_NEVER = 1e-30  # a chance of 0 has no logarithm
_ENDLESS = 1e9

# The value at which each setting does nothing
_NEUTRAL: dict[str, Any] = {
    "SAME_PLACE_SHARE": _NEVER,
    "MARGIN_SPACINGS": 0,
    "LEAST_REACH_M": 0,
    "CHANCE_IN_A_GAP": 1,
    "CHANCE_ON_AN_RP": _NEVER,
    "MOST_ASSUMED_SPACING_M": _ENDLESS,
    "PATH_REACH_M": _NEVER,
    "FLOOR_LOSS_DB": 0,
    "TRUST_IN_POSITION": 0,
    "MOST_INDEPENDENT_PLACES": _ENDLESS,
    "WALKED_FADING_SHARE": 0,
    "SLIGHT_TREND_ERROR_SHARE": _ENDLESS,
    "RECAPTURE_SHARE_OF_NOISE": 0,
    "WEAKEST_QUANTILE": 0,
    "HEARD_ANYWHERE": 0,
    "DEGREES_OF_FREEDOM": {0: 99},
    "OUTLIER_DENSITY": _NEVER,
    "OFFSET_CHANCE": _NEVER,
    "UNEVEN_CHANCE": _NEVER,
    "UNEVEN_LOSS_SHARE": 0,
    "SILENCE_WEIGHT": 1,
    "SILENCE_OVERLAP": 0,
    "APS_WITHOUT_A_SURVEY": _ENDLESS,
    "APS_PER_TEMPERING": _ENDLESS,
    "SWAP_CHANCE": 0,
    "NEIGHBOURS_WEIGHT": 0,
    "SPEED_M_PER_S": 1e-3,
    "STAIRS_PER_S": 0,
    "JUMPS_PER_S": _NEVER,
    "MEMORY_S": _ENDLESS,
    "MOST_PACE": 1,
    "SPARSE_CORRELATION": 0,
    "OFFSET_LASTS_S": _ENDLESS,
    "ODDS_OF_A_NEW_OFFSET": 1 / _NEVER,
    "OUTSIDE_CHANCE": _NEVER,
    "CHANCE_TO_FLAG": 1,
    "ODDS_TO_DOUBT": 1 / _NEVER,
    "ALLOWANCE_DB2": 0,
    "FALSE_ALARMS": 0,
    "CHECKS_TO_JUDGE": 1,
    "SAMPLING_TEMPERING": 1,
    "CHANGE_DEGREES_OF_FREEDOM": 99,
    "PLACES_IN_A_WALK": 0,
    "LEAST_OFFSET_DB": 0,
    "VEER_PER_M": 0,
    "SCALE_SPREAD": 0,
    "SKID": 0,
    "USUAL_TURN_PER_S": 0,
    "GYRO_DRIFT_PER_S": 0,
    "NOISE_SPREAD": 0,
    "KERNEL_WIDTH": 0,
    "TAIL_WEIGHT": _ENDLESS,
    "ROUTE_WEIGHT": 0,
    "OUTSIDE_COST": 0,
    "OUTSIDE_TO_COAST": _ENDLESS,
    "DOUBT_SLACK": 0,
    "LASTING_SHARE": _NEVER,
}

# These cannot be off, so they are halved and doubled, where that is possible.
_SCALED = """
    SAME_FADING_M ENOUGH_READINGS PRIOR_PLACES MOST_BY_CHANCE CELLS_PER_SPACING REACH_SPACINGS
    SPACINGS_ACROSS WALK_CELL_M OUTSIDE_M LEVEL_AT_1_M_DBM LEVEL_SPREAD_DB EXPONENT
    EXPONENT_SPREAD SHADOWING_DB LENGTHS_M FADING_SHARES AP_SPREADS WSTA_HEIGHT_M UNKNOWN_RISE_M
    LEAST_RISE_M STOREY_M SCAN_VARIANCE_DB2 RECAPTURE_DB2 SENSITIVITY_DBM OFFSET_DB
    HEARD_BY_CHANCE MOST_APS_TO_SWAP FEWEST_APS_TO_COMPARE NEIGHBOURS
    SILENCE_DBM CIRCLE_SHARE DECORRELATION_S TURN_EVERY_S APS_FOR_THE_ALLOWANCE
    MOST_SCANS_IN_A_CHECK SHIFTS_DB EVIDENCE_TO_NAME
    EVIDENCE_IN_ONE_WINDOW PLACES_REMEMBERED TAG_AT_1_M_DBM RADIUS_IN_SIGMAS
    FASTEST_M_PER_S FASTEST_TURN_PER_S SLIP_M DRIFT WANDER SHADOW_M DOUBT_AT_EVENS DOUBT_TO_RESTART
    WIDEST_HEADING_SD UNSURVEYED_SHADOW_M
"""


def unlisted() -> list[str]:
    """The settings that are in neither list, and the listed names that are no settings."""
    return sorted(
        {name for name in vars(settings) if name.isupper()} ^ {*_NEUTRAL, *_SCALED.split()}
    )


def ablate(names: Sequence[str], cases: list[Case], datasets: Path) -> int:
    listed = sorted([*_NEUTRAL, *_SCALED.split()])
    if unlisted():
        print(f"The lists in {__file__} and the settings differ in: {', '.join(unlisted())}.")
        return 1
    if unknown := sorted(set(names) - set(listed)):
        print(f"No such setting: {', '.join(unknown)}. Choose from {', '.join(listed)}.")
        return 1
    if not cases:
        return 1
    suites = {suite: list(members) for suite, members in groupby(cases, lambda case: case.suite)}
    usual = {suite: _figures(members, datasets) for suite, members in suites.items()}
    for name in names or listed:
        for value in _values_to_try(name):
            print(f"{name} = {value}, in place of {getattr(settings, name)}")
            with patch.object(settings, name, value):
                for suite, members in suites.items():
                    print(_line(suite, _figures(members, datasets) - usual[suite]), flush=True)
    return 0


def _values_to_try(name: str) -> list[Any]:
    if name in _NEUTRAL:
        return [_NEUTRAL[name]]
    values = [_scaled(getattr(settings, name), factor) for factor in (0.5, 2)]
    is_share = name.endswith(("_SHARE", "_SHARES", "_IN_RANGE"))  # which must stay below 1
    return [value for value in values if not is_share or np.max(value) < 1]


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, tuple):
        return tuple(_scaled(each, factor) for each in value)
    if isinstance(value, dict):
        return {key: _scaled(each, factor) for key, each in value.items()}
    return round(value * factor) if isinstance(value, int) else value * factor


def _figures(cases: list[Case], datasets: Path) -> Array:
    """The means over these cases of the log error, the share in the circle and that flagged."""
    rows = []
    for case in cases:
        found = measure(list(case.trials(datasets / case.folder)), case.mode, with_expected=False)
        rows.append([np.log(max(found.error_m, EXACT_M)), found.in_circle, found.flagged])
    return np.mean(rows, axis=0)


def _line(suite: str, change: Array) -> str:
    log_error, in_circle, flagged = change
    return (
        f"  {suite:10} error {np.expm1(log_error):+7.1%}, "
        f"in the circle {100 * in_circle:+5.1f} points, flagged {100 * flagged:+5.1f} points"
    )
