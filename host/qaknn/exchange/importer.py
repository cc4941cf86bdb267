"""What a file of surveyed scans would add to a site: captures, and the APs and places for them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AlongPath, AtRp, Capture, Truth
from qaknn.core.errors import Problems, SiteError, TableError
from qaknn.core.layout import Changes
from qaknn.core.names import Floor, listing, name_key
from qaknn.exchange.ap_matching import (
    capture_columns,
    read_survey,
    receiver_entries,
    tag_entries,
    with_listed,
)
from qaknn.exchange.drafts import Placement
from qaknn.exchange.exporter import holds_test_points
from qaknn.exchange.odometry import with_delays
from qaknn.exchange.path_form import along_paths, own_trajectory
from qaknn.exchange.pose_form import trajectory_from_poses
from qaknn.exchange.positions import Entry, place_scans, read_point_positions
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource, path_of
from qaknn.exchange.rp_form import at_rps
from qaknn.exchange.scan_file import ScanFile
from qaknn.exchange.zone_form import in_zones, zone_of_each_scan
from qaknn.methods.blunders import cached_scans

log = logging.getLogger(__name__)

_WIDE_SITE_M = 100
_MOST_AP_SPREAD = 40  # in widths of the survey


@dataclass(frozen=True)
class Addition:
    """What a file would add to a site."""

    placement: Placement
    changes: Changes
    captures: list[Capture]
    aps: tuple[str, ...]


def read_addition(
    snapshot: Snapshot,
    survey: TableSource | None,
    aps: TableSource | None,
    points: TableSource | None,
    options: ReadOptions,
    *,
    prefix: str,
    test: bool,
    poses: TableSource | None,
    clock_offset_s: float,
    receivers: TableSource | None,
    tags: TableSource | None,
    floor: Floor = None,
) -> Addition:
    if poses is not None and (points is not None or test):
        raise SiteError("Poses make a walk, which has no points. Leave out --points and --test.")
    if (clock_offset_s or options.topic) and poses is None:
        raise SiteError("A clock offset or a topic is for a file of poses. Name one with --poses.")
    layout = snapshot.layout
    listed_receivers = {} if receivers is None else receiver_entries(layout, receivers, options)
    listed_tags = {} if tags is None else tag_entries(layout, tags, options)
    if survey is None:
        if any(each is not None for each in (aps, points, poses)):
            raise SiteError("Name the file of surveyed scans too.")
        changes = {"aps": listed_receivers, "wstas": listed_tags}
        return Addition(Placement({}, [], []), changes, [], tuple(listed_receivers))
    radios = with_listed(layout, listed_receivers, listed_tags)
    with Problems() as problems:
        table = options.read(survey, has_poses=poses is not None)
        if holds_test_points(table) and not test:
            log.warning("%s is taken as test points, as it was when exported.", table.path.name)
            test = True
        file, ap_entries = read_survey(snapshot, table, aps, options, problems, radios)
        if poses is not None:
            problems.stop_if_any()  # with wrong times, no pose would fit
            trajectory = trajectory_from_poses(with_delays(file), poses, clock_offset_s, options)
            placement = along_paths(snapshot, file, trajectory.on(floor), prefix)
        elif points is None and (zones := zone_of_each_scan(file, layout)):
            if test:
                raise SiteError(
                    f"{file.table.path} has zones and no coordinates, so it has no test points. "
                    "Leave out --test: `qaknn evaluate` tests each capture on what it learns from "
                    "the others."
                )
            placement = in_zones(snapshot, file, [prefix + zone for zone in zones])
        elif not test and (own := own_trajectory(file, layout, options.unit_m)):
            if points is not None:
                raise SiteError(f"{file.table.path} is a walk, with no points. Leave out --points.")
            placement = along_paths(snapshot, file, own.on(floor), prefix)
        else:
            listed = read_point_positions(points, options) if points is not None else {}
            placed = place_scans(file, layout, listed, options)
            placement = at_rps(snapshot, file, {prefix + n: at for n, at in placed.items()}, test)
    zone_spellings = {name_key(zone): zone for zone in placement.zones}
    for entry in listed_receivers.values():
        if "zone" in entry:
            entry["zone"] = zone_spellings.get(name_key(entry["zone"]), entry["zone"])
    for source, entries in (aps, ap_entries), (receivers, listed_receivers):
        if source is not None and options.unit_m is None:
            _refuse_distant_aps(source, entries, snapshot, placement)
    _warn_of_blunders(file, placement)
    addition = _addition(snapshot, file, ap_entries | listed_receivers, placement)
    # A receiver that heard nothing on the survey is there all the same.
    with_unheard = {"aps": listed_receivers | dict(addition.changes["aps"]), "wstas": listed_tags}
    return replace(addition, changes={**addition.changes, **with_unheard})


def _refuse_distant_aps(
    source: TableSource, entries: dict[str, Entry], snapshot: Snapshot, placement: Placement
) -> None:
    """APs that are spread a hundred times as widely as the scans are in centimetres."""
    ap_xy = [(entry["x"], entry["y"]) for entry in entries.values() if entry.keys() >= {"x", "y"}]
    truths = [truth for truth, _ in placement.fresh] + [each.truth for each in snapshot.captures]
    scans_m = max(span_m(truths) or [0])
    aps_m = np.ptp(ap_xy, axis=0).max() if ap_xy else 0
    if scans_m and aps_m > max(_WIDE_SITE_M, _MOST_AP_SPREAD * scans_m):
        raise TableError(
            f"The APs of {path_of(source)} span {aps_m:g} m, and the scans only {scans_m:g} m, so "
            "their units may differ. Put the unit in each heading, as in x (cm), or if both are "
            "right, add --unit m."
        )


def _warn_of_blunders(file: ScanFile, placement: Placement) -> None:
    if file.gathered is not None:  # these are signs of a scanner's faults
        return
    name = file.table.path.name
    if len(file.scans) > 1 and (np.isfinite(file.scans.rssi_dbm).sum(axis=1) <= 1).all():
        log.warning(
            "%s: each scan hears one AP only, which locates poorly. If each AP has a file of its "
            "own, undo this import, join the files end to end with the columns ap and rssi, and "
            "import them as one. If the APs share a name, add a bssid column.",
            name,
        )
    if not placement.walks:
        captures = ((draft.label, file.scans.rssi_dbm[draft.rows]) for _, draft in placement.fresh)
        for blunder in cached_scans(captures):
            log.warning("%s: %s", name, blunder.message)


def span_m(truths: Sequence[Truth]) -> tuple[float, float] | None:
    """The width and depth of where scans were taken."""
    spots = [truth.xy for truth in truths if isinstance(truth, AlongPath)]
    spots += [np.array([[t.x, t.y]]) for t in truths if isinstance(t, AtRp) and t.x is not None]
    if not spots:
        return None
    width_m, depth_m = np.ptp(np.concatenate(spots), axis=0).tolist()
    return width_m, depth_m


def _addition(
    snapshot: Snapshot, file: ScanFile, ap_entries: dict[str, Entry], placement: Placement
) -> Addition:
    layout = snapshot.layout
    # A copy of what the site has must not leave empty twins of its APs behind.
    used_aps = tuple(ap for ap in file.scans.aps if placement.fresh or ap in layout.aps)
    if unused := [ap for ap in file.scans.aps if ap not in used_aps]:
        name = file.table.path.name
        log.warning("%s: left out, as the site has every scan: %s.", name, listing(unused))
    columns, ap_changes = capture_columns(layout, used_aps, ap_entries)
    columns_of = {
        listened: tuple(columns[ap] for ap in listened)
        for listened in {draft.scans.aps for _, draft in placement.fresh}
    }
    captures = [
        Capture(truth, d.wsta, columns_of[d.scans.aps], d.scans.rssi_dbm, d.scans.times)
        for truth, d in placement.fresh
    ]
    return Addition(placement, {"aps": ap_changes, **placement.changes}, captures, used_aps)
