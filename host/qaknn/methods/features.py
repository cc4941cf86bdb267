"""Windows as the rows of a table, which is how scikit-learn takes them."""

from typing import Literal

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Place, Survey
from qaknn.methods.quartiles import quartiles
from qaknn.methods.windows import consecutive

Features = Literal["quartiles", "means"]

UNHEARD_DBM = -100.0  # most estimators refuse NaN

_SUFFIXES = {"quartiles": ("_q1", "_q2", "_q3"), "means": ("",)}


def check_features(features: str) -> None:
    if features not in _SUFFIXES:
        raise MethodError(f"There are no features {features!r}. Choose quartiles or means.")


def feature_names(aps: tuple[str, ...], features: Features) -> list[str]:
    return [ap + suffix for ap in aps for suffix in _SUFFIXES[features]]


def feature_rows(windows: Array, features: Features, unheard_dbm: float) -> Array:
    rows = quartiles(windows) if features == "quartiles" else mean_heard(windows)
    return np.where(np.isnan(rows), unheard_dbm, rows)


def every_window(survey: Survey) -> tuple[Array, list[Place]]:
    """The consecutive windows of each capture, and the place of each."""
    by_stay = [consecutive(stay.rssi_dbm, survey.window) for stay in survey.stays]
    places = [stay.place for stay, cut in zip(survey.stays, by_stay, strict=True) for _ in cut]
    none = np.empty((0, survey.window, len(survey.aps)))
    return np.concatenate([none, *by_stay]), places
