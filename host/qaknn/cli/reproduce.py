"""The two papers, from their authors' files."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from qaknn.cli import options as o
from qaknn.cli.output import note, print_json, working

if TYPE_CHECKING:
    from qaknn.evaluation.papers import PaperValue

_VERDICTS = {True: "yes", False: "NO", None: ""}


def reproduce(
    paper: Annotated[Literal["ferreira", "sadowski"], Argument(help="Whose paper.")],
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The files as the authors published them.")
    ],
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Work a paper's figures out again, and print ours beside its own.

    Example: qaknn reproduce ferreira DSciBox --figures figures
    """
    from qaknn.cli.views.terminal import print_table
    from qaknn.evaluation.papers import ferreira, sadowski
    from qaknn.evaluation.report.figures import save_all

    with working("Working the figures out"):
        result = (ferreira if paper == "ferreira" else sadowski).reproduce(folder, seed)
    if as_json:
        print_json({title: list(map(asdict, rows)) for title, rows in result.sections.items()})
    else:
        for title, rows in result.sections.items():
            print(title)
            print_table(["", "ours", "paper", "reproduces", ""], map(_cells, rows))
    if figures:
        with working("Drawing the figures"):
            saved = save_all(result.figures, figures, figure_format)
        note(f"Saved {len(saved)} figures in {figures}.")
    else:
        note("Add --figures FOLDER for the CDFs and the other plots.")


def _cells(value: "PaperValue") -> list[str]:
    numbers = ("" if number is None else f"{number:.4f}" for number in (value.ours, value.paper))
    return [value.what, *numbers, _VERDICTS[value.reproduces], value.note]
