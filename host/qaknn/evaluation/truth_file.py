"""A file of scans to test with, taken at known points or in known zones."""

import numpy as np

from qaknn.core.layout import Layout
from qaknn.core.layout_changes import zone_spelling
from qaknn.core.survey import Place, Stay, Survey, ZoneCapture
from qaknn.exchange.frames import TableSource
from qaknn.exchange.positions import place_scans
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import group_rows
from qaknn.exchange.zone_form import zone_of_each_scan
from qaknn.live.batch import read_scans


def read_tests(
    path: TableSource, layout: Layout, survey: Survey, options: ReadOptions
) -> tuple[list[Stay], list[ZoneCapture]]:
    """One of the two is empty. The file listened for the APs that it has columns for."""
    file = read_scans(layout, path, options)
    listened = np.isin(survey.aps, file.scans.aps)
    rssi_dbm = file.scans.columns(survey.aps)
    if zones := zone_of_each_scan(file, layout):
        points = file.table.optional_texts("point")
        labels = [f"{zone}\n{point}" for zone, point in zip(zones, points, strict=True)]
        zone_captures = []
        for rows in group_rows(labels).values():
            zone = zone_spelling(layout, zones[rows[0]])
            zone_captures.append(
                ZoneCapture(zone, rssi_dbm[rows], listened, file.scans.times[rows])
            )
        return [], zone_captures

    # Without the site's RPs, a file that has its own coordinates may reuse their names.
    has_coordinates = file.table.find("x") is not None
    placed = place_scans(file, Layout() if has_coordinates else layout, {}, options)
    stays = []
    for name, (entry, rows) in placed.items():
        floor = survey.floors[0] if len(survey.floors) == 1 else entry.get("floor")
        stays.append(Stay(Place(name, entry["x"], entry["y"], floor), rssi_dbm[rows], listened))
    return stays, []
