"""Live positions in the terminal: a map, a list of rooms, or a line for each fix."""

import math
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from qaknn.cli.output import describe, note, pasteable, print_fix
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import results
from qaknn.core.fix import Fix
from qaknn.core.layout import Bounds, Layout
from qaknn.core.scan import Scan
from qaknn.evaluation.coverage import bounds_with
from qaknn.live.hub import BACKLOG, Listener
from qaknn.live.site_hub import SiteHub
from qaknn.tracking.pipeline import Sighting

_REFRESH_S = 0.2
_MOST_LEVELS = 14
_BAR_CELLS = 10
_MOST_ROWS = 14


class _Inbox:
    """A listener that records, and leaves the printing to a thread that may wait for a pipe."""

    def __init__(self, recorder: Listener | None, count: int | None) -> None:
        self.fixes: deque[Fix] = deque(maxlen=BACKLOG)
        self.is_filled = threading.Event()
        self._recorder = recorder
        self._scans_left = count or math.inf

    @property
    def is_closed(self) -> bool:
        return not self._scans_left

    def __call__(self, fix: Fix, scan: Scan | None) -> None:
        if self.is_closed:
            return
        if self._recorder:
            self._recorder(fix, scan)
        self.fixes.append(fix)
        self._scans_left -= scan is not None
        self.is_filled.set()


def follow(hub: SiteHub, recorder: Listener | None, as_json: bool, count: int | None) -> None:
    console = results()
    is_drawn = console.is_terminal and not as_json
    screen = Live(console=console, auto_refresh=False) if is_drawn else None
    inbox = _Inbox(recorder, count)
    said: dict[str, str] = {}
    problem = None
    is_last_turn = False
    with suppress(KeyboardInterrupt), screen or nullcontext(), hub.listening(inbox), hub:
        while not is_last_turn:
            if screen:
                time.sleep(_REFRESH_S)
            elif inbox.is_filled.wait(_REFRESH_S):
                inbox.is_filled.clear()
            is_last_turn = inbox.is_closed
            if screen:
                as_rooms = hub.locator is not None and not hub.locator.gives_positions
                view = live_view(hub.layout, hub.sightings(), (), as_rooms, _bounds(hub))
                screen.update(view, refresh=True)
            else:
                while inbox.fixes:
                    print_fix(inbox.fixes.popleft(), as_json)
                _note_changes(hub.sightings(), said)
            if hub.problem and hub.problem != problem:
                note(hub.problem)
            problem = hub.problem


def _bounds(hub: SiteHub) -> Bounds | None:
    locator = hub.locator
    return bounds_with(hub.layout, locator.snapshot.survey.xy) if locator else None


def _note_changes(sightings: Sequence[Sighting], said: dict[str, str]) -> None:
    for sighting in sightings:
        name = sighting.fix.wsta or ""
        state = sighting.trouble or sighting.pace
        kind = sighting.trouble or sighting.pace.split(",")[0]  # the rate is always changing
        if said.get(name) != kind:
            said[name] = kind
            note(f"{name}: {state}")


def live_view(
    layout: Layout,
    sightings: Sequence[Sighting],
    extra: Sequence[Mark] = (),
    as_rooms: bool = False,
    bounds: Bounds | None = None,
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
        state = sighting.trouble or f"{sighting.pace}; {fix.method}"
        lines.append(Text(f"  {age}{pasteable(state)}"))
    beside = Table.grid(padding=(0, 3))
    rssi_dbm = sightings[0].rssi_dbm if sightings else {}
    fixes = [sighting.fix for sighting in sightings]
    if as_rooms or (fixes and all(fix.zone and fix.x is None for fix in fixes)):
        beside.add_row(room_bars(layout.zone_names(), fixes), _levels(layout, rssi_dbm))
    else:
        beside.add_row(room_map(layout, marks, floor, bounds=bounds), _levels(layout, rssi_dbm))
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
