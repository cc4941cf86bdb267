"""The room from above, in characters."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rich.text import Text

from qaknn.core.layout import Bounds, Layout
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
    layout: Layout,
    marks: Sequence[Mark] = (),
    floor: Floor = None,
    done: Collection[str] = (),
    number_aps: bool = False,
    bounds: Bounds | None = None,
) -> Text:
    """With `number_aps`, AP3 is drawn as 3, and APs above each other as 3+7."""
    shown = [
        Mark(rp.x, rp.y, "o", "green", "surveyed")
        if name in done
        else Mark(rp.x, rp.y, ".", "", "RP")
        for name, rp in layout.rps.items()
        if floor in (None, rp.floor)
    ]
    for name, ap in layout.aps.items():
        if ap.x is not None and ap.y is not None and (floor is None or ap.floor in (None, floor)):
            shown.append(
                Mark(ap.x, ap.y, name.removeprefix("AP") if number_aps else "A", "cyan", "AP")
            )
    shown += marks
    left, bottom, right, top = bounds or layout.bounds()
    rows_per_m = min(
        (_MAX_ROWS - 1) / (top - bottom), (_MAX_COLUMNS - 1) / _CELL_ASPECT / (right - left)
    )
    width = round((right - left) * rows_per_m * _CELL_ASPECT) + 1
    height = round((top - bottom) * rows_per_m) + 1
    cells = [[(" ", "")] * width for _ in range(height)]
    labels: dict[tuple[int, int], list[str]] = {}
    for mark in shown:
        column = min(max(round((mark.x - left) * rows_per_m * _CELL_ASPECT), 0), width - 1)
        row = min(max(round((top - mark.y) * rows_per_m), 0), height - 1)
        if number_aps and mark.meaning == "AP":
            labels.setdefault((row, column), []).append(mark.symbol)
        else:
            cells[row][column] = mark.symbol, mark.style
    for (row, column), numbers in labels.items():
        _write(cells[row], column, "+".join(numbers))
    text = Text(f"+{'-' * width}+ ({right:g}, {top:g})\n", no_wrap=True)
    for line in cells:
        text.append("|").append_tokens(line).append("|\n")
    text.append(f"+{'-' * width}+\n({left:g}, {bottom:g})")
    if labels:
        shown = [m._replace(symbol="1, 2, ...") if m.meaning == "AP" else m for m in shown]
    for symbol, style, meaning in dict.fromkeys(mark[2:] for mark in shown):
        text.append("  ").append(symbol, style).append(f" {meaning}")
    return text


def _write(line: list[tuple[str, str]], column: int, label: str) -> None:
    """Centred on the column. Where that would touch another label, a bare mark stands in."""
    start = max(min(column - len(label) // 2, len(line) - len(label)), 0)
    end = start + len(label)
    if end > len(line) or any(style == "cyan" for _, style in line[max(start - 1, 0) : end + 1]):
        line[column] = line[column] if line[column][1] == "cyan" else ("A", "cyan")
    else:
        line[start:end] = [(character, "cyan") for character in label]
