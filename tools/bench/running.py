"""Each benchmark has a process of its own, so that none counts the memory of an earlier one."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from tools.blocks import Cells


def results_of(name: str) -> list[Cells]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_run, name).result()


def _run(name: str) -> list[Cells]:
    benchmark = import_module(f"tools.bench.{name}")
    print(f"\n{name}: {benchmark.__doc__}", flush=True)
    rows = []
    with threadpool_limits(1):
        for row in benchmark.run():
            print(f"  {row[0]}:", ", ".join(row[1:]), flush=True)
            rows.append(row)
    return rows
