"""Every test that a site's data allows, for every method."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import counted, listing, quoted
from qaknn.core.survey import Survey, ZoneCapture
from qaknn.evaluation import trials
from qaknn.evaluation.inputs import named_methods, read_site, read_tests
from qaknn.evaluation.result import TESTS, Evaluation, rp_counts
from qaknn.evaluation.scores import CENTRE, Centre, Tick, score
from qaknn.evaluation.sweep import PAPER_METHODS, sweep
from qaknn.evaluation.walks import about_odometry, read_walks, score_walks
from qaknn.evaluation.wording import worded
from qaknn.evaluation.zone_scores import advice, score_zones
from qaknn.evaluation.zone_trials import on_zone_captures, zone_trials
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.live.expected_error import expected_error
from qaknn.methods import METHODS, method_class, method_names
from qaknn.methods.blunders import find_blunders
from qaknn.store.locator import Locator
from qaknn.store.site import Site

_LEAVING_OUT = ("between_rps", "between_stretches")
_QUICK_TO_SWEEP = 5_000  # places times APs
_QUICK_TO_ASK_ALL = 100_000  # the same
_RPS_IN_A_SAMPLE = 300
_TICK_S = 0.2


def evaluate(
    site: Site | str | Path,
    methods: Any = None,
    k: int | None = None,
    use_aps: str | Sequence[str] | None = None,
    test_file: TableSource | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
    with_sweep: bool | None = None,
    on_progress: Callable[[str], None] = lambda doing: None,
    walks: TableSource | Sequence[TableSource] = (),
    window: int | None = None,
    served: str | None = None,
    odometry: TableSource | Sequence[TableSource] = (),
    clock_offset_s: float = 0.0,
) -> Evaluation:
    """By default every method of ours that can run is scored, a small site is swept, and in a
    very large one a sample of the RPs is asked.

    `methods` is one, a list, or a dict by name. Each is a name, a subclass of `Method` or a
    scikit-learn estimator, and `k` goes to those that take one. `walks` are tables of time, x, y
    and scans, and `odometry` has a table of poses for each, as in `track_file`. An exception from
    `on_progress` ends the work. `served` is the method that a server uses in place of the site's.
    """
    named = named_methods(methods)
    is_chosen = bool(named)
    named = named or named_methods(method_names())
    on_progress("Reading the survey")
    surveyed = read_site(site, use_aps, window)
    site, snapshot, survey, test_stays = surveyed
    layout = snapshot.layout
    placing = [name for name, kind in named.items() if kind.needs_places]
    if is_chosen and placing and survey.zone_captures and not survey.gives_positions:
        raise MethodError(
            f"{site.path} has zones by name alone, so {listing(placing)} cannot be scored there. "
            "Name no method, or survey RPs or a walk."
        )
    if with_sweep is None:
        with_sweep = len(survey.places) * len(survey.aps) <= _QUICK_TO_SWEEP
    options = options or ReadOptions()
    walked = read_walks(walks, odometry, clock_offset_s, surveyed, options)
    test_zone_captures: list[ZoneCapture] = []
    if test_file is not None:
        test_stays, test_zone_captures = read_tests(test_file, surveyed, options)
    if (walked or (test_file is not None and test_stays)) and not survey.gives_positions:
        raise SiteError(
            f"{site.path} has zones by name alone, so it gives no positions to compare with x and "
            "y. Test it with a file of zone and scans."
        )

    possible = trials.by_test(survey, test_stays, seed)
    on_progress("Looking for blunders")
    with threadpool_limits(1):
        found = find_blunders(survey)
    blunders = [replace(each, message=worded(each.message, layout)) for each in found]
    result = Evaluation(layout, survey, blunders, served=served)
    if "at_rps" not in possible and any(place.is_rp for place in survey.places):
        result.skipped["at_rps"] = (
            f"No RP has two windows of {survey.window} scans to split. It needs another round, "
            f"with `qaknn survey {quoted(site.path)} --again`."
        )
    if layout.zone_names():
        own = result.method_in_use
        method = own if own in named else next(iter(named))
        kind = named[method]
        tick = _ticker(on_progress, "Zones")
        scorer = partial(score_zones, layout, method=kind, k=_k(layout, method, k), tick=tick)
        if survey.stays or survey.zone_captures:
            of_places = [trial for test in _LEAVING_OUT for trial in possible.get(test, [])]
            asked, flattered = zone_trials(layout, survey, of_places)
            zones = result.zones["zones"] = scorer(asked)
            zones.flattered = flattered
            zones.advice = list(advice(layout, survey, zones))
        if test_zone_captures:
            result.zones["test_zones"] = scorer(on_zone_captures(survey, test_zone_captures))
    elif test_zone_captures:
        raise SiteError(f"The test file names zones, and {site.path} has none. Give x and y.")
    result.notes = list(
        _about_the_survey(site, survey, use_aps, is_tested=bool(possible or walked))
    )
    if layout.receivers and not (survey.gives_positions or result.zones):
        result.notes.append(
            "No room is captured, so nothing can be measured yet. Run "
            f"`qaknn survey {quoted(site.path)}`, or give --test a file of time,receiver,rssi,zone."
        )
    if not (possible or walked or result.zones or result.notes):
        raise SiteError(f"There is too little to evaluate. Survey more RPs of {site.path} first.")
    is_large = len(survey.places) * len(survey.aps) > _QUICK_TO_ASK_ALL
    if is_large and not is_chosen and "between_rps" in possible:
        possible["between_rps"] = list(_sample(possible["between_rps"]))
    result.notes += _about_the_splits(survey, possible.get("between_rps", []), window)

    steps = list(product([*possible, *(["walks"] if walked else [])], [*named, CENTRE]))
    for step, (test, method) in enumerate(steps, 1):
        tick = _ticker(on_progress, f"{TESTS[test][0]}: {method} ({step} of {len(steps)})")
        kind = named.get(method, Centre)
        its_k = _k(layout, method, k)
        is_ours = method in METHODS and kind is method_class(method)
        try:
            # On our small matrices, threads only wait for each other.
            with threadpool_limits(1) if is_ours else nullcontext():
                if test == "walks":
                    scored = score_walks(kind, its_k, snapshot, survey, walked, tick)
                else:
                    scored = {test: score(kind, possible[test], its_k, tick)}
        except MethodError as error:
            if is_chosen:
                raise
            result.skipped[method] = worded(str(error), layout)
            continue
        for name, its_score in scored.items():
            result.scores.setdefault(name, {})[method] = its_score
        if with_sweep and is_ours and method in PAPER_METHODS and test in (*_LEAVING_OUT, "at_rps"):
            result.sweeps.setdefault(test, {})[method] = sweep(method, possible[test], tick)
    result.notes += about_odometry(walked, named, result.scores)
    return result


def _sample(groups: list[trials.Trial]) -> Iterator[trials.Trial]:
    """The groups are random, so the first few are a fair sample."""
    asked = 0
    for group in groups:
        if asked < _RPS_IN_A_SAMPLE:
            yield group
        asked += len(set(group.truth))


def _ticker(on_progress: Callable[[str], None], doing: str) -> Tick:
    on_progress(doing)
    told = time.monotonic()

    def tick(share: float) -> None:
        nonlocal told
        if time.monotonic() - told > _TICK_S:
            on_progress(f"{doing}, {share:.0%}")
            told = time.monotonic()

    return tick


def _k(layout: Layout, method: str, k: int | None) -> int | None:
    return k or (layout.locating.k if method == layout.locating.method else None)


def _about_the_splits(
    survey: Survey, groups: list[trials.Trial], window: int | None
) -> Iterator[str]:
    rps = sum(place.is_rp for place in survey.places)
    names, _ = rp_counts(survey)
    what = "RPs" if names == rps else "places"
    if names > rps:
        yield (
            f"The {names:,} RPs lie at {counted(rps, 'place')}. Those with the same coordinates "
            "are tested as one, under the name of the first."
        )
    asked = sum(len(set(group.truth)) for group in groups)
    if 0 < asked < rps:
        yield (
            f"To save time, the figures between the RPs are from a random {asked:,} of the "
            f"{rps:,} {what}, left out in {counted(len(groups), 'group')}. To ask all, name the "
            "methods with --method."
        )
    elif 0 < len(groups) < rps:
        yield f"To save time, the {rps:,} {what} were left out in {len(groups)} random groups."
    scans = [len(stay.rssi_dbm) for stay in survey.stays if stay.place.is_rp]
    if window and (short := sum(count < window for count in scans)):
        yield (
            f"{short:,} of {counted(len(scans), 'capture')} at RPs cannot fill a window of "
            f"{window} scans, so their windows are shorter."
        )


def _about_the_survey(
    site: Site, survey: Survey, use_aps: str | Sequence[str] | None, is_tested: bool
) -> Iterator[str]:
    """What an unfinished survey means for the figures, and what the rest of it would gain."""
    captured, waiting = rp_counts(survey)
    planned = captured + waiting
    if not survey.gives_positions:
        return
    if not survey.stays:
        if not is_tested:
            yield (
                "Nothing is captured at a known position, so no error in metres can be measured "
                f"yet. Run `qaknn survey {quoted(site.path)}`, or give --test a file of "
                "point,x,y and scans."
            )
    elif 0 < captured < planned:
        yield (
            f"With {captured} of {planned} RPs captured, the figures between the RPs are "
            "rough. They tend to be too high, since leaving an RP out widens gaps that are wide."
        )
    else:
        return
    if expected := expected_error(Locator(site, "radio-map", use_aps=use_aps)):
        yield worded(f"From radio-map's model, not measured: {expected.sentence}", site.layout)
