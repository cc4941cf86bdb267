"""A walk in the terminal: the route, and Enter at each corner."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from rich.text import Text

from qaknn.cli.output import note
from qaknn.cli.views.guiding import Keyboard, prepare
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import notes
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import Floor, counted, quoted
from qaknn.core.routes import Xy
from qaknn.live.walk import Walk, WalkProgress
from qaknn.sources.source import WifiScanner
from qaknn.store.site import Site

_FASTEST_M_PER_S = 3.0  # a leg that was quicker than this ended with a slip of the finger
_WATCH_S = 0.25
_MARKS_PER_LEG = 60
_HELP = """\
Walk in straight lines at a slow, even pace, and press Enter as you reach each corner. Or type:
  b  take back the last Enter     p  pause where you stand
  a  walk this leg again          s  skip a leg that is blocked     q  stop"""


def lead_walk(site: Site, source: WifiScanner, route: Sequence[Xy], floor: Floor) -> None:
    length_m = sum(math.dist(*leg) for leg in pairwise(route))
    where = "" if floor is None else f" on floor {floor}"
    note(f"The route has {len(route)} corners, and is {length_m:.0f} m long{where}.")
    note(f"To take another, change this: --route {' '.join(f'{x:g},{y:g}' for x, y in route)}")
    prepare(site, source, prompt=True, expects_all_aps=False)
    note(_HELP)
    walk = Walk(site, source, route, floor)
    keyboard = Keyboard(moments_matter=True)
    try:
        with walk, _telling_trouble(walk):
            _follow_keys(walk, site.layout, keyboard)
    finally:
        # What is on disk, since a walk that heard no AP is discarded at its end.
        if saved := sum(map(len, site.snapshot().captures_by_walk.get(walk.name, ()))):
            note(
                f"Saved {counted(saved, 'scan')} as {walk.name}. "
                f"Next: qaknn live {quoted(site.path)}"
            )
            note(f"`qaknn undo {quoted(site.path)}` takes the walk back.")
    if not saved:
        why = "No scan was taken between two corners."
        if keyboard.has_ended:
            why = "The input ended. Run this in a terminal, and press Enter at each corner."
        raise SiteError(f"Nothing was saved. {walk.progress.trouble or why}")


def _follow_keys(walk: Walk, layout: Layout, keyboard: Keyboard) -> None:
    console = notes()
    actions = {"back": walk.back, "pause": walk.pause, "again": walk.again, "skip": walk.skip}
    tapped_at = -math.inf
    while True:
        progress = walk.progress
        if not (progress.done or progress.paused):
            console.print(_map(layout, walk, progress))
        if progress.trouble:
            note(progress.trouble)
        answer = keyboard.ask(_question(walk, progress), list(actions))
        if answer == "quit" or (answer == "" and progress.done):
            return
        if answer in actions:
            actions[answer]()
        elif answer:
            note(_HELP)
        elif progress.paused:
            walk.resume()
        else:
            walk.corner()
            took_s = time.monotonic() - tapped_at
            tapped_at = time.monotonic()
            if progress.moving and _leg_m(walk, progress) > _FASTEST_M_PER_S * took_s:
                console.bell()
                note("That was too quick for a walk. If you are not there yet, type b.")


def _question(walk: Walk, progress: WalkProgress) -> str:
    if progress.done:
        return "That was the last corner. Enter ends the walk, b goes back:"
    if progress.paused:
        return "Paused. Press Enter as you go on from the same spot:"
    x, y = walk.route[progress.next_corner]
    corner = f"corner {progress.next_corner + 1} of {progress.corners}, at x {x:g}, y {y:g}"
    if not progress.moving:
        return f"Stand at {corner}. Press Enter as you set off:"
    saved = f"{counted(progress.saved, 'scan')} saved"
    return f"Walk {_leg_m(walk, progress):.1f} m to {corner} ({saved}). Press Enter there:"


def _leg_m(walk: Walk, progress: WalkProgress) -> float:
    return math.dist(walk.route[progress.next_corner - 1], walk.route[progress.next_corner])


def _map(layout: Layout, walk: Walk, progress: WalkProgress) -> Text:
    """The way ahead, with the corner after the next, so that one can turn without stopping."""
    at = progress.next_corner
    ahead = walk.route[at - 1 if progress.moving else at :]
    marks = [
        Mark(x, y, "*", "yellow", "route")
        for start, end in pairwise(ahead)
        for x, y in np.linspace(start, end, _MARKS_PER_LEG).tolist()
    ]
    marks += [Mark(x, y, "+", "bold", "then") for x, y in walk.route[at + 1 : at + 2]]
    marks += [Mark(*walk.route[at], "@", "bold reverse yellow", "next corner")]
    return room_map(layout, marks, walk.floor)


@contextmanager
def _telling_trouble(walk: Walk) -> Iterator[None]:
    """From a thread, since the prompt waits for a key."""
    ended = threading.Event()

    def watch() -> None:
        said = None
        while not ended.wait(_WATCH_S):
            trouble = walk.progress.trouble
            if trouble and not said:
                note(f"\n\a{trouble} Type p to wait here, or walk on.")
            elif said and not trouble:
                note("\nThe APs are heard again.")
            said = trouble

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
