"""The room from above, in characters."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rich.text import Text

from qaknn.core.layout import Layout
from qaknn.core.names import Floor

_MAX_COLUMNS = 60
_MAX_ROWS = 13
_CELL_ASPECT = 2.1  # a character is about twice as tall as it is wide


class Mark(NamedTuple):
    x: float
    y: float
    symbol: str
    style: str
    meaning: str


def room_map(
    layout: Layout, marks: Sequence[Mark] = (), floor: Floor = None, done: Collection[str] = ()
) -> Text:
    shown = [
        Mark(rp.x, rp.y, "o", "green", "surveyed")
        if name in done
        else Mark(rp.x, rp.y, ".", "", "RP")
        for name, rp in layout.rps.items()
        if floor in (None, rp.floor)
    ]
    for ap in layout.aps.values():
        if ap.x is not None and ap.y is not None and (floor is None or ap.floor in (None, floor)):
            shown.append(Mark(ap.x, ap.y, "A", "cyan", "AP"))
    shown += marks
    left, bottom, right, top = layout.bounds()
    rows_per_m = min(
        (_MAX_ROWS - 1) / (top - bottom), (_MAX_COLUMNS - 1) / _CELL_ASPECT / (right - left)
    )
    width = round((right - left) * rows_per_m * _CELL_ASPECT) + 1
    height = round((top - bottom) * rows_per_m) + 1
    cells = [[(" ", "")] * width for _ in range(height)]
    for mark in shown:
        column = min(max(round((mark.x - left) * rows_per_m * _CELL_ASPECT), 0), width - 1)
        row = min(max(round((top - mark.y) * rows_per_m), 0), height - 1)
        cells[row][column] = mark.symbol, mark.style
    text = Text(f"+{'-' * width}+ ({right:g}, {top:g})\n", no_wrap=True)
    for line in cells:
        text.append("|").append_tokens(line).append("|\n")
    text.append(f"+{'-' * width}+\n({left:g}, {bottom:g})")
    for symbol, style, meaning in dict.fromkeys(mark[2:] for mark in shown):
        text.append("  ").append(symbol, style).append(f" {meaning}")
    return text
