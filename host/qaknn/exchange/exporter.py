"""A site's data as plain tables for other programs."""

from collections.abc import Iterator

from qaknn.core.assembly import Contents
from qaknn.core.layout import Layout
from qaknn.core.survey import Survey
from qaknn.exchange.cells import NOT_ASKED
from qaknn.exchange.spreadsheet import Cell, time_cell
from qaknn.methods.quartiles import quartiles
from qaknn.methods.windows import balanced

Rows = Iterator[list[Cell]]


def tables(contents: Contents, survey: Survey) -> dict[str, Rows]:
    """The rows of each file of an export, by its name."""
    files = {
        "quartiles.csv": _quartile_rows(survey),
        "scans.csv": _scan_rows(contents, test=False),
        "aps.csv": _ap_rows(contents.layout),
    }
    if contents.test_survey.stays:
        files["test-scans.csv"] = _scan_rows(contents, test=True)
    return files


def _quartile_rows(survey: Survey) -> Rows:
    yield ["point", "x", "y", "floor", *(f"{ap}_q{n}" for ap in survey.aps for n in (1, 2, 3))]
    for place, windows in zip(survey.places, balanced(survey), strict=True):
        for instance in quartiles(windows).round(4).tolist():
            yield [place.name, place.x, place.y, place.floor, *instance]


def _scan_rows(contents: Contents, test: bool) -> Rows:
    aps = tuple(contents.layout.aps)
    yield ["point", "x", "y", "floor", "zone", "time", "wsta", *aps]
    for name, rp in contents.layout.rps.items():
        for capture in contents.captures_by_rp[name] if rp.test == test else []:
            scans = contents.scans(capture)
            if not scans.aps:
                continue
            # Readings are single precision, whose further digits are noise.
            levels = scans.columns(aps).astype(float).round(4).astype(object)
            listened = set(scans.aps)
            levels[:, [ap not in listened for ap in aps]] = NOT_ASKED
            for time, row in zip(capture.times.tolist(), levels.tolist(), strict=True):
                yield [name, rp.x, rp.y, rp.floor, rp.zone, time_cell(time), capture.wsta, *row]


def _ap_rows(layout: Layout) -> Rows:
    yield ["ap", "x", "y", "z", "floor", "bssid", "channel"]
    for name, ap in layout.aps.items():
        yield [name, ap.x, ap.y, ap.z, ap.floor, ap.bssid, ap.channel]
