"""`evaluate`: from what the user asks to the result, with a record of how it was made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.names import listing
from qaknn.evaluation.caveats import about_repeats, add_caveats
from qaknn.evaluation.inputs import Surveyed, as_list, read_site, read_tests
from qaknn.evaluation.plan import Plan, TestScans, chosen_tests, planned, require
from qaknn.evaluation.provenance import captures_data, provenance, survey_data
from qaknn.evaluation.result import BLUNDERS, Evaluation
from qaknn.evaluation.runner import Progress, Runner
from qaknn.evaluation.variants import Variant, ks_in, named_methods, unused, with_each_k
from qaknn.evaluation.walks import MarkedWalk, about_odometry, read_walks
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource, path_of
from qaknn.methods import method_names
from qaknn.store.site import Site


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
    # Any of these may be an iterator, such as a glob, which can be read only once.
    test_files, walks, odometry, only = map(as_list, (test_file, walks, odometry, only))
    if not isinstance(use_aps, str | None):
        use_aps = list(use_aps)
    chosen = named_methods(methods)
    ks = ks_in(k)
    wanted = chosen_tests(only)
    options = options or ReadOptions()
    if options != ReadOptions() and not (test_files or walks):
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
    for source in test_files:
        files[unused(path_of(source).name, files)] = read_tests(source, surveyed, options)
    plan = planned(surveyed, wanted, files, bool(walked), seed, may_sample_rps=not chosen)
    require(plan, only)

    result = Evaluation(snapshot.layout, survey, [], served=served)
    result.has_sought_blunders = BLUNDERS in wanted
    variants = with_each_k(chosen or named_methods(method_names()), ks, snapshot.layout)
    # Zones are scored by one method: that in use, or else the first.
    for_zones = min(variants, key=lambda name: variants[name].name != result.method_in_use)
    if not (plan.positions or plan.walks):
        variants = {for_zones: variants[for_zones]} if plan.zones else {}
    add_caveats(result, site, plan, wanted, use_aps, window)
    result.notes += about_repeats(survey, files)
    if plan.tests or only:
        _check_use(plan, variants, list(chosen), ks, seed, with_sweep, window)
    elif not result.notes:
        raise SiteError(f"There is too little to evaluate. Survey more RPs of {site.path} first.")

    runner = Runner(result, surveyed, plan, variants, bool(chosen), on_progress)
    if result.has_sought_blunders:
        runner.find_blunders()
    runner.score_zones(for_zones)
    runner.score_positions(walked)
    if with_sweep or with_sweep is None:
        runner.sweep(ks, is_asked=bool(with_sweep))
    result.notes += about_odometry(walked, variants, result.scores)

    # An identity may hold a tag's key.
    reading = replace(options, tags=tuple(tag.partition(":")[0] for tag in options.tags))
    asked = {
        "methods": list(chosen),
        "k": ks,
        "use_aps": as_list(use_aps),
        "window": survey.window,
        "only": only,
        "sweep": with_sweep,
        "test": list(files),
        "walk": [path_of(source).name for source in walks],
        "odometry": [path_of(source).name for source in odometry],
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
    window: int | None,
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
    if window and not variants:
        raise MethodError(f"No fix is made, so leave out --window. {tests}")
    if with_sweep and not plan.positions:
        raise MethodError(f"Walks and zones are not swept, so leave out --sweep. {tests}")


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
