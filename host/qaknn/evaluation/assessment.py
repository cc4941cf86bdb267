"""The chosen tests of a site, for each method."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.names import listing
from qaknn.evaluation import caveats
from qaknn.evaluation.inputs import Surveyed, as_list, read_site, read_tests
from qaknn.evaluation.plan import LEAVING_OUT, Plan, TestScans, chosen_tests, planned, require
from qaknn.evaluation.provenance import captures_data, provenance, survey_data
from qaknn.evaluation.result import BLUNDERS, Evaluation, described, kind_of
from qaknn.evaluation.scores import CENTRE, Centre, Tick, score
from qaknn.evaluation.sweep import PAPER_KS, PAPER_METHODS, sweep
from qaknn.evaluation.variants import Variant, ks_in, named_methods, unused, with_each_k
from qaknn.evaluation.walks import MarkedWalk, about_odometry, read_walks, score_walks
from qaknn.evaluation.wording import worded
from qaknn.evaluation.zone_scores import advice, score_zones
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource, path_of
from qaknn.methods import method_names
from qaknn.methods.blunders import find_blunders
from qaknn.store.site import Site

Progress = Callable[[str], None]

_QUICK_TO_SWEEP = 5_000  # places times APs
_TICK_S = 0.2


def evaluate(
    site: Site | str | Path,
    methods: Any = None,
    k: int | Sequence[int] | None = None,
    use_aps: str | Sequence[str] | None = None,
    test_file: TableSource | Sequence[TableSource] | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
    with_sweep: bool | None = None,
    on_progress: Progress = lambda doing: None,
    walks: TableSource | Sequence[TableSource] = (),
    window: int | None = None,
    served: str | None = None,
    odometry: TableSource | Sequence[TableSource] = (),
    clock_offset_s: float = 0.0,
    only: str | Sequence[str] | None = None,
) -> Evaluation:
    """By default every method of ours is scored in every test that can run, a small site is
    swept, and in a very large one a sample of the RPs is asked. `only` names the tests to run.

    `methods` is one, a list, or a dict by name. Each is a name, a subclass of `Method` or a
    scikit-learn estimator, and each `k` goes to those that take one. Each `test_file` gets a result
    of its own. `walks` are tables of time, x, y and scans, and `odometry` has a table of poses for
    each, as in `track_file`. An exception from `on_progress` ends the work. `served` is the method
    that a server uses in place of the site's.
    """
    chosen = named_methods(methods)
    ks = ks_in(k)
    wanted = chosen_tests(only)
    options = options or ReadOptions()
    if (options != ReadOptions() or clock_offset_s) and not (as_list(test_file) or as_list(walks)):
        raise MethodError("There is no file to read with those options. Give test_file or walks.")
    on_progress("Reading the survey")
    surveyed = read_site(site, use_aps, window)
    site, snapshot, survey, _ = surveyed
    placing = [name for name, kind in chosen.items() if kind.needs_places]
    if placing and survey.zone_captures and not survey.gives_positions:
        raise MethodError(
            f"{site.path} has zones by name alone, so {listing(placing)} cannot be scored there. "
            "Name no method, or survey RPs or a walk."
        )
    walked = read_walks(walks, odometry, clock_offset_s, surveyed, options)
    files: dict[str, TestScans] = {}
    for source in as_list(test_file):
        files[unused(path_of(source).name, files)] = read_tests(source, surveyed, options)
    plan = planned(surveyed, wanted, files, bool(walked), seed, may_sample_rps=not chosen)
    require(plan, as_list(only))

    result = Evaluation(snapshot.layout, survey, [], served=served)
    variants = with_each_k(chosen or named_methods(method_names()), ks, snapshot.layout)
    for_zones = min(variants, key=lambda name: variants[name].name != result.method_in_use)
    if not (plan.positions or plan.walks):
        variants = {for_zones: variants[for_zones]} if plan.zones else {}
    _add_notes(result, site, plan, wanted, use_aps, window)
    if plan.tests or only:
        _check_use(plan, variants, list(chosen), ks, seed, with_sweep)
    elif not result.notes:
        raise SiteError(f"There is too little to evaluate. Survey more RPs of {site.path} first.")

    result.has_sought_blunders = BLUNDERS in wanted
    if result.has_sought_blunders:
        on_progress("Looking for blunders")
        with threadpool_limits(1):
            found = find_blunders(survey)
        result.blunders = [replace(it, message=worded(it.message, result.layout)) for it in found]
    if plan.zones:
        _score_zones(result, plan, for_zones, variants[for_zones], on_progress)
    _score_positions(result, surveyed, plan, walked, variants, bool(chosen), on_progress)
    _sweep(result, plan, variants, ks, with_sweep, bool(chosen), on_progress)
    kinds = {name: variant.kind for name, variant in variants.items()}
    result.notes += about_odometry(walked, kinds, result.scores)

    # An identity may hold a tag's key.
    reading = replace(options, tags=tuple(tag.partition(":")[0] for tag in options.tags))
    asked = {
        "methods": list(chosen),
        "k": ks,
        "use_aps": as_list(use_aps),
        "window": survey.window,
        "only": as_list(only),
        "sweep": with_sweep,
        "test": list(files),
        "walk": [path_of(source).name for source in as_list(walks)],
        "odometry": [path_of(source).name for source in as_list(odometry)],
        "clock_offset_s": clock_offset_s or None,
        "reading": {name: value for name, value in asdict(reading).items() if value},
        "site_method": result.layout.locating.method,
        "site_k": result.layout.locating.k,
    }
    result.provenance = provenance(int(seed), asked, _data(surveyed, files, walked))
    return result


def _check_use(
    plan: Plan,
    variants: Mapping[str, Variant],
    methods: list[str],
    ks: list[int],
    seed: int,
    with_sweep: bool | None,
) -> None:
    """Refuse what would change no figure."""
    tests = f"The tests that run are: {listing(plan.tests) or 'none'}."
    names = {variant.name for variant in variants.values()}
    if idle := [name for name in methods if name not in names]:
        raise MethodError(
            f"Only tests of positions compare methods, so leave out {listing(idle)}. {tests}"
        )
    if idle_ks := [k for k in ks if k not in {variant.k for variant in variants.values()}]:
        raise MethodError(
            f"No method would be scored with k = {listing(idle_ks)}. Leave it out, or name one "
            f"that takes a k, such as quartile-majority. {tests}"
        )
    if seed and not {"between_rps", "at_rps", "zones"} & set(plan.tests):
        raise MethodError(f"Nothing is drawn at random, so leave out --seed. {tests}")
    if with_sweep and not plan.positions:
        raise MethodError(f"Walks and zones are not swept, so leave out --sweep. {tests}")


def _add_notes(
    result: Evaluation,
    site: Site,
    plan: Plan,
    wanted: Sequence[str],
    use_aps: str | Sequence[str] | None,
    window: int | None,
) -> None:
    survey = result.survey
    has_rps = any(place.is_rp for place in survey.places)
    if "at_rps" in wanted and "at_rps" not in plan.positions and has_rps:
        result.skipped["at_rps"] = (
            f"No RP has two windows of {survey.window} scans to split. It needs another round, "
            "with `qaknn survey SITE --again`."
        )
    if "between_rps" in wanted:
        is_tested = bool(plan.positions or plan.walks)
        result.notes += caveats.about_the_survey(site, survey, use_aps, is_tested)
    if result.layout.receivers and not (survey.gives_positions or plan.zones):
        result.notes.append(
            "No room is captured, so nothing can be measured yet. Run `qaknn survey SITE`, or "
            "give --test a file of time,receiver,rssi,zone."
        )
    if plan.tests:
        groups = plan.positions.get("between_rps", [])
        result.notes += caveats.about_the_splits(survey, groups, window)


def _score_zones(
    result: Evaluation, plan: Plan, name: str, variant: Variant, on_progress: Progress
) -> None:
    for test, asked in plan.zones.items():
        tick = _ticker(on_progress, described(test)[0])
        zones = score_zones(result.layout, asked, variant.kind, variant.k, tick)
        zones.method = name if result.survey.gives_positions else None
        zones.sampled = plan.sampled[test]
        if test == "zones":
            zones.flattered = plan.flattered_zones
            zones.advice = list(advice(result.layout, result.survey, zones))
        result.zones[test] = zones


def _score_positions(
    result: Evaluation,
    surveyed: Surveyed,
    plan: Plan,
    walked: Sequence[MarkedWalk],
    variants: Mapping[str, Variant],
    is_chosen: bool,
    on_progress: Progress,
) -> None:
    site, snapshot, survey, _ = surveyed
    entrants = {**variants, CENTRE: Variant(CENTRE, Centre)}
    steps = list(product([*plan.positions, *plan.walks[:1]], entrants.items()))
    for step, (test, (name, variant)) in enumerate(steps, 1):
        tick = _ticker(on_progress, f"{described(test)[0]}: {name} ({step} of {len(steps)})")
        try:
            with _threads_for(variant):
                if test in plan.walks:  # one fit serves both ways of following them
                    kind, k = variant.kind, variant.k
                    scored = score_walks(kind, k, snapshot, survey, walked, plan.walks, tick)
                else:
                    # The model of the whole survey serves every test file, and `locate` too.
                    cache = site.cache_path if kind_of(test) == "test_points" else None
                    found = score(variant.method, plan.positions[test], variant.k, tick, cache)
                    scored = {test: replace(found, sampled=plan.sampled[test])}
        except MethodError as error:
            if is_chosen:
                raise
            result.skipped[name] = worded(str(error), result.layout)
            continue
        for its_test, its_score in scored.items():
            result.scores.setdefault(its_test, {})[name] = its_score


def _sweep(
    result: Evaluation,
    plan: Plan,
    variants: Mapping[str, Variant],
    ks: Sequence[int],
    with_sweep: bool | None,
    is_chosen: bool,
    on_progress: Progress,
) -> None:
    """Unless it is asked for, only where it is quick: the paper's methods, in a small site."""
    is_small = len(result.survey.places) * len(result.survey.aps) <= _QUICK_TO_SWEEP
    tests = list(plan.positions)
    if not with_sweep:
        usual = (*LEAVING_OUT, "at_rps") if with_sweep is None and is_small else ()
        tests = [test for test in tests if test in usual]
    for test, (name, variant) in product(tests, variants.items()):
        is_papers = variant.is_ours and variant.name in PAPER_METHODS
        is_due = is_papers or (with_sweep and (is_chosen or not variant.is_ours))
        is_done = variant.name in result.sweeps.get(test, {})
        if is_due and not is_done and name in result.scores[test]:
            tick = _ticker(on_progress, f"{described(test)[0]}: the sweep of {variant.name}")
            tried = ks if len(ks) > 1 else PAPER_KS
            with _threads_for(variant):
                swept = sweep(variant.method, plan.positions[test], tick, tried)
            result.sweeps.setdefault(test, {})[variant.name] = swept


def _data(
    surveyed: Surveyed, files: Mapping[str, TestScans], walked: Sequence[MarkedWalk]
) -> Iterator[Any]:
    layout = surveyed.snapshot.layout
    yield from survey_data(surveyed.survey)
    yield [layout.zone_names(), [rp.zone for rp in layout.rps.values()]]
    for stays, zone_captures in files.values() or [(surveyed.test_stays, [])]:
        yield "test"
        yield from captures_data([*stays, *zone_captures])
    for walk in walked:
        yield from walk.data()


def _threads_for(variant: Variant) -> AbstractContextManager[object]:
    """On our small matrices, threads only wait for each other."""
    return threadpool_limits(1) if variant.is_ours else nullcontext()


def _ticker(on_progress: Progress, doing: str) -> Tick:
    on_progress(doing)
    told = time.monotonic()

    def tick(share: float) -> None:
        nonlocal told
        if time.monotonic() - told > _TICK_S:
            on_progress(f"{doing}, {share:.0%}")
            told = time.monotonic()

    return tick
