"""Rows that would be taken for one AP's, or one WSTA's, and are of several."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import compress

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.names import listing
from qaknn.core.scan import Array
from qaknn.exchange.headings import LEVEL, OTHER
from qaknn.exchange.roles import IGNORE, NAMES_OF_AN_AP, column_option
from qaknn.exchange.table import Table, numbered

WITHIN_A_SCAN_S = 0.05

_NUMBER_OR_TIME = re.compile(r"[\d\s.,:/+TZ-]+(?:[AaPp][Mm])?")
_JUMP_DB = 12  # one radio's level seldom changes by this from scan to scan, at one place
_ENOUGH_JUMPS = 4
_ENOUGH_TURNS = 6
_LEAST_SHARE_OF_TURNS = 0.1
_MOST_PAIRS = 500
_UNHEARD_DB = 5
_UNLIKE_DB = 5


def refuse_unnamed_long_form(table: Table, levels: list[int], aps: int) -> None:
    """Beside a column of names that take turns, a column of `levels` may be of many APs."""
    if any(title.is_declared and title.role in ("ap", LEVEL) for title in table.headings):
        return
    for column, title in enumerate(table.headings):
        is_in_use = title.role in NAMES_OF_AN_AP and table.find("rssi") is not None
        may_name_aps = title.role in (None, *NAMES_OF_AN_AP) if aps == 1 else title.role == "ap"
        if is_in_use or title.is_declared or column in levels or not (title.text and may_name_aps):
            continue
        words = table.distinct(column)
        are_names = title.role or not any(map(_NUMBER_OR_TIME.fullmatch, words))
        places = table.places()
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


def refuse_shared_names(
    table: Table, names: list[str], ap: Array, levels_dbm: Array, times: Array
) -> None:
    """Radios of one name show as a name that comes twice in a scan, or as a level that jumps."""
    is_network = table.find("ap") is None
    column = table.find("ssid" if is_network else "ap")
    if column is None or table.find("bssid") is not None or table.headings[column].is_declared:
        return
    numbers = table.scan_numbers()
    scan = numbered([table.places(), table.keys("walk"), table.keys("wsta"), numbers, times])
    rows = np.bincount(ap)
    scans_heard = np.bincount(np.unique(np.column_stack([ap, scan]), axis=0)[:, 0])
    has_single = ((rows == scans_heard) & (2 * scans_heard > scan.max())).any()
    is_numbered = numbers.any()
    is_stamped = is_numbered or np.isfinite(times).any()
    # A beacon may well be heard twice in a second, but a scan lists each network once.
    are_scans = (is_network and is_stamped) or (has_single and (is_network or is_numbered))
    is_shared = are_scans & (rows >= 1.5 * scans_heard)

    is_shared |= _jumps_to_and_fro(table, ap, levels_dbm, times)
    if is_shared.any():
        raise TableError(
            f"{table.path} has {listing(list(compress(names, is_shared)))} more than once in a "
            "scan, so several radios may share a name. Add a bssid column that tells them apart. "
            f"If each name is one radio, add {column_option(table.headings[column], 'ap')}."
        )


def _jumps_to_and_fro(table: Table, ap: Array, levels_dbm: Array, times: Array) -> Array:
    """For each name, whether its readings at one place differ more than one radio's do."""
    scans = table.scan_numbers()
    before, after = successive([ap, table.places(), table.keys("wsta"), scans], times)
    steps_db = np.abs(levels_dbm[after] - levels_dbm[before])
    is_soon = ~(times[after] - times[before] >= WITHIN_A_SCAN_S)  # or untimed
    rows = np.bincount(ap)

    def by_name(values: Array) -> Array:
        return np.bincount(ap[after], np.where(np.isnan(steps_db), 0, values), len(rows))

    pairs = by_name(np.ones(len(after)))
    soon = by_name(is_soon)
    jumps = by_name(is_soon & (steps_db >= _JUMP_DB))
    is_shared = (jumps >= _ENOUGH_JUMPS) & (jumps > 0.4 * soon)
    # With neither times nor points, each scan may be from another spot.
    is_shared &= np.isfinite(times).any() or any(map(table.has_text, ("point", "x", "ssid")))
    # Less will do for a name that also comes far more often than those with steadier levels.
    step_db = by_name(steps_db) / pairs.clip(1)
    is_unsteady = (step_db >= _UNLIKE_DB) & (soon >= _ENOUGH_TURNS) & (3 * soon > pairs)
    for name in np.flatnonzero(is_unsteady):
        is_steadier = (2 * step_db < step_db[name]) & (pairs >= _ENOUGH_JUMPS)
        is_shared[name] |= rows[name] >= 1.5 * max(rows[is_steadier], default=np.inf)
    return is_shared


