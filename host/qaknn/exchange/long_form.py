"""A table with one reading to a row: which AP each is of, and which of them make one scan."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress, groupby

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array, rows_alike
from qaknn.exchange import cells
from qaknn.exchange.headings import LEVEL, ap_name
from qaknn.exchange.roles import IGNORE, NAMES_OF_AN_AP, column_option
from qaknn.exchange.rows import check_size
from qaknn.exchange.table import Table

_OF_A_STAY = ("point", "x", "y", "floor", "zone", "walk", "wsta")
_SHORTEST_BREAK_S = 1
_BREAK_IN_STEPS = 5
_NUMBER_OR_TIME = re.compile(r"[\d\s.,:/+TZ-]+(?:[AaPp][Mm])?")
_JUMP_DB = 12  # one radio's level seldom changes by this from scan to scan, at one place
_ENOUGH_JUMPS = 4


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
        ap = known.get(name_key(text)) or ap_name(text)
        index[name, address, ssid], _ = aps.setdefault(name_key(ap), (len(aps), ap))
    table.refuse([not any(row) for row in rows], columns[0], "names no AP. Fill it in.")
    check_size(table.path, aps=len(aps))
    return [ap for _, ap in aps.values()], np.array([index[row] for row in rows])


def refuse_unnamed_long_form(table: Table, levels: list[int], aps: int) -> None:
    """Beside a column of names that take turns, a column of `levels` may be of many APs."""
    if any(title.is_declared and title.role in ("ap", LEVEL) for title in table.headings):
        return
    places = table.places()
    for column, title in enumerate(table.headings):
        is_in_use = title.role in NAMES_OF_AN_AP and table.find("rssi") is not None
        may_name_aps = title.role in (None, *NAMES_OF_AN_AP) if aps == 1 else title.role == "ap"
        if is_in_use or title.is_declared or column in levels or not (title.text and may_name_aps):
            continue
        words = table.distinct(column)
        are_names = title.role or not any(map(_NUMBER_OR_TIME.fullmatch, words))
        turns = len(np.unique(np.column_stack([places, table.codes[:, column]]), axis=0))
        if are_names and len(words) > 1 and turns >= 1.5 * (places.max() + 1):
            level = column_option(table.headings[levels[0]], "rssi")
            if len(levels) > 1:
                remedy = "put each reading on a row of its own, under the heading rssi"
            else:
                remedy = f"add {column_option(title, 'ap')} {level}"
            raise TableError(
                f"{table.path}: the column {title.text!r} may say which AP each row is of. If so, "
                f"{remedy}. If not, add {column_option(title, IGNORE)}."
            )


def scan_of_each_row(
    table: Table, ap: Array, names: list[str], times: Array, levels_dbm: Array
) -> Array:
    """Number each row by the first row of its scan. `ap` has each row's index among `names`."""
    keys = _place_keys(table)
    numbers = _keys(table, "scan")
    # A column that differs in every row counts readings, and not scans.
    is_numbered = numbers.any() and numbers.max() < len(table)
    if is_numbered:
        keys["scan"] = numbers
    moments = _groups([*keys.values(), np.unique(times, return_inverse=True)[1]])
    _refuse_shared_names(table, moments, ap, names, levels_dbm, bool(is_numbered))
    by_stamp = _scans(moments, ap)
    if not np.isfinite(times).all():
        return by_stamp
    stays = _groups(keys.values())
    # On the move, each reading may have its own position too.
    if len(stays) > 0.9 * len(table) and table.find("point") is None:
        stays = _groups(key for role, key in keys.items() if role not in ("x", "y"))
    by_turn = _scans(stays, ap, times)
    # Where each reading has its own time, far fewer scans come of going by the APs' turns.
    enough = 1 if is_numbered else 2 / 3
    return by_turn if len(np.unique(by_turn)) < enough * len(np.unique(by_stamp)) else by_stamp


def _keys(table: Table, role: str) -> Array:
    """A number for each row, which is the same where cells mean the same, as 2 and 2.0 do."""
    column = table.find(role)
    if column is None:
        return np.zeros(len(table), int)
    codes, inverse = np.unique(table.codes[:, column], return_inverse=True)
    numbers: dict[float | str, int] = {"": 0}
    keys = []
    for word in (table.words[code] for code in codes.tolist()):
        value = cells.number(word) if role in ("x", "y", "floor") else math.nan
        meaning = value if math.isfinite(value) else "" if cells.is_blank(word) else name_key(word)
        keys.append(numbers.setdefault(meaning, len(numbers)))
    return np.array(keys)[inverse]


def _place_keys(table: Table) -> dict[str, Array]:
    """One row of a point may say where it is for all."""
    keys = {role: _keys(table, role) for role in _OF_A_STAY}
    if table.find("point") is not None:
        for role in ("x", "y", "floor", "zone"):
            of_point = np.zeros(keys["point"].max() + 1, int)
            np.maximum.at(of_point, keys["point"], keys[role])
            keys[role] = np.where(keys[role], keys[role], of_point[keys["point"]])
    return keys


def _groups(keys: Iterable[Array]) -> list[list[int]]:
    return rows_alike(np.column_stack(list(keys)))


def _scans(groups: list[list[int]], ap: Array, times: Array | None = None) -> Array:
    """Within a group, an AP's second reading opens a new scan, as does a break in `times`."""
    aps = ap.tolist()
    moments = [0.0] * len(aps) if times is None else times.tolist()
    steps_s = np.diff(np.unique(moments))
    break_s = max(_SHORTEST_BREAK_S, _BREAK_IN_STEPS * np.median(steps_s) if steps_s.size else 0)
    scan = list(range(len(aps)))
    for rows in groups:
        runs = [list(run) for _, run in groupby(rows, aps.__getitem__)]
        if len(rows) > len(runs) == len({aps[row] for row in rows}):
            longest = max(runs, key=len)  # sorted by AP: the nth readings belong together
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


def _refuse_shared_names(
    table: Table,
    moments: list[list[int]],
    ap: Array,
    names: list[str],
    levels_dbm: Array,
    is_numbered: bool,
) -> None:
    """Radios of one name show as a name that comes twice in a scan, or as a level that jumps."""
    is_network = table.find("ap") is None
    column = table.find("ssid" if is_network else "ap")
    if column is None or table.find("bssid") is not None or not (is_network or is_numbered):
        return
    title = table.headings[column]
    moment = np.empty(len(table), int)
    for number, rows in enumerate(moments):
        moment[rows] = number
    order = np.lexsort((moment, ap))
    is_repeat = (np.diff(ap[order]) == 0) & (np.diff(moment[order]) == 0)
    is_jump = is_repeat & (np.abs(np.diff(levels_dbm[order])) >= _JUMP_DB)
    repeats = np.bincount(ap[order][1:], is_repeat, len(names))
    jumps = np.bincount(ap[order][1:], is_jump, len(names))
    moments_heard = np.bincount(ap) - repeats
    has_single = ((repeats == 0) & (2 * moments_heard >= len(moments))).any()
    are_scans = has_single or (is_network and (is_numbered or table.find("time") is not None))
    is_shared = are_scans & (2 * repeats >= moments_heard)
    is_shared |= is_network & (jumps >= _ENOUGH_JUMPS) & (2 * jumps > repeats)
    if is_shared.any() and not title.is_declared:
        raise TableError(
            f"{table.path} has {listing(list(compress(names, is_shared)))} more than once in a "
            "scan, so several radios may share a name. Add a bssid column that tells them apart. "
            f"If each name is one radio, add {column_option(title, 'ap')}."
        )
