"""Results go to standard output, and notes and questions to standard error."""

import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from qaknn.core.errors import QaknnError
from qaknn.core.names import quoted

if TYPE_CHECKING:
    from qaknn.core.fix import Fix
    from qaknn.exchange.cells import Cell

_Line = TypeVar("_Line")

_SURE = 0.8  # a zone that is less likely is shown as a doubt
_LINES_AT_ONCE = 1000
_JSON = json.JSONEncoder(allow_nan=False)

_site = "SITE"
_shown = ExitStack()
ERROR = 3  # as syslog numbers them
WARNING = 4

_JOURNAL_VARIABLE = "JOURNAL_STREAM"


def speak_of(site: Path) -> Path:
    """From now on, `pasteable` names this site."""
    global _site
    _site = quoted(site)
    return site


def pasteable(text: str) -> str:
    """Code that does not know the site's folder suggests commands with SITE in its place."""
    return re.sub(r"(`qaknn [a-z-]+) SITE\b", lambda command: f"{command[1]} {_site}", text)


def note(text: str = "") -> None:
    print(pasteable(text), file=sys.stderr)


def warn(text: str) -> None:
    note(at_priority(WARNING, text, sys.stderr))


def ask(question: str) -> str | None:
    """The answer, or None if there is nobody to give one."""
    hide_work()
    print(question, end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty() or not answer:
        note()
    return answer.strip() if answer else None


def ask_key(question: str, words: Sequence[str], unanswered: str = "quit") -> str:
    """The word that was typed, or whose first letter was. "quit" is always one of them."""
    answer = ask(question)
    if answer is None:
        return unanswered
    if answer.lower() == "stop":
        return "quit"
    return next((word for word in (*words, "quit") if answer.lower() in (word, word[0])), answer)


def confirm(question: str, enter_agrees: bool = False) -> bool:
    """Where there is nobody to answer, the command fails."""
    answer = ask(f"{question} {'[Y/n]' if enter_agrees else '[y/N]'}")
    if answer is None:
        raise QaknnError("The input ended with no answer. Run this in a terminal, or add --yes.")
    return enter_agrees if answer == "" else answer.lower() in ("y", "yes")


def json_line(content: Any) -> str:
    return _JSON.encode(content)


def print_json(content: Any) -> None:
    sys.stdout.write(json_line(content) + "\n")  # one write: threads share it


def print_lines(lines: Iterable[str]) -> None:
    for some in _batches(lines):
        sys.stdout.write("\n".join(some) + "\n")


def print_csv(rows: Iterable[Sequence["Cell"]]) -> None:
    from qaknn.exchange.cells import BOM, csv_text

    texts = [csv_text(some) for some in _batches(rows)]
    is_ascii = all(text.isascii() for text in texts)
    # The BOM trips plain scripts, so it is written only where a name needs it.
    if isinstance(sys.stdout, io.TextIOWrapper) and not (sys.stdout.isatty() or is_ascii):
        sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.write(BOM)
    sys.stdout.writelines(texts)


def _batches(lines: Iterable[_Line]) -> Iterator[list[_Line]]:
    """A write for each of millions of lines is slow, and one for them all takes much memory."""
    rest = iter(lines)
    while some := list(islice(rest, _LINES_AT_ONCE)):
        yield some


def print_fix(fix: "Fix", as_json: bool) -> None:
    if os.isatty(1):  # the fixes show the progress, and redrawing the line would slow them
        hide_work()
    if as_json:
        print_json(fix.as_dict())
        return
    when = None if fix.time is None else _time_text(fix.time)
    label = "  ".join(part for part in (fix.point or when, fix.wsta) if part)
    sys.stdout.write(f"{label}  {describe(fix)}".strip() + "\n")


def _time_text(seconds: float) -> str:
    """The local time, or the seconds since a recording's start if it has no dates."""
    from qaknn.core.scan import is_date

    if not is_date(seconds):
        return f"{seconds:.2f} s"
    return datetime.fromtimestamp(seconds).isoformat(" ", "milliseconds")


def describe(fix: "Fix") -> str:
    parts = [] if fix.x is None else [f"x {fix.x:.2f}  y {fix.y:.2f}"]
    parts += [] if fix.radius_m is None else [f"within {fix.radius_m:.2f} m"]
    if fix.heading is not None:
        parts.append(f"heading {round(math.degrees(fix.heading))} deg")
    parts += [] if fix.floor is None else [f"floor {fix.floor}"]
    parts += _zones(fix)
    parts += [] if fix.status == "ok" else [fix.status.upper()]
    parts += ["none of these rooms"] if fix.status == "no-match" and fix.x is None else []
    parts += [f"{ap} is dead" for ap in fix.dead_aps]
    parts += [finding.summary for finding in fix.findings]
    return "  ".join(parts)


def _zones(fix: "Fix") -> list[str]:
    """The zone, and where that is in doubt its probability and its likeliest rival."""
    if not fix.zone or fix.zone_probability is None or fix.zone_probability >= _SURE:
        return [fix.zone] if fix.zone else []
    chances = [(fix.zone, fix.zone_probability)]
    chances += [pair for pair in fix.zone_probabilities.items() if pair[0] != fix.zone][:1]
    return [" or ".join(f"{zone} ({probability:.0%})" for zone, probability in chances)]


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


def is_journal(stream: TextIO) -> bool:
    """Other accounts can read systemd's journal. A terminal may only inherit its variable."""
    with suppress(OSError, ValueError):
        status = os.fstat(stream.fileno())
        return os.environ.get(_JOURNAL_VARIABLE) == f"{status.st_dev}:{status.st_ino}"
    return False


def may_reach_journal(stream: TextIO) -> bool:
    """A pipe counts too, as it may lead there."""
    return _JOURNAL_VARIABLE in os.environ and not stream.isatty()


def at_priority(priority: int, text: str, stream: TextIO) -> str:
    """So that `journalctl -p warning` finds it."""
    return f"<{priority}>{' '.join(text.splitlines())}" if is_journal(stream) else text
