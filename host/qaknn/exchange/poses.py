"""A robot's poses as a table, whichever tool wrote them."""

from dataclasses import replace
from typing import Literal

import numpy as np

from qaknn.exchange import cells
from qaknn.exchange.headings import heading
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.exchange.table import Table

Kind = Literal["map", "odometry"]

_YAWS = ("heading", "yaw", "theta")


def read_poses(source: TableSource, options: ReadOptions, kind: Kind) -> Table:
    """It has the roles time, x and y, and perhaps heading, floor and wsta.

    A heading is in radians, unless its column gives another unit.
    """
    return _with_heading(options.read_companion(source))


def _with_heading(table: Table) -> Table:
    if table.find("heading") is not None:
        return table
    for column, title in enumerate(table.headings):
        if title.text.lower().removeprefix("odom_").startswith(_YAWS):
            return table.with_role(column, "heading")
    parts = [part for axis in "xyzw" if (part := table.titled(f"q{axis}")) is not None]
    if len(parts) < 4:
        return table
    x, y, z, w = (table.parse(part, cells.number, "a number") for part in parts)
    yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return replace(
        table,
        headings=[*table.headings, replace(heading("heading (rad)"), role="heading")],
        words=[*table.words, *map(repr, yaw.tolist())],
        codes=np.column_stack([table.codes, len(table.words) + np.arange(len(table))]),
    )
