"""Changes to a site's captures: taking them, dropping them and marking them to be redone."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from qaknn.core import floor_changes, layout_changes
from qaknn.core.assembly import Contents, truth_at
from qaknn.core.capture import AlongPath, AtRp, Capture, InZone, Truth
from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes
from qaknn.core.layout_changes import find, free_name
from qaknn.core.names import Floor, floor_named, name_key
from qaknn.core.zones import Zones
from qaknn.store.captures import (
    CaptureWriter,
    capture_text,
    new_stem,
    path_in_state,
    safe_name,
    with_truth,
)
from qaknn.store.layout_file import edited
from qaknn.store.steps import Steps

# What moving a surveyed RP means: its coordinates were wrong, or it is to be surveyed anew.
ScanChoice = Literal["keep", "drop"]


class CaptureEdits(Steps):
    """The part of `Editor` that deals with captures."""

    def begin_capture(self, rp: str, wsta: str, redo: bool = False) -> CaptureWriter:
        """A replacement is written in dropped/, so the capture in use stays until it is whole."""
        with self._editing() as contents:
            layout = contents.layout
            rp = find("RP", rp, layout.rps)
            return self._writer(truth_at(rp, layout.rps[rp]), wsta, redo)

    def begin_zone_capture(self, zone: str, wsta: str, redo: bool = False) -> CaptureWriter:
        with self._editing() as contents:
            return self._writer(
                InZone(find("zone", zone, contents.layout.zone_names())), wsta, redo
            )

    def begin_walk(self, floor: Floor, wsta: str) -> CaptureWriter:
        with self._editing() as contents:
            floor = floor_changes.walk_floor(contents, floor)
            self.site.edit(floor_changes.listing_floors(contents.layout, [floor]))
            path = AlongPath(free_name("walk ", contents.captures_by_walk), np.empty((0, 2)), floor)
            return self._writer(path, wsta, redo=False)

    def _writer(self, truth: Truth, wsta: str, redo: bool) -> CaptureWriter:
        contents = self.site.contents()
        layout = contents.layout
        columns = [c for c in layout.columns.values() if c.bssid or not layout.bssids]
        self.site.edit(layout_changes.writing_ids(layout, (c.name for c in columns)))
        replaces = any(redo or each.state == "to-redo" for each in contents.captures_of(truth))
        folder = self.site.dropped_path if replaces else self.site.captures_path
        return CaptureWriter(folder, truth, wsta, columns)

    def finish_capture(self, writer: CaptureWriter, redo: bool = False) -> Path:
        """Put it in use, in place of all earlier captures if `redo`, or of those marked for it."""
        with self._editing() as contents:
            writer.seal()
            path = path_in_state(self.site.captures_path / writer.path.name, "finished")
            replaced = [c.path for c in _replaced(contents, writer, redo) if c.path != writer.path]
            label = f"capturing {writer.truth.name}"
            self._history.record(label, moves=self._dropping(replaced), added={path: writer.path})
            return path

    def interrupt_capture(self, writer: CaptureWriter) -> None:
        """Its scans stay where they are. If they are in use, that becomes a step to undo."""
        if writer.path.parent == self.site.captures_path and writer.path.exists():
            with self.site.locked():
                label = f"capturing {writer.truth.name}"
                self._history.record(label, added={writer.path: writer.path})

    def add_captures(self, label: str, changes: Changes, captures: Sequence[Capture]) -> list[Path]:
        """Whole captures from elsewhere, together with the APs, RPs and zones that they need."""
        with self._editing() as contents:
            text = edited(self.site.layout_text(), changes)
            walked = floor_changes.walked_floors(contents)
            floor_changes.refuse_mixing(contents, self.site.check(text), walked)
            folder = self.site.captures_path / new_stem("import")
            added: dict[Path, str | Path] = {
                folder / f"{number:05}-{safe_name(capture.truth.name)}.csv": capture_text(capture)
                for number, capture in enumerate(captures, 1)
            }
            self._history.record(label, text, added=added)
        return list(added)

    def drop_captures(self, rp: str) -> None:
        with self._editing() as contents:
            rp = find("RP", rp, contents.layout.rps)
            self._drop(f"dropping the scans of {rp}", contents.captures_by_rp[rp])

    def drop_zone_captures(self, zone: str) -> None:
        """Those that were taken in the zone by its name. Its RPs keep theirs."""
        with self._editing() as contents:
            zone = find("zone", zone, contents.captures_by_zone)
            self._drop(f"dropping the scans in {zone}", contents.captures_by_zone[zone])

    def drop_walk(self, name: str) -> None:
        with self._editing() as contents:
            name = find("walk", name, contents.captures_by_walk)
            self._drop(f"dropping {name}", contents.captures_by_walk[name])

    def _drop(self, label: str, captures: Sequence[Capture]) -> None:
        self._change(label, {}, dict.fromkeys(captures))

    def settle_strays(self, scans: ScanChoice) -> None:
        """Give captures that lost their RP to its namesake, and put lost zones back by name.

        Or else drop them all, and unreadable files too.
        """
        with self._editing() as contents:
            if scans == "drop":
                paths = [capture.path for capture in contents.strays] + contents.unreadable
                self._history.record("dropping stray scans", moves=self._dropping(paths))
                return
            layout = contents.layout
            corrected = {
                capture.path: with_truth(capture.path, truth_at(name, layout.rps[name]))
                for capture in contents.strays
                if isinstance(capture.truth, AtRp)
                and (name := layout.rp_spellings.get(name_key(capture.truth.name)))
            }
            truths = (capture.truth for capture in contents.strays)
            lost = {name_key(each.name): each.name for each in truths if isinstance(each, InZone)}
            text = edited(self.site.layout_text(), {"zones": {zone: {} for zone in lost.values()}})
            self.site.check(text)
            self._history.record("keeping stray scans", text, corrected=corrected)

    def redo_all(self) -> None:
        """Mark every capture to be replaced. Each is used until its place is surveyed again."""
        with self._editing() as contents:
            kinds = contents.captures_by_rp, contents.captures_by_zone, contents.captures_by_walk
            self._mark("redoing the survey", (group for kind in kinds for group in kind.values()))

    def redo_round(self) -> None:
        """The same for the latest round alone."""
        with self._editing() as contents:
            rounds = [
                [capture for capture in captures if capture.state != "partial"]
                for captures in contents.captures_by_rp.values()
            ]
            most = max(map(len, rounds), default=0)
            self._mark("redoing the last round", (r[-1:] for r in rounds if len(r) == most))

    def redo_zone(self, zone: str, floor: Floor = None) -> None:
        """The same for a zone's RPs and its own captures. Walks that cross it stay."""
        with self._editing() as contents:
            layout = contents.layout
            zone = find("zone", zone, layout.zone_names())
            zones = Zones(layout)
            within = [
                contents.captures_by_rp[name]
                for name, rp in layout.rps.items()
                if floor_named(floor) in (None, rp.floor) and zones.at(rp.x, rp.y, rp.floor) == zone
            ]
            floors = {entry.floor for entry in layout.zones.get(zone, [])}
            if floor_named(floor) is None or floors <= {None, floor_named(floor)}:
                within.append(contents.captures_by_zone[zone])
            self._mark(f"redoing {zone}", within)

    def redo_ap(self, name: str) -> None:
        """Set one AP's readings aside, as after it was moved. Its RPs need a capture again."""
        with self._editing() as contents:
            layout = contents.layout
            name = find("AP", name, layout.aps)
            entry = layout_changes.new_identity(layout, name)
            self._change(f"redoing {name}", {"aps": {name: entry}})

    def _mark(self, label: str, groups: Iterable[Sequence[Capture]]) -> None:
        captures = [capture for group in groups for capture in group]
        if not captures:
            raise SiteError("Nothing has been surveyed there, so there is nothing to redo.")
        paths = [capture.path for capture in captures if capture.state == "finished"]
        self._history.record(label, moves=[(p, path_in_state(p, "to-redo")) for p in paths])


