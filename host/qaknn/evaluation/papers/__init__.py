"""Each paper's figures, worked out again from its authors' own files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from qaknn.core.errors import TableError


@dataclass(frozen=True)
class PaperValue:
    """Our figure beside a paper's."""

    what: str
    ours: float | None
    paper: float | None = None  # where it prints one
    reproduces: bool | None = None  # None where the two cannot be compared
    note: str = ""


@dataclass
class Reproduction:
    sections: dict[str, list[PaperValue]] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)


def exact(what: str, ours: float, paper: float, note: str = "") -> PaperValue:
    """Nothing random goes into it, so only rounding may part the two: 0.2%, or 0.002."""
    return PaperValue(what, ours, paper, abs(ours - paper) <= max(0.002, 0.002 * abs(paper)), note)


def drawn(what: str, draws: list[float], paper: float) -> PaperValue:
    """The paper made one random draw. It reproduces if it lies within the range of ours."""
    low = min(draws)
    high = max(draws)
    within = low - 0.0005 <= paper <= high + 0.0005
    note = f"{low:.3f} to {high:.3f} over {len(draws)} seeds"
    return PaperValue(what, sum(draws) / len(draws), paper, within, note)


def published(folder: Path, name: str, source: str) -> Path:
    if folder.is_file() and folder.name == name:
        return folder
    for path in sorted(folder.rglob(name)):
        return path
    raise TableError(f"There is no {name} under {folder}. Get the authors' files from {source}.")
