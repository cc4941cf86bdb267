"""The figures. They never touch pyplot, so they need no screen."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.ticker import MaxNLocator

from qaknn.core.errors import QaknnError
from qaknn.core.layout import Layout
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.coverage import LookAlike
from qaknn.evaluation.inputs import Series
from qaknn.evaluation.scores import CENTRE, Score
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.zone_scores import NONE_OF_THESE, ZoneScore
from qaknn.methods.path_loss import NEAREST_M, fit_curve

COLUMN_INCHES = 4.8  # text stays legible both on a phone and on a printed page
_PLAIN: dict[str, Any] = {"parse_math": False}  # a name with dollar signs in it is not a formula

_FORMATS = ("png", "svg", "pdf")
_COLOURS = matplotlib.color_sequences["tab10"]
_DASHES = ("-", "--", "-.")  # for print with no colour
_MOST_CURVES = 16
_MOST_LINES = 600
_MOST_VECTOR_MARKS = 200  # more are drawn as one picture, which keeps the file small
_MOST_NAMED_APS = 12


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


# Numbers against numbers


def cdf(errors_m: Mapping[str, Array], of: str = "fixes") -> Figure:
    figure, (axes,) = _panels(1, 1, (COLUMN_INCHES, 3.1 + 0.22 * math.ceil(len(errors_m) / 2)))
    for index, (name, errors) in enumerate(errors_m.items()):
        colour = "black" if name == CENTRE else _COLOURS[index % len(_COLOURS)]
        dashes = ":" if name == CENTRE else _DASHES[index % len(_DASHES)]
        width = 2.4 if index == 0 else 1.4
        axes.ecdf(errors, label=name, color=colour, linestyle=dashes, linewidth=width)
    # One wild method must not squeeze all the others against the axis.
    reach = {name: float(np.quantile(errors, 0.98)) for name, errors in errors_m.items()}
    usual = max(2.5 * median(reach.values()), reach.get(CENTRE, 0))
    widest = 1.1 * min(max(reach.values()), usual) or 1
    axes.set_xlim(-0.02 * widest, widest)  # or the axis would hide a method with no error
    axes.set(xlabel="Error (m)", ylabel=f"Share of {of} within that error", ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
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
    side = float(np.clip(0.22 * len(columns) + 2.5, COLUMN_INCHES - 1, 16))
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


# A floor, from above


def error_map(layout: Layout, score: Score, floor: Floor) -> Figure:
    """A line from each true place to its fix. Where lines would hide each other, a colour."""
    figure, (axes,) = _panels(1, 1, _size(layout, COLUMN_INCHES, 0.9))
    here = np.array([place.floor == floor for place in score.truth])
    true = score.true_xy[here]
    places, place_of_fix = np.unique(true, axis=0, return_inverse=True)
    _room(axes, layout, floor)
    if len(true) <= _MOST_LINES:
        found = score.xy[here]
        lines = list(np.stack([true, found], axis=1))
        axes.add_collection(LineCollection(lines, color="tab:red", alpha=0.3, linewidth=0.8))
        axes.plot(*found.T, ".", color="tab:red", markersize=3, label="fix")
        axes.plot(*places.T, "o", color="black", markersize=_dot(len(places)), label="true place")
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        return figure
    errors_m = score.errors_m
    mean_m = np.bincount(place_of_fix.ravel(), errors_m[here]) / np.bincount(place_of_fix.ravel())
    dots = axes.scatter(
        x=places[:, 0],
        y=places[:, 1],
        s=(2 * _dot(len(places))) ** 2,
        c=mean_m,
        cmap="YlOrRd",
        vmin=0,
        vmax=max(float(np.quantile(errors_m, 0.95)), 0.01),  # the same on every floor
        linewidths=0,
        rasterized=len(places) > _MOST_VECTOR_MARKS,
    )
    figure.colorbar(dots, label="Mean error (m)", location="bottom", extend="max", aspect=35)
    return figure


def loudest_aps(survey: Survey, floor: Floor, most: int) -> list[int]:
    """The columns of the APs that this floor hears best, in the survey's order."""
    means_dbm = survey.means_dbm[[place.floor == floor for place in survey.places]]
    loudness = np.nansum(means_dbm - np.nanmin(survey.means_dbm) + 1, axis=0)
    return sorted(np.argsort(-loudness, kind="stable")[:most].tolist())


