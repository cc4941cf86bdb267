"""Write the measured tables in docs/accuracy.md, or check the cases against theirs."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from tools.accuracy.ablation import ablate
from tools.accuracy.cases import CASES, SUITES, Case
from tools.accuracy.measurement import measure
from tools.accuracy.peers import best_peer
from tools.accuracy.studies import STUDIES
from tools.accuracy.table import Row, cells_of, read_rows, slips, write_rows
from tools.blocks import table_line, write_table


def main(arguments: Sequence[str], datasets: Path, page: Path) -> int:
    suites = [*SUITES, *STUDIES]
    parser = ArgumentParser("make accuracy", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(suites)}; by default all")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="fail if a figure has slipped")
    action.add_argument("--peers", action="store_true", help="measure the peers again too")
    action.add_argument(
        "--ablate", nargs="*", metavar="SETTING", help="switch these off in turn; by default all"
    )
    options = parser.parse_args(arguments)
    if not set(options.suites) <= set(suites):
        parser.error(f"choose from {', '.join(suites)}")

    chosen = options.suites or suites
    wanted = [case for case in CASES if case.suite in chosen]
    studies = {name: study for name, study in STUDIES.items() if name in chosen}
    folders = {case.folder for case in wanted}.union(*(study.folders for study in studies.values()))
    absent = sorted(folder for folder in folders if not (datasets / folder).is_dir())
    present = [case for case in wanted if case.folder not in absent]
    if absent:
        print(f"Skipped, as not in {datasets}: {', '.join(absent)}. See docs/development.md.")
    if options.ablate is not None:
        return ablate(options.ablate, present, datasets)
    if options.check:
        return _check(present, datasets, page)
    _write(present, datasets, page, options.peers)
    for name, study in studies.items():
        if set(study.folders).isdisjoint(absent):
            table = list(study.table(datasets))
            print("", *map(table_line, table), sep="\n", flush=True)
            write_table(page, name, table)
    return 1 if absent and len(absent) == len(folders) else 0


def _check(cases: list[Case], datasets: Path, page: Path) -> int:
    rows = read_rows(page)
    faults = []
    for case in cases:
        name = f"{case.suite}, {case.title}"
        if row := rows.get((case.suite, case.title)):
            now = measure(list(case.trials(datasets / case.folder)), case.mode)
            print(f"{name}: {now.error_m:.3f} m, {now.in_circle:.0%} in the circle", flush=True)
            faults += [f"{name}: {slip}." for slip in slips(row.ours, now)]
        else:
            faults.append(f"{name}: the table has no such row.")
    if faults:
        print(
            "", *faults, f"If that is meant, run `make accuracy` and commit {page.name}.", sep="\n"
        )
    return 1 if faults else 0


def _write(cases: list[Case], datasets: Path, page: Path, with_peers: bool) -> None:
    """After each case, so that an interrupted run keeps what it has measured."""
    order = [(case.suite, case.title) for case in CASES]
    for case in cases:
        key = case.suite, case.title
        trials = list(case.trials(datasets / case.folder))
        old = None if with_peers else read_rows(page).get(key)
        peer = (old.peer, old.peer_error_m) if old else best_peer(trials, case.mode)
        row = Row(measure(trials, case.mode), *peer)
        print(table_line(cells_of(key, row)), flush=True)
        rows = read_rows(page) | {key: row}
        write_rows(page, {key: rows[key] for key in order if key in rows})
