"""Every change that a user makes to a site. The terminal and the page both call this."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from qaknn.core import layout_changes
from qaknn.core.assembly import Contents, truth_at
from qaknn.core.capture import AlongPath, Capture, InZone, Truth
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.fix import Finding
from qaknn.core.layout import Changes, Plan
from qaknn.core.layout_changes import Polygon, find
from qaknn.core.names import Floor, floor_named, listing, name_key
from qaknn.core.zones import Zones
from qaknn.store.captures import (
    CaptureWriter,
    capture_text,
    new_stem,
    path_in_state,
    safe_name,
    with_truth,
)
from qaknn.store.history import History, dropped_path
from qaknn.store.layout_file import edited, renamed
from qaknn.store.site import Site

# What moving a surveyed RP means: its coordinates were wrong, or it is to be surveyed anew.
ScanChoice = Literal["keep", "drop"]


class Editor:
    """Each call is one step, which is made whole or not at all, and which `undo` takes back."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._history = History(site)

    @property
    def steps_made(self) -> int:
        """By this editor. A call that changes nothing makes none."""
        return self._history.steps_made

    def last_step(self) -> str | None:
        """What `undo` would take back, such as "renaming AP1"."""
        return self._history.last_label()

    def undo(self) -> str:
        with self._editing():
            return self._history.undo()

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
        with self._editing() as contents:
            layout = contents.layout
            taken = [*layout.rps, *(capture.truth.name for capture in contents.strays)]
            name = _unused(name, layout.rps) if name else _free("T" if test else "RP", taken)
            floor = layout_changes.floor_for(layout, floor)
            entry = {"x": x, "y": y, "floor": floor, "zone": zone, "test": test or None}
            self._change(f"adding {name}", {"rps": {name: entry}})
            return name

    def change_rp(
        self, name: str, fields: Mapping[str, Any], scans: ScanChoice | None = None
    ) -> None:
        """Set `x`, `y`, `floor`, `zone` or `test`. Moving a surveyed RP needs `scans`."""
        with self._editing() as contents:
            name = find("RP", name, contents.layout.rps)
            changes = {"rps": {name: fields}}
            text = edited(self.site.layout_text(), changes)
            old = truth_at(name, contents.layout.rps[name])
            moves = old != truth_at(name, self.site.check(text).rps[name])
            captures = contents.captures_by_rp[name]
            if moves and captures and scans is None:
                raise ChoiceNeeded(
                    f"{name} has been surveyed. Were its coordinates wrong, so that its scans go "
                    "with it, or is it to be surveyed anew at the new place?"
                )
            dropped = captures if moves and scans == "drop" else []
            self._change(f"{'moving' if moves else 'changing'} {name}", changes, dropped)

    def remove_rp(self, name: str) -> None:
        with self._editing() as contents:
            name = find("RP", name, contents.layout.rps)
            self._change(f"removing {name}", {"rps": {name: None}})

    # APs and WSTAs

    def place_ap(self, name: str | None, fields: Mapping[str, Any], redo: bool = False) -> str:
        """Set `x`, `y`, `z` or `floor`. With no name, of an unplaced AP or else a new one.

        With `redo` it has really been moved, so its readings are set aside as by `redo_ap`.
        """
        with self._editing() as contents:
            layout = contents.layout
            unplaced = [ap for ap, entry in layout.aps.items() if entry.x is None]
            taken = [*layout.aps, *layout.retired_aps, *(c.name for c in contents.orphans)]
            name = layout.ap_named(name) if name else next(iter(unplaced), _free("AP", taken))
            if redo and name in layout.aps:
                fields = {**fields, **layout_changes.new_identity(layout, name)}
            self._change(f"placing {name}", {"aps": {name: fields}})
            return name

    def accept(self, finding: Finding) -> None:
        """Bring the layout into line with what tracking has noticed. No capture is touched."""
        self._apply(f"accepting {finding.summary}", layout_changes.accepting, finding)

    def retire_aps(self, names: Sequence[str], added: Mapping[str, Any] = {}) -> None:
        """Stop asking for these APs and using their readings, which stay in the captures."""
        with self._editing() as contents:
            changes = layout_changes.retiring(contents, names)
            changes["aps"] |= added
            self._change(f"retiring {listing(names, 3)}", changes)

    def restore_ap(self, name: str) -> None:
        with self._editing() as contents:
            retired = contents.layout.retired_aps
            name = find("retired AP", name, retired)
            entry = retired[name].model_dump(mode="json", exclude_defaults=True)
            aps = {_unused(name, contents.layout.aps): entry}
            self._change(f"restoring {name}", {"aps": aps, "retired_aps": {name: None}})

    def remove_wsta(self, name: str) -> None:
        with self._editing() as contents:
            name = find("WSTA", name, contents.layout.wstas)
            self._change(f"removing {name}", {"wstas": {name: None}})

    # Names

    def rename(self, kind: Literal["ap", "rp"], old: str, new: str) -> None:
        with self._editing() as contents:
            section = f"{kind}s"
            entries = getattr(contents.layout, section)
            old = find(kind.upper(), old, entries)
            new = _unused(new, entries.keys() - {old})
            text = self.site.layout_text()
            if kind == "ap":  # until it is written down, its id follows from its name
                text = edited(text, {"aps": {old: {"id": contents.layout.columns[old].ap_id}}})
            text = renamed(text, section, old, new)
            self._commit(f"renaming {old}", text, new_names={old: new} if kind == "rp" else {})

    def rename_zone(self, old: str, new: str, floor: Floor = None) -> None:
        """On that floor, or on all."""
        self._apply(f"renaming {old}", layout_changes.renaming_zone, old, new, floor)

    def rename_floor(self, old: Floor, new: Floor) -> None:
        self._apply(f"renaming floor {old}", layout_changes.renaming_floor, old, new)

    # Zones, floors, the room and plans

    def add_zone(
        self, name: str | None, polygon: Polygon | None = None, floor: Floor = None
    ) -> str:
        """With no polygon it is only a name. A zone that is only a name takes the polygon."""
        with self._editing() as contents:
            layout = contents.layout
            name = layout_changes.zone_spelling(layout, name or _free("zone ", layout.zone_names()))
            self._apply(f"adding {name}", layout_changes.adding_zone, name, polygon, floor)
            return name

    def reshape_zone(self, name: str, polygon: Polygon, floor: Floor = None) -> None:
        self._apply(f"reshaping {name}", layout_changes.reshaping_zone, name, polygon, floor)

    def remove_zone(self, name: str, floor: Floor = None) -> None:
        self._apply(f"removing {name}", layout_changes.removing_zone, name, floor)

    def add_floor(self, floor: Floor) -> None:
        self._apply(f"adding floor {floor}", layout_changes.adding_floor, floor)

    def remove_floor(self, floor: Floor) -> None:
        """With its RPs, zones and plan. Its APs lose their positions, and stay in use."""
        self._apply(f"removing floor {floor}", layout_changes.removing_floor, floor)

    def resize_room(self, width_m: float, depth_m: float) -> None:
        self.change("resizing the room", {"room": {"width_m": width_m, "depth_m": depth_m}})

    def move_plan(self, name: str, plan: Plan, carry: bool | None = None) -> None:
        """Shift or rescale a plan. `carry` takes along what is on it, and the RPs' scans."""
        self._apply("moving the plan", layout_changes.moving_plan, name, plan, carry)

    def change(self, label: str, changes: Changes) -> None:
        """Any change that needs no rule of its own, such as a setting or a new plan."""
        with self._editing():
            self._change(label, changes)

    # Captures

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
            floor = layout_changes.floor_for(contents.layout, floor)
            path = AlongPath(_free("walk ", contents.captures_by_walk), np.empty((0, 2)), floor)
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
            earlier = contents.captures_of(writer.truth)
            states = {capture.state for capture in earlier}
            # Where every whole capture is to be redone, the partial ones go too.
            replaces_all = redo or ("to-redo" in states and "finished" not in states)
            replaced = [
                capture.path
                for capture in earlier
                if capture.path != writer.path and (replaces_all or capture.awaits_replacement)
            ]
            label = f"capturing {writer.truth.name}"
            self._history.record(label, moves=self._dropping(replaced), added={path: writer.path})
            return path

    def interrupt_capture(self, writer: CaptureWriter) -> None:
        """Its scans stay where they are. If they are in use, that becomes a step to undo."""
        if writer.path.parent == self.site.captures_path and writer.path.exists():
            with self.site.locked():
                label = f"capturing {writer.truth.name}"
                self._history.record(label, added={writer.path: writer.path})

    def add_captures(self, label: str, changes: Changes, captures: Sequence[Capture]) -> None:
        """Whole captures from elsewhere, together with the APs and RPs that they need."""
        with self._editing():
            text = edited(self.site.layout_text(), changes)
            self.site.check(text)
            folder = self.site.captures_path / new_stem("import")
            added: dict[Path, str | Path] = {
                folder / f"{number:05}-{safe_name(capture.truth.name)}.csv": capture_text(capture)
                for number, capture in enumerate(captures, 1)
            }
            self._history.record(label, text, added=added)

    def drop_captures(self, rp: str) -> None:
        with self._editing() as contents:
            rp = find("RP", rp, contents.layout.rps)
            self._change(f"dropping the scans of {rp}", {}, contents.captures_by_rp[rp])

    def settle_strays(self, scans: ScanChoice) -> None:
        """Give captures that lost their RP to its namesake, or drop them and unreadable files."""
        with self._editing() as contents:
            if scans == "drop":
                readable = {capture.path for capture in contents.captures}
                paths = [capture.path for capture in contents.strays]
                paths += [path for path in contents.damage if path not in readable]
                self._history.record("dropping stray scans", moves=self._dropping(paths))
                return
            layout = contents.layout
            corrected = {
                capture.path: with_truth(capture.path, truth_at(name, layout.rps[name]))
                for capture in contents.strays
                if (name := layout.rp_spellings.get(name_key(capture.truth.name)))
            }
            self._history.record("keeping stray scans", corrected=corrected)

    def redo_all(self) -> None:
        """Mark every capture to be replaced. Each stays in use until its RP is surveyed again."""
        with self._editing() as contents:
            self._mark("redoing the survey", contents.captures_by_rp.values())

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
        with self._editing() as contents:
            layout = contents.layout
            zone = find("zone", zone, layout.zone_names())
            zones = Zones(layout)
            within = [
                contents.captures_by_rp[name]
                for name, rp in layout.rps.items()
                if floor_named(floor) in (None, rp.floor) and zones.at(rp.x, rp.y, rp.floor) == zone
            ]
            self._mark(f"redoing {zone}", within)

    def redo_ap(self, name: str) -> None:
        """Set one AP's readings aside, as after it was moved. Its RPs need a capture again."""
        with self._editing() as contents:
            layout = contents.layout
            name = find("AP", name, layout.aps)
            entry = layout_changes.new_identity(layout, name)
            self._change(f"redoing {name}", {"aps": {name: entry}})

    # How each step is made

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        with self.site.locked():
            self.site.upgrade()
            yield self.site.contents()

    def _apply(self, label: str, rule: Callable[..., Changes], *arguments: Any) -> None:
        with self._editing() as contents:
            self._change(label, rule(contents.layout, *arguments))

    def _change(self, label: str, changes: Changes, dropped: Sequence[Capture] = ()) -> None:
        self._commit(label, edited(self.site.layout_text(), changes), dropped)

    def _commit(
        self,
        label: str,
        text: str,
        dropped: Sequence[Capture] = (),
        new_names: Mapping[str, str] = {},
    ) -> None:
        """Captures follow their RP: they take its new name and place, or leave with it."""
        contents = self.site.contents()
        layout = self.site.check(text)
        leaving = [capture.path for capture in dropped]
        corrected: dict[Path, str] = {}
        for old_name, captures in contents.captures_by_rp.items():
            name = new_names.get(old_name, old_name)
            if name not in layout.rps:
                leaving += [capture.path for capture in captures]
                continue
            truth = truth_at(name, layout.rps[name])
            if truth != truth_at(old_name, contents.layout.rps[old_name]):
                staying = [capture for capture in captures if capture not in dropped]
                corrected |= {capture.path: with_truth(capture.path, truth) for capture in staying}
        self._history.record(label, text, moves=self._dropping(leaving), corrected=corrected)

    def _dropping(self, paths: Iterable[Path]) -> list[tuple[Path, Path]]:
        return [(path, dropped_path(self.site, path)) for path in paths]

    def _mark(self, label: str, groups: Iterable[Sequence[Capture]]) -> None:
        captures = [capture for group in groups for capture in group]
        if not captures:
            raise SiteError("Nothing has been surveyed there, so there is nothing to redo.")
        paths = [capture.path for capture in captures if capture.state == "finished"]
        self._history.record(label, moves=[(p, path_in_state(p, "to-redo")) for p in paths])


def _unused(name: str, taken: Iterable[str]) -> str:
    name = " ".join(name.split())
    if name_key(name) in map(name_key, taken):
        raise SiteError(f"The name {name} is in use. Choose another.")
    return name


def _free(stem: str, taken: Iterable[str]) -> str:
    keys = set(map(name_key, taken))
    return next(name for number in count(1) if name_key(name := f"{stem}{number}") not in keys)
