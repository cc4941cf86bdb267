"""Layouts to start from."""

import math
from collections.abc import Sequence

from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes, Layout
from qaknn.core.limits import MAX_APS, MAX_RPS
from qaknn.core.mistakes import checking
from qaknn.core.names import name_key

PAPER_SIZE_M = (3.5, 3.56)
PAPER_GRID = (4, 4)
PAPER_APS = 8
_WSTA_HEIGHT_M = 0.87
_AP_HEIGHTS_M = (2.27, 0.97)

Xyz = tuple[float, float, float]


def room(
    size_m: tuple[float, float] = PAPER_SIZE_M,
    grid: tuple[int, int] = PAPER_GRID,
    aps: int = PAPER_APS,
) -> Changes:
    """A room with an RP in each cell of a grid. The defaults are the QA-kNN paper's Table 1."""
    if not (0 <= aps <= MAX_APS and min(grid) >= 1 and grid[0] * grid[1] <= MAX_RPS):
        raise SiteError(f"Choose a grid of 1 to {MAX_RPS:,} RPs, and up to {MAX_APS:,} APs.")
    as_in_paper = (size_m, aps) == (PAPER_SIZE_M, PAPER_APS)
    return furnished(size_m, grid, opposite_walls(size_m) if as_in_paper else _round(size_m, aps))


def named_zones(names: Sequence[str], aps: int = 0) -> Changes:
    """Rooms that are only names, and APs with no positions."""
    if not 0 <= aps <= MAX_APS:
        raise SiteError(f"Choose up to {MAX_APS:,} APs.")
    zones = [" ".join(name.split()) for name in names]
    if not all(zones) or len(set(map(name_key, zones))) < len(zones):
        raise SiteError("Give each zone a name of its own, as in kitchen,hall,study.")
    return {"zones": {zone: {} for zone in zones}, "aps": {f"AP{n + 1}": {} for n in range(aps)}}


def planned(changes: Changes) -> Layout:
    """The layout alone, with no site behind it."""
    with checking("The room is wrong", "Choose another."):
        return Layout.model_validate(changes)


def furnished(size_m: tuple[float, float], grid: tuple[int, int], aps: list[Xyz]) -> Changes:
    width, depth = size_m
    columns, rows = grid
    centres = [
        (round((column + 0.5) * width / columns, 4), round((row + 0.5) * depth / rows, 4))
        for row in range(rows)
        for column in range(columns)
    ]
    return {
        "room": {"width_m": width, "depth_m": depth, "wsta_height_m": _WSTA_HEIGHT_M},
        "aps": {f"AP{n}": {"x": x, "y": y, "z": z} for n, (x, y, z) in enumerate(aps, 1)},
        "rps": {f"RP{n}": {"x": x, "y": y} for n, (x, y) in enumerate(centres, 1)},
    }


def opposite_walls(size_m: tuple[float, float]) -> list[Xyz]:
    """The paper's eight APs, stretched to fit the room."""
    stretch = size_m[0] / PAPER_SIZE_M[0]
    return [
        (round(x * stretch, 2), y, z)
        for z in _AP_HEIGHTS_M
        for y in (0.0, size_m[1])
        for x in (0.78, 2.48)
    ]


def _round(size_m: tuple[float, float], count: int) -> list[Xyz]:
    """Round the walls from a corner, so that the APs surround the RPs."""
    width, depth = size_m
    corners = [(0.0, 0.0), (width, 0.0), (width, depth), (0.0, depth), (0.0, 0.0)]
    spots = []
    for index in range(count):
        along, wall = math.modf(4 * index / count)
        x0, y0 = corners[int(wall)]
        x1, y1 = corners[int(wall) + 1]
        spots.append((round(x0 + along * (x1 - x0), 2), round(y0 + along * (y1 - y0), 2), 2.0))
    return spots