def refuse_addresses_of_tags(table: Table) -> None:
    """An AP has one name, so an address that goes with several is that of what they heard."""
    column = table.find("bssid")
    if column is None or table.find("ap") is None or table.headings[column].is_declared:
        return
    pairs = set(zip(table.keys("ap").tolist(), table.keys("bssid").tolist(), strict=True))
    names_of = Counter(address for name, address in pairs if name and address)
    if len(names_of) > 1 and 2 * sum(count > 1 for count in names_of.values()) > len(names_of):
        title = table.headings[column]
        raise TableError(
            f"{table.path}: each {title.text!r} goes with several APs. If it says who was heard, "
            f"add {column_option(title, 'wsta')}. If it is the AP's own address, add "
            f"{column_option(title, 'bssid')}."
        )


def refuse_unnamed_wstas(
    table: Table,
    used: Collection[int],
    ap: Array | None,
    rssi_dbm: Array,
    times: Array,
    by_place: bool,
) -> None:
    """A column names WSTAs if its values take turns, and the levels change whenever it does.

    A row is compared with others of its `ap`, if it has one, and with `by_place` of its place.
    """
    candidates = [
        column
        for column, title in enumerate(table.headings)
        if title.text and title.role in (None, OTHER, *NAMES_OF_AN_AP)
        if column not in used and np.ptp(table.codes[:, column])
    ]
    if not candidates:
        return
    keys = [table.keys("wsta")]
    keys += [table.places()] if by_place else []
    keys += [] if ap is None else [ap]
    before, after = successive(keys, times)
    for column in candidates:
        codes = table.codes[:, column]
        is_turn = codes[before] != codes[after]
        if is_turn.sum() < max(_ENOUGH_TURNS, _LEAST_SHARE_OF_TURNS * len(is_turn)):
            continue
        own_before, own_after = successive([*keys, codes], times)
        if 2 * len(own_after) < len(after):  # values that seldom come again name nobody
            continue
        across_db = changes_db(rssi_dbm, before[is_turn], after[is_turn]).mean()
        if across_db > max(_UNLIKE_DB, 2 * changes_db(rssi_dbm, own_before, own_after).mean()):
            title = table.headings[column]
            as_ap = "" if table.find("rssi") is None else " If it names the AP, give it that role."
            raise TableError(
                f"{table.path}: the rows of {listing(table.distinct(column), 4)} in the column "
                f"{title.text!r} take turns, and read unlike each other. If it says who was "
                f"located, add {column_option(title, 'wsta')}.{as_ap} If not, add "
                f"{column_option(title, IGNORE)}."
            )


def successive(keys: list[Array], times: Array) -> tuple[Array, Array]:
    """Each pair of rows that have the same keys and follow each other, in time or in the file."""
    order = np.lexsort([times, *keys])
    is_pair = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    return order[:-1][is_pair], order[1:][is_pair]


def changes_db(rssi_dbm: Array, before: Array, after: Array) -> Array:
    """For a sample of pairs of rows, the mean size of the change in the APs that either heard."""
    stride = len(before) // _MOST_PAIRS + 1
    pairs_dbm = np.stack([rssi_dbm[before[::stride]], rssi_dbm[after[::stride]]])
    is_heard = np.isfinite(pairs_dbm).any(axis=0)
    if not is_heard.any():
        return np.zeros(1)
    first_dbm, second_dbm = np.nan_to_num(pairs_dbm, nan=np.nanmin(pairs_dbm) - _UNHEARD_DB)
    return np.abs(second_dbm - first_dbm).sum(axis=1) / is_heard.sum(axis=1).clip(1)
