"""The odometry of a recorded walk."""

import numpy as np

from qaknn.core.motion import Odometry
from qaknn.exchange import cells
from qaknn.exchange.headings import ODOMETRY
from qaknn.exchange.scan_file import ScanFile, group_rows


def odometry_in_columns(file: ScanFile) -> dict[str, Odometry]:
    table = file.table
    if all(table.find(role) is None for role in ODOMETRY):
        return {}
    x, y, heading = map(table.require, ODOMETRY)
    headings = table.parse(heading, cells.number, "radians, such as 1.57")
    poses = np.column_stack([file.scans.times, table.metres(x), table.metres(y), headings])
    by_wsta = group_rows(table.optional_texts("wsta"))
    return {wsta: Odometry.of(poses[rows]) for wsta, rows in by_wsta.items()}