def signal_maps(
    layout: Layout, survey: Survey, floor: Floor = None, columns: Sequence[int] | None = None
) -> Figure:
    """A panel for each of these columns of the survey, and by default for all."""
    columns = columns or range(len(survey.aps))
    figure, each = _panels(len(columns), 2, _size(layout, COLUMN_INCHES / 2, 0.8))
    here = np.array([place.floor == floor for place in survey.places])
    xy = survey.xy[here]
    is_crowded = len(xy) > _MOST_VECTOR_MARKS
    for axes, column in zip(each, columns, strict=True):
        levels = survey.means_dbm[here, column]
        silent = xy[(survey.chances[here, column] > 0) & np.isnan(levels)]
        axes.plot(*silent.T, ".", color="0.8", markersize=2, zorder=0, rasterized=is_crowded)
        dots = axes.scatter(
            x=xy[:, 0],
            y=xy[:, 1],
            s=float(np.clip(3000 / len(xy), 4, 200)),
            c=levels,
            marker="s",
            vmin=np.nanmin(survey.means_dbm),
            vmax=np.nanmax(survey.means_dbm),
            linewidths=0,
            rasterized=is_crowded,
        )
        name = survey.aps[column]
        if (ap := layout.aps.get(name)) and _is_on(ap.floor, floor):
            axes.plot(*survey.ap_xyz[column, :2], "^", color="tab:red", ms=8, clip_on=False)
        _frame(axes, layout, ticks=3)
        axes.set_title(name if floor is None else f"{name}, on floor {floor}", size=10, **_PLAIN)
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.label_outer()
    figure.colorbar(dots, ax=each, label="Mean RSSI (dBm)", location="bottom", aspect=35)
    return figure


def look_alike_map(layout: Layout, survey: Survey, pairs: list[LookAlike], floor: Floor) -> Figure:
    """The pairs with an end on this floor. An end on another is hollow."""
    pairs = [pair for pair in pairs if floor in (pair.first.floor, pair.second.floor)]
    figure, (axes,) = _panels(1, 1, _size(layout, COLUMN_INCHES, 0.7 + 0.2 * len(pairs)))
    _room(axes, layout, floor)
    xy = survey.xy[[place.is_rp and place.floor == floor for place in survey.places]]
    is_crowded = len(xy) > _MOST_VECTOR_MARKS
    axes.plot(*xy.T, "o", color="0.75", ms=_dot(len(xy)), mew=0, zorder=0, rasterized=is_crowded)
    lines = []
    for index, pair in enumerate(pairs):
        ends = pair.first, pair.second
        colour = f"C{index + 1}"  # the first is the APs'
        lines += axes.plot([end.x for end in ends], [end.y for end in ends], color=colour)
        for end in ends:
            axes.plot(end.x, end.y, "o", color=colour, mfc=colour if end.floor == floor else "w")
    names = [pair.name for pair in pairs]
    legend = figure.legend(lines, names, loc="outside lower center", frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set(**_PLAIN)
    return figure


def _is_on(own: Floor, floor: Floor) -> bool:
    return floor is None or own in (None, floor)


def _room(axes: Axes, layout: Layout, floor: Floor) -> None:
    for _, zone in layout.outlines():
        if _is_on(zone.floor, floor):
            axes.add_patch(Polygon(zone.polygon, fill=False, color="0.8", zorder=0))
    names_at: dict[tuple[float, float], list[str]] = {}
    for name, ap in layout.aps.items():
        if ap.x is not None and ap.y is not None and _is_on(ap.floor, floor):
            names_at.setdefault((ap.x, ap.y), []).append(name)
    if names_at:
        axes.plot(*np.transpose(list(names_at)), "^", color="tab:blue", label="AP", zorder=3)
    for spot, names in names_at.items() if len(names_at) <= _MOST_NAMED_APS else ():
        style = {"color": "tab:blue", "size": 8, "ha": "center", **_PLAIN}
        axes.annotate(", ".join(names), spot, (0, 5), textcoords="offset points", **style)
    _frame(axes, layout, ticks=6)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_title("" if floor is None else f"Floor {floor}", size=10, **_PLAIN)


def _frame(axes: Axes, layout: Layout, ticks: int) -> None:
    left, bottom, right, top = layout.bounds()
    if layout.room.width_m and layout.room.depth_m:
        walls = layout.room.width_m, layout.room.depth_m
        axes.add_patch(Rectangle((0, 0), *walls, fill=False, color="0.6"))
    margin = 0.08 * max(right - left, top - bottom)
    axes.set(xlim=(left - margin, right + margin), ylim=(bottom - margin, top + margin))
    axes.set_aspect("equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))


def _size(layout: Layout, width: float, for_text: float) -> tuple[float, float]:
    """In inches, with the site's own shape."""
    left, bottom, right, top = layout.bounds()
    shape = float(np.clip((top - bottom) / (right - left), 0.3, 1.3))
    return width, 0.87 * width * shape + for_text


def _dot(places: int) -> float:
    return float(np.clip(30 / places**0.5, 1.5, 5))
