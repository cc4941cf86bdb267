"""What all figures share. They never touch pyplot, so they need no screen."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qaknn.core.errors import QaknnError

FORMATS = ("png", "svg", "pdf")
PLAIN: dict[str, Any] = {"parse_math": False}  # a name with dollar signs in it is not a formula
COLOURS = matplotlib.color_sequences["tab10"]


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """`size` is that of one panel, in inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower().lstrip(".") not in FORMATS:
        raise QaknnError(f"A figure cannot be saved as {path.name}. End it in .png, .svg or .pdf.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default Type 3 fonts
        figure.savefig(path, dpi=200)


def save_all(figures: Mapping[str, Figure], folder: Path, kind: str = "png") -> list[Path]:
    paths = [folder / f"{name}.{kind}" for name in figures]
    for figure, path in zip(figures.values(), paths, strict=True):
        save(figure, path)
    return paths
