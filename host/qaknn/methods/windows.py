"""Cutting a survey into windows, the same number at every place."""

from collections.abc import Iterator
from statistics import median_low
from typing import Literal

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array, evenly, mean_heard
from qaknn.core.survey import Place, Survey
from qaknn.methods.features import quartiles

Features = Literal["quartiles", "means"]

UNHEARD_DBM = -100.0  # most estimators refuse NaN

_SUFFIXES = {"quartiles": ("_q1", "_q2", "_q3"), "means": ("",)}


def consecutive(rssi_dbm: Array, size: int) -> Array:
    """Whole windows that do not overlap. Fewer scans than one window make one short window."""
    count = len(rssi_dbm) // size
    if not count:
        padding = np.full((size - len(rssi_dbm), rssi_dbm.shape[1]), np.nan)
        return np.concatenate([rssi_dbm, padding])[None]
    return rssi_dbm[: count * size].reshape(count, size, -1).astype(float, copy=False)


def unpadded(window: Array) -> Array:
    """A short window as it was. Its padding would pass for scans in which no AP was heard."""
    heard = np.flatnonzero(np.isfinite(window).any(axis=1))
    return window[: heard[-1] + 1] if len(heard) else window


def balanced(survey: Survey) -> Iterator[Array]:
    """Each place's windows, as many as the median place has.

    Cutting every place down to the shortest would let one interrupted capture waste the survey.
    So a longer stay gives an even sample, and a shorter one gives windows that overlap.
    """
    count = _median_count(survey)
    for stays in survey.stays_by_place.values():
        yield _cut([stay.rssi_dbm for stay in stays], survey.window, count)


def balanced_unasked(survey: Survey) -> Iterator[Array]:
    """For each window of `balanced`, the APs that none of its scans listened for."""
    count = _median_count(survey)
    for stays in survey.stays_by_place.values():
        marks = [np.broadcast_to(stay.listened, stay.rssi_dbm.shape) for stay in stays]
        yield ~(_cut(marks, survey.window, count) == 1).any(axis=1)


def _median_count(survey: Survey) -> int:
    return median_low(
        _whole_windows([stay.rssi_dbm for stay in stays], survey.window)
        for stays in survey.stays_by_place.values()
    )


def _cut(stays: list[Array], size: int, count: int) -> Array:
    if _whole_windows(stays, size) >= count:
        windows = np.concatenate([consecutive(scans, size) for scans in stays])
        return windows if len(windows) == count else windows[evenly(len(windows) - 1, count)]
    joined = np.concatenate(stays, dtype=float)
    starts = evenly(max(len(joined) - size, 0), count)
    return np.concatenate([consecutive(joined[start : start + size], size) for start in starts])


def _whole_windows(stays: list[Array], size: int) -> int:
    return sum(max(len(scans) // size, 1) for scans in stays)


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
