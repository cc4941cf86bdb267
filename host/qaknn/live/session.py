"""The one way in which scans become a capture: at an RP, on a walk, in a zone or from a phone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from qaknn.core import floor_changes, layout_changes
from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.capture import AlongPath, AtRp, Capture, Column, InZone, State, Truth
from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes, Layout
from qaknn.core.layout_changes import find, free_name
from qaknn.core.names import Floor
from qaknn.core.routes import Xy
from qaknn.core.scan import Scan, is_reading
from qaknn.store.captures import capture_lines, capture_text, new_stem, path_in_state, read_capture
from qaknn.store.files import append_whole, write_whole
from qaknn.store.layout_file import edited
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog, dropped_path


class CaptureGone(SiteError):
    """Another command has taken away a capture that was under way."""


class CaptureSession:
    """A scan is on disk when `add` returns, and the capture is one step to undo from its first.

    So a session may be left at any moment. The file's name says that it is partial until `finish`.
    A replacement is written in dropped/, so that the capture in use stays until it is whole.
    """

    def __init__(self, site: Site, truth: Truth, wsta: str, verb: str = "capturing") -> None:
        self.truth = truth
        self.wsta = wsta
        self.columns: tuple[Column, ...] = ()
        self.scans: list[Scan] = []  # see `keyed`
        self.path = path_in_state(site.captures_path / f"{new_stem(truth.name)}.csv", "partial")
        self._site = site
        self._verb = verb
        self._layout = site.layout  # the last that was valid
        self._xy: list[Xy] = []
        self._heard: set[str] = set()
        self._redo: bool | None = None  # None if it replaces nothing
        self._written: object = None  # how the file was left, to notice other commands' edits

    @classmethod
    def at_rp(cls, site: Site, rp: str, wsta: str, redo: bool = False) -> Self:
        rp = site.rp_named(rp)
        return cls(site, truth_at(rp, site.layout.rps[rp]), wsta)._begun(redo)

    @classmethod
    def in_zone(cls, site: Site, zone: str, wsta: str, redo: bool | None = False) -> Self:
        return cls(site, InZone(find("zone", zone, site.layout.zone_names())), wsta)._begun(redo)

    @classmethod
    def along_a_path(cls, site: Site, floor: Floor, wsta: str) -> Self:
        with site.locked():
            snapshot = site.snapshot()
            floor = floor_changes.walk_floor(snapshot, floor)
            site.edit(floor_changes.listing_floors(snapshot.layout, [floor]))
            name = free_name("walk ", snapshot.captures_by_walk)
            return cls(site, AlongPath(name, np.empty((0, 2)), floor), wsta)._begun(redo=False)

    def _begun(self, redo: bool | None) -> Self:
        """It listens for the site's APs as they are now."""
        site = self._site
        with site.locked():
            self._layout = site.layout
            self.columns = columns_of(self._layout, self.wsta)
            site.edit(layout_changes.writing_ids(self._layout, (c.name for c in self.columns)))
            earlier = site.snapshot().captures_of(self.truth)
        self._redo = redo
        if redo is not None and any(redo or each.state == "to-redo" for each in earlier):
            self.path = site.dropped_path / self.path.name
        return self

    @property
    def layout(self) -> Layout:
        """A typo in site.toml changes nothing yet."""
        with suppress(SiteError, OSError):
            self._layout = self._site.layout
        return self._layout

    @property
    def silent_aps(self) -> list[str]:
        return [column.name for column in self.columns if radio(column) not in self._heard]

    @property
    def hears_an_ap(self) -> bool:
        return len(self.silent_aps) < len(self.columns)

    def covers(self, scan: Scan) -> bool:
        """Whether it listened for all of the capture's radios."""
        listened = scan.listened
        return listened is None or all(c.bssid in listened for c in self.columns if c.bssid)

    def keyed(self, scan: Scan) -> Scan:
        """By `radio`, which outlasts a rename. Other networks stay, but are never written."""
        layout = self.layout
        levels = {}
        for spelling, level in scan.rssi_dbm.items():
            column = layout.columns.get(layout.ap_named(spelling))
            levels[radio(column) if column else spelling] = level
        return replace(scan, rssi_dbm=levels)

    def add(self, scans: Sequence[Scan], xy: Sequence[Xy] = ()) -> None:
        """Those of a walk need their `xy`."""
        keyed = list(map(self.keyed, scans))
        with self._site.locked():
            if self.take_in_edits() or not self.scans:
                self._write([*self.scans, *keyed], [*self._xy, *xy])
                return
            append_whole(self.path, capture_lines(self._capture(keyed, xy, "partial")))
            self._note_written(keyed, xy)

    def rewrite(self, scans: Sequence[Scan], columns: Sequence[Column], changes: Changes) -> None:
        """Put these scans in place of all, with other columns and the APs and zone for those."""
        with self._site.locked():
            self.take_in_edits()
            before = self.columns
            self.columns = tuple(columns)
            try:
                self._write(list(scans), [], changes)
            except BaseException:
                self.columns = before
                raise

    def keep_first(self, count: int) -> None:
        with self._site.locked():
            self.take_in_edits()
            if count:
                self._write(self.scans[:count], self._xy[:count])
            else:
                self._discard()

    def finish(self) -> Path:
        """Put it in use, in place of all earlier captures if it is a redo, or of those marked."""
        site = self._site
        with site.locked():
            self.take_in_edits()
            if not self.hears_an_ap:
                self._discard()
                raise SiteError(
                    f"No AP was heard during the capture of {self.truth.name}. "
                    "Check that they have power, and survey there again."
                )
            replaced = (
                [] if self._redo is None else _replaced(site.snapshot(), self.truth, self._redo)
            )
            dropping = [
                (c.path, dropped_path(site, c.path)) for c in replaced if c.path != self.path
            ]
            path = path_in_state(site.captures_path / self.path.name, "finished")
            write_whole(self.path, capture_text(self._capture(self.scans, self._xy, "finished")))
            UndoLog(site).record(
                self._label, moves=dropping, added={path: self.path}, continuing=self.path
            )
        self.path = path
        return path

    @property
    def _label(self) -> str:
        return f"{self._verb} {self.truth.name}"

    def _write(self, scans: list[Scan], xy: list[Xy], changes: Changes | None = None) -> None:
        site = self._site
        text = capture_text(self._capture(scans, xy, "partial"))
        if self.path.parent == site.dropped_path:
            site.dropped_path.mkdir(exist_ok=True)
            write_whole(self.path, text)
        else:
            layout_text = edited(site.layout_text(), changes) if changes else None
            if layout_text:
                site.check(layout_text)
            added = {self.path: text}
            UndoLog(site).record(
                self._label, layout_text, added=added, continuing=self.path if self.scans else None
            )
            append_whole(self.path, "")  # which waits for the disk
        self._forget()
        self._note_written(scans, xy)

    def _discard(self) -> None:
        UndoLog(self._site).withdraw(self.path)
        self._forget()

    def _forget(self) -> None:
        self.scans = []
        self._xy = []
        self._heard = set()

    def _note_written(self, scans: Sequence[Scan], xy: Sequence[Xy]) -> None:
        self.scans += scans
        self._xy += xy
        self._heard.update(*(scan.rssi_dbm for scan in scans))
        self._written = _version(self.path)

    def take_in_edits(self) -> bool:
        """Says whether another command has renamed or moved its RP or zone since the last scan."""
        if not self.scans or _version(self.path) == self._written:
            return False
        stored = read_capture(self.path)[0] if self.path.exists() else None
        if stored is None or isinstance(stored.truth, AlongPath):
            raise CaptureGone(
                f"Another command has changed or dropped the capture of {self.truth.name}. "
                "Start it again if you want it."
            )
        self.truth = stored.truth
        return True

    def _capture(self, scans: Sequence[Scan], xy: Sequence[Xy], state: State) -> Capture:
        rows = [[scan.rssi_dbm.get(radio(c), np.nan) for c in self.columns] for scan in scans]
        rssi_dbm = np.array(rows, float).reshape(len(scans), len(self.columns))
        rssi_dbm[~is_reading(rssi_dbm)] = np.nan
        truth = self.truth
        if isinstance(truth, AlongPath):
            truth = replace(truth, xy=np.array(xy))
        times = np.array([scan.time for scan in scans], float)
        return Capture(truth, self.wsta, self.columns, rssi_dbm, times, state)


