"""A survey as X and y, with the splits that `evaluate` scores on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qaknn.core.errors import SiteError
from qaknn.core.names import listing
from qaknn.core.scan import Array
from qaknn.core.survey import Place, xy_of
from qaknn.evaluation import trials
from qaknn.evaluation.inputs import Surveyed, read_site, read_tests
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.rows import TableSource
from qaknn.methods import windows as windowing
from qaknn.methods.windows import UNHEARD_DBM, Features
from qaknn.store.site import Site

Split = tuple[Array, Array]  # the rows to learn from, and the rows to ask


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A row for each window."""

    windows: Array  # by window, scan and AP, in dBm. NaN is not heard.
    places: list[Place]
    features: Features
    unheard_dbm: float
    _surveyed: Surveyed

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        size = f"{len(self)} windows at {len(set(self.places))} places"
        return f"<Dataset of {size}: the {self.features} of {len(self._surveyed.survey.aps)} APs>"

    @cached_property
    def X(self) -> Array:
        return windowing.feature_rows(self.windows, self.features, self.unheard_dbm)

    @cached_property
    def y(self) -> Array:
        """x and y in metres, for a regressor."""
        return xy_of(self.places)

    @cached_property
    def labels(self) -> Array:
        """The places' names, for a classifier, and for scikit-learn's `groups`."""
        return np.array([place.name for place in self.places])

    @property
    def feature_names(self) -> list[str]:
        return windowing.feature_names(self._surveyed.survey.aps, self.features)

    def table(self) -> dict[str, Any]:
        """A dict of columns, which `pandas.DataFrame` takes."""
        floors = [place.floor for place in self.places]
        truth = {"point": self.labels, "x": self.y[:, 0], "y": self.y[:, 1], "floor": floors}
        return truth | dict(zip(self.feature_names, self.X.T, strict=True))

    def splits(
        self, test: str | None = None, seed: int = 0, *, every_window: bool = False
    ) -> list[Split]:
        """Those of that test of `evaluate`, by default its first, as `cv=` takes them.

        `evaluate` asks up to five windows of a place that it leaves out. `cross_val_predict` needs
        `every_window`.
        """
        survey = self._surveyed.survey
        by_test = trials.by_test(survey, seed)
        if not by_test or (test and test not in by_test):
            raise SiteError(
                f"This survey has no splits for {test or 'any test'}. "
                f"It allows: {listing(list(by_test)) or 'none, so survey more RPs'}."
            )
        splits = [self._rows(trial) for trial in by_test[test or next(iter(by_test))]]
        return [self._widened(*split) for split in splits] if every_window else splits

    def _rows(self, trial: trials.Trial) -> Split:
        """Windows are found by what they hold, so these are the very ones that `evaluate` uses."""
        unused: dict[tuple[Place, bytes], list[int]] = {}
        for row in reversed(range(len(self))):
            unused.setdefault((self.places[row], self.windows[row].tobytes()), []).append(row)

        def rows_of(windows: Array, places: list[Place]) -> Array:
            pairs = zip(places, windows, strict=True)
            return np.array([unused[place, window.tobytes()].pop() for place, window in pairs], int)

        learned = rows_of(*windowing.every_window(trial.known))
        return learned, rows_of(trial.windows, trial.truth)

    def _widened(self, learned: Array, asked: Array) -> Split:
        at_those_places = np.flatnonzero(np.isin(self.labels, self.labels[asked]))
        return learned, np.setdiff1d(at_those_places, learned)

    def at_test_points(
        self, test_file: TableSource | None = None, options: ReadOptions | None = None
    ) -> "Dataset":
        """Every window at the points of that file, or at the site's own."""
        stays = self._surveyed.test_stays
        if test_file is not None:
            stays, _ = read_tests(test_file, self._surveyed, options or ReadOptions())
        for trial in trials.on_stays(self._surveyed.survey, stays):
            return replace(self, windows=trial.windows, places=trial.truth)
        raise SiteError("There are no test points. Give a file of point,x,y and scans.")

    def errors_m(self, predicted: Any, truth: Any = None) -> Array:
        """How far each prediction is from `truth`, by default `y`. Either may be labels."""
        xy = self._xy(predicted)
        true_xy = self.y if truth is None else self._xy(truth)
        if xy.shape != true_xy.shape:
            raise SiteError(
                f"The predictions have the shape {xy.shape}, and the truth has {true_xy.shape}. "
                "Give the truth of the same rows, as in errors_m(predicted, data.y[rows])."
            )
        return np.hypot(*(xy - true_xy).T)

    def scorer(self, estimator: Any, X: Array, y: Array) -> float:
        """For `scoring=`: minus the mean error in metres, since scikit-learn seeks the highest."""
        return -float(self.errors_m(estimator.predict(X), y).mean())

    def _xy(self, given: Any) -> Array:
        values = np.asarray(given)
        if values.dtype.kind not in "OU" or values.ndim > 1:
            return values.astype(float)
        xy_by_name = {place.name: (place.x, place.y) for place in self._surveyed.survey.places}
        if unknown := sorted(set(map(str, values)) - set(xy_by_name)):
            raise SiteError(f"The survey has no place {listing(unknown)}. Give x and y instead.")
        return np.array([xy_by_name[label] for label in values], float)


def dataset(
    site: Site | str | Path,
    features: Features = "quartiles",
    *,
    window: int | None = None,
    use_aps: str | Sequence[str] | None = None,
    unheard_dbm: float = UNHEARD_DBM,
) -> Dataset:
    """Every window of the survey that has a position. An unheard AP reads `unheard_dbm` in X."""
    windowing.check_features(features)
    surveyed = read_site(site, use_aps, window)
    if not surveyed.survey.stays:
        path = surveyed.site.path
        raise SiteError(f"{path} has no captures with x and y. Survey RPs or a walk first.")
    windows, places = windowing.every_window(surveyed.survey)
    return Dataset(windows, places, features, unheard_dbm, surveyed)
