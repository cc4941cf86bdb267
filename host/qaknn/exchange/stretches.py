"""Where a log of scans is unbroken."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from qaknn.core.scan import Array, is_date
from qaknn.exchange.scan_file import ScanFile, group_rows

_SHORTEST_BREAK_S = 30
_BREAK_IN_STEPS = 5  # a slow scanner's usual pause is no break
_MOST_RESTARTS = 0.2  # of the steps. Any more that go backwards, and the rows are out of order.


def stretches(file: ScanFile, keys: Sequence[object], rows: Array | None = None) -> Iterator[Array]:
    """The rows of each run of scans by one WSTA, with one key and no break in time."""
    rows = np.arange(len(file.scans)) if rows is None else rows
    wstas = file.table.optional_texts("wsta")
    for own in group_rows([wstas[row] for row in rows]).values():
        ordered = _in_order(rows[own], file.scans.times)
        steps_s = np.diff(file.scans.times[ordered])
        in_turn = [keys[row] for row in ordered]
        changes = np.array([a != b for a, b in pairwise(in_turn)], bool)
        breaks = changes | (steps_s < 0) | (steps_s > longest_step_s(steps_s, _SHORTEST_BREAK_S))
        yield from np.split(ordered, np.flatnonzero(breaks) + 1)


def longest_step_s(steps_s: Array, least_s: float) -> float:
    """A longer step between two times is a break."""
    forward_s = np.sort(steps_s[steps_s > 0])
    usual_s = float(forward_s[(len(forward_s) - 1) // 2]) if len(forward_s) else 0
    return max(least_s, _BREAK_IN_STEPS * usual_s)


def _in_order(rows: Array, times: Array) -> Array:
    """By time, unless logs whose clocks each start anew were joined end to end."""
    moments = times[rows]
    if np.isnan(moments).any():
        return rows
    is_shuffled = (np.diff(moments) < 0).sum() > max(1, _MOST_RESTARTS * len(rows))
    if is_shuffled or is_date(moments.min()):
        return rows[np.argsort(moments, kind="stable")]
    return rows
