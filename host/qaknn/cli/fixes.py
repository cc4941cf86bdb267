"""Fixes for scans in a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, print_csv, print_fix, working

if TYPE_CHECKING:
    from qaknn.core.fix import Finding, Fix

Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="NAME", help="Use only this tag, by name or identity. Repeatable."),
]
ClockOffset = Annotated[
    float, Option(metavar="SECONDS", help="Add this to the times of the odometry.")
]


def locate(
    site: o.SitePath,
    scans: Annotated[
        Path,
        Argument(
            metavar="SCANS.csv", help="It has a column for each AP, or one reading on each row."
        ),
    ],
    as_json: o.Json = False,
    as_csv: o.Csv = False,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    tag: Tags = None,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    columns: o.Columns = None,
) -> None:
    """Locate each labelled point in a file, or each window if it has no labels.

    Example: qaknn locate lab scans.csv --method quartile-centroid -k 5
    """
    from qaknn.live.batch import locate_file

    given.excludes("--csv", "--json")
    how = o.read_options(sheet, ignore, unsigned, not_heard, columns=columns, tags=tag)
    with working(f"Locating {scans.name}"):
        _print(locate_file(o.locator(site, method, k, use_aps), scans, how), as_json, as_csv)


def track(
    site: o.SitePath,
    walk: Annotated[
        Path,
        Argument(
            metavar="WALK.csv",
            help="It has the time and a column for each AP, or time,receiver,rssi.",
        ),
    ],
    as_json: o.Json = False,
    as_csv: o.Csv = False,
    smooth: Annotated[bool, Option("--smooth", help="Use later scans too.")] = False,
    odometry: Annotated[
        Path | None,
        Option(metavar="POSES.csv", help="The odometry, as time,x,y,heading or a ROS bag."),
    ] = None,
    clock_offset: ClockOffset = 0.0,
    topic: o.Topic = None,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    tag: Tags = None,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    columns: o.Columns = None,
) -> None:
    """Follow a recorded walk, with a fix for each scan.

    Example: qaknn track lab walk.csv --json

    Example: qaknn track lab walk.csv --odometry poses.csv
    """
    from qaknn.live.batch import track_file

    given.excludes("--csv", "--json")
    how = o.read_options(sheet, ignore, unsigned, not_heard, columns=columns, topic=topic, tags=tag)
    with working(f"Following {walk.name}"):
        locator = o.locator(site, method, k, use_aps)
        fixes = track_file(
            locator, walk, how, smooth=smooth, odometry=odometry, clock_offset_s=clock_offset
        )
        findings = _print(fixes, as_json, as_csv)
    for finding in findings:
        note(finding.sentence)


def _print(fixes: Iterable["Fix"], as_json: bool, as_csv: bool) -> list["Finding"]:
    """Returns the findings that still hold at the end."""
    from qaknn.exchange.cells import FIX_COLUMNS, fix_cells

    columns = (*FIX_COLUMNS, "heading", "heading_sd")
    rows = []
    has_heading = False
    latest = {}
    for fix in fixes:
        latest[fix.wsta] = fix.findings
        if as_csv:
            rows.append(fix_cells(fix, columns))
            has_heading |= fix.heading is not None
        else:
            print_fix(fix, as_json)
    if as_csv:
        width = len(columns if has_heading else FIX_COLUMNS)
        print_csv([columns[:width], *(row[:width] for row in rows)])
    return list({each.subject: each for found in latest.values() for each in found}.values())