def columns_of(layout: Layout, wsta: str) -> tuple[Column, ...]:
    """An AP with no BSSID cannot be listened for, unless the site knows all its APs by name."""
    columns = [layout.columns[name] for name in layout.aps_of(wsta)]
    return tuple(column for column in columns if column.bssid) or tuple(columns)


def radio(column: Column) -> str:
    return column.bssid or column.ap_id


def _version(path: Path) -> object:
    """Every edit puts a new file in the old one's place."""
    stat = path.stat() if path.exists() else None
    return stat and (stat.st_ino, stat.st_size)


def _replaced(snapshot: Snapshot, truth: Truth, redo: bool) -> list[Capture]:
    earlier = snapshot.captures_of(truth)
    states = {capture.state for capture in earlier}
    # Where every whole capture is to be redone, the partial ones go too.
    replaces_all = redo or ("to-redo" in states and "finished" not in states)
    replaced = [capture for capture in earlier if replaces_all or capture.awaits_replacement]
    return replaced + _outdated_walks(snapshot, truth)


def _outdated_walks(snapshot: Snapshot, truth: Truth) -> list[Capture]:
    """Walks that are to be redone give way to a new one on their floor, or to all of its RPs."""
    if isinstance(truth, InZone):
        return []
    walks = [
        capture for capture, path in floor_changes.walks(snapshot) if path.floor == truth.floor
    ]
    marked = [at for at, capture in enumerate(walks) if capture.state == "to-redo"]
    if marked and isinstance(truth, AtRp):
        pending = (snapshot.layout.rps[rp] for rp in snapshot.pending_rps() if rp != truth.name)
        if any(rp.floor == truth.floor and not rp.test for rp in pending):
            return []
    # An interrupted walk cannot be marked, so it goes if it is older than one that is.
    return [
        capture for capture in walks[: max(marked, default=-1) + 1] if capture.state != "finished"
    ]
