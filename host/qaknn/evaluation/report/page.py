"""One HTML file with everything in it."""

import base64
import io
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from qaknn.evaluation.evaluating import TESTS, Evaluation
from qaknn.evaluation.look_alikes import find_look_alikes
from qaknn.evaluation.report import charts, maps
from qaknn.evaluation.report.summaries import Table, score_table, sweep_table
from qaknn.evaluation.scoring import CENTRE

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 56rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
img { display: block; max-width: 100%; margin: 1rem auto }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left } tr:nth-child(even) { background: #f2f4f7 }
.lead { font-size: 1.2rem } .warning { background: #fff3d6; padding: .6rem 1rem }
"""


class Report:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        layout, survey = evaluation.layout, evaluation.survey
        self._pairs = find_look_alikes(survey)
        self._headline = next(iter(evaluation.scores))
        scored = evaluation.scores[self._headline]
        own = layout.locating.method
        self._method = own if own in scored else next(iter(scored))
        self.figures: dict[str, Figure] = {}
        for test, scores in evaluation.scores.items():
            self.figures[f"cdf-{test}"] = charts.cdf({m: s.errors_m for m, s in scores.items()})
        for test, sweeps in evaluation.sweeps.items():
            self.figures[f"sweep-{test}"] = charts.heat_maps(sweeps)
        self.figures["errors"] = maps.errors(layout, scored[self._method])
        self.figures["signals"] = maps.signals(layout, survey)
        self.figures["look-alikes"] = maps.look_alikes(layout, survey, self._pairs)

    def html(self, site_name: str) -> str:
        title = escape(f"Evaluation of {site_name}")
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>\n"
            + "\n".join(self._body())
            + "</html>\n"
        )

    def _body(self) -> Iterator[str]:
        evaluation = self._evaluation
        scores, survey = evaluation.scores[self._headline], evaluation.survey
        yield _text(
            f"{TESTS[self._headline][0]}, {self._method} is off by "
            f"{scores[self._method].errors_m.mean():.2f} m on average. Always guessing the centre "
            f"is off by {scores[CENTRE].errors_m.mean():.2f} m.",
            "lead",
        )
        yield _text(f"The survey has {len(survey.places)} places and {len(survey.aps)} APs.")
        yield from (_text(blunder.message, "warning") for blunder in evaluation.blunders)
        for test, scores in evaluation.scores.items():
            title, meaning = TESTS[test]
            yield f"<h2>{title}</h2>" + _text(meaning) + _table(score_table(scores))
            yield self._image(f"cdf-{test}", "The share of fixes within each error")
            if test in evaluation.sweeps:
                yield "<h3>By number of APs and k</h3>" + _table(
                    sweep_table(evaluation.sweeps[test])
                )
                yield self._image(f"sweep-{test}", "Mean error by number of APs and k")
        yield from (_text(f"Not run: {name}. {why}") for name, why in evaluation.skipped.items())
        yield "<h2>Errors in the room</h2>" + _text(
            f"{self._method}, from each true place to its fixes."
        )
        yield self._image("errors", "Lines from true places to fixes")
        yield "<h2>Signal maps</h2>" + _text("Each AP should be strongest near its triangle.")
        yield self._image("signals", "Each AP's mean level at each RP")
        yield "<h2>RPs that look alike</h2>" + _text("An AP near one of a pair would part them.")
        rows = [
            [f"{p.first.name} and {p.second.name}", f"{p.apart_m:.1f}", f"{p.difference_db:.1f}"]
            for p in self._pairs
        ]
        yield _table((["RPs", "apart, m", "difference, dB"], rows))
        yield self._image("look-alikes", "Lines between RPs that look alike")

    def _image(self, name: str, description: str) -> str:
        svg = io.BytesIO()
        self.figures[name].savefig(svg, format="svg", dpi=150, metadata={"Date": None})
        data = base64.b64encode(svg.getvalue()).decode()
        return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">'


def _text(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    header, rows = table
    body = row(header, "th") + "".join(row(cells, "td") for cells in rows)
    return f'<div class="wide"><table>{body}</table></div>'
