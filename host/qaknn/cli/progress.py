"""The one way in which a command shows that it is at work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_shown = ExitStack()


@contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """On a terminal, a line that says what is being done and for how long, and then vanishes.

    The function that it gives changes the words. Whatever is printed appears above the line.
    """
    if not sys.stderr.isatty():
        yield lambda doing: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from qaknn.cli.views.terminal import notes

    console = notes()
    console.soft_wrap = True  # a line of JSON, or a command to copy, must stay one line
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    line = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
    task = line.add_task(doing, total=None)
    hide_work()
    with _shown:
        _shown.callback(line.stop)  # first, or an early Ctrl-C would leave the cursor hidden
        line.start()
        yield lambda doing: line.update(task, description=doing)


def hide_work() -> None:
    """As before a question, which the line would write over."""
    _shown.close()
