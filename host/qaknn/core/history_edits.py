"""Edits of a site that its history follows. They are applied as rows are read, so none changes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from qaknn.core.history import Span
from qaknn.core.layout import Plan
from qaknn.core.names import Floor


@dataclass(frozen=True)
class Label:
    """What many rows share. Their positions become p' = scale p + shift."""

    zone: str | None
    floor: Floor
    status: str = ""
    scale: float = 1.0
    shift_m: tuple[float, float] = (0.0, 0.0)

    def span(self, wsta: str, start: float, end: float, cm: Iterable[float | None]) -> Span:
        x, y, radius_m = cm
        if x is not None and y is not None:
            x = round(self.scale * x + 100 * self.shift_m[0]) / 100
            y = round(self.scale * y + 100 * self.shift_m[1]) / 100
        if radius_m is not None:
            radius_m = round(self.scale * radius_m) / 100
        return Span(wsta, start, end, x, y, radius_m, self.floor, self.zone, self.status)


@dataclass(frozen=True)
class HistoryEdit:
    id: int = 0  # higher than that of any earlier one
    zones: tuple[str, str] | None = None  # the old name and the new
    floors: tuple[Floor, Floor] | None = None
    scale: float = 1.0
    shift_m: tuple[float, float] = (0.0, 0.0)
    on_floor: Floor = None  # if it leaves the others alone
    is_merge: bool = False  # the new name was in use
    is_backwards: bool = False
    undoes: int | None = None

    @classmethod
    def carrying(cls, old: Plan, new: Plan, on_floor: Floor) -> Self:
        # p' = corner' + scale (p - corner)
        scale = new.width_m / old.width_m
        shift_m = new.x - scale * old.x, new.y - scale * old.y
        return cls(scale=scale, shift_m=shift_m, on_floor=on_floor)

    def inverse(self) -> Self:
        return replace(
            self,
            zones=self.zones and (self.zones[1], self.zones[0]),
            floors=self.floors and (self.floors[1], self.floors[0]),
            scale=1 / self.scale,
            shift_m=(-self.shift_m[0] / self.scale, -self.shift_m[1] / self.scale),
            is_backwards=not self.is_backwards,
            undoes=self.id,
        )

    def applied_to(self, label: Label) -> Label:
        if self.on_floor not in (None, label.floor):
            return label
        if self.is_merge and self.is_backwards:  # what was kept of two zones as one stays one
            return label
        zone = self.zones[1] if self.zones and self.zones[0] == label.zone else label.zone
        floor = self.floors[1] if self.floors and self.floors[0] == label.floor else label.floor
        x, y = (self.scale * label.shift_m[axis] + self.shift_m[axis] for axis in (0, 1))
        return Label(zone, floor, label.status, self.scale * label.scale, (x, y))


def edited_since(label: Label, last_edit: int, edits: Iterable[HistoryEdit]) -> Label:
    """A label from after `last_edit`, as it reads now. An edit and its undoing cancel out."""
    standing: list[HistoryEdit] = []
    for edit in edits:
        if standing and edit.undoes == standing[-1].id:
            standing.pop()
        elif edit.id > last_edit:
            standing.append(edit)
    for edit in standing:
        label = edit.applied_to(label)
    return label
