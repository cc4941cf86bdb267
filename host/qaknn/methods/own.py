"""A user's own method, checked so that a slip in it gets a plain answer."""

import inspect
import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

from qaknn.core.errors import MethodError
from qaknn.core.names import floor_named
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.estimator import from_estimator, is_estimator
from qaknn.methods.method import Estimate, Method


def own_method(given: Any) -> type[Method]:
    """From a subclass of `Method`, or from a scikit-learn estimator."""
    if isinstance(given, type) and issubclass(given, Method):
        is_sound = given.__module__.startswith("qaknn.") and not inspect.isabstract(given)
        return given if is_sound else _checked(given)
    if is_estimator(given):
        return from_estimator(given)
    name = getattr(given, "__name__", type(given).__name__)
    if isinstance(given, Method):
        raise MethodError(f"Give the class {name} itself, with no brackets. qaknn fits it.")
    raise MethodError(
        f"{name} is not a method. Give a subclass of qaknn.Method, or a scikit-learn regressor "
        "or classifier."
    )


def _checked(given: Any) -> type[Method]:
    name = given.__name__
    if missing := sorted(given.__abstractmethods__):
        raise MethodError(f"{name} lacks {' and '.join(missing)}. Define what it lacks.")
    try:
        inspect.signature(given).bind("survey", "k")
    except TypeError:
        raise MethodError(f"Give {name} this signature: __init__(self, survey, k=None)") from None

    class Checked(given):  # type: ignore[misc]
        def __init__(self, survey: Survey, k: int | None = None) -> None:
            # It gets copies, so that arithmetic in place spoils no other method's score.
            super().__init__(deepcopy(survey), k)
            if not hasattr(self, "surveyed"):
                raise MethodError(f"Begin {name}.__init__ with: super().__init__(survey)")
            self.__floor = survey.floors[0] if len(survey.floors) == 1 else None

        def estimate(self, window: Array) -> Estimate | None:
            found = super().estimate(window.copy())
            if not isinstance(found, Estimate | None):
                raise MethodError(
                    f"{name}.estimate returned a {type(found).__name__}. "
                    "Return qaknn.Estimate(x, y), or None for no fix."
                )
            if found is None or not math.isfinite(found.x + found.y):
                return None
            # numpy's own numbers are not JSON, and a lone floor goes without saying.
            return replace(
                found,
                x=float(found.x),
                y=float(found.y),
                floor=self.__floor if found.floor is None else floor_named(found.floor),
                radius_m=None if found.radius_m is None else float(found.radius_m),
            )

    Checked.__name__ = name
    return Checked
