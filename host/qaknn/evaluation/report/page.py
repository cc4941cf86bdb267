"""One HTML file with everything in it."""

import base64
import io
from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from qaknn.evaluation.assessment import TESTS, WALK_TESTS, ZONE_TESTS, Evaluation
from qaknn.evaluation.look_alikes import find_look_alikes, rps_alone
from qaknn.evaluation.report import figures
from qaknn.evaluation.scores import CENTRE, Table, score_table
from qaknn.evaluation.sweep import sweep_table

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
        self.figures: dict[str, Figure] = {}
        for test, result in evaluation.zones.items():
            if result.windows:
                self.figures[f"confusion-{test}"] = figures.confusion(result)
        if evaluation.scores:
            self._draw_positions(evaluation)

    def _draw_positions(self, evaluation: Evaluation) -> None:
        layout = evaluation.layout
        survey = evaluation.survey
        self._pairs = find_look_alikes(survey)
        self._headline = next(iter(evaluation.scores))
        scored = evaluation.scores[self._headline]
        own = layout.locating.method
        self._method = own if own in scored else next(iter(scored))
        for test, scores in evaluation.scores.items():
            errors_m = {method: score.errors_m for method, score in scores.items()}
            self.figures[f"cdf-{test}"] = figures.cdf(errors_m)
            if test in WALK_TESTS and self._method in scores:
                self.figures[f"errors-{test}"] = figures.error_map(layout, scores[self._method])
        for test, sweeps in evaluation.sweeps.items():
            self.figures[f"sweep-{test}"] = figures.heat_maps(sweeps)
        self.figures["errors"] = figures.error_map(layout, scored[self._method])
        if survey.hears_anything:
            self.figures["signals"] = figures.signal_maps(layout, survey)
        if (rps := rps_alone(survey)).stays:
            self.figures["look-alikes"] = figures.look_alike_map(layout, rps, self._pairs)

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
        if evaluation.scores:
            yield from self._summary()
        yield from map(_text, evaluation.notes)
        for test in evaluation.zones:
            yield from self._zones(test)
        for test in evaluation.scores:
            yield from self._test(test)
        yield from map(_text, evaluation.not_run())
        if evaluation.scores:
            yield from self._maps()

    def _zones(self, test: str) -> Iterator[str]:
        result = self._evaluation.zones[test]
        title, meaning = ZONE_TESTS[test]
        yield f"<h2>{title}</h2>"
        yield _text(result.sentence, "lead")
        yield _text(meaning)
        for sentence in result.remarks:
            yield _text(sentence, "warning")
        if result.windows:
            yield _table(result.table())
            yield self._image(f"confusion-{test}", "What each zone's windows were taken for")

    def _summary(self) -> Iterator[str]:
        scores = self._evaluation.scores[self._headline]
        survey = self._evaluation.survey
        yield _text(
            f"{TESTS[self._headline][0]}, {self._method} is off by "
            f"{scores[self._method].errors_m.mean():.2f} m on average. Always guessing the centre "
            f"is off by {scores[CENTRE].errors_m.mean():.2f} m.",
            "lead",
        )
        yield _text(f"The survey has {len(survey.places)} places and {len(survey.aps)} APs.")
        for blunder in self._evaluation.blunders:
            yield _text(blunder.message, "warning")

    def _test(self, test: str) -> Iterator[str]:
        title, meaning = TESTS[test]
        yield f"<h2>{title}</h2>"
        yield _text(meaning)
        yield _table(score_table(self._evaluation.scores[test]))
        yield self._image(f"cdf-{test}", "The share of fixes within each error")
        if f"errors-{test}" in self.figures:
            yield _text(f"{self._method}, from each true position to its fix.")
            yield self._image(f"errors-{test}", "Lines from true positions to fixes")
        if sweeps := self._evaluation.sweeps.get(test):
            yield "<h3>By number of APs and k</h3>"
            yield _table(sweep_table(sweeps))
            yield self._image(f"sweep-{test}", "Mean error by number of APs and k")

    def _maps(self) -> Iterator[str]:
        yield "<h2>Errors in the room</h2>"
        yield _text(f"{self._method}, from each true place to its fixes.")
        yield self._image("errors", "Lines from true places to fixes")

        if "signals" in self.figures:
            yield from self._signal_maps()
        if "look-alikes" in self.figures:
            yield from self._look_alikes()

    def _signal_maps(self) -> Iterator[str]:
        yield "<h2>Signal maps</h2>"
        yield _text(
            "Each AP should be strongest near its triangle. A grey dot is a place that did not "
            "hear it. One that never listened for it is left blank."
        )
        yield self._image("signals", "Each AP's mean level at each place")

    def _look_alikes(self) -> Iterator[str]:
        yield "<h2>RPs that look alike</h2>"
        yield _text("An AP near one of a pair would part them.")
        rows = []
        for pair in self._pairs:
            names = f"{pair.first.name} and {pair.second.name}"
            rows.append([names, f"{pair.apart_m:.1f}", f"{pair.difference_db:.1f}"])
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
