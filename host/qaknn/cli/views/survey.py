"""The survey in the terminal: where to stand, Enter, a bar, a bell, what it gained, next."""

import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bar

from qaknn.cli.output import note
from qaknn.cli.views.guiding import Keyboard, prepare
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import notes
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.names import counted, listing, name_key
from qaknn.live.pending import mark_for_redo
from qaknn.live.survey import Progress, capture, capture_zone
from qaknn.sources.source import WifiScanner
from qaknn.store.site import Site

_GLANCE_S = 0.5  # enough for the fit of a small site, and less than it takes to look up


@dataclass(frozen=True)
class Stop:
    """An RP, or with `seconds` a zone."""

    name: str
    scans: int | None = None
    seconds: float | None = None
    redo: bool = False


class Guide:
    def __init__(self, site: Site, source: WifiScanner, prompt: bool) -> None:
        self._site = site
        self._source = source
        self._prompt = prompt
        self._console = notes()
        self._keyboard = Keyboard()
        self._expected = _ExpectedError(site)
        self._taken: dict[Stop, Path | None] = {}  # in this sitting, the latest last
        self._has_captured = False

    def lead(self, stops: Sequence[Stop]) -> bool:
        """Says whether anything was captured."""
        has_rps = any(stop.seconds is None for stop in stops)
        if has_rps:
            self._expected.refresh()
        prepare(self._site, self._source, self._prompt, expects_all_aps=has_rps)
        if has_rps:
            self._expected.tell(may_wait=self._prompt)
        at = 0
        return_to: int | None = None  # after a redo, or a stop that was asked for by name
        while True:
            stop = stops[at] if at < len(stops) else None
            if stop and not self._is_in_site(stop):  # the page may be changing it meanwhile
                note(f"{stop.name} is no longer in the site.")
                stops = [*stops[:at], *stops[at + 1 :]]
                self._taken.pop(stop, None)
                continue
            answer = self._ask(stops, at)
            if self._keyboard.has_ended and not self._has_captured:
                raise SiteError(
                    "Nothing was captured, as the input ended before an Enter. Run this in a "
                    "terminal, or add --yes to capture without waiting."
                )
            if answer == "quit" or (answer == "" and not stop):
                return self._has_captured
            if answer == "" and stop:
                self._take(stop)
            if answer in ("", "skip"):
                at = self._first_untaken(stops, at + 1 if return_to is None else return_to)
                return_to = None
            elif answer == "back":
                at = max(at - 1, 0)
                return_to = None
            elif answer == "redo" and self._taken:
                return_to = at
                at = stops.index(next(reversed(self._taken)))
            elif answer == "redo":
                note("Nothing has been captured yet. To redo an earlier RP, use --redo.")
            elif named := [n for n, s in enumerate(stops) if name_key(s.name) == name_key(answer)]:
                return_to = at
                at = named[0]
            else:
                note(f"{answer} is not on the list. Press Enter, or type s, b, r, q or a name.")

    def _first_untaken(self, stops: Sequence[Stop], at: int) -> int:
        return next((n for n in range(at, len(stops)) if stops[n] not in self._taken), len(stops))

    def _is_in_site(self, stop: Stop) -> bool:
        layout = self._site.layout
        return stop.name in (layout.zone_names() if stop.seconds else layout.rps)

    def _ask(self, stops: Sequence[Stop], at: int) -> str:
        """Show where to go, and ask what to do. Past the last stop one can still go back."""
        if at == len(stops):
            text = "That was the last."
            keys = ["Enter ends"]
        else:
            text = self._directions(stops[at], f"{at + 1} of {len(stops)}")
            keys = ["Enter replaces its capture" if stops[at] in self._taken else "Enter starts"]
            keys += ["s skips"]
        if not self._prompt:
            if at < len(stops):
                note(text)
            return ""
        keys += ["b goes back"] if at else []
        keys += [f"r redoes {next(reversed(self._taken)).name}"] if self._taken else []
        keys += ["q stops"] if at < len(stops) else []
        return self._keyboard.ask(f"{text}\n{', '.join(keys)}:", ("skip", "back", "redo"))

    def _directions(self, stop: Stop, number: str) -> str:
        if stop.seconds:
            return (
                f"Go to {stop.name} ({number}). Then walk slowly about all of it "
                f"for {_duration(stop.seconds)}, until the bell."
            )
        snapshot = self._site.snapshot()
        rp = snapshot.layout.rps[stop.name]
        done = set(snapshot.layout.rps) - set(snapshot.pending_rps())
        here = Mark(rp.x, rp.y, "@", "bold reverse yellow", "stand here")
        self._console.print(room_map(snapshot.layout, [here], rp.floor, done))
        floor = "" if rp.floor is None else f", floor {rp.floor}"
        return f"{stop.name} ({number}) is at x {rp.x:g}, y {rp.y:g}{floor}."

    def _take(self, stop: Stop) -> None:
        if earlier := self._taken.pop(stop, None):
            mark_for_redo(self._site, earlier)
        if stop.seconds:
            steps = capture_zone(self._site, self._source, stop.name, stop.seconds)
        else:
            steps = capture(self._site, self._source, stop.name, stop.scans, stop.redo)
        last, scan_s = _with_bar(self._console, stop.name, steps)
        self._console.bell()
        self._taken[stop] = last.path
        self._has_captured = True
        if not stop.seconds:
            self._expected.refresh(scan_s, stop.scans or 0)
            self._expected.tell(may_wait=self._prompt)


