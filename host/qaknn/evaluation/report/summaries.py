"""An evaluation's tables as text, for the terminal and the report alike."""

from collections.abc import Mapping

from qaknn.evaluation.scoring import Score
from qaknn.evaluation.sweep import Sweep

Table = tuple[list[str], list[list[str]]]  # the header and the rows

_COLUMNS = {
    "mean_m": ("mean m", "{:.2f}"),
    "median_m": ("median", "{:.2f}"),
    "p95_m": ("95%", "{:.2f}"),
    "variance_m2": ("variance", "{:.2f}"),
    "hit_rate": ("hits", "{:.0%}"),
    "right_floor": ("floor", "{:.0%}"),
    "inside_radius": ("in radius", "{:.0%}"),
    "fix_ms": ("ms/fix", "{:.2f}"),
}


def score_table(scores: Mapping[str, Score]) -> Table:
    summaries = sorted(
        ((method, result.summary()) for method, result in scores.items()),
        key=lambda entry: entry[1]["mean_m"],
    )
    keys = [key for key in _COLUMNS if any(s[key] is not None for _, s in summaries)]
    rows = [
        [method, *("" if s[key] is None else _COLUMNS[key][1].format(s[key]) for key in keys)]
        for method, s in summaries
    ]
    return ["method", *(_COLUMNS[key][0] for key in keys)], rows


def sweep_table(sweeps: Mapping[str, Sweep]) -> Table:
    best = {method: result.best() for method, result in sweeps.items()}
    rows = [[method, str(n), str(k), f"{error:.3f}"] for method, (n, k, error) in best.items()]
    return ["smallest best pair", "APs", "k", "mean m"], rows
