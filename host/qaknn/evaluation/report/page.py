"""One HTML file with everything in it: the result, what to do next, and then the evidence."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from urllib.parse import quote

from matplotlib.figure import Figure

from qaknn.core.names import Floor, counted
from qaknn.core.survey import Place
from qaknn.evaluation.comparisons import compare, comparison_table
from qaknn.evaluation.legend import meanings
from qaknn.evaluation.look_alikes import find_look_alikes, rps_alone
from qaknn.evaluation.report import figures, markup, tables
from qaknn.evaluation.report.advice import best_of, next_steps
from qaknn.evaluation.report.markup import folded, group, heading, table, text
from qaknn.evaluation.result import TESTS, WALK_TESTS, ZONE_TESTS, Evaluation
from qaknn.evaluation.scores import CENTRE, Score, score_table
from qaknn.evaluation.sweep import sweep_table

_MOST_STEPS = 4  # in sight at once
_MOST_SIGNAL_MAPS = 16
_QUICK_TO_DRAW = 500  # places. A larger site gets half as many signal maps.
_SIGNAL_MAPS_IN_A_FIGURE = 4


class Report:
    """A figure is drawn when it is first needed."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._pairs = find_look_alikes(evaluation.survey) if evaluation.scores else []
        self._method = evaluation.layout.locating.method
        self._headline = next(iter(evaluation.scores), None)
        if self._headline and self._method not in evaluation.scores[self._headline]:
            self._method = next(iter(evaluation.scores[self._headline]))
        self._drawings = {  # by kind, and then by the name of the file
            kind: {kind + suffix: draw for suffix, draw in drawings.items()}
            for kind, drawings in self._plan()
        }
        self._drawn: dict[str, Figure] = {}
        self._on_progress: Callable[[str], None] = lambda doing: None

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return {
            name: self._figure(kind, name)
            for kind, drawings in self._drawings.items()
            for name in drawings
        }

    def html(self, site_name: str, on_progress: Callable[[str], None] = lambda doing: None) -> str:
        """An exception that is raised in `on_progress` ends the work."""
        self._on_progress = on_progress
        return markup.document(f"Evaluation of {site_name}", self._body())

    # Which figures there are

    def _plan(self) -> Iterator[tuple[str, dict[str, Callable[[], Figure]]]]:
        evaluation = self._evaluation
        for test, result in evaluation.zones.items():
            if result.windows:
                yield f"confusion-{test}", {"": partial(figures.confusion, result)}
        for test, scores in evaluation.scores.items():
            errors_m = {method: scores[method].errors_m for method in self._shown(test)}
            yield f"cdf-{test}", {"": partial(figures.cdf, errors_m)}
            if test in WALK_TESTS and test != self._headline and self._method in scores:
                yield f"errors-{test}", self._error_maps(scores[self._method])
        for test, sweeps in evaluation.sweeps.items():
            yield f"sweep-{test}", {"": partial(figures.heat_maps, sweeps)}
        if not self._headline:
            return
        yield "errors", self._error_maps(evaluation.scores[self._headline][self._method])
        if evaluation.survey.hears_anything:
            yield "signals", dict(self._signal_maps())
        if self._pairs:
            rps = rps_alone(evaluation.survey)
            draw = partial(figures.look_alike_map, evaluation.layout, rps, self._pairs)
            ends = [end for pair in self._pairs for end in (pair.first, pair.second)]
            yield "look-alikes", self._for_each_floor(ends, draw)

    def _shown(self, test: str) -> list[str]:
        return tables.methods_that_matter(self._evaluation, test, self._method)

    def _error_maps(self, score: Score) -> dict[str, Callable[[], Figure]]:
        draw = partial(figures.error_map, self._evaluation.layout, score)
        return self._for_each_floor(score.truth, draw)

    def _signal_maps(self) -> Iterator[tuple[str, Callable[[], Figure]]]:
        survey = self._evaluation.survey
        floors = _floors_of(survey.places)
        step = _SIGNAL_MAPS_IN_A_FIGURE
        in_all = _MOST_SIGNAL_MAPS // (1 if len(survey.places) <= _QUICK_TO_DRAW else 2)
        most = step * max(in_all // step // len(floors), 1)
        draw = partial(figures.signal_maps, self._evaluation.layout, survey)
        for floor in floors:
            columns = figures.loudest_aps(survey, floor, most)
            for number, start in enumerate(range(0, len(columns), step), 1):
                suffix = _suffix(floor) + (f"-part-{number}" if len(columns) > step else "")
                yield suffix, partial(draw, floor, columns[start : start + step])

    @staticmethod
    def _for_each_floor(
        places: Sequence[Place], draw: Callable[[Floor], Figure]
    ) -> dict[str, Callable[[], Figure]]:
        return {_suffix(floor): partial(draw, floor) for floor in _floors_of(places)}

    def _figure(self, kind: str, name: str) -> Figure:
        if name not in self._drawn:
            count = sum(map(len, self._drawings.values()))
            self._on_progress(f"Drawing figure {len(self._drawn) + 1} of {count}")
            self._drawn[name] = self._drawings[kind][name]()
        return self._drawn[name]

    def _images(self, kind: str, description: str) -> list[str]:
        names = self._drawings.get(kind, ())
        return [markup.image(self._figure(kind, name), description) for name in names]

    # The text

    def _body(self) -> Iterator[str]:
        evaluation = self._evaluation
        yield from self._result()
        yield from map(text, evaluation.notes)
        if evaluation.scores or evaluation.zones:
            yield group("next", self._next_steps())
        for test in evaluation.scores:
            yield from self._test(test)
        for test in evaluation.zones:
            yield from self._zones(test)
        yield from self._maps()
        if evaluation.skipped:
            yield heading("What was not run")
            titled = {_title(name): why for name, why in evaluation.skipped.items()}
            for sentence in replace(evaluation, skipped=titled).not_run():
                yield text(sentence.removeprefix("Not run: "))
        yield heading("Words")
        yield markup.glossary(tables.WORDS)

    def _result(self) -> Iterator[str]:
        evaluation = self._evaluation
        if not self._headline:
            yield from (text(each.sentence, "lead") for each in evaluation.zones.values())
            return
        scores = evaluation.scores[self._headline]
        summary = scores[self._method].summary()
        yield text(
            f"{TESTS[self._headline][0]}, {self._method} is off by {summary['mean_m']:.2f} m on "
            f"average, and by at most {summary['p95_m']:.2f} m in 19 fixes of 20.",
            "lead",
        )
        survey = evaluation.survey
        others = [each.sentence for each in evaluation.zones.values()][:1]
        if len(_floors_of(survey.places)) > 1 and summary["right_floor"] is not None:
            others.insert(0, f"The floor is right in {summary['right_floor']:.0%} of fixes.")
        others += [
            f"Always guessing the centre is off by {scores[CENTRE].errors_m.mean():.2f} m.",
            f"The survey has {counted(len(survey.places), 'place')} and "
            f"{counted(len(survey.aps), 'AP')}.",
        ]
        yield text(" ".join(others))

    def _next_steps(self) -> Iterator[str]:
        steps = list(next_steps(self._evaluation, self._method, self._pairs))
        yield heading("What to do next")
        yield markup.steps(steps[:_MOST_STEPS]) if steps else text("The tests found nothing amiss.")
        if rest := steps[_MOST_STEPS:]:
            yield folded(f"{len(rest)} more", [markup.steps(rest, _MOST_STEPS + 1)])

    def _test(self, test: str) -> Iterator[str]:
        evaluation = self._evaluation
        scores = evaluation.scores[test]
        title, meaning = TESTS[test]
        yield heading(title)
        yield text(meaning, "quiet")
        if self._method in scores:
            gain = compare(scores, best_of(scores), self._method)
            if round(gain.difference_m, 2):
                yield text(str(gain))
        short = tables.short_table(scores, self._shown(test), evaluation.layout.locating.method)
        curves = self._images(f"cdf-{test}", "The share of fixes within each error")
        yield group("grid", [table(short), *curves])
        if lines := self._images(f"errors-{test}", "Errors along the walks"):
            yield group("grid", lines)
        in_full = [score_table(scores)]
        if comparisons := evaluation.comparisons[test]:
            in_full.append(comparison_table(scores, comparisons))
        legend = markup.glossary(meanings(in_full))
        yield folded("Every method, in full", [*map(table, in_full), legend])
        if sweeps := evaluation.sweeps.get(test):
            about = text("The paper's trial of its methods. The red box is the smallest best pair.")
            grids = self._images(f"sweep-{test}", "Mean error by number of APs and k")
            yield folded("By number of APs and k", [about, table(sweep_table(sweeps)), *grids])

    def _zones(self, test: str) -> Iterator[str]:
        result = self._evaluation.zones[test]
        title, meaning = ZONE_TESTS[test]
        yield heading(title)
        yield text(meaning, "quiet")
        yield text(result.sentence)
        if result.windows:
            yield table(tables.zone_table(result))
            picture = self._images(f"confusion-{test}", "What each zone's windows were taken for")
            yield folded("Each zone against each answer", picture)

    def _maps(self) -> Iterator[str]:
        if pictures := self._images("errors", "The errors, seen from above"):
            yield heading("Where the errors are")
            yield text(f"Those of {self._method}, in the first test above.", "quiet")
            yield group("grid", pictures)
        if pictures := self._images("signals", "Each AP's mean level at each place"):
            yield heading("Signal maps")
            yield text(
                "The APs that are heard best. Each should be strongest near its triangle. A grey "
                "dot is a place that did not hear it, and one that never listened is left blank.",
                "quiet",
            )
            yield group("grid", pictures)
        if pictures := self._images("look-alikes", "Lines between RPs that look alike"):
            yield heading("RPs that look alike")
            yield text("An AP near one of a pair would tell the two apart.", "quiet")
            yield group("grid", [table(tables.look_alike_table(self._pairs)), *pictures])


def _floors_of(places: Iterable[Place]) -> list[Floor]:
    """Numbered floors from the bottom, and then named ones."""
    floors = dict.fromkeys(place.floor for place in places)
    return sorted(floors, key=lambda floor: (0, floor) if isinstance(floor, int) else (1, 0))


def _suffix(floor: Floor) -> str:
    """For a file's name, in which a floor's own could be a path."""
    return "" if floor is None else f"-floor-{quote(str(floor), safe='')}"


def _title(name: str) -> str:
    """Of a test, or else of a method."""
    return TESTS[name][0] if name in TESTS else name
