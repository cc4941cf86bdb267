"""Every change that a user makes to a site. The terminal and the page both call this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from qaknn.core import floor_changes, layout_changes
from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.fix import Finding
from qaknn.core.layout import Changes, Plan
from qaknn.core.layout_changes import Polygon, find, free_name
from qaknn.core.names import Floor, floor_named, listing, name_key
from qaknn.store.capture_edits import CaptureEdits, ScanChoice
from qaknn.store.layout_file import edited, renamed
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.steps import Fates


class Editor(CaptureEdits):
    """Each call is one step, which is made whole or not at all, and which `undo` takes back."""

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
            name = _unused(name, layout.rps) if name else free_name("T" if test else "RP", taken)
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
            changes = {"rps": {name: fields}, **_keeping_zone(snapshot, name)}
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
            self._change(f"{'moving' if moves else 'changing'} {name}", changes, dropped)

    def remove_rp(self, name: str) -> None:
        with self._editing() as snapshot:
            name = find("RP", name, snapshot.layout.rps)
            self._change(f"removing {name}", {"rps": {name: None}, **_keeping_zone(snapshot, name)})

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
            self._change(f"placing {name}", {"aps": {name: fields}})
            return name

    def accept(self, finding: Finding) -> None:
        """Bring the layout into line with what tracking has noticed. No capture is touched."""
        self._apply(f"accepting {finding.summary}", layout_changes.accepting, finding)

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
            aps = {_unused(name, snapshot.layout.aps): entry}
            self._change(f"restoring {name}", {"aps": aps, "retired_aps": {name: None}})

    def remove_wsta(self, name: str) -> None:
        with self._editing() as snapshot:
            devices = PushingDevices(self.site)
            name = find("WSTA", name, devices.beside(snapshot.layout, all_names=True))
            if name in snapshot.layout.wstas:
                self._change(f"removing {name}", {"wstas": {name: None}})
            devices.forget(name)

    def set_interval(self, name: str, interval_s: float | None) -> None:
        """Between a WSTA's fixes. With None it scans as fast as it can."""
        with self._editing() as snapshot:
            wstas = PushingDevices(self.site).beside(snapshot.layout)
            name = find("WSTA", name, wstas)
            entry = {"address": wstas[name].address, "interval_s": interval_s}
            self._change(f"setting the interval of {name}", {"wstas": {name: entry}})

    # Names

    def rename(self, kind: Literal["ap", "rp"], old: str, new: str) -> None:
        with self._editing() as snapshot:
            section = f"{kind}s"
            entries = getattr(snapshot.layout, section)
            old = find(kind.upper(), old, entries)
            new = _unused(new, entries.keys() - {old})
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
                new = layout_changes.zone_spelling(snapshot.layout, new)
            changes = layout_changes.renaming_zone(snapshot.layout, old, new, floor)
            text = edited(self.site.layout_text(), changes)
            self._commit(f"renaming {old}", text, zone_names={old: new})

    def rename_floor(self, old: Floor, new: Floor) -> None:
        with self._editing() as snapshot:
            changes = floor_changes.renaming_floor(snapshot.layout, old, new)
            walks = _refloored_walks(snapshot, floor_named(old), floor_named(new))
            self._change(f"renaming floor {old}", changes, walks)

    # Zones, floors, the room and plans

    def add_zone(
        self, name: str | None, polygon: Polygon | None = None, floor: Floor = None
    ) -> str:
        """With no polygon it is only a name. A zone that is only a name takes the polygon."""
        with self._editing() as snapshot:
            layout = snapshot.layout
            name = layout_changes.zone_spelling(
                layout, name or free_name("zone ", layout.zone_names())
            )
            self._apply(f"adding {name}", layout_changes.adding_zone, name, polygon, floor)
            return name

    def reshape_zone(self, name: str, polygon: Polygon, floor: Floor = None) -> None:
        self._apply(f"reshaping {name}", layout_changes.reshaping_zone, name, polygon, floor)

    def remove_zone(self, name: str, floor: Floor = None) -> None:
        self._apply(f"removing {name}", layout_changes.removing_zone, name, floor)

    def add_floor(self, floor: Floor) -> None:
        with self._editing() as snapshot:
            changes = floor_changes.adding_floor(snapshot.layout, floor)
            walks = _refloored_walks(
                snapshot, None, floor_changes.first_floor(snapshot.layout, floor)
            )
            self._change(f"adding floor {floor}", changes, walks)

    def remove_floor(self, floor: Floor) -> None:
        """With its RPs, walks, zones and plan. Its APs lose their positions, and stay in use."""
        with self._editing() as snapshot:
            changes = floor_changes.removing_floor(snapshot.layout, floor)
            gone = floor_named(floor)
            walks = [
                capture for capture, path in floor_changes.walks(snapshot) if path.floor == gone
            ]
            self._change(f"removing floor {floor}", changes, dict.fromkeys(walks))

    def resize_room(self, width_m: float, depth_m: float) -> None:
        self.change("resizing the room", {"room": {"width_m": width_m, "depth_m": depth_m}})

    def move_plan(self, name: str, plan: Plan, carry: bool | None = None) -> None:
        """Shift or rescale a plan. `carry` takes along what is on it, scans included."""
        with self._editing() as snapshot:
            name = find("plan", name, snapshot.layout.plans)
            changes, paths = floor_changes.moving_plan(snapshot, name, plan, carry)
            self._change("moving the plan", changes, paths)


def _refloored_walks(snapshot: Snapshot, old: Floor, new: Floor) -> Fates:
    walks = floor_changes.walks(snapshot)
    return {capture: replace(path, floor=new) for capture, path in walks if path.floor == old}


def _keeping_zone(snapshot: Snapshot, rp: str) -> Changes:
    """A zone with captures must outlive the RPs whose label is all that names it."""
    zone = snapshot.layout.rps[rp].zone
    if zone and zone not in snapshot.layout.zones and snapshot.captures_by_zone[zone]:
        return {"zones": {zone: {}}}
    return {}


def _unused(name: str, taken: Iterable[str]) -> str:
    name = " ".join(name.split())
    if name_key(name) in map(name_key, taken):
        raise SiteError(f"The name {name} is in use. Choose another.")
    return name
