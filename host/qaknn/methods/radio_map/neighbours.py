"""Sørensen kNN, for sparse sites, where which APs are heard says the most."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.features import powed, sorensen_distance
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import WindowSummary

_MOST_SCANS_PER_PLACE = 60  # so that one long capture is not all of the neighbours


@dataclass(frozen=True)
class ReferenceScans:
    """The survey's scans, sparse and by AP, so that a window visits only the APs it heard."""

    starts: Array  # where each AP's entries begin in the next two
    scan: Array
    strength: Array
    total: Array  # of each scan's strengths
    place: Array  # of each scan
    xy: Array  # of each place
    floor: Array
    unasked: Array  # each distinct set of APs that were not listened for, as a row of marks
    unasked_row: Array  # of each scan


def reference_scans(survey: Survey) -> ReferenceScans:
    each = []
    sets: dict[bytes, int] = {}
    unasked_row: list[int] = []
    for place, stays in survey.stays_by_place.items():
        scans = survey.scans_at(place)
        step = -(-len(scans) // _MOST_SCANS_PER_PLACE)
        each.append(_strength(scans[::step]))
        rows = [sets.setdefault((~stay.listened).tobytes(), len(sets)) for stay in stays]
        unasked_row += np.repeat(rows, [len(stay.rssi_dbm) for stay in stays])[::step].tolist()
    matrix = csc_array(np.concatenate([np.empty((0, len(survey.aps)), np.float32), *each]))
    return ReferenceScans(
        starts=matrix.indptr,
        scan=matrix.indices,
        strength=matrix.data,
        total=matrix.sum(axis=1),
        place=np.repeat(np.arange(len(each)), [scans.shape[0] for scans in each]),
        xy=survey.xy,
        floor=survey.floor_index,
        unasked=np.array([np.frombuffer(marks, bool) for marks in sets]),
        unasked_row=np.array(unasked_row),
    )


def log_nearness(
    references: ReferenceScans, grid: Grid, summary: WindowSummary, left_out: Array
) -> Array:
    """For each spot, how near it is to the places of the scans most like the window."""
    shared = np.zeros(len(references.total), np.float32)
    total = references.total.copy()
    strengths = _strength(summary.level_dbm)
    for ap, strength in zip(summary.aps, strengths, strict=True):
        entries = slice(*references.starts[ap : ap + 2])
        np.add.at(
            shared, references.scan[entries], np.minimum(references.strength[entries], strength)
        )
    for ap in summary.excused(left_out):
        entries = slice(*references.starts[ap : ap + 2])
        total[references.scan[entries]] -= references.strength[entries]
    # A scan is compared with the window only on the APs that it listened for.
    comparable = (strengths.sum() - references.unasked[:, summary.aps] @ strengths)[
        references.unasked_row
    ]
    distances = sorensen_distance(shared, total + comparable)
    count = min(settings.NEIGHBOURS, len(distances))
    best = np.argpartition(distances, min(count, len(distances) - 1))[:count]
    # A heavy-tailed bump round each: (1 + d^2 / width^2)^-2, with a floor as far as two spacings^2
    places, votes = np.unique(references.place[best], return_counts=True)
    apart_m2 = cdist(references.xy[places], grid.inside_xy, "sqeuclidean").astype(np.float32)
    if grid.floor.any():
        on_another_floor = grid.floor[grid.inside] != references.floor[places, None]
        apart_m2 += on_another_floor * np.float32(2 * grid.spacing_m**2)
    width_m2 = grid.spacing_m**2 / 2 + 1
    return np.log((votes / len(best)).astype(np.float32) @ (width_m2 / (width_m2 + apart_m2)) ** 2)


def _strength(levels_dbm: Array) -> Array:
    return powed(levels_dbm, settings.SILENCE_DBM).astype(np.float32)
