"""The survey in the terminal: where to stand, Enter, a bar, a bell, next."""

from collections.abc import Sequence
from contextlib import closing

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from qaknn.cli.output import ask, confirm, note
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.cli.views.terminal import notes
from qaknn.core.errors import SiteError
from qaknn.core.names import listing
from qaknn.engine.surveyor import capture, pending_rps, silent_aps
from qaknn.sources.source import Source
from qaknn.store.site import Site


def walk(
    site: Site, source: Source, rps: Sequence[str], scans: int | None, redo: bool, prompt: bool
) -> None:
    console = notes()
    layout = site.layout
    note("Listening for the APs...")
    silent = silent_aps(layout, source)
    note(f"{source.name}: {source.pace()}.")
    if source.pace().startswith("plain"):
        note(f"Fast scans would be over ten times quicker. Try them with: qaknn doctor {site.path}")
    if silent:
        note(f"Not heard: {listing(silent)}. Check the power, unless that is out of range here.")
        if prompt and not confirm("Survey anyway?"):
            raise SiteError("Nothing was surveyed. Run this again when the APs are up.")
    done = set(layout.rps) - set(pending_rps(site)) - set(rps)
    for number, name in enumerate(rps, 1):
        layout = site.layout  # the page may be changing it meanwhile
        if name not in layout.rps:
            note(f"{name} is no longer in the site.")
            continue
        rp = layout.rps[name]
        here = Mark(rp.x, rp.y, "@", "bold reverse yellow", "stand here")
        console.print(room_map(layout, [here], rp.floor, done))
        floor = "" if rp.floor is None else f", floor {rp.floor}"
        where = f"{name} ({number} of {len(rps)}) is at x {rp.x:g}, y {rp.y:g}{floor}."
        answer = ask(f"{where} Enter starts, s skips, q quits:") if prompt else ""
        if answer is None or answer.lower().startswith("q"):
            return
        if not answer.lower().startswith("s"):
            capture_with_bar(
                console, site, source, name, scans=scans, redo=redo, rps_after=len(rps) - number
            )
            console.bell()
            done.add(name)


def capture_with_bar(
    console: Console,
    site: Site,
    source: Source,
    rp: str,
    scans: int | None = None,
    redo: bool = False,
    rps_after: int = 0,
) -> None:
    label = TextColumn("{task.description:5}", markup=False)
    remark = TextColumn("{task.fields[remark]}", markup=False)
    bar = Progress(label, BarColumn(20), MofNCompleteColumn(), remark, console=console)
    task = bar.add_task(rp, total=None, remark="")
    said = None
    with bar, closing(capture(site, source, rp, scans, redo)) as steps:
        for step in steps:
            if step.trouble and step.trouble != said:
                console.print(f"{step.trouble} Still trying.")
            said = step.trouble
            text = "waiting for the WSTA"
            if step.saved == step.wanted:
                text = "saved"
            elif step.seconds_left is not None:
                all_s = step.seconds_left * (
                    1 + rps_after * step.wanted / (step.wanted - step.saved)
                )
                text = f"{_duration(step.seconds_left)} left, {_duration(all_s)} in all"
            if step.silent_aps:
                text += f"; not heard: {listing(step.silent_aps, 4)}"
            bar.update(task, completed=step.saved, total=step.wanted, remark=text)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
