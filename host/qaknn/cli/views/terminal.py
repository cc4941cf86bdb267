"""Consoles that never take a user's name for markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def results() -> Console:
    return _console(stderr=False)


def notes() -> Console:
    return _console(stderr=True)


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160  # a file has no edge to wrap at
    return console


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns are text, and the rest are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    results().print(table)
    print()
