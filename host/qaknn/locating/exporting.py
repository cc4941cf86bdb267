"""A site's data as plain tables for other programs."""

from collections.abc import Iterator
from pathlib import Path

from qaknn.errors import SiteError
from qaknn.methods.quartiles import quartiles
from qaknn.methods.windows import balanced
from qaknn.scans import Scans
from qaknn.site.captures import Capture, readings_as_cells
from qaknn.site.files import write_whole
from qaknn.site.layout import Layout
from qaknn.site.store import Site
from qaknn.site.survey import Survey
from qaknn.tables.writing import BOM, Cell, csv_text, time_cell

Rows = Iterator[list[Cell]]


def export(site: Site, folder: str | Path, overwrite: bool = False) -> list[Path]:
    """Write the quartile dataset, the raw scans and the APs, and return the files."""
    layout, survey, folder = site.layout, site.survey(), Path(folder)
    captures = [capture for capture in site.captures() if capture.rp in layout.rps]
    order = {rp: index for index, rp in enumerate(layout.rps)}
    captures.sort(key=lambda capture: order[capture.rp])
    tests = [capture for capture in captures if layout.rps[capture.rp].test]
    tables = {
        "quartiles.csv": _quartile_rows(survey),
        "scans.csv": _scan_rows(layout, [c for c in captures if not layout.rps[c.rp].test]),
        "aps.csv": _ap_rows(layout),
    } | ({"test-scans.csv": _scan_rows(layout, tests)} if tests else {})
    if folder.resolve().is_relative_to(site.captures_path.resolve()):
        raise SiteError(f"Files in {folder} would be read as captures. Name another folder.")
    if not overwrite and (taken := [name for name in tables if (folder / name).exists()]):
        raise SiteError(f"{folder / taken[0]} exists. Name another folder, or add --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        write_whole(folder / name, BOM + csv_text(rows))
    return [folder / name for name in tables]


def _quartile_rows(survey: Survey) -> Rows:
    yield ["point", "x", "y", "floor", *(f"{ap}_q{n}" for ap in survey.aps for n in (1, 2, 3))]
    for place, windows in zip(survey.places, balanced(survey), strict=True):
        for instance in quartiles(windows).round(4).tolist():
            yield [place.name, place.x, place.y, place.floor, *instance]


def _scan_rows(layout: Layout, captures: list[Capture]) -> Rows:
    aps = tuple(layout.aps)
    yield ["point", "x", "y", "floor", "zone", "time", "wsta", *aps]
    for capture in captures:
        rp, times = layout.rps[capture.rp], capture.scans.times
        levels = readings_as_cells(Scans(aps, capture.scans.columns(aps), times))
        for time, row in zip(times.tolist(), levels, strict=True):
            yield [capture.rp, rp.x, rp.y, rp.floor, rp.zone, time_cell(time), capture.wsta, *row]


def _ap_rows(layout: Layout) -> Rows:
    yield ["ap", "x", "y", "z", "floor", "bssid", "channel"]
    for name, ap in layout.aps.items():
        yield [name, ap.x, ap.y, ap.z, ap.floor, ap.bssid, ap.channel]
