"""Distances and levels to fit path loss to: a measured series, or a survey."""

from pathlib import Path

import numpy as np

from qaknn.core.errors import SiteError
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.exchange.problems import Problems
from qaknn.exchange.readings import Readings, ReadOptions

Series = tuple[Array, Array]  # distances in metres, levels in dBm

ALL_APS = "all APs"


def read_series(path: Path, options: ReadOptions) -> Series:
    table = options.read(path)
    column = table.require("distance")
    with Problems() as problems:
        levels_dbm = Readings(table, options).values([table.require("rssi")], problems)[:, 0]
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
