"""A table with one reading to a row: which AP each is of, and which of them make one scan."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array, rows_alike
from qaknn.exchange import cells
from qaknn.exchange.headings import ap_name, heading
from qaknn.exchange.mixtures import (
    WITHIN_A_SCAN_S,
    refuse_addresses_of_tags,
    successive,
)
from qaknn.exchange.pace import is_one_clock
from qaknn.exchange.roles import NAMES_OF_AN_AP, is_history
from qaknn.exchange.rows import check_size
from qaknn.exchange.table import Table, numbered

log = logging.getLogger(__name__)

_SHORTEST_BREAK_S = 1
_BREAK_IN_STEPS = 5
_MOST_OF_A_STAY = 0.75


def without_other_entities(table: Table) -> Table:
    """Home Assistant's download has whatever else was on the screen, such as batteries."""
    if not is_history(table.headings):
        return table
    entities = table.texts(table.require("ap"))
    states = defaultdict(list)
    for entity, state in dict.fromkeys(zip(entities, table.optional_texts("rssi"), strict=True)):
        if not cells.is_blank(state):
            states[entity].append(cells.is_level(cells.number(state, "dbm")))
    others = {entity: None for entity, are_levels in states.items() if np.mean(are_levels) < 0.5}
    if len(others) in (0, len(states)):
        return table
    log.warning("%s: left out, as not RSSI: %s.", table.path.name, listing(others))
    return table.only(np.array([entity not in others for entity in entities]))


def number_aps(table: Table, known: Mapping[str, str]) -> tuple[list[str], Array]:
    """The APs, and each row's index among them.

    A radio goes by its BSSID if its name is only a network's, or if others share the name.
    """
    columns = [column for role in NAMES_OF_AN_AP if (column := table.find(role)) is not None]
    if not columns:
        raise TableError(
            f"{table.path} has no ap column, only {table.listed_columns()}. Say which it is with "
            "--column NAME=ap, or add one. If each AP has a file of its own, add that column to "
            "each, and join them end to end."
        )
    refuse_addresses_of_tags(table)
    rows = list(zip(*map(table.optional_texts, NAMES_OF_AN_AP), strict=True))
    distinct = dict.fromkeys(rows)
    radios = {(name_key(name or ssid), name_key(at)) for name, at, ssid in distinct if at}
    radios_by_name = Counter(name for name, _ in radios)
    aps: dict[str, tuple[int, str]] = {}
    index = {}
    for name, address, ssid in distinct:
        key = name_key(name or ssid)
        is_own_name = radios_by_name[key] == 1 and (name or key in known)
        by_name = not address or (is_own_name and name_key(address) not in known)
        text = (name or ssid) if by_name else address
        ap = known.get(name_key(text)) or known.get(name_key(heading(text).ap)) or ap_name(text)
        index[name, address, ssid], _ = aps.setdefault(name_key(ap), (len(aps), ap))
    table.refuse([not any(row) for row in rows], columns[0], "names no AP. Fill it in.")
    check_size(table.path, aps=len(aps))
    return [ap for _, ap in aps.values()], np.array([index[row] for row in rows])


def gathered(
    table: Table, times: Array, aps: int, ap: Array, readings_dbm: Array, is_unasked: Array
) -> tuple[Table, Array, Array, Array]:
    """From a row for each reading to one for each scan: its cells, time, levels and unasked APs."""
    levels_dbm = np.fmax.reduce(readings_dbm, axis=1)
    starts = _scan_of_each_row(table, ap, times)
    first_rows, scan = np.unique(starts, return_inverse=True)
    check_size(table.path, cells=len(first_rows) * aps)
    reading = np.full((len(first_rows), aps), -1, np.int32)  # its row, by scan and AP
    reading[scan, ap] = np.arange(len(table))

    wstas = table.keys("wsta")
    sensors = numbered([wstas, ap])
    by_sensor = np.argsort(sensors, kind="stable")
    is_step = np.diff(sensors[by_sensor]) == 0
    if is_one_clock(times, np.diff(times[by_sensor])[is_step]):
        order = np.argsort(times[first_rows], kind="stable")
        first_rows = first_rows[order]
        reading = reading[order]
    has_repeats = (np.diff(levels_dbm[by_sensor])[is_step] == 0).any()
    says_unknown = not cells.NO_STATES.isdisjoint(table.optional_texts("rssi"))
    has_states = is_history(table.headings) or (says_unknown and not has_repeats)
    if has_states and np.isfinite(times).all():
        for rows in rows_alike(wstas[first_rows]):
            reading[rows] = _held(reading[rows])

    rssi_dbm = np.append(levels_dbm, np.float32(np.nan))[reading]
    unasked = np.append(is_unasked[:, 0], False)[reading]
    return table.only(first_rows), times[first_rows], rssi_dbm, unasked


