"""A table with one reading to a row: which AP each is of, and which of them make one scan."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress, groupby

import numpy as np

from qaknn.core.errors import TableError, first_few
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array, rows_alike
from qaknn.exchange import cells
from qaknn.exchange.headings import Heading, ap_name
from qaknn.exchange.roles import IGNORE, NAMES_OF_AN_AP, column_option
from qaknn.exchange.table import Table

_OF_A_STAY = ("point", "x", "y", "floor", "zone", "walk", "wsta")
_SHORTEST_BREAK_S = 1
_BREAK_IN_STEPS = 5
_NUMBER_OR_TIME = re.compile(r"[\d\s.,:/+TZ-]+(?:[AaPp][Mm])?")
_JUMP_DB = 12  # one radio's level seldom changes by this from scan to scan, at one place
_ENOUGH_JUMPS = 4


def ap_of_each_row(table: Table, known: Mapping[str, str]) -> list[str]:
    """A radio goes by its BSSID if its name is only a network's, or if others share the name."""
    if all(table.find(role) is None for role in NAMES_OF_AN_AP):
        raise TableError(
            f"{table.path} has no ap column, only {table.listed_columns()}. Say which it is with "
            "--column NAME=ap, or add one. If each AP has a file of its own, add that column to "
            "each, and join them end to end."
        )
    rows = list(zip(*map(table.optional_texts, NAMES_OF_AN_AP), strict=True))
    distinct = dict.fromkeys(rows)
    radios = {(name_key(name or ssid), name_key(at)) for name, at, ssid in distinct if at}
    radios_by_name = Counter(name for name, _ in radios)
    chosen = {}
    for name, address, ssid in distinct:
        key = name_key(name or ssid)
        is_own_name = radios_by_name[key] == 1 and (name or key in known)
        by_name = not address or (is_own_name and name_key(address) not in known)
        text = (name or ssid) if by_name else address
        chosen[name, address, ssid] = known.get(name_key(text)) or ap_name(text)
    names = [chosen[row] for row in rows]
    if unnamed := [line for line, name in zip(table.lines, names, strict=True) if not name]:
        raise first_few([f"{table.path}, line {line} names no AP. Fill it in." for line in unnamed])
    return names


def refuse_unnamed_long_form(table: Table, levels: list[int], aps: int) -> None:
    """Beside a column of names that take turns, a column of `levels` may be of many APs."""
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
    _refuse_shared_names(table, moments, ap, names, bool(is_numbered))
    _refuse_jumping_levels(table, moments, ap, names, levels_dbm)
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
    table: Table, moments: list[list[int]], ap: Array, names: list[str], is_numbered: bool
) -> None:
    """A network's name that comes twice in a scan is of several radios, whose levels differ."""
    column = table.find("ap")
    is_network = column is None
    column = table.find("ssid") if is_network else column
    if column is None or table.find("bssid") is not None:
        return
    title = table.headings[column]
    if title.is_declared or not (is_network or is_numbered):
        return
    moments_heard = np.bincount([each for rows in moments for each in set(ap[rows].tolist())])
    per_moment = np.bincount(ap) / moments_heard
    has_single = ((per_moment == 1) & (2 * moments_heard >= len(moments))).any()
    is_stamped = is_numbered or table.find("time") is not None
    shared = [name for name, count in zip(names, per_moment, strict=True) if count >= 1.5]
    if shared and (has_single or (is_network and is_stamped)):
        raise _shared_error(table, shared, title)


def _refuse_jumping_levels(
    table: Table, moments: list[list[int]], ap: Array, names: list[str], levels_dbm: Array
) -> None:
    """Where nothing marks the scans, radios of one name show as a level that jumps to and fro."""
    column = table.find("ssid")
    if column is None or table.find("ap") is not None or table.find("bssid") is not None:
        return
    moment = np.empty(len(table), int)
    for number, rows in enumerate(moments):
        moment[rows] = number
    order = np.lexsort((moment, ap))
    is_pair = (np.diff(ap[order]) == 0) & (np.diff(moment[order]) == 0)
    is_jump = is_pair & (np.abs(np.diff(levels_dbm[order])) >= _JUMP_DB)
    pairs = np.bincount(ap[order][1:][is_pair], minlength=len(names))
    jumps = np.bincount(ap[order][1:][is_jump], minlength=len(names))
    shared = list(compress(names, (jumps >= _ENOUGH_JUMPS) & (2 * jumps > pairs)))
    if shared and not table.headings[column].is_declared:
        raise _shared_error(table, shared, table.headings[column])


def _shared_error(table: Table, shared: list[str], title: Heading) -> TableError:
    return TableError(
        f"{table.path} has {listing(shared)} more than once in a scan, so several radios may "
        "share a name. Add a bssid column that tells them apart. If each name is one radio, "
        f"add {column_option(title, 'ap')}."
    )