class _ExpectedError:
    """Worked out in the background, so that nobody waits for a fit. One runs at a time."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._fit = threading.Thread()
        self._captures = 0
        self._is_fitting_all = False
        self._latest = 0, ""  # the captures that it took in, and its sentence

    def refresh(self, scan_s: float | None = None, scans: int = 0) -> None:
        """Call it at the start, and after each capture."""
        self._captures += 1
        self._is_fitting_all = not self._fit.is_alive()
        if self._is_fitting_all:
            arguments = self._captures, scan_s, scans
            self._fit = threading.Thread(target=self._work_out, args=arguments, daemon=True)
            self._fit.start()

    def tell(self, may_wait: bool) -> None:
        if may_wait and self._is_fitting_all:  # else the site is too large to wait for
            self._fit.join(_GLANCE_S)
        captures, sentence = self._latest
        if sentence and (behind := self._captures - captures):
            note(f"{sentence} (That is {counted(behind, 'capture')} behind.)")
        elif sentence:
            note(sentence)

    def _work_out(self, captures: int, scan_s: float | None, scans: int) -> None:
        from qaknn.live.expected_error import expected_error
        from qaknn.store.locator import Locator

        with suppress(QaknnError, OSError):  # as when there is nothing to locate with yet
            if self._site.snapshot().survey.gives_positions:
                found = expected_error(Locator(self._site, "radio-map"), scan_s, scans)
                self._latest = captures, found.sentence if found else ""


def _with_bar(
    console: Console, name: str, steps: Generator[Progress, None, None]
) -> tuple[Progress, float]:
    """Run a capture. Gives its last step, and the usual seconds of one scan."""
    label = TextColumn("{task.description:5}", markup=False)
    remark = TextColumn("{task.fields[remark]}", markup=False)
    bar = Bar(label, BarColumn(20), MofNCompleteColumn(), remark, console=console)
    task = bar.add_task(name, total=None, remark="")
    said = None
    moments = [time.monotonic()]
    with bar, closing(steps):
        for step in steps:
            if step.trouble and step.trouble != said:
                console.print(f"{step.trouble} Still trying.")
            said = step.trouble
            text = "waiting for the WSTA"
            if step.seconds_left is not None:
                moments.append(time.monotonic())
                is_whole = step.saved == step.wanted
                text = "saved" if is_whole else f"{_duration(step.seconds_left)} left"
            if step.silent_aps:
                text += f"; not heard: {listing(step.silent_aps, 4)}"
            bar.update(task, completed=step.saved, total=step.wanted, remark=text)
    return step, median(later - earlier for earlier, later in pairwise(moments))


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
