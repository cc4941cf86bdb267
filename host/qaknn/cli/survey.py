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
    drop: Annotated[str | None, Option(metavar="RP", help="Take this RP out of the site.")] = None,
    add: Annotated[str | None, Option(metavar="RP", help="Add an RP, placed by --at.")] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="Where the added RP is.")] = None,
    floor: Annotated[str | None, Option(help="The added RP's floor.")] = None,
    test: Annotated[bool, Option("--test", help="The added RP is a test point.")] = False,
    again: Annotated[bool, Option("--again", help="Go round once more, keeping all.")] = False,
    yes: o.Yes = False,
) -> None:
    """Walk through the RPs and capture scans at each. Resumes where it stopped.

    Example: qaknn survey lab --add door --at 0.4,2.5
    """
    from contextlib import closing

    from qaknn.cli.views.survey import walk
    from qaknn.engine import surveyor as surveying
    from qaknn.sources.connection import connect
    from qaknn.store.site import Site

    if sum(map(bool, (redo, drop, add or at, again))) > 1:
        raise BadParameter("give one of --redo, --drop, --add and --again at a time")
    if not at and (add or floor or test):
        raise BadParameter("say where the new RP is, as in --at 1.5,2", param_hint="--at")
    opened = Site(site)
    if drop:
        name = opened.rp_named(drop)
        rp, moved = opened.layout.rps[name], surveying.drop_captures(opened, name)
        opened.edit({"rps": {name: None}})
        note(f"Dropped {name}, which was at {rp.x:g},{rp.y:g}.")
        note(f"{counted(len(moved), 'capture')} moved to {opened.dropped_path}.")
        return
    with closing(connect(opened, wsta)) as source:
        if at:
            rps = [surveying.add_rp(opened, add, *o.pair(at, "--at"), floor, test)]
        else:
            rps = [opened.rp_named(redo)] if redo else surveying.pending_rps(opened, again)
        if rps:
            walk(opened, source, rps, scans, redo=bool(redo), prompt=not yes)
    if left := surveying.pending_rps(opened):
        note(f"{counted(len(left), 'RP')} to go. Carry on with: qaknn survey {site}")
    elif opened.layout.rps:
        note(f"Every RP is surveyed. Next: qaknn live {site}")
    else:
        note(f"The site has no RPs. Add one with: qaknn survey {site} --at X,Y")
