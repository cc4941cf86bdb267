"""Making a site, and moving data in and out of it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qaknn.cli import options as o
from qaknn.cli.output import note
from qaknn.core.names import counted


def init(
    site: o.SitePath,
    room: Annotated[str, Option(metavar="WxD", help="The room's size in metres.")] = "3.5x3.56",
    grid: Annotated[str, Option(metavar="NxM", help="RPs across and deep.")] = "4x4",
    aps: Annotated[int, Option(min=0, help="How many of our APs.")] = 8,
) -> None:
    """Make a site. The default is the QA-kNN paper's room.

    Example: qaknn init lab --room 6x4.5 --grid 5x4 --aps 6
    """
    from qaknn.cli.views.room_map import room_map
    from qaknn.cli.views.terminal import notes
    from qaknn.core import rooms
    from qaknn.store.site import Site

    made = Site.create(site, rooms.room(o.pair(room, "--room"), o.grid_size(grid), aps))
    notes().print(room_map(made.layout))
    note(f"Made {made.layout_path}: {counted(aps, 'AP')}, {counted(len(made.layout.rps), 'RP')}.")
    note(f"Put the APs where it says, or edit it to match. Next: qaknn flash {site}")


def import_(
    site: o.SitePath,
    survey: Annotated[Path, Argument(metavar="SURVEY.csv", help="point,x,y and a column per AP.")],
    aps: Annotated[Path | None, Option(metavar="APS.csv", help="ap,x,y,z")] = None,
    points: Annotated[
        Path | None, Option(metavar="POINTS.csv", help="point,x,y, if the survey lacks them.")
    ] = None,
    prefix: Annotated[str, Option(help="Put this before each point's name.")] = "",
    test: Annotated[bool, Option("--test", help="These are test points, for evaluate.")] = False,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    unit: o.Unit = None,
) -> None:
    """Add surveyed scans from a CSV or xlsx file. Creates SITE if it is not there.

    Example: qaknn import lab survey.csv --aps aps.csv
    """
    from qaknn.core.names import listing
    from qaknn.store.transfers import import_survey

    how = o.read_options(sheet, ignore, unsigned, not_heard, unit)
    done = import_survey(site, survey, aps, points, how, prefix=prefix, test=test)
    note(f"Imported {counted(done.scans, 'scan')} at {counted(done.rps, 'RP')} into {site}.")
    if done.repeated_scans:
        note(f"Not added again: {counted(done.repeated_scans, 'scan')} that the site already has.")
    note(f"Taken as APs: {listing(done.aps)}.")
    left, bottom, right, top = done.site.layout.bounds()
    note(f"The site spans {right - left:.4g} by {top - bottom:.4g} m. If not, you need --unit.")


def export(
    site: o.SitePath,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put the files.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files there.")] = False,
) -> None:
    """Write the quartile dataset, the raw scans and the APs as CSV.

    Example: qaknn export lab lab-data
    """
    from qaknn.store import transfers
    from qaknn.store.site import Site

    for path in transfers.export(Site(site), folder, overwrite):
        print(path)
