"""How good a site is."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.fixes import ClockOffset, Tags
from qaknn.cli.output import note, print_json, working
from qaknn.core.errors import QaknnError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qaknn.evaluation.papers import PaperValue

_VERDICTS = {True: "yes", False: "NO", None: ""}
# What our LaTeX, our CSV and our report have near their start
_MARKS = (b"% Made by qaknn", b"data_sha256", b"<title>Evaluation of ")
_HEAD_BYTES = 500

Tables = Annotated[
    list[Path] | None,
    Option("--table", metavar="FILE", help="Write the tables as .tex or .csv. Repeatable."),
]


def evaluate(
    site: o.SitePath,
    test: Annotated[
        list[Path] | None,
        Option(
            metavar="TEST.csv", help="Test with these scans, taken at known places. Repeatable."
        ),
    ] = None,
    walk: Annotated[
        list[Path] | None,
        Option(metavar="WALK.csv", help="Track and score these scans with time,x,y. Repeatable."),
    ] = None,
    odometry: Annotated[
        list[Path] | None,
        Option(metavar="POSES.csv", help="Each --walk's time,x,y,heading or ROS bag."),
    ] = None,
    clock_offset: ClockOffset = 0.0,
    topic: o.Topic = None,
    methods: o.Methods = None,
    only: Annotated[
        str | None,
        Option(
            metavar="TEST,TEST",
            help="Run only these of between_rps, between_stretches, test_points, across_days, "
            "at_rps, walks, smoothed_walks, zones, test_zones and blunders.",
        ),
    ] = None,
    k: Annotated[
        str | None,
        Option("-k", metavar="K,K", help="Score the kNN methods with these numbers of neighbours."),
    ] = None,
    use_aps: o.UseAps = None,
    window: Annotated[
        int | None,
        Option(
            min=1, max=1000, help="Make each fix from this many scans. Default: the site's number."
        ),
    ] = None,
    sweep: Annotated[
        bool | None,
        Option(
            help="Try the named methods, or else the paper's, with each number of APs and k. "
            "Default: only the paper's, in a small site."
        ),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    tables: Tables = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
    tag: Tags = None,
    sheet: o.Sheet = None,
    ignore: o.Ignore = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    unit: o.Unit = None,
    columns: o.Columns = None,
) -> None:
    """Compare the methods on the site's own survey, and look for mistakes in it.

    Example: qaknn evaluate lab --report lab.html

    With a test file alone: qaknn evaluate lab --test test.csv --only test_points --table lab.tex

    With a method of your own in mine.py: qaknn evaluate lab --method radio-map,mine:Loudest
    """
    from qaknn.cli.views.evaluation import print_evaluation
    from qaknn.evaluation import assessment
    from qaknn.store.files import write_private
    from qaknn.store.site import Site

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("give a name that ends in .html", param_hint="--report")
    _check_outputs(tables, report)
    given.needs("--odometry --clock-offset --topic", "--walk")
    given.needs("--tag --sheet --ignore --unsigned --not-heard --unit --column", "--test --walk")
    try:
        ks = [int(each) for each in o.names(k) or ()]
    except ValueError:
        raise BadParameter("give whole numbers, such as 3 or 1,3,5", param_hint="-k") from None
    how = o.read_options(sheet, ignore, unsigned, not_heard, unit, columns, topic, tag)
    with working("Reading the survey") as tell:
        result = assessment.evaluate(
            Site(site),
            methods=o.names(methods),
            k=ks,
            use_aps=o.names(use_aps),
            test_file=test,
            walks=walk or (),
            options=how,
            seed=seed,
            with_sweep=sweep,
            on_progress=tell,
            window=window,
            odometry=odometry or (),
            clock_offset_s=clock_offset,
            only=o.names(only),
        )
    if as_json:
        print_json(result.as_dict())
    else:
        print_evaluation(result)
    if tables and not (result.scores or result.zones):
        raise QaknnError("No table was written, as nothing was scored.")
    _write_tables(tables, result.as_latex, result.as_csv)
    if report or figures:
        with working("Drawing the figures"):
            from qaknn.evaluation.report.page import Report

            drawn = Report(result, Site(site).plans_path)
            if report:
                write_private(report, drawn.html(site.resolve().name))
                note(f"Wrote {report}. Open it in a browser.")
            if figures:
                _save(drawn.figures, figures, figure_format)


def path_loss(
    source: Annotated[
        Path, Argument(metavar="SITE|SERIES.csv", help="A site, or a file of distance,rssi.")
    ],
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw it as .png, .svg or .pdf.")
    ] = None,
    save_to: Annotated[
        Path | None, Option(metavar="SITE", help="Use the fit in this site's trilateration.")
    ] = None,
    as_json: o.Json = False,
    sheet: o.Sheet = None,
    unsigned: o.Unsigned = False,
    not_heard: o.NotHeard = None,
    unit: o.Unit = None,
    columns: o.Columns = None,
) -> None:
    """Fit log-normal and quadratic curves to how the level falls with distance.

    Example: qaknn path-loss lab --plot loss.png
    """
    from qaknn.cli.views.evaluation import print_path_loss
    from qaknn.evaluation.inputs import read_series, survey_series
    from qaknn.methods.path_loss import fit_curve
    from qaknn.store.edits import Editor
    from qaknn.store.site import Site

    if source.is_dir():
        given.refuse("--sheet --unsigned --not-heard --unit --column", "is for a file, not a site")
    how = o.read_options(sheet, None, unsigned, not_heard, unit, columns)
    with working(f"Reading {source}"):
        if source.is_dir():
            series = survey_series(Site(source).survey())
        else:
            series = {source.stem: read_series(source, how)}
    print_path_loss(series, as_json)
    if plot:
        from qaknn.evaluation.report import figures

        figures.save(figures.path_loss(series), plot)
    if save_to:
        exponent, level_dbm = fit_curve(*list(series.values())[-1]).coefficients
        fit = {"level_1m_dbm": round(level_dbm, 2), "exponent": round(exponent, 3)}
        Editor(Site(save_to)).change("saving the path loss", {"path_loss": fit})
        note(f"Saved as [path_loss] in {save_to}.")


def reproduce(
    paper: Annotated[Literal["ferreira", "sadowski"], Argument(help="Whose paper.")],
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The files as the authors published them.")
    ],
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    tables: Tables = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Work a paper's figures out again, and print ours beside its own.

    Example: qaknn reproduce ferreira DSciBox --figures figures
    """
    from qaknn.cli.views.terminal import print_table
    from qaknn.evaluation.papers import ferreira, sadowski
    from qaknn.evaluation.publishing import as_csv, as_latex

    _check_outputs(tables)
    if paper == "sadowski":
        given.refuse("--seed", "has no use, as nothing in that paper is drawn at random")
    with working("Working the figures out"):
        result = (
            ferreira.reproduce(folder, seed) if paper == "ferreira" else sadowski.reproduce(folder)
        )
    sections = {title: list(map(asdict, rows)) for title, rows in result.sections.items()}
    header = ["", "ours", "paper", "reproduces", ""]
    shown = [(title, (header, list(map(_cells, rows)))) for title, rows in result.sections.items()]
    if as_json:
        print_json(sections | {"provenance": result.provenance})
    else:
        for title, table in shown:
            print(title)
            print_table(*table)
    records = [{"section": title, **row} for title, rows in sections.items() for row in rows]
    origin = result.provenance
    _write_tables(tables, lambda: as_latex(shown, origin), lambda: as_csv(records, origin))
    if figures:
        with working("Drawing the figures"):
            _save(result.figures, figures, figure_format)
    else:
        note("Add --figures FOLDER for the CDFs and the other plots.")


