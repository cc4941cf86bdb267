"""A site's zones as a list, with how likely each WSTA is to be in each."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from qaknn.core.fix import Fix

_BAR_CELLS = 10
_MOST_ROWS = 14


def room_bars(zones: Sequence[str], fixes: Sequence[Fix]) -> Table:
    """The rows keep their order. Where there are too many, the likeliest are shown."""

    def claim(zone: str) -> float:
        return sum((fix.zone == zone) + fix.zone_probabilities.get(zone, 0) for fix in fixes)

    shown = set(sorted(zones, key=claim, reverse=True)[:_MOST_ROWS])
    table = Table.grid(padding=(0, 2))
    if len(fixes) > 1:
        table.add_row("", *(Text(fix.wsta or "") for fix in fixes))
    for zone in zones:
        if zone in shown:
            is_occupied = any(fix.zone == zone for fix in fixes)
            name = Text(zone, "bold green" if is_occupied else "")
            table.add_row(name, *(_bar(zone, fix) for fix in fixes))
    if len(zones) > len(shown):
        table.add_row(Text(f"and {len(zones) - len(shown)} more", "dim"))
    return table


def _bar(zone: str, fix: Fix) -> Text:
    probability = fix.zone_probabilities.get(zone, 0)
    bar = ("#" * round(probability * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
    return Text(f"{bar} {probability:4.0%}", "bold green" if fix.zone == zone else "dim")
