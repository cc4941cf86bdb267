"""The guided survey."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, working
from qaknn.cli.signals import signals_as_ctrl_c
from qaknn.core.errors import SiteError
from qaknn.core.names import counted, listing, quoted

if TYPE_CHECKING:
    from qaknn.store.site import Site

_TASKS = "--at --drop --zone --again --redo --redo-all --redo-round --redo-zone --redo-ap"


def survey(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    scans: Annotated[int | None, Option(min=1, help="Take this many scans at each RP.")] = None,
    paper: Annotated[
        bool, Option("--paper", help="Take the QA-kNN paper's 220 scans at every RP.")
    ] = False,
    zone: Annotated[
        str | None, Option(metavar="NAME", help="Add a capture while walking about this zone.")
    ] = None,
    seconds: Annotated[
        float, Option(min=0.01, max=86_400, help="How long to capture in each zone.")
    ] = 60,
    redo: Annotated[str | None, Option(metavar="RP", help="Replace this RP's captures.")] = None,
    redo_all: Annotated[bool, Option("--redo-all", help="Replace every capture.")] = False,
    redo_round: Annotated[bool, Option("--redo-round", help="Replace the last round.")] = False,
    redo_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Replace the captures in this zone.")
    ] = None,
    redo_ap: Annotated[
        str | None, Option(metavar="AP", help="Survey this AP again after moving it.")
    ] = None,
    drop: Annotated[str | None, Option(metavar="RP", help="Remove this RP.")] = None,
    add: Annotated[str | None, Option(metavar="RP", help="Name the added RP.")] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="Add an RP here.")] = None,
    floor: Annotated[str | None, Option(help="The floor for --at or --redo-zone.")] = None,
    test: Annotated[bool, Option("--test", help="The added RP is a test point.")] = False,
    again: Annotated[bool, Option("--again", help="Add another round of captures.")] = False,
    yes: o.Yes = False,
) -> None:
    """Capture scans at the RPs, the most helpful first, and in zones that are only names.

    Stop whenever you are content. Running it again resumes.

    Example: qaknn survey lab --add door --at 0.4,2.5
    """
    from qaknn.cli.views.survey import Guide, Stop
    from qaknn.core.layout_changes import find
    from qaknn.live import pending
    from qaknn.live.client import connect
    from qaknn.store.edits import Editor
    from qaknn.store.site import Site

    given.excludes(_TASKS, _TASKS)
    given.needs("--add --test", "--at")
    given.needs("--floor", "--at --redo-zone")
    given.excludes("--paper", "--scans")
    given.excludes("--zone --drop", "--paper --scans")
    given.excludes("--at --redo --drop", "--seconds")
    given.excludes("--drop", "--wsta")
    with working("Reading the survey"):
        opened = Site(site)
        opened.warn()
    editor = Editor(opened)
    if drop:
        _drop(opened, drop)
        return
    if paper and not (opened.layout.rps or at):
        raise BadParameter("the site has no RPs: add one with --at X,Y", param_hint="--paper")
    if redo and not opened.layout.rps:
        raise BadParameter("the site has no RPs: for a zone, give --redo-zone", param_hint="--redo")
    scans = pending.PAPER_SCANS if paper else scans
    with signals_as_ctrl_c(), connect(opened, wsta) as source:
        if redo_all:
            editor.redo_all()
        elif redo_zone:
            editor.redo_zone(redo_zone, floor)
        elif redo_round:
            editor.redo_round()
        elif redo_ap:
            editor.redo_ap(redo_ap)
        if zone:
            stops = [Stop(find("zone", zone, opened.layout.zone_names()), seconds=seconds)]
        elif at:
            x, y = o.pair(at, "--at")
            stops = [Stop(editor.add_rp(x, y, floor, name=add, test=test), scans)]
        elif redo:
            stops = [Stop(opened.rp_named(redo), scans, redo=True)]
        elif paper and not given.among(_TASKS):
            wanted = pending.scans_to_reach(opened, pending.PAPER_SCANS)
            stops = [Stop(name, count) for name, count in wanted.items()]
        else:
            zones = pending.pending_zones(opened, again or bool(redo_ap))
            stops = [Stop(name, seconds=seconds) for name in zones]
            stops += [Stop(name, scans) for name in pending.pending_rps(opened, again)]
        if all(stop.seconds for stop in stops):
            given.note_unused("--scans", "no RP is left to survey")
        if not any(stop.seconds for stop in stops):
            given.note_unused("--seconds", "no zone is to be surveyed")
        if stops:
            is_done = Guide(opened, source, prompt=not yes).lead(stops)
        else:  # which is well only if all has been surveyed before
            is_done = bool(opened.layout.rps) or any(opened.snapshot().captures_by_zone.values())
    opened.warn()
    if not is_done:
        raise SiteError(f"Nothing was captured. {_next_step(opened, paper, wsta)}")
    note(_next_step(opened, paper, wsta))


def _drop(site: "Site", spelling: str) -> None:
    from qaknn.store.edits import Editor

    name = site.rp_named(spelling)
    rp = site.layout.rps[name]
    captures = site.snapshot().captures_by_rp[name]
    Editor(site).remove_rp(name)
    note(f"Dropped {name}, which was at {rp.x:g},{rp.y:g}.")
    if captures:
        note(f"{counted(len(captures), 'capture')} moved to {site.dropped_path}.")


def _next_step(site: "Site", paper: bool, wsta: str | None) -> str:
    from qaknn.live.pending import PAPER_SCANS, pending_zones, scans_to_reach

    snapshot = site.snapshot()
    command = f"qaknn survey {quoted(site.path)}{' --paper' if paper else ''}"
    if wsta:  # or the rest would be surveyed with the site's first
        command += f" --wsta {quoted(wsta)}"
    rps = scans_to_reach(site, PAPER_SCANS) if paper else snapshot.pending_rps()
    zones = [] if paper else pending_zones(site)
    left = [counted(len(rps), "RP")] if rps else []
    left += [listing(zones, 4)] if zones else []
    if left:
        return f"{' and '.join(left)} to go. Carry on with: {command}"
    if snapshot.layout.rps:
        return f"Every RP is surveyed. Next: qaknn live {quoted(site.path)}"
    if any(snapshot.captures_by_zone.values()):
        return (
            f"Every zone is surveyed. Next: qaknn live {quoted(site.path)}, "
            f"or qaknn evaluate {quoted(site.path)}"
        )
    return (
        f"The site has no RPs. Add one with `{command} --at X,Y`, "
        f"or survey on the move with `qaknn walk {quoted(site.path)}`."
    )
