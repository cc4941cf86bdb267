"""Runs the planned tests with each method, and says how far it has come."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import product

from threadpoolctl import threadpool_limits

from qaknn.core.errors import MethodError
from qaknn.evaluation.inputs import Surveyed
from qaknn.evaluation.plan import LEAVING_OUT, Plan
from qaknn.evaluation.result import Evaluation, described, kind_of
from qaknn.evaluation.scores import CENTRE, Centre, Score, Tick, score
from qaknn.evaluation.sweep import PAPER_KS, PAPER_METHODS, sweep
from qaknn.evaluation.variants import Variant
from qaknn.evaluation.walks import MarkedWalk, score_walks
from qaknn.evaluation.wording import worded
from qaknn.evaluation.zone_scores import advice, score_zones
from qaknn.methods.blunders import find_blunders

Progress = Callable[[str], None]

_QUICK_TO_SWEEP = 5_000  # places times APs
_TICK_S = 0.2


@dataclass(frozen=True)
class Runner:
    """Each step adds to the `result`."""

    result: Evaluation
    surveyed: Surveyed
    plan: Plan
    variants: Mapping[str, Variant]
    were_chosen: bool  # whether the user named the methods
    on_progress: Progress

    def find_blunders(self) -> None:
        result = self.result
        self.on_progress("Looking for blunders")
        with threadpool_limits(1):
            found = find_blunders(result.survey)
        result.blunders = [replace(it, message=worded(it.message, result.layout)) for it in found]

    def score_zones(self, method: str) -> None:
        result = self.result
        for test, asked in self.plan.zones.items():
            _, kind, k = self.variants[method]
            zones = score_zones(result.layout, asked, kind, k, self._ticker(described(test)[0]))
            zones.method = method if result.survey.gives_positions else None
            zones.sampled = self.plan.sampled[test]
            if test == "zones":
                zones.flattered = self.plan.flattered_zones
                zones.advice = list(advice(result.layout, result.survey, zones))
            result.zones[test] = zones

    def score_positions(self, walks: Sequence[MarkedWalk]) -> None:
        variants = {**self.variants, CENTRE: Variant(CENTRE, Centre)}
        tests = [*self.plan.positions, *self.plan.walks[:1]]  # one fit serves both tests of walks
        steps = list(product(tests, variants.items()))
        for step, (test, (name, variant)) in enumerate(steps, 1):
            tick = self._ticker(f"{described(test)[0]}: {name} ({step} of {len(steps)})")
            try:
                with _threads_for(variant):
                    if test in self.plan.walks:
                        scores = score_walks(variant, self.surveyed, walks, self.plan.walks, tick)
                    else:
                        scores = {test: self._score(test, variant, tick)}
            except MethodError as error:
                if self.were_chosen:
                    raise
                self.result.skipped[name] = worded(str(error), self.result.layout)
                continue
            for its_test, its_score in scores.items():
                self.result.scores.setdefault(its_test, {})[name] = its_score

    def _score(self, test: str, variant: Variant, tick: Tick) -> Score:
        # The model of the whole survey serves every test file, and `locate` too.
        cache = self.surveyed.site.cache_path if kind_of(test) == "test_points" else None
        found = score(variant.method, self.plan.positions[test], variant.k, tick, cache)
        return replace(found, sampled=self.plan.sampled[test])

    def sweep(self, ks: Sequence[int], is_asked: bool) -> None:
        """Unless it is asked for, only where it is quick: the paper's methods, in a small site."""
        result = self.result
        if not is_asked and len(result.survey.places) * len(result.survey.aps) > _QUICK_TO_SWEEP:
            return
        tests = [it for it in self.plan.positions if is_asked or it in (*LEAVING_OUT, "at_rps")]
        tried = ks if len(ks) > 1 else sorted({*PAPER_KS, *ks})
        for test, (name, variant) in product(tests, self.variants.items()):
            is_papers = variant.is_ours and variant.name in PAPER_METHODS
            is_due = is_papers or (is_asked and (self.were_chosen or not variant.is_ours))
            is_done = variant.name in result.sweeps.get(test, {})
            if is_due and not is_done and name in result.scores[test]:
                tick = self._ticker(f"{described(test)[0]}: the sweep of {variant.name}")
                with _threads_for(variant):
                    swept = sweep(variant.method, self.plan.positions[test], tick, tried)
                result.sweeps.setdefault(test, {})[variant.name] = swept

    def _ticker(self, doing: str) -> Tick:
        self.on_progress(doing)
        told = time.monotonic()

        def tick(share: float) -> None:
            nonlocal told
            if time.monotonic() - told > _TICK_S:
                self.on_progress(f"{doing}, {share:.0%}")
                told = time.monotonic()

        return tick


def _threads_for(variant: Variant) -> AbstractContextManager[object]:
    """On our small matrices, threads only wait for each other."""
    return threadpool_limits(1) if variant.is_ours else nullcontext()
