"""The figures. They never touch pyplot, so they need no screen."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Layout
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.look_alikes import LookAlike
from qaknn.evaluation.path_loss_data import Series
from qaknn.evaluation.scores import CENTRE, Score
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.zone_scores import NONE_OF_THESE, ZoneScore
from qaknn.methods.path_loss import NEAREST_M, fit_curve

_FORMATS = ("png", "svg", "pdf")
_PLAIN: dict[str, Any] = {"parse_math": False}  # a name with dollar signs in it is not a formula
_COLOURS = matplotlib.color_sequences["tab10"]

_MOST_CURVES = 16
_MOST_SIGNAL_MAPS = 16
_MOST_NAMED = 40


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """`size` is that of one panel, in inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower().lstrip(".") not in _FORMATS:
        raise QaknnError(f"A figure cannot be saved as {path.name}. End it in .png, .svg or .pdf.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default Type 3 fonts
        figure.savefig(path, dpi=200)


def save_all(figures: Mapping[str, Figure], folder: Path, kind: str = "png") -> list[Path]:
    paths = [folder / f"{name}.{kind}" for name in figures]
    for figure, path in zip(figures.values(), paths, strict=True):
        save(figure, path)
    return paths


# Numbers against numbers


def cdf(errors_m: Mapping[str, Array], of: str = "fixes") -> Figure:
    figure, (axes,) = _panels(1, 1, (8, 4.2))
    for index, (name, errors) in enumerate(errors_m.items()):
        colour = "black" if name == CENTRE else _COLOURS[index % len(_COLOURS)]
        dashes = ":" if name == CENTRE else "-"
        width = 2.4 if index == 0 else 1.2
        axes.ecdf(errors, label=name, color=colour, linestyle=dashes, linewidth=width)
    # One wild method must not squeeze all the others against the axis.
    reach = {name: float(np.quantile(errors, 0.98)) for name, errors in errors_m.items()}
    usual = max(2.5 * median(reach.values()), reach.get(CENTRE, 0))
    axes.set_xlim(0, 1.1 * min(max(reach.values()), usual) or 1)
    axes.set(xlabel="Error (m)", ylabel=f"Share of {of} within that error", ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def heat_maps(sweeps: Mapping[str, Sweep]) -> Figure:
    figure, each = _panels(len(sweeps), 2, (4.4, 3.5))
    low = min(result.mean_m.min() for result in sweeps.values())
    high = max(max(result.mean_m.max() for result in sweeps.values()), low + 0.01)
    for axes, (name, result) in zip(each, sweeps.items(), strict=True):
        image = axes.imshow(
            result.mean_m, "Blues", vmin=low, vmax=high, aspect="auto", origin="lower"
        )
        for (row, column), error in np.ndenumerate(result.mean_m):
            ink = "white" if error > low + 0.6 * (high - low) else "black"
            axes.text(column, row, f"{error:.2f}", color=ink, ha="center", va="center", size=8)
        aps, k, _ = result.best()
        corner = result.ks.index(k) - 0.5, result.ap_counts.index(aps) - 0.5
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, color="tab:red", lw=2, clip_on=False))
        axes.set_xticks(range(len(result.ks)), map(str, result.ks))
        axes.set_yticks(range(len(result.ap_counts)), map(str, result.ap_counts))
        axes.set(title=name, xlabel="k", ylabel="APs")
    figure.colorbar(image, ax=each, label="Mean error (m)", shrink=0.7)
    return figure


def confusion(score: ZoneScore) -> Figure:
    columns = [*score.zones, None]
    counts = np.array([[answers[said] for said in columns] for answers in score.answers.values()])
    side = float(np.clip(0.3 * len(columns) + 3, 5, 16))
    figure, (axes,) = _panels(1, 1, (side + 1, side))
    image = axes.imshow(counts / counts.sum(axis=1, keepdims=True), "Blues", vmin=0, vmax=1)
    said = [*score.zones, NONE_OF_THESE]
    axes.set_xticks(range(len(said)), said, rotation=45, ha="right", **_PLAIN)
    axes.set_yticks(range(len(counts)), list(score.answers), **_PLAIN)
    axes.set(xlabel="Answer", ylabel="True zone")
    figure.colorbar(image, ax=axes, label="Share of the zone's windows", shrink=0.7)
    return figure


