"""A file of scans that were taken on the move."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AlongPath
from qaknn.core.errors import TableError
from qaknn.core.floor_changes import listing_floors, walk_floor, walks
from qaknn.core.layout import Layout
from qaknn.core.layout_changes import free_name
from qaknn.core.limits import MAX_NAME_LENGTH, MAX_SPAN_M
from qaknn.core.names import Floor, floor_named, name_key, quoted
from qaknn.core.scan import Array
from qaknn.exchange.drafts import Placement, drafts_in, stretches
from qaknn.exchange.positions import has_stated_axes, not_positions, require_xy
from qaknn.exchange.repeats import StoredCapture, fresh_drafts
from qaknn.exchange.roles import column_option
from qaknn.exchange.scan_file import ScanFile
from qaknn.exchange.table import Table

log = logging.getLogger(__name__)

_SHORTEST_STAY_S = 3  # a walker's position may be logged less often than the scans, but not by this
_FEW_SPOTS = 10
_ENOUGH_STEPS = 20
_FASTEST_M_PER_S = 10
_SAME_SPOT_M = 0.01


@dataclass(frozen=True)
class Trajectory:
    """A position for each row, or NaN where it is unknown."""

    xy: Array
    floors: Array

    def on(self, floor: Floor) -> "Trajectory":
        """Rows that name no floor are on this one."""
        named = floor_named(floor)
        floors = [named if own is None else own for own in self.floors]
        return Trajectory(self.xy, np.array(floors, object))


def own_trajectory(file: ScanFile, layout: Layout, unit_m: float | None) -> Trajectory | None:
    """The path that the file gives for its scans, or None if they were taken standing still."""
    table = file.table
    is_named = table.has_text("walk")
    is_untimed = np.isnan(file.scans.times).all()
    if table.find("x") is None or table.find("point") is not None or (is_untimed and not is_named):
        return None
    trajectory = Trajectory(require_xy(table, unit_m), table.floors())
    if not is_named and _stands_still(file, trajectory, layout):
        return None
    if not is_named and unit_m is None and not has_stated_axes(table):
        for rows in stretches(file, trajectory.floors.tolist()):
            _refuse_impossible_motion(file.table, trajectory.xy[rows], file.scans.times[rows])
    return trajectory


def _refuse_impossible_motion(table: Table, xy: Array, times: Array) -> None:
    """Whatever carries a WSTA has a top speed, and is near where it was a moment ago."""
    if len(xy) < _ENOUGH_STEPS or np.isnan(times).any():
        return
    # A second apart, so that the jitter of a measured position does not count as speed.
    _, each_second = np.unique(times // 1, return_index=True)
    steps_m = np.linalg.norm(np.diff(xy[each_second], axis=0), axis=1)
    speed = np.median(steps_m / np.diff(times[each_second]).clip(1)) if len(steps_m) else 0
    if speed > _FASTEST_M_PER_S:
        option = column_option(table.headings[table.require("time")], "time:min")
        why = f"x and y move at {speed:.0f} m/s"
        raise not_positions(table, why, f" If the times are minutes, add {option}.")
    # mean(step^2) = 2 var(position) (1 - correlation), so this is a correlation below a half.
    is_erratic = (np.diff(xy, axis=0) ** 2).mean() > xy.var(axis=0).mean()
    if is_erratic and np.median(np.diff(times)) < _SHORTEST_STAY_S:
        raise not_positions(table, "x and y leap to and fro, as nothing that is carried does")


def _stands_still(file: ScanFile, trajectory: Trajectory, layout: Layout) -> bool:
    """Whether the scans come in stays. Spots are counted, so a pause does not unmake a walk."""
    spots = list(zip(*trajectory.xy.T.tolist(), trajectory.floors, strict=True))
    if set(spots) <= {(rp.x, rp.y, rp.floor) for rp in layout.rps.values()}:
        return True
    stays = list(stretches(file, spots))
    scans = np.median([len(rows) for rows in stays])
    if scans < 2:
        return False
    # n scans last n steps, of which their times span n - 1.
    spans_s = [np.nan_to_num(np.ptp(file.scans.times[rows])) for rows in stays]
    stay_s = np.median(spans_s) * scans / (scans - 1)
    return bool(stay_s >= _SHORTEST_STAY_S) or len(set(spots)) < _FEW_SPOTS


def along_paths(
    snapshot: Snapshot, file: ScanFile, trajectory: Trajectory, prefix: str
) -> Placement:
    """Scans with no position are left out."""
    placed = np.flatnonzero(np.isfinite(trajectory.xy[:, 0]))
    _check(snapshot, file, trajectory, placed)
    in_site = {floor: walk_floor(snapshot, floor) for floor in set(trajectory.floors[placed])}
    drafts = list(drafts_in(file, _walks(file, trajectory, placed)))
    # By time and levels alone: a scan that the site has elsewhere must not be in two places.
    walked_paths = list(walks(snapshot))
    stored = [StoredCapture(snapshot.scans(capture), capture.wsta) for capture, _ in walked_paths]
    fresh = fresh_drafts(drafts, lambda _: stored)
    for (_, path), known in zip(walked_paths, stored, strict=True):
        if not known.unmatched.all():
            _refuse_other_positions(file, trajectory, path, known)
    has_own_names = file.table.has_text("walk")
    taken = list(snapshot.captures_by_walk)
    names: dict[str, str] = {}
    for label in dict.fromkeys(draft.label for draft in fresh):
        name = prefix + (label[:MAX_NAME_LENGTH] if has_own_names else "walk")
        if not has_own_names or name_key(name) in map(name_key, taken):
            name = free_name(f"{name} ", taken)
        names[label] = name
        taken.append(name)
    paths = [
        AlongPath(names[d.label], trajectory.xy[d.rows], in_site[trajectory.floors[d.rows[0]]])
        for d in fresh
    ]
    return Placement(
        changes=listing_floors(snapshot.layout, (path.floor for path in paths)),
        offered=drafts,
        fresh=list(zip(paths, fresh, strict=True)),
        walks=tuple(names.values()),
    )


def _refuse_other_positions(
    file: ScanFile, trajectory: Trajectory, path: AlongPath, known: StoredCapture
) -> None:
    """As after another clock offset or unit. Passing over them would keep the old positions."""
    spots_by_time = defaultdict(list)
    for time, xy in zip(file.scans.times.round(3).tolist(), trajectory.xy.tolist(), strict=True):
        spots_by_time[time].append(xy)
    for row in np.flatnonzero(~known.unmatched[: len(path.xy)]):
        spots = spots_by_time.get(float(known.scans.times[row].round(3)), [])
        if spots and all(math.dist(xy, path.xy[row]) > _SAME_SPOT_M for xy in spots):
            raise TableError(
                f"The site has these scans at other positions, as {path.name}. To replace them, "
                f"first run `qaknn edit SITE drop walk {quoted(path.name)}`."
            )


def _walks(file: ScanFile, trajectory: Trajectory, placed: Array) -> Iterator[tuple[str, Array]]:
    """Each unbroken stretch on one floor is a walk, unless the file names its walks."""
    labels = file.labels("walk") if file.table.has_text("walk") else None
    keys = list(zip(labels or trajectory.floors, trajectory.floors, strict=True))
    for number, rows in enumerate(stretches(file, keys, placed)):
        yield labels[rows[0]] if labels else str(number), rows


def _check(snapshot: Snapshot, file: ScanFile, trajectory: Trajectory, placed: Array) -> None:
    table = file.table
    is_floorless = np.array([floor is None for floor in trajectory.floors])
    for role, lacks in ("time", np.isnan(file.scans.times)), ("floor", is_floorless):
        if 0 < lacks[placed].sum() < len(placed):
            line = table.lines[placed[lacks[placed].argmax()]]
            raise TableError(f"{table.path}, line {line} lacks a {role}. Fill it in.")
    aps = snapshot.survey.ap_xyz[:, :2]
    span_m = np.ptp(
        [*trajectory.xy[placed], *snapshot.survey.xy, *aps[np.isfinite(aps[:, 0])]], axis=0
    )
    if span_m.max() > MAX_SPAN_M:
        raise TableError(
            f"{table.path} would make the site {span_m.max():g} m wide, and the limit is "
            f"{MAX_SPAN_M:g} m. If its coordinates are not in metres, give --unit."
        )
    if table.has_text("zone"):
        log.warning(
            "%s: the zone column is left out, as a path's zones follow from their outlines.",
            table.path.name,
        )
