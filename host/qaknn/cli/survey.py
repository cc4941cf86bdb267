"""The guided survey."""

from typing import Annotated

from typer import BadParameter, Option

from qaknn.cli import options as o
from qaknn.cli.output import note
from qaknn.core.names import counted


def survey(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    scans: Annotated[int | None, Option(min=1, help="Scans at each RP.")] = None,
    redo: Annotated[str | None, Option(metavar="RP", help="Replace this RP's captures.")] = None,
    redo_all: Annotated[bool, Option("--redo-all", help="Replace every capture.")] = False,
    redo_round: Annotated[bool, Option("--redo-round", help="Replace the last round.")] = False,
    redo_zone: Annotated[
        str | None, Option(metavar="ZONE", help="Replace the captures in this zone.")
    ] = None,
    redo_ap: Annotated[
        str | None, Option(metavar="AP", help="Survey this AP anew, as after moving it.")
    ] = None,
    drop: Annotated[str | None, Option(metavar="RP", help="Take this RP out of the site.")] = None,
    add: Annotated[str | None, Option(metavar="RP", help="Add an RP, placed by --at.")] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="Where the added RP is.")] = None,
    floor: Annotated[str | None, Option(help="Of the added RP, or of the zone.")] = None,
    test: Annotated[bool, Option("--test", help="The added RP is a test point.")] = False,
    again: Annotated[bool, Option("--again", help="Go round once more, keeping all.")] = False,
    yes: o.Yes = False,
) -> None:
    """Walk through the RPs and capture scans at each. Resumes where it stopped.

    Example: qaknn survey lab --add door --at 0.4,2.5
    """
    from contextlib import closing

    from qaknn.cli.views.survey import walk
    from qaknn.engine.surveyor import pending_rps
    from qaknn.sources.connection import connect
    from qaknn.store.edits import Editor
    from qaknn.store.site import Site

    tasks = redo, redo_all, redo_round, redo_zone, redo_ap, drop, add or at, again
    if sum(map(bool, tasks)) > 1:
        raise BadParameter("give one of --add, --drop, --again and the --redo options at a time")
    if not at and (add or test or (floor and not redo_zone)):
        raise BadParameter("say where the new RP is, as in --at 1.5,2", param_hint="--at")
    opened = Site(site)
    editor = Editor(opened)
    opened.warn()
    if drop:
        name = opened.rp_named(drop)
        rp = opened.layout.rps[name]
        captures = opened.contents().captures_by_rp[name]
        editor.remove_rp(name)
        note(f"Dropped {name}, which was at {rp.x:g},{rp.y:g}.")
        note(f"{counted(len(captures), 'capture')} moved to {opened.dropped_path}.")
        return
    with closing(connect(opened, wsta)) as source:
        if redo_all:
            editor.redo_all()
        elif redo_round:
            editor.redo_round()
        elif redo_zone:
            editor.redo_zone(redo_zone, floor)
        elif redo_ap:
            editor.redo_ap(redo_ap)
        if at:
            x, y = o.pair(at, "--at")
            rps = [editor.add_rp(x, y, floor, name=add, test=test)]
        elif redo:
            rps = [opened.rp_named(redo)]
        else:
            rps = pending_rps(opened, again)
        if rps:
            walk(opened, source, rps, scans=scans, redo=bool(redo), prompt=not yes)
    opened.warn()
    if left := pending_rps(opened):
        note(f"{counted(len(left), 'RP')} to go. Carry on with: qaknn survey {site}")
    elif opened.layout.rps:
        note(f"Every RP is surveyed. Next: qaknn live {site}")
    else:
        note(f"The site has no RPs. Add one with: qaknn survey {site} --at X,Y")
