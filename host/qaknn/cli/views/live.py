"""Live positions in the terminal: a map, a list of rooms, or a line for each fix."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from qaknn.cli.output import describe, note, pasteable, print_fix
from qaknn.cli.views.room_bars import room_bars
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import results
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.live.follower import Listener, Sighting
from qaknn.live.hub import Hub

_REFRESH_S = 0.2
_MOST_LEVELS = 14


class _FirstScans:
    """A listener that passes on what comes up to the `count`th scan."""

    def __init__(self, listener: Listener, count: int | None) -> None:
        self.finished = threading.Event()
        self._listener = listener
        self._count = count
        self._scans = 0

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        if not self.finished.is_set():
            self._listener(fix, scan)
            self._scans += scan is not None
            if self._scans == self._count:
                self.finished.set()


def follow(hub: Hub, recorder: Listener | None, as_json: bool, count: int | None) -> None:
    console = results()
    screen = (
        Live(console=console, auto_refresh=False) if console.is_terminal and not as_json else None
    )
    printer = _FirstScans(lambda fix, _: None if screen else print_fix(fix, as_json), count)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        subscriptions = [stack.enter_context(hub.listening(printer, vital=True))]
        if recorder:
            recording = hub.listening(_FirstScans(recorder, count), backlog=None, vital=True)
            subscriptions.append(stack.enter_context(recording))
        if screen:
            stack.enter_context(screen)
        stack.enter_context(hub)
        said: dict[str, str] = {}
        problem = None
        finished = False
        while not finished and not any(each.failure for each in subscriptions):
            finished = printer.finished.wait(_REFRESH_S)
            if screen:
                locator = hub.locator
                as_rooms = locator is not None and not locator.gives_positions
                view = live_view(hub.layout, hub.sightings(), as_rooms=as_rooms)
                screen.update(view, refresh=True)
            else:
                _note_changes(hub.sightings(), said)
            if hub.problem and hub.problem != problem:
                note(hub.problem)
            problem = hub.problem
    for subscription in subscriptions:
        if subscription.failure:
            raise subscription.failure


def _note_changes(sightings: Sequence[Sighting], said: dict[str, str]) -> None:
    for sighting in sightings:
        name = sighting.fix.wsta or ""
        news = sighting.trouble or sighting.pace
        kind = sighting.trouble or sighting.pace.split(",")[0]  # the rate is always changing
        if said.get(name) != kind:
            said[name] = kind
            note(f"{name}: {news}")


def live_view(
    layout: Layout,
    sightings: Sequence[Sighting],
    extra: Sequence[Mark] = (),
    as_rooms: bool = False,
) -> RenderableType:
    """The zones take the map's place `as_rooms`, or while every WSTA is in one with no position."""
    floor = next((s.fix.floor for s in sightings if s.fix.x is not None), None)
    marks = list(extra)
    lines = [] if sightings else [Text("The site has no WSTA now.")]
    for number, sighting in enumerate(sightings, 1):
        fix = sighting.fix
        symbol = "@" if len(sightings) == 1 else str(number % 10)
        style = "bold green" if fix.status == "ok" else "bold red"
        if fix.x is not None and fix.y is not None and fix.floor == floor:
            marks.append(Mark(fix.x, fix.y, symbol, style, fix.wsta or ""))
        age = "" if sighting.age_s is None else f"last scan {sighting.age_s:.1f} s ago; "
        lines.append(Text.assemble((f"{fix.wsta}  {describe(fix)}", style)))
        news = sighting.trouble or f"{sighting.pace}; {fix.method}"
        lines.append(Text(f"  {age}{pasteable(news)}"))
    beside = Table.grid(padding=(0, 3))
    rssi_dbm = sightings[0].rssi_dbm if sightings else {}
    fixes = [sighting.fix for sighting in sightings]
    if as_rooms or (fixes and all(fix.zone and fix.x is None for fix in fixes)):
        beside.add_row(room_bars(layout.zone_names(), fixes), _levels(layout, rssi_dbm))
    else:
        beside.add_row(room_map(layout, marks, floor), _levels(layout, rssi_dbm))
    return Group(beside, *lines)


def _levels(layout: Layout, rssi_dbm: Mapping[str, float]) -> Table:
    aps = list(layout.aps)
    if len(aps) > _MOST_LEVELS:
        aps = sorted(aps, key=lambda ap: -rssi_dbm.get(ap, -999))[:_MOST_LEVELS]
    table = Table.grid(padding=(0, 1))
    for ap in aps:
        if ap in rssi_dbm:
            bar = Text("=" * round(min(rssi_dbm[ap] + 100, 70) / 7), "cyan")
            table.add_row(Text(ap), f"{rssi_dbm[ap]:.0f} dBm", bar)
        else:
            table.add_row(Text(ap), Text("not heard", "red"))
    return table
