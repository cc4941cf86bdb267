"""How a change to a site is made: as one step, with the captures following the layout."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qaknn.core import floor_changes
from qaknn.core.assembly import Snapshot, truth_at
from qaknn.core.capture import AlongPath, Capture, InZone, Truth
from qaknn.core.layout import Changes, Layout
from qaknn.core.layout_changes import zone_spelling
from qaknn.store.captures import with_truth
from qaknn.store.layout_file import edited
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog, dropped_path

# The new truth of each capture that a change touches, or None where it is to be dropped.
Fates = Mapping[Capture, Truth | None]


class Steps:
    """The part of `Editor` that makes steps and takes them back."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._history = UndoLog(site)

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

    def change(self, label: str, changes: Changes) -> None:
        """Any change that needs no rule of its own, such as a setting or a new plan."""
        with self._editing():
            self._change(label, changes)

    @contextmanager
    def _editing(self) -> Iterator[Snapshot]:
        with self.site.locked():
            self.site.upgrade()
            yield self.site.snapshot()

    def _apply(self, label: str, rule: Callable[..., Changes], *arguments: Any) -> None:
        with self._editing() as snapshot:
            self._change(label, rule(snapshot.layout, *arguments))

    def _change(self, label: str, changes: Changes, fates: Fates | None = None) -> None:
        self._commit(label, edited(self.site.layout_text(), changes), fates)

    def _commit(
        self,
        label: str,
        text: str,
        fates: Fates | None = None,
        rp_names: Mapping[str, str] = {},
        zone_names: Mapping[str, str] = {},
    ) -> None:
        """Captures follow their RP or zone: they take its new name and place, or leave with it."""
        snapshot = self.site.snapshot()
        layout = self.site.check(text)
        fates = {
            **_following_rps(snapshot, layout, rp_names),
            **_following_zones(snapshot, layout, zone_names),
            **(fates or {}),
        }
        truths = [fates.get(capture, capture.truth) for capture in snapshot.captures]
        walked = [truth.floor for truth in truths if isinstance(truth, AlongPath)]
        floor_changes.refuse_mixing(snapshot, layout, walked)
        text = edited(text, floor_changes.listing_floors(layout, walked))
        leaving = [capture.path for capture, truth in fates.items() if not truth]
        corrected = {c.path: with_truth(c.path, truth) for c, truth in fates.items() if truth}
        self._history.record(label, text, moves=self._dropping(leaving), corrected=corrected)

    def _dropping(self, paths: Iterable[Path]) -> list[tuple[Path, Path]]:
        return [(path, dropped_path(self.site, path)) for path in paths]


def _following_rps(snapshot: Snapshot, layout: Layout, new_names: Mapping[str, str]) -> Fates:
    fates: dict[Capture, Truth | None] = {}
    for old, captures in snapshot.captures_by_rp.items():
        name = new_names.get(old, old)
        truth = truth_at(name, layout.rps[name]) if name in layout.rps else None
        if truth != truth_at(old, snapshot.layout.rps[old]):
            fates |= dict.fromkeys(captures, truth)
    return fates


def _following_zones(snapshot: Snapshot, layout: Layout, new_names: Mapping[str, str]) -> Fates:
    """A capture names no floor, so it stays while any floor has a zone of its name."""
    fates: dict[Capture, Truth | None] = {}
    names = layout.zone_names()
    for old, captures in snapshot.captures_by_zone.items():
        if old not in names:
            name = zone_spelling(layout, new_names.get(old, old))
            fates |= dict.fromkeys(captures, InZone(name) if name in names else None)
    return fates
