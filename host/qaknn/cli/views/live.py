"""Live positions in the terminal: a map, or a line for each fix."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from qaknn.cli.output import describe, note, print_fix
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import results
from qaknn.core.fix import Fix
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.engine.follower import Sighting
from qaknn.engine.hub import Hub, Listener

_REFRESH_S = 0.2
_MOST_LEVELS = 14


def follow(hub: Hub, recorder: Listener | None, as_json: bool, count: int | None) -> None:
    console, finished, turn = results(), threading.Event(), threading.Lock()
    drawing = console.is_terminal and not as_json
    scans, layout = 0, hub.site.layout

    def on_fix(fix: Fix, scan: Scan | None) -> None:
        nonlocal scans
        with turn:
            if finished.is_set():
                return
            if recorder:
                recorder(fix, scan)
            if not drawing:
                print_fix(fix, as_json)
            scans += scan is not None
            if scans == count:
                finished.set()

    said: dict[str, str] = {}
    screen = Live(console=console, auto_refresh=False) if drawing else None
    with screen or nullcontext(), hub.listening(on_fix), hub, suppress(KeyboardInterrupt):
        while True:
            last, sightings = finished.wait(_REFRESH_S), hub.sightings()
            layout = locator.layout if (locator := hub.locator) else layout
            if screen:
                screen.update(live_view(layout, sightings), refresh=True)
            else:
                _note_changes(sightings, said)
            if hub.problem and hub.problem != said.get(""):
                note(hub.problem)
            said[""] = hub.problem or ""
            for follower in hub.followers.values():
                if follower.failure:
                    raise follower.failure
            if last:
                return


def _note_changes(sightings: Sequence[Sighting], said: dict[str, str]) -> None:
    for sighting in sightings:
        name, news = sighting.fix.wsta or "", sighting.trouble or sighting.pace
        kind = sighting.trouble or sighting.pace.split(",")[0]  # the rate is always changing
        if said.get(name) != kind:
            said[name] = kind
            note(f"{name}: {news}")


def live_view(
    layout: Layout, sightings: Sequence[Sighting], extra: Sequence[Mark] = ()
) -> RenderableType:
    floor = next((s.fix.floor for s in sightings if s.fix.x is not None), None)
    marks, lines = list(extra), []
    for number, sighting in enumerate(sightings, 1):
        fix, symbol = sighting.fix, "@" if len(sightings) == 1 else str(number % 10)
        style = "bold green" if fix.status == "ok" else "bold red"
        if fix.x is not None and fix.y is not None and fix.floor == floor:
            marks.append(Mark(fix.x, fix.y, symbol, style, fix.wsta or ""))
        age = "" if sighting.age_s is None else f"last scan {sighting.age_s:.1f} s ago; "
        lines.append(Text.assemble((f"{fix.wsta}  {describe(fix)}", style)))
        lines.append(Text(f"  {age}{sighting.trouble or f'{sighting.pace}; {fix.method}'}"))
    beside = Table.grid(padding=(0, 3))
    beside.add_row(room_map(layout, marks, floor), _levels(layout, sightings[0].rssi_dbm))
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
