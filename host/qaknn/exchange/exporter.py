"""A site's data as plain tables for other programs."""

from collections.abc import Iterator

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import Capture
from qaknn.core.floor_changes import walks
from qaknn.core.layout import Layout
from qaknn.core.survey import Survey
from qaknn.exchange.cells import NOT_ASKED, Cell, time_cell
from qaknn.exchange.table import Table
from qaknn.methods.features import quartiles
from qaknn.methods.windows import balanced

Rows = Iterator[list[Cell]]

_TEST_FILE = "test-scans.csv"
_RP_COLUMNS = ["point", "x", "y", "floor", "zone", "time", "wsta"]


def tables(snapshot: Snapshot, survey: Survey) -> dict[str, Rows | None]:
    """The rows of each file of an export, by its name. None if the site has no such thing."""
    layout = snapshot.layout
    has_rps = any(stay.walk is None for stay in survey.stays)
    return {
        "quartiles.csv": _quartile_rows(survey) if survey.stays else None,
        "scans.csv": _scan_rows(snapshot, test=False) if has_rps else None,
        "aps.csv": _ap_rows(layout) if len(layout.aps) > len(layout.receivers) else None,
        "receivers.csv": _receiver_rows(layout) if layout.receivers else None,
        "tags.csv": _tag_rows(layout) if layout.tags else None,
        _TEST_FILE: _scan_rows(snapshot, test=True) if snapshot.test_survey.stays else None,
        "walks.csv": _walk_rows(snapshot) if snapshot.captures_by_walk else None,
        "zone-scans.csv": _zone_rows(snapshot) if survey.zone_captures else None,
    }


def holds_test_points(table: Table) -> bool:
    """Whether it is that file of an export, which no method must learn from."""
    titles = [title.text for title in table.headings[: len(_RP_COLUMNS)]]
    return (table.path.name, titles) == (_TEST_FILE, _RP_COLUMNS)


def _quartile_rows(survey: Survey) -> Rows:
    yield ["point", "x", "y", "floor", *(f"{ap}_q{n}" for ap in survey.aps for n in (1, 2, 3))]
    for place, windows in zip(survey.places, balanced(survey), strict=True):
        for instance in quartiles(windows).round(4).tolist():
            yield [place.name, place.x, place.y, place.floor, *instance]


def _scan_rows(snapshot: Snapshot, test: bool) -> Rows:
    yield [*_RP_COLUMNS, *snapshot.layout.aps]
    for name, rp in snapshot.layout.rps.items():
        for capture in snapshot.captures_by_rp[name] if rp.test == test else []:
            for scan in _scan_cells(snapshot, capture):
                yield [name, rp.x, rp.y, rp.floor, rp.zone, *scan]


def _walk_rows(snapshot: Snapshot) -> Rows:
    yield ["walk", "x", "y", "floor", "time", "wsta", *snapshot.layout.aps]
    for capture, path in walks(snapshot):
        for (x, y), scan in zip(path.xy.tolist(), _scan_cells(snapshot, capture), strict=False):
            yield [path.name, x, y, path.floor, *scan]


def _zone_rows(snapshot: Snapshot) -> Rows:
    """Each capture has a label of its own, which keeps it apart when it is imported."""
    layout = snapshot.layout
    yield ["point", "zone", "floor", "time", "wsta", *layout.aps]
    for zone, captures in snapshot.captures_by_zone.items():
        entries = layout.zones.get(zone, [])
        floor = entries[0].floor if len(entries) == 1 else None
        for number, capture in enumerate(captures, 1):
            for scan in _scan_cells(snapshot, capture):
                yield [f"{zone} capture {number}", zone, floor, *scan]


def _scan_cells(snapshot: Snapshot, capture: Capture) -> Rows:
    """The time, the WSTA and the levels of each scan. None, if all of its APs are retired."""
    aps = tuple(snapshot.layout.aps)
    scans = snapshot.scans(capture)
    if not scans.aps:
        return
    # Readings are single precision, whose further digits are noise.
    levels = scans.columns(aps).astype(float).round(4).astype(object)
    listened = set(scans.aps)
    levels[:, [ap not in listened for ap in aps]] = NOT_ASKED
    for time, row in zip(capture.times.tolist(), levels.tolist(), strict=True):
        yield [time_cell(time), capture.wsta, *row]


def _ap_rows(layout: Layout) -> Rows:
    yield ["ap", "x", "y", "z", "floor", "bssid", "channel"]
    for name, ap in layout.aps.items():
        if not ap.receiver:
            yield [name, ap.x, ap.y, ap.z, ap.floor, ap.bssid, ap.channel]


def _receiver_rows(layout: Layout) -> Rows:
    yield ["receiver", "name", "x", "y", "z", "floor", "zone", "average_s"]
    for name, ap in layout.aps.items():
        if ap.receiver:
            yield [ap.receiver, name, ap.x, ap.y, ap.z, ap.floor, ap.zone, ap.average_s]


def _tag_rows(layout: Layout) -> Rows:
    """Of an IRK, a layout has only the mark."""
    yield ["tag", "identity"]
    for name, identity in layout.tags.items():
        yield [name, identity]
