"""Asking where the WSTAs have been, and forgetting it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import confirm, describe, json_line, note, print_csv, print_lines
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.names import counted, listing, quoted

if TYPE_CHECKING:
    from qaknn.core.fix import Fix
    from qaknn.core.history import Span, Visit
    from qaknn.exchange.cells import Cell
    from qaknn.exchange.spoken_times import Clock
    from qaknn.live.questions import History, ZoneTime
    from qaknn.store.site import Site

_SPAN_COLUMNS = ("wsta", "start", "end", "x", "y", "radius_m", "floor", "zone", "status")
_VISIT_COLUMNS = ("wsta", "zone", "start", "end", "seconds")
_ZONE_COLUMNS = ("wsta", "zone", "seconds", "visits")
_UNIT_PAIRS = list(pairwise([("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)]))


def history(
    site: o.SitePath,
    wsta: Annotated[
        list[str] | None, Option(metavar="NAME", help="Choose this WSTA or tag. Repeatable.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Show where each was then.")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The start of a period.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="The end of a period.")] = None,
    visits: Annotated[bool, Option("--visits", help="List each stay in a zone.")] = False,
    zones: Annotated[bool, Option("--zones", help="Show the time spent in each zone.")] = False,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
    forget: Annotated[
        bool, Option("--forget", help="Erase the chosen WSTA or period for good.")
    ] = False,
    yes: o.Yes = False,
) -> None:
    """Say where each WSTA was last seen, or where it has been.

    A period alone gives the trail. A TIME is in this computer's time zone, and is written as
    14:00, "monday 9am", "2 hours ago", yesterday, now, ISO 8601 or seconds since 1970.

    Example: qaknn history lab --wsta keys --at "yesterday 14:00"
    """
    given.excludes("--csv", "--json")
    given.excludes("--visits", "--zones")
    given.excludes("--at", "--from --to --visits --zones")
    given.excludes("--forget", "--at --visits --zones --json --csv")
    given.needs("--yes", "--forget")
    has_period = start is not None or end is not None
    if forget and not (wsta or has_period):
        raise QaknnError("Say what to forget, with --wsta, --from or --to. `--to now` is all.")

    from qaknn.exchange.cells import FIX_COLUMNS
    from qaknn.live.questions import History

    asked = History(site)
    clock = asked.clock()
    period = clock.period(start, end)
    then = None if at is None else clock.moment(at)
    _note_if_not_kept(asked)
    names = sorted({asked.wstas(name)[0] for name in wsta}) if wsta else asked.wstas()
    if forget:
        if names:
            _forget(asked, names if wsta else None, period, yes)
        return

    ask: Callable[..., list[Any]]
    line: Callable[[Any, Clock], str]
    columns: Sequence[str]
    if then is not None:
        ask, line, columns = partial(asked.at, then), _fix_line, FIX_COLUMNS
    elif visits:
        ask, line, columns = partial(asked.visits, *period), _visit_line, _VISIT_COLUMNS
    elif zones:
        ask, line, columns = partial(asked.zones, *period), _zone_line, _ZONE_COLUMNS
    elif has_period:
        ask, line, columns = partial(asked.trail, *period), _span_line, _SPAN_COLUMNS
    else:
        ask, line, columns = asked.last_seen, _last_seen_line, _SPAN_COLUMNS

    # One WSTA at a time, since a month of them all may not fit in memory.
    rows: Iterator[Any] = chain.from_iterable(ask(wsta=name) for name in names)
    first = list(islice(rows, 1))
    if as_csv:
        print_csv(_table(chain(first, rows), columns))
    elif as_json:
        print_lines(json_line(row.as_dict()) for row in chain(first, rows))
    else:
        print_lines(line(row, clock) for row in chain(first, rows))
    if kept := asked.period():
        extent = f"The history runs from {clock.text(kept[0])} to {clock.text(kept[1])}."
        if not first:
            note(f"No {'visit to a zone' if visits or zones else 'place'} was found. {extent}")
        elif then is not None and first[0].status == "lost" and not kept[0] <= then <= kept[1]:
            note(extent)


def note_if_history_stays(site: "Site", wsta: str) -> None:
    """For one that has been removed from the site."""
    from qaknn.core.layout_changes import find
    from qaknn.store.history import History

    with suppress(SiteError):  # it has none
        name = find("WSTA", wsta, History(site).wstas())
        command = f"qaknn history {quoted(site.path)} --forget --wsta {quoted(name)}"
        note(f"Its history stays. To erase that too: {command}")


def _note_if_not_kept(asked: "History") -> None:
    if not asked.site.layout.history.days:
        note(
            "The history is switched off. To keep one, set `days = 30` under [history] in "
            f"{asked.site.layout_path}, and run `qaknn serve SITE`."
        )
    elif not asked.wstas():
        note("The history is empty. It is kept while `qaknn serve SITE` runs.")


def _forget(
    asked: "History", names: list[str] | None, period: tuple[float, float], yes: bool
) -> None:
    clock = asked.clock()
    what = f"the history of {listing(names) if names else 'every WSTA'}"
    for word, seconds in zip(("from", "up to"), period, strict=True):
        what += f" {word} {clock.text(seconds)}" if math.isfinite(seconds) else ""
    if not (yes or confirm(f"Forget {what}? This cannot be undone.")):
        note("Nothing was forgotten.")
        return
    counts = [asked.forget(*period, name) for name in names] if names else [asked.forget(*period)]
    note(f"Forgot {what}." if any(counts) else f"There was nothing to forget in {what}.")


def _table(rows: Iterator[Any], columns: Sequence[str]) -> Iterator[Sequence["Cell"]]:
    from qaknn.exchange.cells import FIX_COLUMNS, fix_cells, time_cell

    yield columns
    if columns == FIX_COLUMNS:
        yield from map(fix_cells, rows)
        return
    as_time = lru_cache(1)(time_cell)  # most rows start as the one before ends
    times = [index for index, name in enumerate(columns) if name in ("start", "end")]
    for cells in map(list, map(attrgetter(*columns), rows)):
        for index in times:
            cells[index] = as_time(cells[index])
        yield cells


def _fix_line(fix: "Fix", clock: "Clock") -> str:
    return f"{clock.text(fix.time or 0)}  {fix.wsta}  {describe(fix)}"


def _span_line(span: "Span", clock: "Clock") -> str:
    length = _duration(span.end - span.start)
    return f"{clock.text(span.start)}  {span.wsta}  {_place(span)}  for {length}"


def _last_seen_line(span: "Span", clock: "Clock") -> str:
    ago = _duration(clock.now - span.end)
    return f"{span.wsta}  {_place(span)}  last seen {ago} ago, at {clock.text(span.end)}"


def _visit_line(visit: "Visit", clock: "Clock") -> str:
    period = f"{_time_text(clock, visit.start)} to {_time_text(clock, visit.end)}"
    return f"{period}  {visit.wsta}  {visit.zone}  {_duration(visit.seconds)}"


@lru_cache(1)  # most visits start as the one before ends
def _time_text(clock: "Clock", seconds: float) -> str:
    return clock.text(seconds)


def _zone_line(spent: "ZoneTime", clock: "Clock") -> str:
    length = _duration(spent.seconds)
    return f"{spent.wsta}  {spent.zone}  {length} in {counted(spent.visits, 'visit')}"


def _place(span: "Span") -> str:
    from qaknn.live.questions import as_fix

    return describe(as_fix(span, span.start))


def _duration(seconds: float) -> str:
    """In its two largest units, such as 2 h 5 min."""
    left = max(round(seconds), 0)
    for (unit, unit_s), (smaller, smaller_s) in _UNIT_PAIRS:
        if left >= unit_s:
            rest = left % unit_s // smaller_s
            return f"{left // unit_s} {unit}" + (f" {rest} {smaller}" if rest else "")
    return f"{left} s"
