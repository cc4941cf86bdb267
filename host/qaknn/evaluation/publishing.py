"""Results as LaTeX for a paper, and as CSV for a spreadsheet."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from qaknn.evaluation.provenance import in_words
from qaknn.evaluation.result import Evaluation, described
from qaknn.evaluation.scores import CENTRE
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.tables import (
    COLUMNS,
    TextTable,
    confusion_table,
    meanings,
    score_table,
    sweep_table,
)
from qaknn.exchange.cells import csv_text

Captioned = tuple[str, TextTable]

_FOR_A_PAPER = [key for key in COLUMNS if key not in ("variance_m2", "hit_rate", "inside_radius")]
_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        # After the end of a row, these would be read as its options.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_latex(tables: Iterable[Captioned], provenance: Mapping[str, Any]) -> str:
    lines = [r"% Needs \usepackage{booktabs}.", f"% {_one_line(in_words(provenance))}"]
    for caption, (header, rows) in tables:
        lines += [
            "",
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_escaped(caption)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"\toprule",
            _row(header),
            r"\midrule",
            *map(_row, rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return _one_line(text).translate(_ESCAPES).replace("--", "-{}-")  # which is no dash


def _one_line(text: str) -> str:
    return " ".join(text.split())


def as_csv(records: Iterable[Mapping[str, Any]], provenance: Mapping[str, Any]) -> str:
    """Each row says where it came from, so that the files of several runs can be joined."""
    origin = {key: provenance[key] for key in ("version", "seed", "data_sha256")}
    rows = list(records)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return csv_text([[*keys, *origin], *([*map(row.get, keys), *origin.values()] for row in rows)])


def _asked_sweeps(evaluation: Evaluation) -> dict[str, dict[str, Sweep]]:
    """A small site is swept unasked, which is no reason for more tables."""
    return evaluation.sweeps if evaluation.provenance["options"]["sweep"] else {}


def captioned_tables(evaluation: Evaluation) -> Iterator[Captioned]:
    for test, scores in evaluation.scores.items():
        title, meaning = described(test)
        table = score_table(scores, _FOR_A_PAPER)
        asked = scores[CENTRE].asked
        sentences = [f"{title}: errors in metres, over {asked}.", meaning, evaluation.sampled(test)]
        if ipin := meanings([table]).get("IPIN"):
            sentences.append(f"IPIN: {ipin}")
        yield " ".join(filter(None, sentences)), table
    for test, sweeps in _asked_sweeps(evaluation).items():
        yield f"{described(test)[0]}: the best number of APs and k.", sweep_table(sweeps)
    for test, zones in evaluation.zones.items():
        if zones.windows:
            yield f"{described(test)[0]}. {zones.sentence}", confusion_table(zones)


def records(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    """One for each test and method, with the keys of the JSON and all the digits."""
    window = evaluation.survey.window
    for test in evaluation.scores:
        for row in evaluation.table(test):
            low, high = row.pop("mean_interval_m") or (None, None)
            yield {"test": test, **row, "mean_low_m": low, "mean_high_m": high, "window": window}
    for test, sweeps in _asked_sweeps(evaluation).items():
        for method, swept in sweeps.items():
            for (row, column), mean_m in np.ndenumerate(swept.mean_m):
                pair = {"aps": swept.ap_counts[row], "k": swept.ks[column], "window": window}
                yield {"test": f"sweep:{test}", "method": method, "mean_m": float(mean_m), **pair}
    for test, zones in evaluation.zones.items():
        yield {
            "test": test,
            "method": zones.method,
            "fixes": zones.windows,
            "right_zone": zones.right_share,
            "sampled": zones.sampled,
            "window": window,
        }