def _check_outputs(tables: list[Path] | None, report: Path | None = None) -> None:
    given.needs("--format", "--figures")
    if any(path.suffix.lower() not in (".tex", ".csv") for path in tables or ()):
        raise BadParameter("give a name that ends in .tex or .csv", param_hint="--table")
    for path in filter(None, [*(tables or ()), report]):
        if path.exists() and not _is_ours(path):
            raise QaknnError(f"{path} is not from qaknn, and would be lost. Name another file.")


def _is_ours(path: Path) -> bool:
    """A survey, a paper or a web page has the same ending as a table or a report."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or any(mark in head for mark in _MARKS)


def _write_tables(
    paths: list[Path] | None, latex: Callable[[], str], csv: Callable[[], str]
) -> None:
    from qaknn.exchange.cells import BOM
    from qaknn.store.files import write_private

    for path in paths or ():
        is_latex = path.suffix.lower() == ".tex"
        text = latex() if is_latex else csv()
        # The BOM trips plain scripts, so it is written only where a name needs it.
        write_private(path, text if is_latex or text.isascii() else BOM + text)
        note(f"Wrote {path}.")


def _save(figures: dict[str, "Figure"], folder: Path, kind: str) -> None:
    from qaknn.evaluation.report.figures import save

    if not figures:
        raise QaknnError("No figure was saved, as nothing was scored.")
    for name, figure in figures.items():
        save(figure, folder / f"{name}.{kind}")
    note(f"Saved {len(figures)} figures in {folder}.")


def _cells(value: "PaperValue") -> list[str]:
    numbers = ("" if number is None else f"{number:.4f}" for number in (value.ours, value.paper))
    return [value.what, *numbers, _VERDICTS[value.reproduces], value.note]
