"""Changes to a site's captures: taking them, dropping them and marking them to be redone."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from qaknn.core import floor_changes, layout_changes
from qaknn.core.assembly import truth_at
from qaknn.core.capture import AtRp, Capture, InZone
from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes
from qaknn.core.layout_changes import find
from qaknn.core.names import Floor, floor_named, name_key
from qaknn.core.zones import Zones
from qaknn.store.captures import (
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

    def add_captures(self, label: str, changes: Changes, captures: Sequence[Capture]) -> list[Path]:
        """Whole captures from elsewhere, together with the APs, RPs and zones that they need."""
        with self._editing() as snapshot:
            text = edited(self.site.layout_text(), changes)
            walked = floor_changes.walked_floors(snapshot)
            floor_changes.refuse_mixing(snapshot, self.site.check(text), walked)
            folder = self.site.captures_path / new_stem("import")
            added: dict[Path, str | Path] = {
                folder / f"{number:05}-{safe_name(capture.truth.name)}.csv": capture_text(capture)
                for number, capture in enumerate(captures, 1)
            }
            self._history.record(label, text, added=added)
        return list(added)

    def drop_captures(self, rp: str) -> None:
        with self._editing() as snapshot:
            rp = find("RP", rp, snapshot.layout.rps)
            self._drop(f"dropping the scans of {rp}", snapshot.captures_by_rp[rp])

    def drop_zone_captures(self, zone: str) -> None:
        """Those that were taken in the zone by its name. Its RPs keep theirs."""
        with self._editing() as snapshot:
            zone = find("zone", zone, snapshot.captures_by_zone)
            self._drop(f"dropping the scans in {zone}", snapshot.captures_by_zone[zone])

    def drop_walk(self, name: str) -> None:
        with self._editing() as snapshot:
            name = find("walk", name, snapshot.captures_by_walk)
            self._drop(f"dropping {name}", snapshot.captures_by_walk[name])

    def _drop(self, label: str, captures: Sequence[Capture]) -> None:
        self._change(label, {}, dict.fromkeys(captures))

    def settle_strays(self, scans: ScanChoice) -> None:
        """Give captures that lost their RP to its namesake, and put lost zones back by name.

        Or else drop them all, and unreadable files too.
        """
        with self._editing() as snapshot:
            if scans == "drop":
                paths = [capture.path for capture in snapshot.strays] + snapshot.unreadable
                self._history.record("dropping stray scans", moves=self._dropping(paths))
                return
            layout = snapshot.layout
            corrected = {
                capture.path: with_truth(capture.path, truth_at(name, layout.rps[name]))
                for capture in snapshot.strays
                if isinstance(capture.truth, AtRp)
                and (name := layout.rp_spellings.get(name_key(capture.truth.name)))
            }
            truths = (capture.truth for capture in snapshot.strays)
            lost = {name_key(each.name): each.name for each in truths if isinstance(each, InZone)}
            text = edited(self.site.layout_text(), {"zones": {zone: {} for zone in lost.values()}})
            self.site.check(text)
            self._history.record("keeping stray scans", text, corrected=corrected)

    def redo_all(self) -> None:
        """Mark every capture to be replaced. Each is used until its place is surveyed again."""
        with self._editing() as snapshot:
            kinds = snapshot.captures_by_rp, snapshot.captures_by_zone, snapshot.captures_by_walk
            self._mark("redoing the survey", (group for kind in kinds for group in kind.values()))

    def redo_round(self) -> None:
        """The same for the latest round alone."""
        with self._editing() as snapshot:
            rounds = [
                [capture for capture in captures if capture.state != "partial"]
                for captures in snapshot.captures_by_rp.values()
            ]
            most = max(map(len, rounds), default=0)
            self._mark("redoing the last round", (r[-1:] for r in rounds if len(r) == most))

    def redo_zone(self, zone: str, floor: Floor = None) -> None:
        """The same for a zone's RPs and its own captures. Walks that cross it stay."""
        with self._editing() as snapshot:
            layout = snapshot.layout
            zone = find("zone", zone, layout.zone_names())
            zones = Zones(layout)
            within = [
                snapshot.captures_by_rp[name]
                for name, rp in layout.rps.items()
                if floor_named(floor) in (None, rp.floor) and zones.at(rp.x, rp.y, rp.floor) == zone
            ]
            floors = {entry.floor for entry in layout.zones.get(zone, [])}
            if floor_named(floor) is None or floors <= {None, floor_named(floor)}:
                within.append(snapshot.captures_by_zone[zone])
            self._mark(f"redoing {zone}", within)

    def redo_ap(self, name: str) -> None:
        """Set one AP's readings aside, as after it was moved. Its RPs need a capture again."""
        with self._editing() as snapshot:
            layout = snapshot.layout
            name = find("AP", name, layout.aps)
            entry = layout_changes.new_identity(layout, name)
            self._change(f"redoing {name}", {"aps": {name: entry}})

    def _mark(self, label: str, groups: Iterable[Sequence[Capture]]) -> None:
        captures = [capture for group in groups for capture in group]
        if not captures:
            raise SiteError("Nothing has been surveyed there, so there is nothing to redo.")
        paths = [capture.path for capture in captures if capture.state == "finished"]
        self._history.record(label, moves=[(p, path_in_state(p, "to-redo")) for p in paths])
