"""A capture on its way to disk."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from qaknn.core import floor_changes, layout_changes
from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.capture import AlongPath, AtRp, Capture, Column, InZone, State, Truth
from qaknn.core.layout_changes import find, free_name
from qaknn.core.names import Floor
from qaknn.core.scan import Scan, Scans
from qaknn.store.captures import (
    capture_lines,
    capture_text,
    new_stem,
    path_in_state,
)
from qaknn.store.files import append_whole, write_whole
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog, dropped_path


class CaptureWriter:
    """Saves each scan as it arrives. The file's name says that it is unfinished until it is."""

    def __init__(self, folder: Path, truth: Truth, wsta: str, columns: Sequence[Column]) -> None:
        self.truth = truth
        self.wsta = wsta
        self.columns = tuple(columns)
        self.path = path_in_state(folder / f"{new_stem(truth.name)}.csv", "partial")
        self.scans: list[Scan] = []
        self._path_xy: list[tuple[float, float]] = []

    def add(self, scan: Scan, xy: tuple[float, float] | None = None) -> None:
        """`scan` is keyed by the APs' names. One that was taken along a path needs its `xy`."""
        self._path_xy[len(self.scans) :] = [xy] if xy else []
        if self.path.exists():
            append_whole(self.path, capture_lines(self._capture([scan], "partial")))
        else:
            self.path.parent.mkdir(exist_ok=True)
            write_whole(self.path, capture_text(self._capture([*self.scans, scan], "partial")))
        self.scans.append(scan)

    def seal(self) -> None:
        """Mark the file as whole. It keeps its name."""
        write_whole(self.path, capture_text(self._capture(self.scans, "finished")))

    def _capture(self, scans: Sequence[Scan], state: State) -> Capture:
        """Of the latest scans, or of all."""
        table = Scans.of(scans, [column.name for column in self.columns])
        truth = self.truth
        if isinstance(truth, AlongPath):
            truth = replace(truth, xy=np.array(self._path_xy[-len(scans) :]))
        return Capture(truth, self.wsta, self.columns, table.rssi_dbm, table.times, state)


class CaptureSteps:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._history = UndoLog(site)

    @contextmanager
    def _editing(self) -> Iterator[Snapshot]:
        with self.site.locked():
            self.site.upgrade()
            yield self.site.snapshot()

    def _dropping(self, paths: Iterable[Path]) -> list[tuple[Path, Path]]:
        return [(path, dropped_path(self.site, path)) for path in paths]

    def begin_capture(self, rp: str, wsta: str, redo: bool = False) -> CaptureWriter:
        """A replacement is written in dropped/, so the capture in use stays until it is whole."""
        with self._editing() as snapshot:
            layout = snapshot.layout
            rp = find("RP", rp, layout.rps)
            return self._writer(truth_at(rp, layout.rps[rp]), wsta, redo)

    def begin_zone_capture(self, zone: str, wsta: str, redo: bool = False) -> CaptureWriter:
        with self._editing() as snapshot:
            return self._writer(
                InZone(find("zone", zone, snapshot.layout.zone_names())), wsta, redo
            )

    def begin_walk(self, floor: Floor, wsta: str) -> CaptureWriter:
        with self._editing() as snapshot:
            floor = floor_changes.walk_floor(snapshot, floor)
            self.site.edit(floor_changes.listing_floors(snapshot.layout, [floor]))
            path = AlongPath(free_name("walk ", snapshot.captures_by_walk), np.empty((0, 2)), floor)
            return self._writer(path, wsta, redo=False)

    def _writer(self, truth: Truth, wsta: str, redo: bool) -> CaptureWriter:
        snapshot = self.site.snapshot()
        layout = snapshot.layout
        columns = [c for c in layout.columns.values() if c.bssid or not layout.bssids]
        self.site.edit(layout_changes.writing_ids(layout, (c.name for c in columns)))
        replaces = any(redo or each.state == "to-redo" for each in snapshot.captures_of(truth))
        folder = self.site.dropped_path if replaces else self.site.captures_path
        return CaptureWriter(folder, truth, wsta, columns)

    def finish_capture(self, writer: CaptureWriter, redo: bool = False) -> Path:
        """Put it in use, in place of all earlier captures if `redo`, or of those marked for it."""
        with self._editing() as snapshot:
            writer.seal()
            path = path_in_state(self.site.captures_path / writer.path.name, "finished")
            replaced = [c.path for c in _replaced(snapshot, writer, redo) if c.path != writer.path]
            label = f"capturing {writer.truth.name}"
            self._history.record(label, moves=self._dropping(replaced), added={path: writer.path})
            return path

    def interrupt_capture(self, writer: CaptureWriter) -> None:
        """Its scans stay where they are. If they are in use, that becomes a step to undo."""
        if writer.path.parent == self.site.captures_path and writer.path.exists():
            with self.site.locked():
                label = f"capturing {writer.truth.name}"
                self._history.record(label, added={writer.path: writer.path})


def _replaced(snapshot: Snapshot, writer: CaptureWriter, redo: bool) -> list[Capture]:
    earlier = snapshot.captures_of(writer.truth)
    states = {capture.state for capture in earlier}
    # Where every whole capture is to be redone, the partial ones go too.
    replaces_all = redo or ("to-redo" in states and "finished" not in states)
    replaced = [capture for capture in earlier if replaces_all or capture.awaits_replacement]
    return replaced + _outdated_walks(snapshot, writer.truth)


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
