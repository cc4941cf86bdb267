"""An earlier release on the sets that its settings were chosen on, and on those that came later."""

import csv
import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

from tests.helpers import ROOT
from tools.accuracy.cases import CASES, Case
from tools.accuracy.table import read_rows
from tools.blocks import PAGE, Cells

RELEASE = "65143e5"
_LATER = ("ncepu", "tokyo_b14", "tokyo_b3", "mall")
_ROWS = {  # the suite, and how the titles of its cases begin
    "At rest: the six cases of `between`": ("between", ""),
    "At rest: NCEPU, the same week": ("aged", "NCEPU, the same"),
    "At rest: NCEPU, 4 to 14 weeks later": ("aged", "NCEPU, week"),
    "Moving: the three cases of `walks`": ("walks", ""),
    "Moving: Tokyo B14": ("routes", "Tokyo B14"),
    "Moving: Tokyo B3": ("routes", "Tokyo B3"),
    "Moving: Mall": ("routes", "Mall"),
}
_UNKNOWN_COLUMNS = ("heading", "odom_x", "odom_y", "odom_heading")  # to that release
# This runs in the release's own tree, whose tools have the same names as ours.
_MEASURE = """
import json, logging, pathlib, sys
from tools.accuracy import cases
from tools.accuracy.measurement import measure

logging.disable(logging.WARNING)
function, options, folder, mode = json.loads(sys.argv[1])
figures = measure(list(getattr(cases, function)(pathlib.Path(folder), **options)), mode)
print(figures.error_m, figures.in_circle)
"""


def _cases(suite: str, title: str) -> list[Case]:
    return [case for case in CASES if case.suite == suite and case.title.startswith(title)]


FOLDERS = tuple(case.folder for row in _ROWS.values() for case in _cases(*row))


def table(datasets: Path) -> Iterator[Cells]:
    cases = [case for row in _ROWS.values() for case in _cases(*row)]
    with TemporaryDirectory() as scratch:
        tree = Path(scratch)
        _unpack_release(tree)
        for folder in set(FOLDERS):
            _copy_set(datasets / folder, tree / folder)
        figures = {case: _measured(case, tree) for case in cases}
    groups = {name: _cases(*row) for name, row in _ROWS.items()}
    groups["**All that were in view**"] = [case for case in cases if case.folder not in _LATER]
    groups["**All that were not**"] = [case for case in cases if case.folder in _LATER]
    today = read_rows(PAGE)
    yield "Test", "In view", "Ratio", "In the circle"
    for name, group in groups.items():
        errors_m, in_circle = np.array([figures[case] for case in group]).T
        peer_errors_m = [today[case.suite, case.title].peer_error_m for case in group]
        yield (
            name,
            "no" if group[0].folder in _LATER else "yes",
            f"{geometric_mean(errors_m / peer_errors_m):.2f}",
            f"{in_circle.mean():.0%}",
        )


def _unpack_release(tree: Path) -> None:
    command = ["git", "archive", RELEASE, "host", "tools"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True)
    if done.returncode:
        raise SystemExit(f"This table needs a clone whose history has commit {RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(tree, filter="data")


def _copy_set(source: Path, copy: Path) -> None:
    for path in source.rglob("*.csv"):
        if "as_published" in path.parts:
            continue
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))
        is_known = [name not in _UNKNOWN_COLUMNS for name in rows[0]]
        target = copy / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(compress(row, is_known) for row in rows)


def _measured(case: Case, tree: Path) -> list[float]:
    """The error, and the share in the circle."""
    function = getattr(case.trials, "func", case.trials)  # it may be a partial
    options = getattr(case.trials, "keywords", {})
    question = json.dumps([function.__name__, options, case.folder, case.mode])
    said = subprocess.check_output(
        [sys.executable, "-c", _MEASURE, question],
        cwd=tree,
        env={**os.environ, "PYTHONPATH": "host"},
    )
    return [float(figure) for figure in said.split()]