def _held(reading: Array) -> Array:
    """A log of states has a row only where a level changes, so each holds until the next."""
    scans = np.arange(len(reading))[:, None]
    latest = np.maximum.accumulate(np.where(reading >= 0, scans, 0))
    return np.take_along_axis(reading, latest, axis=0)


def _scan_of_each_row(table: Table, ap: Array, times: Array) -> Array:
    """Number each row by the first row of its scan."""
    keys = [table.keys("walk"), table.keys("wsta"), table.scan_numbers()]
    is_numbered = bool(table.scan_numbers().any())
    places = table.places()
    moments = numbered([places, *keys, times])
    by_stamp = _scans(moments, ap, np.zeros(len(table)), is_at_rest=True)
    is_untimed = np.isnan(times)
    if is_untimed.all():
        return by_stamp
    stays = numbered([places, *keys])
    is_stray = is_untimed & np.isin(stays, stays[~is_untimed]) & (not is_numbered)
    table.refuse(is_stray, table.require("time"), "is no time. Add it, or delete that row.")
    times = np.nan_to_num(times)
    is_at_rest = is_numbered or any(map(table.has_text, ("point", "x", "zone")))
    if table.find("point") is None and _has_a_position_for_each_reading(stays, keys, times):
        stays = numbered([table.keys("floor"), table.keys("zone"), *keys])
        is_at_rest = False
    by_turn = _scans(stays, ap, times, is_at_rest)
    # Where each reading has its own time, far fewer scans come of going by the APs' turns.
    enough = 1 if is_numbered else 2 / 3
    return by_turn if len(np.unique(by_turn)) < enough * len(np.unique(by_stamp)) else by_stamp


def _has_a_position_for_each_reading(stays: Array, keys: list[Array], times: Array) -> bool:
    """As on the move, where the position changes even within a burst of readings."""
    before, after = successive(keys, np.zeros(len(times)))
    steps_s = times[after] - times[before]
    is_move = (steps_s > 0) & (steps_s < WITHIN_A_SCAN_S) & (stays[before] != stays[after])
    return bool(stays.max() + 1 > 0.9 * len(stays) or is_move.sum() > 0.1 * len(stays))


def _scans(groups: Array, ap: Array, times: Array, is_at_rest: bool) -> Array:
    """Within a group, an AP's second reading opens a new scan, as does a break in `times`."""
    aps = ap.tolist()
    moments = times.tolist()
    steps_s = np.diff(np.unique(moments))
    break_s = max(_SHORTEST_BREAK_S, _BREAK_IN_STEPS * np.median(steps_s) if steps_s.size else 0)
    scan = list(range(len(aps)))
    for rows in rows_alike(groups):
        runs = [list(run) for _, run in groupby(rows, aps.__getitem__)]
        is_by_ap = len(rows) > len(runs) == len({aps[row] for row in rows})
        if is_by_ap and is_at_rest and _are_one_by_one(runs, times):
            longest = max(runs, key=len)  # the nth readings belong together
            for run in runs:
                for row, first in zip(run, longest, strict=False):
                    scan[row] = first
            continue
        rows = sorted(rows, key=moments.__getitem__)
        start = last = rows[0]
        seen: set[int] = set()
        for row in rows:
            if aps[row] in seen or moments[row] - moments[last] > break_s:
                start = row
                seen = set()
            seen.add(aps[row])
            scan[row] = start
            last = row
    return np.array(scan)


def _are_one_by_one(runs: list[list[int]], times: Array) -> bool:
    """Whether the APs were logged one after another, or with no times that could match them."""
    longest_s = max(np.ptp(times[run]) for run in runs)
    return bool(longest_s <= _MOST_OF_A_STAY * np.ptp(times[np.concatenate(runs)]))