def _replaced(contents: Contents, writer: CaptureWriter, redo: bool) -> list[Capture]:
    earlier = contents.captures_of(writer.truth)
    states = {capture.state for capture in earlier}
    # Where every whole capture is to be redone, the partial ones go too.
    replaces_all = redo or ("to-redo" in states and "finished" not in states)
    replaced = [capture for capture in earlier if replaces_all or capture.awaits_replacement]
    return replaced + _outdated_walks(contents, writer.truth)


def _outdated_walks(contents: Contents, truth: Truth) -> list[Capture]:
    """Walks that are to be redone give way to a new one on their floor, or to all of its RPs."""
    if isinstance(truth, InZone):
        return []
    walks = [
        capture for capture, path in floor_changes.walks(contents) if path.floor == truth.floor
    ]
    marked = [at for at, capture in enumerate(walks) if capture.state == "to-redo"]
    if marked and isinstance(truth, AtRp):
        pending = (contents.layout.rps[rp] for rp in contents.pending_rps() if rp != truth.name)
        if any(rp.floor == truth.floor and not rp.test for rp in pending):
            return []
    # An interrupted walk cannot be marked, so it goes if it is older than one that is.
    return [
        capture for capture in walks[: max(marked, default=-1) + 1] if capture.state != "finished"
    ]
