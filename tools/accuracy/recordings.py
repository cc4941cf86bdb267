"""The published files, as scans with the truth of each."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from qaknn.core.scan import Array, Scans
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import group_rows, read_scan_file


@dataclass(frozen=True)
class Recording:
    scans: Scans
    xy: Array  # where each scan was taken
    points: Array  # each scan's label, which is empty in a walk
    headings: Array  # the true ones, or NaN
    poses: Array  # the odometry's time, x, y and heading at each scan, or NaN

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, rows: slice | Array) -> "Recording":
        return Recording(
            self.scans[rows],
            self.xy[rows],
            self.points[rows],
            self.headings[rows],
            self.poses[rows],
        )

    def stays(self) -> list["Recording"]:
        return [self[rows] for rows in group_rows(self.points.tolist()).values()]

    def pieces(self, size: int) -> list["Recording"]:
        return [self[start : start + size] for start in range(0, len(self), size)]

    def with_levels(self, rssi_dbm: Array) -> "Recording":
        return replace(self, scans=replace(self.scans, rssi_dbm=rssi_dbm))

    def paced(self, scan_s: float) -> "Recording":
        return replace(self, scans=replace(self.scans, times=scan_s * np.arange(len(self))))


@cache
def recording(path: Path) -> Recording:
    file = read_scan_file(path, {}, ReadOptions())
    table = file.table
    xy = np.column_stack([table.metres(table.require(axis)) for axis in "xy"])
    headings, *odometry = (
        np.array([float(cell or "nan") for cell in table.optional_texts(role)])
        for role in ("heading", "odom_x", "odom_y", "odom_heading")
    )
    poses = np.column_stack([file.scans.times, *odometry])
    return Recording(file.scans, xy, np.array(table.optional_texts("point")), headings, poses)
