"""Fixes for scans in a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qaknn.cli import options as o
from qaknn.cli.output import note, print_fix


def locate(
    site: o.SitePath,
    scans: Annotated[Path, Argument(metavar="SCANS.csv", help="A column per AP.")],
    as_json: o.Json = False,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
) -> None:
    """Locate each labelled point in a file, or each window if it has no labels.

    Example: qaknn locate lab scans.csv --method quartile-centroid -k 5
    """
    from qaknn.engine.replay import locate_file

    how = o.read_options(sheet, ignore, unsigned, not_heard)
    for fix in locate_file(o.locator(site, method, k, use_aps), scans, how):
        print_fix(fix, as_json)


def track(
    site: o.SitePath,
    walk: Annotated[Path, Argument(metavar="WALK.csv", help="time and a column per AP.")],
    as_json: o.Json = False,
    smooth: Annotated[bool, Option("--smooth", help="Use later scans too.")] = False,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
) -> None:
    """Follow a recorded walk, with a fix for each scan.

    Example: qaknn track lab walk.csv --json
    """
    from qaknn.engine.replay import track_file

    how = o.read_options(sheet, ignore, unsigned, not_heard)
    latest = {}
    for fix in track_file(o.locator(site, method, k, use_aps), walk, how, smooth=smooth):
        print_fix(fix, as_json)
        latest[fix.wsta] = fix.findings
    for finding in {each.subject: each for found in latest.values() for each in found}.values():
        note(finding.sentence)
