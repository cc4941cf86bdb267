"""The one way in which a command shows that it is at work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """On a terminal, a line that says what is being done and for how long, and then vanishes.

    The function that it gives changes the words. Notes appear above the line. Results that go to
    the same terminal would run into it, so print them after the block.
    """
    if not sys.stderr.isatty():
        yield lambda doing: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from qaknn.cli.views.terminal import notes

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=notes(), transient=True, redirect_stdout=False) as line:
        task = line.add_task(doing, total=None)
        yield lambda doing: line.update(task, description=doing)
