"""What an evaluation is given: a site, and files of tests, walks or path loss."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError, Problems, SiteError
from qaknn.core.layout import Layout
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.limits import MAX_WINDOW
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Stay, Survey, ZoneCapture
from qaknn.exchange.positions import place_scans
from qaknn.exchange.readings import ReadOptions, RssiCells
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import group_rows
from qaknn.exchange.zone_form import zone_of_each_scan
from qaknn.live.batch import read_scans
from qaknn.store.site import Site, as_site

Series = tuple[Array, Array]  # distances in metres, levels in dBm

ALL_APS = "all APs"


class Surveyed(NamedTuple):
    site: Site
    snapshot: Snapshot
    survey: Survey
    test_stays: Sequence[Stay]


def read_site(
    site: Site | str | Path, use_aps: str | Sequence[str] | None, window: int | None
) -> Surveyed:
    """As if site.toml had that `window`."""
    site = as_site(site)
    snapshot = site.snapshot()
    if window is not None:
        if not (isinstance(window, Integral) and 1 <= window <= MAX_WINDOW):
            raise MethodError(f"A window is a count of scans. Choose from 1 to {MAX_WINDOW}.")
        layout = snapshot.layout.with_locating(window=int(window))
        snapshot = Snapshot(layout, snapshot.captures, snapshot.damage)
    aps = [use_aps] if isinstance(use_aps, str) else use_aps
    survey = site.survey(aps, snapshot, needs_places=False)
    return Surveyed(site, snapshot, survey, snapshot.test_survey.with_aps(survey.aps).stays)


def as_list(given: Any) -> list[Any]:
    """A name, a table, a class or an estimator is one thing, though some can be iterated."""
    if given is None:
        return []
    is_one = isinstance(given, str | type | Mapping) or not hasattr(given, "__iter__")
    is_one = is_one or hasattr(given, "columns") or hasattr(given, "fit")
    return [given] if is_one else list(given)


def read_tests(
    source: TableSource, surveyed: Surveyed, options: ReadOptions
) -> tuple[list[Stay], list[ZoneCapture]]:
    """One of the two is empty. The file listened for the APs that it has columns for."""
    layout = surveyed.snapshot.layout
    survey = surveyed.survey
    file = read_scans(surveyed.snapshot, source, options)
    listened = np.isin(survey.aps, file.scans.aps)
    rssi_dbm = file.scans.columns(survey.aps)
    if zones := zone_of_each_scan(file, layout):
        points = file.table.optional_texts("point")
        labels = [f"{zone}\n{point}" for zone, point in zip(zones, points, strict=True)]
        captures = []
        for rows in group_rows(labels).values():
            zone = zone_spelling(layout, zones[rows[0]])
            captures.append(ZoneCapture(zone, rssi_dbm[rows], listened, file.scans.times[rows]))
        return [], captures

    # Without the site's RPs, a file that has its own coordinates may reuse their names.
    has_coordinates = file.table.find("x") is not None
    placed = place_scans(file, Layout() if has_coordinates else layout, {}, options)
    stays = []
    for name, (entry, rows) in placed.items():
        floor = floor_in(survey, entry.get("floor"))
        stays.append(Stay(Place(name, entry["x"], entry["y"], floor), rssi_dbm[rows], listened))
    return stays, []


def floor_in(survey: Survey, stated: Floor) -> Floor:
    """A site with one floor needs none stated."""
    return survey.floors[0] if len(survey.floors) == 1 else stated


def read_series(path: Path, options: ReadOptions) -> Series:
    table = options.read(path)
    column = table.require("distance")
    with Problems() as problems:
        levels_dbm = RssiCells(table, options).values([table.require("rssi")], problems)[:, 0]
        distance_m = table.metres(column, options.unit_m)
        if impossible := [(row, column) for row in np.flatnonzero(distance_m <= 0).tolist()]:
            raise table.errors(impossible, "must be above 0. Remove the row.")
    return distance_m, levels_dbm.astype(float)


def survey_series(survey: Survey) -> dict[str, Series]:
    """The RPs' mean levels for each AP that has a position, and for all of those together."""
    distance_m = survey.ap_distances_m(survey.xy)
    levels_dbm = survey.means_dbm
    known = np.isfinite(distance_m + levels_dbm)
    series = {
        ap: (distance_m[rows, column], levels_dbm[rows, column])
        for column, (ap, rows) in enumerate(zip(survey.aps, known.T, strict=True))
        if len(np.unique(distance_m[rows, column].round(6))) >= 3
    }
    if not series:
        raise SiteError(
            "No AP has both a position and readings at three distances. Give the APs' x and y in "
            "site.toml, or fit a file of distance,rssi."
        )
    return series | {ALL_APS: (distance_m[known], levels_dbm[known])}
