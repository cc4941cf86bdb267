"""The report's short tables, and the words that it uses."""

from collections.abc import Iterable, Mapping, Sequence

from qaknn.evaluation.legend import QA_KNN
from qaknn.evaluation.look_alikes import LookAlike
from qaknn.evaluation.report.advice import best_of
from qaknn.evaluation.report.figures import pair_name
from qaknn.evaluation.result import Evaluation
from qaknn.evaluation.scores import CENTRE, Score, Table
from qaknn.evaluation.zone_scores import NONE_OF_THESE, ZoneScore
from qaknn.methods import METHODS

WORDS = {
    "AP": "An access point: a Wi-Fi transmitter whose signal is measured.",
    "RP": "A reference point: a place with known coordinates, where scans were captured.",
    "Window": "A few scans in a row, from which one fix is made.",
    "Fix": "One answer: a position or a zone.",
    "95% interval": "Where the mean would probably lie with other places like these.",
}
_MOST_MISTAKES = 2


def methods_that_matter(evaluation: Evaluation, test: str, leading: str) -> list[str]:
    """The leading one, QA-kNN, the user's and the best. The order keeps each one's colour."""
    scores = evaluation.scores[test]
    were_chosen = not METHODS.keys() <= {*scores, *evaluation.skipped}
    asked = [method for method in scores if were_chosen or method not in METHODS]
    wanted = dict.fromkeys([leading, *QA_KNN, *asked, best_of(scores)])
    return [method for method in wanted if method in scores and method != CENTRE] + [CENTRE]


def short_table(scores: Mapping[str, Score], methods: Sequence[str], in_use: str) -> Table:
    """It fits a phone. The best is first."""
    best = best_of(scores)
    rows = []
    for method in sorted(methods, key=lambda method: scores[method].errors_m.mean()):
        summary = scores[method].summary()
        is_best = method == best and len(scores) > 2
        roles = [QA_KNN.get(method), method == in_use and "in use", is_best and "best"]
        interval_m = scores[method].interval_m
        span = "{:.2f} to {:.2f}".format(*interval_m) if interval_m else ""
        name = f"{method}\n{', '.join(role for role in roles if role)}"
        rows.append([name, f"{summary['mean_m']:.2f}\n{span}", f"{summary['p95_m']:.2f}"])
    interval = "95% interval" if scores[best].interval_m else ""
    return ["Method", f"Mean error, m\n{interval}", "19 of 20 within, m"], rows


def zone_table(score: ZoneScore) -> Table:
    """The worst zone first, with its commonest mistakes."""
    rows = []
    for zone in sorted(score.answers, key=score.share):
        mistakes = score.mistakes(zone)[:_MOST_MISTAKES]
        taken_for = "\n".join(f"{said or NONE_OF_THESE} ({count})" for said, count in mistakes)
        right = f"{score.share(zone):.0%} of {score.answers[zone].total()}"
        rows.append([zone, right, taken_for])
    return ["true zone", "windows right", "most often taken for"], rows


def look_alike_table(pairs: Iterable[LookAlike]) -> Table:
    rows = [[pair_name(pair), f"{pair.apart_m:.1f}", f"{pair.difference_db:.1f}"] for pair in pairs]
    return ["RPs", "Apart, m", "Levels differ by, dB"], rows
