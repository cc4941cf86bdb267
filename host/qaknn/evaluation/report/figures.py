"""Figures of numbers against numbers. They never touch pyplot, so they need no screen."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qaknn.core.errors import QaknnError
from qaknn.core.scan import Array
from qaknn.evaluation.inputs import Series
from qaknn.evaluation.scores import CENTRE
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.zone_scores import NONE_OF_THESE, ZoneScore
from qaknn.methods.path_loss import NEAREST_M, fit_curve
from qaknn.store.files import write_private

COLUMN_INCHES = 4.8  # text stays legible both on a phone and on a printed page
PLAIN: dict[str, Any] = {"parse_math": False}  # a name with dollar signs in it is not a formula

_FORMATS = ("png", "svg", "pdf")
_COLOURS = matplotlib.color_sequences["tab10"]
_DASHES = ("-", "--", "-.")  # for print with no colour
_MOST_CURVES = 16


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """`size` is that of one panel, in inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def save(figure: Figure, path: Path) -> None:
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise QaknnError(f"A figure cannot be saved as {path.name}. End it in .png, .svg or .pdf.")
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default Type 3 fonts
        figure.savefig(content, format=kind, dpi=200)
    write_private(path, content.getvalue())


def cdf(errors_m: Mapping[str, Array], of: str = "fixes") -> Figure:
    figure, (axes,) = panels(1, 1, (COLUMN_INCHES, 3.1 + 0.22 * math.ceil(len(errors_m) / 2)))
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


def heat_maps(sweeps: Mapping[str, Sweep], radios: str = "APs") -> Figure:
    figure, each = panels(len(sweeps), 2, (4.4, 3.5))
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
        axes.set_xticks(range(len(result.ks)), [str(k or "none") for k in result.ks])
        axes.set_yticks(range(len(result.ap_counts)), map(str, result.ap_counts))
        axes.set_title(name, **PLAIN)
        axes.set(xlabel="k (neighbours)", ylabel=f"{radios} used")
    figure.colorbar(image, ax=each, label="Mean error (m)", shrink=0.7)
    return figure


def confusion(score: ZoneScore) -> Figure:
    columns = [*score.zones, None]
    counts = np.array([[answers[said] for said in columns] for answers in score.answers.values()])
    side = float(np.clip(0.22 * len(columns) + 2.5, COLUMN_INCHES - 1, 16))
    figure, (axes,) = panels(1, 1, (side + 1, side))
    image = axes.imshow(counts / counts.sum(axis=1, keepdims=True), "Blues", vmin=0, vmax=1)
    said = [*score.zones, NONE_OF_THESE]
    axes.set_xticks(range(len(said)), said, rotation=45, ha="right", **PLAIN)
    axes.set_yticks(range(len(counts)), list(score.answers), **PLAIN)
    axes.set(xlabel="Answer", ylabel="True zone")
    figure.colorbar(image, ax=axes, label="Share of the zone's windows", shrink=0.7)
    return figure


def path_loss(series: Mapping[str, Series]) -> Figure:
    shown = list(series.items())[-_MOST_CURVES:]
    figure, each = panels(len(shown), 3, (3.6, 2.9) if len(shown) > 1 else (6, 4))
    for axes, (name, (distance_m, levels)) in zip(each, shown, strict=True):
        axes.plot(distance_m, levels, ".", color="0.35")
        along = np.linspace(max(np.nanmin(distance_m), NEAREST_M), np.nanmax(distance_m), 100)
        for curve in (fit_curve(distance_m, levels), fit_curve(distance_m, levels, "quadratic")):
            label = f"{curve.shape}, R² {curve.r_squared:.2f}"
            axes.plot(along, curve.level_dbm(along), label=label)
        axes.set_title(name, **PLAIN)
        axes.set(xlabel="Distance (m)", ylabel="RSSI (dBm)")
        axes.legend(fontsize=8)
    return figure
