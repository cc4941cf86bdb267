"""Every change that a user makes to a site. The terminal and the page both call this.

What each change means is worked out in `core`. Here it is locked, checked and written.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from qaknn.core import capture_changes, floor_changes, layout_changes
from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.capture import AlongPath, Capture
from qaknn.core.capture_changes import NewTruths, keeping_zone
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.fix import Finding
from qaknn.core.history_edits import HistoryEdit
from qaknn.core.layout import Changes, Plan
from qaknn.core.layout_changes import Polygon, find, free_name, unused_name, zone_spelling
from qaknn.core.names import Floor, floor_named, listing, name_key
from qaknn.core.reading import irk_in
from qaknn.core.receivers import naming_tag
from qaknn.store.captures import capture_text, new_stem, path_in_state, safe_name, with_truth
from qaknn.store.layout_file import edited, renamed
from qaknn.store.observations import Observations
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog, dropped_path

# What moving a surveyed RP means: its coordinates were wrong, or it is to be surveyed anew.
ScanChoice = Literal["keep", "drop"]


class Editor:
    """Each call is one step, which is made whole or not at all, and which `undo` takes back."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._undo_log = UndoLog(site)

    @property
    def steps_made(self) -> int:
        """By this editor. A call that changes nothing makes none."""
        return self._undo_log.steps_made

    def last_step(self) -> str | None:
        """What `undo` would take back, such as "renaming AP1"."""
        return self._undo_log.last_label("undo")

    def next_step(self) -> str | None:
        """What `redo` would make again."""
        return self._undo_log.last_label("redo")

    def undo(self) -> str:
        with self._editing():
            return self._undo_log.take_back("undo")

    def redo(self) -> str:
        """Make the step that was last undone again. Any new step ends that."""
        with self._editing():
            return self._undo_log.take_back("redo")

    def change(self, label: str, changes: Changes) -> None:
        """Any change that needs no rule of its own, such as a setting or a new plan."""
        with self._editing():
            self._change(label, changes)

    # RPs

    def add_rp(
        self,
        x: float,
        y: float,
        floor: Floor = None,
        *,
        name: str | None = None,
        zone: str | None = None,
        test: bool = False,
    ) -> str:
        with self._editing() as snapshot:
            layout = snapshot.layout
            taken = [*layout.rps, *(capture.truth.name for capture in snapshot.strays)]
            stem = "T" if test else "RP"
            name = unused_name(name, layout.rps) if name else free_name(stem, taken)
            floor = floor_named(floor)
            if not floor_changes.is_floorless(snapshot):
                floor = layout_changes.floor_for(layout, floor)
            entry = {"x": x, "y": y, "floor": floor, "zone": zone, "test": test or None}
            self._change(f"adding {name}", {"rps": {name: entry}})
            return name

    def change_rp(
        self, name: str, fields: Mapping[str, Any], scans: ScanChoice | None = None
    ) -> None:
        """Set `x`, `y`, `floor`, `zone` or `test`. Moving a surveyed RP needs `scans`."""
        with self._editing() as snapshot:
            name = find("RP", name, snapshot.layout.rps)
            placing = floor_changes.placing(snapshot.layout, "rps", name, fields)
            changes = {**placing, **keeping_zone(snapshot, name)}
            text = edited(self.site.layout_text(), changes)
            old = truth_at(name, snapshot.layout.rps[name])
            moves = old != truth_at(name, self.site.check(text).rps[name])
            captures = snapshot.captures_by_rp[name]
            if moves and captures and scans is None:
                raise ChoiceNeeded(
                    f"{name} has been surveyed. Were its coordinates wrong, so that its scans go "
                    "with it, or is it to be surveyed anew at the new place?"
                )
            dropped = dict.fromkeys(captures if moves and scans == "drop" else [])
            self._commit(f"{'moving' if moves else 'changing'} {name}", text, dropped)

    def remove_rp(self, name: str) -> None:
        with self._editing() as snapshot:
            name = find("RP", name, snapshot.layout.rps)
            self._change(f"removing {name}", {"rps": {name: None}, **keeping_zone(snapshot, name)})

    # APs and WSTAs

    def place_ap(self, name: str | None, fields: Mapping[str, Any], redo: bool = False) -> str:
        """Set `x`, `y`, `z` or `floor`. With no name, of an unplaced AP or else a new one.

        With `redo` it has really been moved, so its readings are set aside as by `redo_ap`.
        """
        with self._editing() as snapshot:
            layout = snapshot.layout
            unplaced = [ap for ap, entry in layout.aps.items() if entry.x is None]
            taken = [*layout.aps, *layout.retired_aps, *(c.name for c in snapshot.orphans)]
            name = layout.ap_named(name) if name else next(iter(unplaced), free_name("AP", taken))
            if redo and name in layout.aps:
                fields = {**fields, **layout_changes.new_identity(layout, name)}
            self._change(f"placing {name}", floor_changes.placing(layout, "aps", name, fields))
            return name

    def accept(self, finding: Finding) -> None:
        """Bring the layout into line with what tracking has noticed, or mark what is to redo."""
        with self._editing() as snapshot:
            if finding.kind == "stale":
                # Not walks: any new one on that floor would replace the whole of a marked one.
                rps = [rp for rp in snapshot.survey.area.rps if finding.covers(rp)]
                if captures := [each for rp in rps for each in snapshot.captures_by_rp[rp.name]]:
                    self._mark_to_redo("redoing the stale places", captures)
                return
            changes = layout_changes.accepting(snapshot.layout, finding)
            self._change(f"accepting {finding.summary}", changes)

    def retire_aps(self, names: Sequence[str], added: Mapping[str, Any] = {}) -> None:
        """Stop asking for these APs and using their readings, which stay in the captures."""
        with self._editing() as snapshot:
            changes = layout_changes.retiring(snapshot, names)
            changes["aps"] |= added
            self._change(f"retiring {listing(names, 3)}", changes)

    def restore_ap(self, name: str) -> None:
        with self._editing() as snapshot:
            retired = snapshot.layout.retired_aps
            name = find("retired AP", name, retired)
            entry = retired[name].model_dump(mode="json", exclude_defaults=True)
            aps = {unused_name(name, snapshot.layout.aps): entry}
            self._change(f"restoring {name}", {"aps": aps, "retired_aps": {name: None}})

    def name_tag(self, name: str, identity: str, irk: bytes | None = None) -> str:
        """`irk` is the key of an identity that is only its mark."""
        with self._editing() as snapshot:
            changes = naming_tag(snapshot.layout, name, identity)
            (name,) = changes["wstas"]
            if name not in snapshot.layout.tags:
                unused_name(name, PushingDevices(self.site).names())
            self._change(f"naming the tag {name}", changes)
            self.site.keep_irks(irk or irk_in(identity))
            return name

    def remove_wsta(self, name: str) -> None:
        with self._editing() as snapshot:
            devices = PushingDevices(self.site)
            name = find("WSTA", name, devices.beside(snapshot.layout, all_names=True))
            if name in snapshot.layout.wstas:
                self._change(f"removing {name}", {"wstas": {name: None}})
                self.site.keep_irks()
            devices.forget(name)
            Observations(self.site).forget_offset(name)  # or the next to have the name inherits it

    def set_interval(self, name: str, interval_s: float | None) -> None:
        """Between a WSTA's fixes. With None it scans as fast as it can."""
        with self._editing() as snapshot:
            wstas = PushingDevices(self.site).beside(snapshot.layout)
            name = find("WSTA", name, wstas)
            address = None if wstas[name].tag else wstas[name].address
            entry = {"address": address, "interval_s": interval_s}
            self._change(f"setting the interval of {name}", {"wstas": {name: entry}})

    # Names

    def rename(self, kind: Literal["ap", "rp"], old: str, new: str) -> None:
        with self._editing() as snapshot:
            section = f"{kind}s"
            entries = getattr(snapshot.layout, section)
            old = find(kind.upper(), old, entries)
            new = unused_name(new, entries.keys() - {old})
            text = self.site.layout_text()
            if kind == "ap":  # until it is written down, its id follows from its name
                text = edited(text, {"aps": {old: {"id": snapshot.layout.columns[old].ap_id}}})
            text = renamed(text, section, old, new)
            self._commit(f"renaming {old}", text, rp_names={old: new} if kind == "rp" else {})

    def rename_zone(self, old: str, new: str, floor: Floor = None) -> None:
        """On that floor, or on all."""
        with self._editing() as snapshot:
            old = find("zone", old, snapshot.layout.zone_names())
            if name_key(new) != name_key(old):
                new = zone_spelling(snapshot.layout, new)
            changes = dict(layout_changes.renaming_zone(snapshot.layout, old, new, floor))
            text = self.site.layout_text()
            if changes["zones"].get(old, {}) is None and new not in snapshot.layout.zones:
                text = renamed(text, "zones", old, new)
                del changes["zones"]
            text = edited(text, changes)
            history = HistoryEdit(
                zones=(old, new),
                on_floor=floor_named(floor) if old in self.site.check(text).zone_names() else None,
                is_merge=new in snapshot.layout.zone_names(),
            )
            self._commit(f"renaming {old}", text, zone_names={old: new}, history=history)

    def rename_floor(self, old: Floor, new: Floor) -> None:
        with self._editing() as snapshot:
            changes, truths = floor_changes.renaming_floor(snapshot, old, new)
            history = HistoryEdit(floors=(floor_named(old), floor_named(new)))
            self._change(f"renaming floor {old}", changes, truths, history)

    # Zones, floors, the room and plans

    def add_zone(
        self, name: str | None, polygon: Polygon | None = None, floor: Floor = None
    ) -> str:
        """With no polygon it is only a name. A zone that is only a name takes the polygon."""
        with self._editing() as snapshot:
            if polygon:
                floor_changes.check_floor(snapshot, "zone", floor_named(floor))
            layout = snapshot.layout
            name = zone_spelling(layout, name or free_name("zone ", layout.zone_names()))
            self._change(f"adding {name}", layout_changes.adding_zone(layout, name, polygon, floor))
            return name

    def reshape_zone(self, name: str, polygon: Polygon, floor: Floor = None) -> None:
        with self._editing() as snapshot:
            changes = layout_changes.reshaping_zone(snapshot.layout, name, polygon, floor)
            self._change(f"reshaping {name}", changes)

    def remove_zone(self, name: str, floor: Floor = None) -> None:
        with self._editing() as snapshot:
            changes = layout_changes.renaming_zone(snapshot.layout, name, None, floor)
            self._change(f"removing {name}", changes)

    def add_floor(self, floor: Floor) -> None:
        with self._editing() as snapshot:
            changes, truths = floor_changes.adding_floor(snapshot, floor)
            history = None
            if not layout_changes.is_on_floors(snapshot.layout):
                history = HistoryEdit(floors=(None, changes["room"]["floors"][0]))
            self._change(f"adding floor {floor}", changes, truths, history)

    def remove_floor(self, floor: Floor) -> None:
        """With its RPs, walks, zones and plan. Its APs lose their positions, and stay in use."""
        with self._editing() as snapshot:
            self._change(f"removing floor {floor}", *floor_changes.removing_floor(snapshot, floor))

    def resize_room(self, width_m: float, depth_m: float) -> None:
        self.change("resizing the room", {"room": {"width_m": width_m, "depth_m": depth_m}})

    def move_plan(self, name: str, plan: Plan, carry: bool | None = None) -> None:
        """Shift or rescale a plan. `carry` takes along what is on it, scans included."""
        with self._editing() as snapshot:
            name = find("plan", name, snapshot.layout.plans)
            changes, truths = floor_changes.moving_plan(snapshot, name, plan, carry)
            old = snapshot.layout.plans[name]
            on_floor = old.floor if len(snapshot.layout.floors()) > 1 else None
            history = HistoryEdit.carrying(old, plan, on_floor) if carry else None
            self._change("moving the plan", changes, truths, history)

    # Captures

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
            self._undo_log.record(label, text, added=added)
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

    def settle_strays(self, scans: ScanChoice) -> None:
        """Keep the captures that have lost their RP or zone, or drop them and unreadable files."""
        with self._editing() as snapshot:
            if scans == "drop":
                paths = [capture.path for capture in snapshot.strays] + snapshot.unreadable
                self._undo_log.record("dropping stray scans", moves=self._dropping(paths))
            else:
                self._change("keeping stray scans", *capture_changes.keeping_strays(snapshot))

    def redo_all(self) -> None:
        """Mark every capture to be replaced. Each is used until its place is surveyed again."""
        with self._editing() as snapshot:
            self._mark_to_redo("redoing the survey", snapshot.captures_in_use)

    def redo_round(self) -> None:
        """The same for the latest round alone."""
        with self._editing() as snapshot:
            self._mark_to_redo("redoing the last round", capture_changes.last_round(snapshot))

    def redo_zone(self, zone: str, floor: Floor = None) -> None:
        """The same for a zone's RPs and its own captures. Walks that cross it stay."""
        with self._editing() as snapshot:
            zone = find("zone", zone, snapshot.layout.zone_names())
            self._mark_to_redo(f"redoing {zone}", capture_changes.in_zone(snapshot, zone, floor))

    def redo_ap(self, name: str) -> None:
        """Set one AP's readings aside, as after it was moved. Its RPs need a capture again."""
        with self._editing() as snapshot:
            name = find("AP", name, snapshot.layout.aps)
            entry = layout_changes.new_identity(snapshot.layout, name)
            self._change(f"redoing {name}", {"aps": {name: entry}})

    # Making a step

    @contextmanager
    def _editing(self) -> Iterator[Snapshot]:
        with self.site.locked():
            self.site.upgrade()
            yield self.site.snapshot()

    def _change(
        self,
        label: str,
        changes: Changes,
        truths: NewTruths | None = None,
        history: HistoryEdit | None = None,
    ) -> None:
        self._commit(label, edited(self.site.layout_text(), changes), truths, history=history)

    def _commit(
        self,
        label: str,
        text: str,
        truths: NewTruths | None = None,
        rp_names: Mapping[str, str] = {},
        zone_names: Mapping[str, str] = {},
        history: HistoryEdit | None = None,
    ) -> None:
        """Write this as site.toml. Captures that are not in `truths` follow their RP or zone."""
        snapshot = self.site.snapshot()
        layout = self.site.check(text)
        truths = {
            **capture_changes.following_rps(snapshot, layout, rp_names),
            **capture_changes.following_zones(snapshot, layout, zone_names),
            **(truths or {}),
        }
        after = [truths.get(capture, capture.truth) for capture in snapshot.captures]
        walked = [truth.floor for truth in after if isinstance(truth, AlongPath)]
        floor_changes.refuse_mixing(snapshot, layout, walked)
        text = edited(text, floor_changes.listing_floors(layout, walked))
        leaving = [capture.path for capture, truth in truths.items() if not truth]
        corrected = {c.path: with_truth(c.path, truth) for c, truth in truths.items() if truth}
        moves = self._dropping(leaving)
        self._undo_log.record(label, text, moves=moves, corrected=corrected, history=history)

    def _drop(self, label: str, captures: Sequence[Capture]) -> None:
        self._change(label, {}, dict.fromkeys(captures))

    def _dropping(self, paths: Iterable[Path]) -> list[tuple[Path, Path]]:
        return [(path, dropped_path(self.site, path)) for path in paths]

    def _mark_to_redo(self, label: str, captures: Sequence[Capture]) -> None:
        if not captures:
            raise SiteError("Nothing has been surveyed there, so there is nothing to redo.")
        paths = [capture.path for capture in captures if capture.state == "finished"]
        self._undo_log.record(label, moves=[(p, path_in_state(p, "to-redo")) for p in paths])
