"""Figures of numbers against numbers."""

from collections.abc import Mapping
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qaknn.core.scan import Array
from qaknn.evaluation.path_loss_data import Series
from qaknn.evaluation.report.drawing import COLOURS, PLAIN, panels
from qaknn.evaluation.scoring import CENTRE
from qaknn.evaluation.sweep import Sweep
from qaknn.methods.path_loss import NEAREST_M, fit_curve

_MOST_CURVES = 16


def cdf(errors_m: Mapping[str, Array], of: str = "fixes") -> Figure:
    figure, (axes,) = panels(1, 1, (8, 4.2))
    for index, (name, errors) in enumerate(errors_m.items()):
        colour, dashes = ("black", ":") if name == CENTRE else (COLOURS[index % 10], "-")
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
        axes.set_xticks(range(len(result.ks)), map(str, result.ks))
        axes.set_yticks(range(len(result.ap_counts)), map(str, result.ap_counts))
        axes.set(title=name, xlabel="k", ylabel="APs")
    figure.colorbar(image, ax=each, label="Mean error (m)", shrink=0.7)
    return figure


def path_loss(series: Mapping[str, Series]) -> Figure:
    shown = list(series.items())[-_MOST_CURVES:]
    figure, each = panels(len(shown), 3, (3.6, 2.9) if len(shown) > 1 else (6, 4))
    for axes, (name, (distance_m, levels)) in zip(each, shown, strict=True):
        axes.plot(distance_m, levels, ".", color="0.35")
        along = np.linspace(max(np.nanmin(distance_m), NEAREST_M), np.nanmax(distance_m), 100)
        for curve in (fit_curve(distance_m, levels), fit_curve(distance_m, levels, "quadratic")):
            axes.plot(
                along, curve.level_dbm(along), label=f"{curve.shape}, R² {curve.r_squared:.2f}"
            )
        axes.set_title(name, **PLAIN)
        axes.set(xlabel="Distance (m)", ylabel="RSSI (dBm)")
        axes.legend(fontsize=8)
    return figure
