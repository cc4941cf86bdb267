"""What a researcher passes, in any of its forms, as the evaluation needs it."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError
from qaknn.core.layout import Layout
from qaknn.core.limits import MAX_WINDOW
from qaknn.core.survey import Stay, Survey
from qaknn.evaluation.scores import CENTRE
from qaknn.methods import method_class, method_name
from qaknn.methods.method import Method
from qaknn.store.site import Site, as_site


class Surveyed(NamedTuple):
    site: Site
    layout: Layout
    survey: Survey
    test_stays: Sequence[Stay]


def read_site(
    site: Site | str | Path, use_aps: str | Sequence[str] | None, window: int | None
) -> Surveyed:
    """As if site.toml had that `window`."""
    site = as_site(site)
    snapshot = site.snapshot()
    layout = snapshot.layout
    if window is not None:
        if not (isinstance(window, Integral) and 1 <= window <= MAX_WINDOW):
            raise MethodError(f"A window is a count of scans. Choose from 1 to {MAX_WINDOW}.")
        layout = layout.with_locating(window=int(window))
        snapshot = Snapshot(layout, snapshot.captures, snapshot.damage)
    aps = [use_aps] if isinstance(use_aps, str) else use_aps
    survey = site.survey(aps, snapshot, needs_places=False)
    return Surveyed(site, layout, survey, snapshot.test_survey.with_aps(survey.aps).stays)


def named_methods(methods: Any) -> dict[str, type[Method]]:
    """From one method, a list, or a dict by name. Namesakes are numbered."""
    if isinstance(methods, Mapping):
        pairs = [(str(name), method) for name, method in methods.items()]
    else:
        listed = [] if methods is None else as_list(methods)
        pairs = [(method_name(method), method) for method in listed]
    named: dict[str, type[Method]] = {}
    for name, method in pairs:
        kind = method_class(method)
        free = name
        number = 1
        while free == CENTRE or named.get(free, kind) is not kind:
            number += 1
            free = f"{name} {number}"
        named[free] = kind
    return named


def as_list(given: Any) -> list[Any]:
    """A name, a table, a class or an estimator is one thing, though some can be iterated."""
    is_one = isinstance(given, str | type | Mapping) or not hasattr(given, "__iter__")
    is_one = is_one or hasattr(given, "columns") or hasattr(given, "fit")
    return [given] if is_one else list(given)
