"""A floor from above: the errors, the signals, and RPs that look alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from PIL import Image

from qaknn.core.assembly import area_of
from qaknn.core.layout import Bounds, Layout
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.coverage import LookAlike, bounds_with
from qaknn.evaluation.report.figures import COLUMN_INCHES, PLAIN, panels
from qaknn.evaluation.scores import Score
from qaknn.evaluation.wording import worded

_MOST_LINES = 600
_MOST_VECTOR_MARKS = 200  # more are drawn as one picture, which keeps the file small
_MOST_LABELS = 60  # of each kind. With more, only those that the text names are labelled.
_LABEL_PT = 7.5
_LETTER_PT = 0.65 * _LABEL_PT  # the width of a usual one
_WAYS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_GAPS_PT = (4, 14, 26, 40)  # from a spot to its label


class _Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: str
    is_named: bool = False  # in the report's text


def error_map(layout: Layout, score: Score, floor: Floor, named: Collection[str] = ()) -> Figure:
    """A line from each true place to its fix. Where lines would hide each other, a colour."""
    bounds = bounds_with(layout, score.true_xy)
    figure, (axes,) = panels(1, 1, _size(bounds, COLUMN_INCHES, 0.9))
    here = np.array([place.floor == floor for place in score.truth])
    true = score.true_xy[here]
    places, place_of_fix = np.unique(true, axis=0, return_inverse=True)
    asked = [] if score.on_walks else [place for place in score.truth if place.is_rp]
    rps = [rp for rp in area_of(layout).rps if rp.name in named]
    _frame(axes, layout, bounds, ticks=6)
    _room(axes, layout, floor, [place for place in asked + rps if place.floor == floor], named)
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


def put_plan_under(figure: Figure, layout: Layout, floor: Floor, plans_path: Path) -> None:
    """The frame stays as it is. A picture that is gone is left out, as in the page."""
    axes = figure.axes[0]
    for name, plan in layout.plans.items():
        if _is_on(plan.floor, floor):
            with suppress(OSError), Image.open(plans_path / name) as picture:
                top = plan.y + plan.width_m * picture.height / picture.width
                extent = plan.x, plan.x + plan.width_m, plan.y, top
                axes.imshow(picture.convert("RGB"), extent=extent, alpha=0.4, zorder=-1)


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
    bounds = bounds_with(layout, survey.xy)
    figure, each = panels(len(columns), 2, _size(bounds, COLUMN_INCHES / 2, 0.8))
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
        _frame(axes, layout, bounds, ticks=3)
        axes.set_title(name if floor is None else f"{name}, on floor {floor}", size=10, **PLAIN)
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.label_outer()
    figure.colorbar(dots, ax=each, label="Mean RSSI (dBm)", location="bottom", aspect=35)
    return figure


def look_alike_map(layout: Layout, survey: Survey, pairs: list[LookAlike], floor: Floor) -> Figure:
    """The pairs with an end on this floor. An end on another is hollow."""
    pairs = [pair for pair in pairs if floor in (pair.first.floor, pair.second.floor)]
    bounds = bounds_with(layout, survey.xy)
    figure, (axes,) = panels(1, 1, _size(bounds, COLUMN_INCHES, 0.7))
    all_ends = [end for pair in pairs for end in (pair.first, pair.second)]
    _frame(axes, layout, bounds, ticks=6)
    _room(axes, layout, floor, all_ends, {end.name for end in all_ends})
    xy = survey.xy[[place.is_rp and place.floor == floor for place in survey.places]]
    is_crowded = len(xy) > _MOST_VECTOR_MARKS
    axes.plot(*xy.T, "o", color="0.75", ms=_dot(len(xy)), mew=0, zorder=0, rasterized=is_crowded)
    for index, pair in enumerate(pairs):
        ends = pair.first, pair.second
        colour = f"C{index + 1}"  # the first is the APs'
        axes.plot([end.x for end in ends], [end.y for end in ends], color=colour)
        for end in ends:
            axes.plot(end.x, end.y, "o", color=colour, mfc=colour if end.floor == floor else "w")
    return figure


def _is_on(own: Floor, floor: Floor) -> bool:
    return floor is None or own in (None, floor)


def _room(
    axes: Axes, layout: Layout, floor: Floor, places: Iterable[Place], named: Collection[str]
) -> None:
    """The walls, the zones and the APs, with their names and those of the places."""
    zones = []
    for name, zone in layout.outlines():
        if _is_on(zone.floor, floor):
            axes.add_patch(Polygon(zone.polygon, fill=False, color="0.8", zorder=0))
            x, y = np.mean(zone.polygon, axis=0)
            zones.append(_Label(name, x, y, "tab:green"))
    names_at: dict[tuple[float, float], list[str]] = {}
    for name, ap in layout.aps.items():
        if ap.x is not None and ap.y is not None and _is_on(ap.floor, floor):
            names_at.setdefault((ap.x, ap.y), []).append(name)
    if names_at:
        kind = worded("AP", layout)
        axes.plot(*np.transpose(list(names_at)), "^", color="tab:blue", label=kind, zorder=3)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_title("" if floor is None else f"Floor {floor}", size=10, **PLAIN)
    aps = [
        _Label(", ".join(names), x, y, "tab:blue", any(name in named for name in names))
        for (x, y), names in names_at.items()
    ]
    rps = [_Label(at.name, at.x, at.y, "black", at.name in named) for at in dict.fromkeys(places)]
    kinds = zones, rps, aps
    labels = [it for kind in kinds for it in kind if it.is_named or len(kind) <= _MOST_LABELS]
    for label, offset_pt in _placed(axes, labels):
        line = {"arrowstyle": "-", "color": label.colour, "lw": 0.5, "shrinkA": 0}
        axes.annotate(
            label.text,
            (label.x, label.y),
            tuple(offset_pt),
            textcoords="offset points",
            arrowprops=line if label.is_named else None,
            bbox={"color": "white", "alpha": 0.7, "pad": 0, "lw": 0},
            color=label.colour,
            size=_LABEL_PT,
            weight="bold" if label.is_named else "normal",
            ha="center",
            va="center",
            in_layout=False,
            **PLAIN,
        )


def _placed(axes: Axes, labels: list[_Label]) -> Iterator[tuple[_Label, Array]]:
    """Each beside its spot and clear of the others. With no room, only a named one is kept."""
    pt_per_m = (np.divide(axes.bbox.size, axes.viewLim.size)).min() * 72 / axes.figure.dpi
    frame = Bbox(pt_per_m * axes.viewLim.get_points())
    spots = {label: pt_per_m * np.array([label.x, label.y]) for label in labels}
    taken = [Bbox([spot - 2, spot + 2]) for spot in spots.values()]
    for label in sorted(labels, key=lambda label: not label.is_named):
        spot = spots[label]
        half = np.array([_LETTER_PT * len(label.text) + 2, _LABEL_PT + 2]) / 2
        gaps = _GAPS_PT if label.is_named else _GAPS_PT[:1]
        middles = [spot + way * (half + gap) for gap in gaps for way in _WAYS]
        boxes = [Bbox([middle - half, middle + half]) for middle in middles]
        inside = (box for box in boxes if frame.count_contains(box.get_points()) == 2)
        box = next((box for box in inside if not box.count_overlaps(taken)), None)
        if box or label.is_named:
            taken.append(box or boxes[0])
            yield label, taken[-1].min + half - spot


def _frame(axes: Axes, layout: Layout, bounds: Bounds, ticks: int) -> None:
    left, bottom, right, top = bounds
    if layout.room.width_m and layout.room.depth_m:
        walls = layout.room.width_m, layout.room.depth_m
        axes.add_patch(Rectangle((layout.room.x, layout.room.y), *walls, fill=False, color="0.6"))
    margin = 0.08 * max(right - left, top - bottom)
    axes.set(xlim=(left - margin, right + margin), ylim=(bottom - margin, top + margin))
    axes.set_aspect("equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))


def _size(bounds: Bounds, width: float, for_text: float) -> tuple[float, float]:
    """In inches, with the site's own shape."""
    left, bottom, right, top = bounds
    shape = float(np.clip((top - bottom) / (right - left), 0.3, 1.3))
    return width, 0.87 * width * shape + for_text


def _dot(places: int) -> float:
    return float(np.clip(30 / places**0.5, 1.5, 5))
