"""One HTML file with everything in it. This chooses the figures, and page.html has the text."""

import base64
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from qaknn.core.names import Floor, counted
from qaknn.core.survey import Place
from qaknn.evaluation import tables
from qaknn.evaluation.coverage import find_look_alikes
from qaknn.evaluation.provenance import in_words
from qaknn.evaluation.report import figures, maps
from qaknn.evaluation.report.advice import best_of, named_in, next_steps
from qaknn.evaluation.result import WALK_TESTS, Evaluation, described, rp_counts
from qaknn.evaluation.scores import CENTRE, Score
from qaknn.evaluation.variants import without_k
from qaknn.evaluation.wording import has_only_receivers, worded
from qaknn.evaluation.zone_scores import NONE_OF_THESE
from qaknn.methods import METHODS

Drawing = tuple[str, str, Callable[[], Figure]]  # its kind, the rest of its file's name, and how

_MOST_SIGNAL_MAPS = 16
_QUICK_TO_DRAW = 500  # places. A larger site gets half as many signal maps.
_SIGNAL_MAPS_IN_A_FIGURE = 4
_LEGIBLE_PX_PER_INCH = 72


class Report:
    """A figure is drawn when it is first needed."""

    def __init__(self, evaluation: Evaluation, plans_path: Path | None = None) -> None:
        self._plans_path = plans_path
        self._evaluation = evaluation
        self.look_alikes = find_look_alikes(evaluation.survey) if evaluation.scores else []
        self.headline = next(iter(evaluation.scores), None)  # the test that it leads with
        self.method = evaluation.method_in_use
        if self.headline:
            names = evaluation.scores[self.headline]
            self.method = min(names, key=lambda name: without_k(name) != evaluation.method_in_use)
        self._drawings = [(kind, suffix, cache(draw)) for kind, suffix, draw in self._plan()]

    @property
    def figures(self) -> dict[str, Figure]:
        """By the name of the file."""
        return {kind.replace(":", "-") + suffix: draw() for kind, suffix, draw in self._drawings}

    def html(self, site_name: str, on_progress: Callable[[str], None] = lambda doing: None) -> str:
        """An exception that is raised in `on_progress` ends the work."""
        images: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for number, (kind, _, draw) in enumerate(self._drawings, 1):
            on_progress(f"Drawing figure {number} of {len(self._drawings)}")
            images[kind].append(_image(draw()))
        environment = Environment(
            loader=PackageLoader("qaknn.evaluation", "report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "best": best_of,
            "code": _with_code,
            "floors": _floors_of,
            "without_k": without_k,
            "worded": partial(worded, layout=self._evaluation.layout),
        }
        steps = next_steps(self._evaluation, self.method, self.look_alikes)
        return environment.get_template("page.html").render(
            site_name=site_name,
            report=self,
            evaluation=self._evaluation,
            steps=[worded(step, self._evaluation.layout) for step in steps],
            images=images,
            contents=_contents(self._evaluation),
            tables=tables,
            has_only_receivers=has_only_receivers(self._evaluation.layout),
            described=described,
            in_words=in_words,
            CENTRE=CENTRE,
            NONE_OF_THESE=NONE_OF_THESE,
        )

    def methods_shown(self, test: str) -> list[str]:
        """The leading one, QA-kNN, the user's and the best. The order keeps each one's colour."""
        scores = self._evaluation.scores[test]
        tried = set(map(without_k, [*scores, *self._evaluation.skipped]))
        were_chosen = not METHODS.keys() <= tried
        asked = [method for method in scores if were_chosen or without_k(method) not in METHODS]
        qa_knn = [method for method in scores if without_k(method) in tables.QA_KNN]
        wanted = dict.fromkeys([self.method, *qa_knn, *asked, best_of(scores)])
        return [method for method in wanted if method in scores and method != CENTRE] + [CENTRE]

    def _plan(self) -> Iterator[Drawing]:
        evaluation = self._evaluation
        layout = evaluation.layout
        for test, result in evaluation.zones.items():
            if result.windows:
                yield f"confusion-{test}", "", partial(figures.confusion, result)
        for test, scores in evaluation.scores.items():
            errors_m = {method: scores[method].errors_m for method in self.methods_shown(test)}
            yield f"cdf-{test}", "", partial(figures.cdf, errors_m)
            if test in (self.headline, *WALK_TESTS) and (score := scores.get(self.method)):
                kind = "errors" if test == self.headline else f"errors-{test}"
                named = named_in(evaluation, self.method, self.look_alikes)
                rps = [rp for rp in evaluation.survey.area.rps if rp.name in named]
                for floor in _floors_of([*score.truth, *rps]):
                    yield kind, _suffix(floor), partial(self._error_map, score, floor, named)
        for test, sweeps in evaluation.sweeps.items():
            yield f"sweep-{test}", "", partial(figures.heat_maps, sweeps, worded("APs", layout))
        if self.headline and evaluation.survey.hears_anything:
            yield from self._signal_maps()
        pairs = self.look_alikes
        for floor in _floors_of(end for pair in pairs for end in (pair.first, pair.second)):
            draw = partial(maps.look_alike_map, layout, evaluation.survey, pairs, floor)
            yield "look-alikes", _suffix(floor), draw

    def _error_map(self, score: Score, floor: Floor, named: Collection[str]) -> Figure:
        figure = maps.error_map(self._evaluation.layout, score, floor, named)
        if self._plans_path:
            maps.put_plan_under(figure, self._evaluation.layout, floor, self._plans_path)
        return figure

    def _signal_maps(self) -> Iterator[Drawing]:
        survey = self._evaluation.survey
        floors = _floors_of(survey.places)
        step = _SIGNAL_MAPS_IN_A_FIGURE
        in_all = _MOST_SIGNAL_MAPS // (1 if len(survey.places) <= _QUICK_TO_DRAW else 2)
        most = step * max(in_all // step // len(floors), 1)
        draw = partial(maps.signal_maps, self._evaluation.layout, survey)
        for floor in floors:
            columns = maps.loudest_aps(survey, floor, most)
            for number, start in enumerate(range(0, len(columns), step), 1):
                suffix = _suffix(floor) + (f"-part-{number}" if len(columns) > step else "")
                yield "signals", suffix, partial(draw, floor, columns[start : start + step])


def _contents(evaluation: Evaluation) -> str:
    """What was surveyed, counted as `import` and site.toml count it."""
    survey = evaluation.survey
    receivers = sum(ap in evaluation.layout.receivers for ap in survey.aps)
    counts = {
        "RP": rp_counts(survey)[0],
        "test point": sum(rp.test for rp in evaluation.layout.rps.values()),
        "walk": len({stay.walk for stay in survey.stays} - {None}),
        "zone": len(evaluation.layout.zone_names()),
        "AP": len(survey.aps) - receivers,
        "receiver": receivers,
    }
    *most, last = [counted(count, what) for what, count in counts.items() if count]
    return f"{', '.join(most)} and {last}" if most else last


def _floors_of(places: Iterable[Place]) -> list[Floor]:
    """Numbered floors from the bottom, and then named ones."""
    floors = dict.fromkeys(place.floor for place in places)
    return sorted(floors, key=lambda floor: (0, floor) if isinstance(floor, int) else (1, 0))


def _suffix(floor: Floor) -> str:
    """For a file's name, in which a floor's own could be a path."""
    return "" if floor is None else f"-floor-{quote(str(floor), safe='')}"


def _image(figure: Figure) -> tuple[str, int]:
    """Its address, and its least width in pixels: a wide one scrolls, so as to stay legible."""
    svg = io.BytesIO()
    # The browser sets the text, since it has fonts for scripts that matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    inches = figure.get_figwidth()
    least_px = round(_LEGIBLE_PX_PER_INCH * inches) if inches > figures.COLUMN_INCHES else 0
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", least_px


def _with_code(sentences: str) -> Markup:
    return Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(sentences))))