def path_loss(series: Mapping[str, Series]) -> Figure:
    shown = list(series.items())[-_MOST_CURVES:]
    figure, each = _panels(len(shown), 3, (3.6, 2.9) if len(shown) > 1 else (6, 4))
    for axes, (name, (distance_m, levels)) in zip(each, shown, strict=True):
        axes.plot(distance_m, levels, ".", color="0.35")
        along = np.linspace(max(np.nanmin(distance_m), NEAREST_M), np.nanmax(distance_m), 100)
        for curve in (fit_curve(distance_m, levels), fit_curve(distance_m, levels, "quadratic")):
            label = f"{curve.shape}, R² {curve.r_squared:.2f}"
            axes.plot(along, curve.level_dbm(along), label=label)
        axes.set_title(name, **_PLAIN)
        axes.set(xlabel="Distance (m)", ylabel="RSSI (dBm)")
        axes.legend(fontsize=8)
    return figure


# The room, from above


def error_map(layout: Layout, score: Score) -> Figure:
    floors = list(dict.fromkeys(place.floor for place in score.truth))
    figure, each = _panels(len(floors), 2, _size(layout, 6.5 if len(floors) == 1 else 4.5))
    for axes, floor in zip(each, floors, strict=True):
        here = np.array([place.floor == floor for place in score.truth])
        true = score.true_xy[here]
        found = score.xy[here]
        _room(axes, layout, floor)
        lines = LineCollection(list(np.stack([true, found], axis=1)), color="tab:red", alpha=0.4)
        axes.add_collection(lines)
        axes.plot(*found.T, ".", color="tab:red", markersize=4, label="fix")
        size = _dot(len(np.unique(true, axis=0)))
        axes.plot(*true.T, "o", color="black", markersize=size, label="true")
    figure.legend(*each[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def signal_maps(layout: Layout, survey: Survey) -> Figure:
    """The APs that are heard at the most places. Where floors overlap, the strongest is on top."""
    heard = np.isfinite(survey.means_dbm)
    columns = sorted(np.argsort(-heard.sum(axis=0), kind="stable")[:_MOST_SIGNAL_MAPS])
    figure, each = _panels(len(columns), 4, _size(layout, 2.7))
    silent = (survey.chances > 0) & ~heard
    low = np.nanmin(survey.means_dbm)
    high = np.nanmax(survey.means_dbm)
    area = float(np.clip(4000 / len(survey.places), 4, 220))
    for axes, column in zip(each, columns, strict=True):
        order = np.argsort(survey.means_dbm[:, column])
        x, y = survey.xy[order].T
        levels = survey.means_dbm[order, column]
        axes.plot(*survey.xy[silent[:, column]].T, ".", color="0.8", markersize=2, zorder=0)
        dots = axes.scatter(
            x, y, area, levels, marker="s", vmin=low, vmax=high, rasterized=len(x) > 200
        )
        axes.plot(*survey.ap_xyz[column, :2], "^", color="tab:red", markersize=9, clip_on=False)
        _frame(axes, layout)
        axes.set_title(survey.aps[column], size=10, **_PLAIN)
    figure.colorbar(dots, ax=each, label="Mean RSSI (dBm)", shrink=0.7)
    return figure


def look_alike_map(layout: Layout, survey: Survey, pairs: list[LookAlike]) -> Figure:
    figure, (axes,) = _panels(1, 1, _size(layout, 6.5))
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
    axes.set_title("" if floor is None else f"Floor {floor}", **_PLAIN)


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
        text,
        (x, y),
        (0, 6),
        textcoords="offset points",
        color=colour,
        size=8,
        ha="center",
        **_PLAIN,
    )


def _size(layout: Layout, width: float) -> tuple[float, float]:
    left, bottom, right, top = layout.bounds()
    return width, width * float(np.clip((top - bottom) / (right - left), 0.35, 1.2)) * 0.85 + 0.4


def _dot(places: int) -> float:
    return float(np.clip(40 / places**0.5, 1.5, 6))
