"""Figures drawn on the room, from above."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qaknn.core.layout import Layout
from qaknn.core.names import Floor
from qaknn.core.survey import Survey
from qaknn.evaluation.look_alikes import LookAlike
from qaknn.evaluation.report.drawing import PLAIN, panels
from qaknn.evaluation.scoring import Score

_MOST_SIGNAL_MAPS = 16
_MOST_NAMED = 40


def errors(layout: Layout, score: Score) -> Figure:
    floors = list(dict.fromkeys(place.floor for place in score.truth))
    figure, each = panels(len(floors), 2, _size(layout, 6.5 if len(floors) == 1 else 4.5))
    for axes, floor in zip(each, floors, strict=True):
        here = np.array([place.floor == floor for place in score.truth])
        true, found = score.true_xy[here], score.xy[here]
        _room(axes, layout, floor)
        lines = LineCollection(list(np.stack([true, found], axis=1)), color="tab:red", alpha=0.4)
        axes.add_collection(lines)
        axes.plot(*found.T, ".", color="tab:red", markersize=4, label="fix")
        axes.plot(
            *true.T, "o", color="black", markersize=_dot(len(np.unique(true, axis=0))), label="true"
        )
    figure.legend(*each[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def signals(layout: Layout, survey: Survey) -> Figure:
    """The APs that are heard at the most places. Where floors overlap, the strongest is on top."""
    heard = np.isfinite(survey.means_dbm)
    columns = sorted(np.argsort(-heard.sum(axis=0), kind="stable")[:_MOST_SIGNAL_MAPS])
    figure, each = panels(len(columns), 4, _size(layout, 2.7))
    low, high = np.nanmin(survey.means_dbm), np.nanmax(survey.means_dbm)
    area = float(np.clip(4000 / len(survey.places), 4, 220))
    for axes, column in zip(each, columns, strict=True):
        order = np.argsort(survey.means_dbm[:, column])
        (x, y), levels = survey.xy[order].T, survey.means_dbm[order, column]
        axes.plot(*survey.xy[~heard[:, column]].T, ".", color="0.8", markersize=2, zorder=0)
        dots = axes.scatter(
            x, y, area, levels, marker="s", vmin=low, vmax=high, rasterized=len(x) > 200
        )
        axes.plot(*survey.ap_xyz[column, :2], "^", color="tab:red", markersize=9, clip_on=False)
        _frame(axes, layout)
        axes.set_title(survey.aps[column], size=10, **PLAIN)
    figure.colorbar(dots, ax=each, label="Mean RSSI (dBm)", shrink=0.7)
    return figure


def look_alikes(layout: Layout, survey: Survey, pairs: list[LookAlike]) -> Figure:
    figure, (axes,) = panels(1, 1, _size(layout, 6.5))
    _room(axes, layout, None)
    axes.plot(*survey.xy.T, "o", color="black", markersize=_dot(len(survey.places)))
    for pair in pairs:
        ends = pair.first, pair.second
        axes.plot([end.x for end in ends], [end.y for end in ends], color="tab:orange", zorder=1)
    for place in {end for pair in pairs for end in (pair.first, pair.second)}:
        _label(axes, place.name, place.x, place.y, "black")
    return figure


def _room(axes: Axes, layout: Layout, floor: Floor) -> None:
    aps = {
        name: (ap.x, ap.y)
        for name, ap in layout.aps.items()
        if ap.x is not None and ap.y is not None and (floor is None or ap.floor in (None, floor))
    }
    if aps:
        axes.plot(*np.transpose(list(aps.values())), "^", color="tab:blue", label="AP")
    for spot in set(aps.values()) if len(aps) <= _MOST_NAMED else ():
        _label(axes, ", ".join(name for name in aps if aps[name] == spot), *spot, "tab:blue")
    _frame(axes, layout)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_title("" if floor is None else f"Floor {floor}", **PLAIN)


def _frame(axes: Axes, layout: Layout) -> None:
    left, bottom, right, top = layout.bounds()
    if layout.room.width_m and layout.room.depth_m:
        walls = layout.room.width_m, layout.room.depth_m
        axes.add_patch(Rectangle((0, 0), *walls, fill=False, color="0.6"))
    margin = 0.08 * max(right - left, top - bottom)
    axes.set(xlim=(left - margin, right + margin), ylim=(bottom - margin, top + margin))
    axes.set_aspect("equal")


def _label(axes: Axes, text: str, x: float, y: float, colour: str) -> None:
    axes.annotate(
        text, (x, y), (0, 6), textcoords="offset points", color=colour, size=8, ha="center", **PLAIN
    )


def _size(layout: Layout, width: float) -> tuple[float, float]:
    left, bottom, right, top = layout.bounds()
    return width, width * float(np.clip((top - bottom) / (right - left), 0.35, 1.2)) * 0.85 + 0.4


def _dot(places: int) -> float:
    return float(np.clip(40 / places**0.5, 1.5, 6))
