"""The methods to compare, each with each k, and the names that they have in the results."""

import re
from collections.abc import Container, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from qaknn.core.errors import MethodError
from qaknn.core.layout import Layout
from qaknn.evaluation.inputs import as_list
from qaknn.evaluation.scores import CENTRE
from qaknn.methods import METHODS, MethodChoice, method_class, method_name
from qaknn.methods.method import Method


class Variant(NamedTuple):
    name: str  # of the method, whatever the k
    kind: type[Method]
    k: int | None = None

    @property
    def is_ours(self) -> bool:
        return self.name in METHODS and self.kind is method_class(self.name)

    @property
    def method(self) -> MethodChoice:
        return self.name if self.is_ours else self.kind


def named_methods(methods: Any) -> dict[str, type[Method]]:
    """From one method, a list, or a dict by name. Namesakes are numbered."""
    if isinstance(methods, Mapping):
        pairs = [(str(name), method) for name, method in methods.items()]
    else:
        pairs = [(without_folder(method_name(method)), method) for method in as_list(methods)]
    named: dict[str, type[Method]] = {}
    for name, method in pairs:
        kind = method_class(method)
        if named.get(name) is not kind:
            named[unused(name, [*named, CENTRE])] = kind
    return named


def unused(name: str, taken: Container[str]) -> str:
    free = name
    number = 1
    while free in taken:
        number += 1
        free = f"{name} {number}"
    return free


def without_folder(name: str) -> str:
    """Results are passed on, and the folder of `code/mine.py:Loudest` may be private."""
    return re.split(r"[/\\]", name)[-1]


def ks_in(given: int | Sequence[int] | None) -> list[int]:
    ks = as_list(given)
    if not all(isinstance(k, Integral) and int(k) >= 1 for k in ks):
        raise MethodError("k is a count of neighbours. Give whole numbers from 1 up.")
    return sorted(set(map(int, ks)))


def with_each_k(
    named: Mapping[str, type[Method]], ks: Sequence[int], layout: Layout
) -> dict[str, Variant]:
    """By the name in the results, which has the k only if there are several."""
    variants = {}
    for name, kind in named.items():
        own_k = layout.locating.k if name == layout.locating.method else None
        wanted: Sequence[int | None] = ks or [own_k]
        its_ks = wanted if kind.takes_k else [None]
        for k in its_ks:
            variants[f"{name} k={k}" if len(its_ks) > 1 else name] = Variant(name, kind, k)
    return variants


def without_k(name: str) -> str:
    return re.sub(r" k=\d+$", "", name)
