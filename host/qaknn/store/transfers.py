"""Scans into a site from other people's tables, and out of it as plain ones."""

import logging
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout, Plan
from qaknn.core.names import Floor, listing
from qaknn.exchange.cells import BOM, csv_text
from qaknn.exchange.exporter import tables
from qaknn.exchange.importer import read_addition, span_m
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource, path_of
from qaknn.store.edits import Editor
from qaknn.store.files import write_private
from qaknn.store.site import LAYOUT_FILE, Site, as_site, check_ap_names, start_site

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    site: Site
    aps: tuple[str, ...]
    rps: int
    walks: tuple[str, ...]  # those that were added
    zones: tuple[str, ...]
    scans: int
    repeated_scans: int  # in the site already, and so not added
    span_m: tuple[float, float] | None  # the width and depth of where the added scans were taken
    plan: Plan | None = None  # where the map lies
    replaced_a_plan: bool = False


def import_survey(
    site: Site | str | Path,
    survey: TableSource | None = None,
    aps: TableSource | None = None,
    points: TableSource | None = None,
    options: ReadOptions | None = None,
    *,
    prefix: str = "",
    test: bool = False,
    poses: TableSource | None = None,
    clock_offset_s: float = 0.0,
    receivers: TableSource | None = None,
    tags: TableSource | None = None,
    map_file: str | Path | None = None,
    floor: Floor = None,
) -> Imported:
    """Add all of the scans in `survey` or none. The site is created if it is not there.

    Each table is a file, a DataFrame or a dict of columns.
    With `poses`, each scan is placed by its time. `clock_offset_s` is added to the poses' times.
    `receivers`, `tags` and `map_file`, the YAML of a ROS map, need no survey.
    `floor` is that of the map, and of a walk that names none.
    """
    sources = [each for each in (survey, receivers, tags, map_file) if each is not None]
    if not sources:
        raise SiteError("Name a file of surveyed scans, or give --receivers or --map by itself.")
    ros_map = None
    if map_file is not None:  # which alone needs Pillow and YAML
        from qaknn.exchange.ros_map import read_map
        from qaknn.store.plans import adding_plan, floor_of_map

        ros_map = read_map(Path(map_file))
    read = partial(
        read_addition,
        survey=survey,
        aps=aps,
        points=points,
        options=options or ReadOptions(),
        prefix=prefix,
        test=test,
        poses=poses,
        clock_offset_s=clock_offset_s,
        receivers=receivers,
        tags=tags,
        floor=floor,
    )
    folder = site.path if isinstance(site, Site) else Path(site)
    is_new_folder = not folder.exists()
    addition = None
    started = False
    if not (folder / LAYOUT_FILE).exists():
        addition = read(Snapshot(Layout()))  # first, so that a bad file makes no site
        started = start_site(folder, {})
    opened = as_site(site)
    with opened.locked():
        snapshot = opened.snapshot()
        is_blank = not (snapshot.layout.aps or snapshot.layout.rps)  # or another import was first
        try:
            if addition is None or not is_blank:
                addition = read(snapshot)
            changes = addition.changes
            if ros_map:
                floor = floor_of_map(opened, floor, addition.captures)
                changes = {**changes, **adding_plan(opened, ros_map.picture, floor, ros_map.place)}
            elif floor is not None and not addition.placement.walks and addition.captures:
                raise SiteError("--floor is for a map or a walk. Give RPs a column named floor.")
            label = f"importing {path_of(sources[0]).name}"
            Editor(opened).add_captures(label, changes, addition.captures)
        except BaseException:
            if started and is_blank and not opened.layout.aps:
                opened.layout_path.unlink()
                shutil.rmtree(folder if is_new_folder else opened.captures_path, ignore_errors=True)
            raise
        opened.secrets()  # made now, with the rule that keeps them out of git
    placement = addition.placement
    scans = sum(map(len, addition.captures))
    return Imported(
        site=opened,
        aps=addition.aps,
        rps=placement.rps,
        walks=placement.walks,
        zones=placement.zones,
        scans=scans,
        repeated_scans=sum(len(draft.scans) for draft in placement.offered) - scans,
        span_m=span_m([capture.truth for capture in addition.captures]),
        plan=ros_map.place.model_copy(update={"floor": floor}) if ros_map else None,
        replaced_a_plan=None in changes.get("plans", {}).values(),
    )


def export(site: Site | str | Path, folder: str | Path, overwrite: bool = False) -> list[Path]:
    """Write the quartile dataset, the raw scans and the radios, and return the files."""
    site = as_site(site)
    folder = Path(folder)
    snapshot = site.snapshot()
    check_ap_names(snapshot.layout.aps)
    # A site with more zones than a model can take must still give up its scans.
    is_enough = snapshot.survey.zone_captures or snapshot.layout.receivers or snapshot.layout.tags
    survey = snapshot.survey if is_enough else site.survey(None, snapshot, needs_places=False)
    site.warn(snapshot)
    every_table = tables(snapshot, survey)
    rows_by_name = {name: rows for name, rows in every_table.items() if rows}
    if folder.resolve().is_relative_to(site.captures_path.resolve()):
        raise SiteError(f"Files in {folder} would be read as captures. Name another folder.")
    if not overwrite and (taken := [name for name in rows_by_name if (folder / name).exists()]):
        raise SiteError(f"{folder / taken[0]} exists. Name another folder, or add --overwrite.")
    for name, rows in rows_by_name.items():
        write_private(folder / name, BOM + csv_text(rows))
    unwritten = [name for name in every_table if name not in rows_by_name]
    if older := [name for name in unwritten if (folder / name).exists()]:
        log.warning("%s also has %s, which is not of this export.", folder, listing(older))
    return [folder / name for name in rows_by_name]
