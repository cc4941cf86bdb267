"""A scikit-learn estimator as a method. Only those who bring one need scikit-learn."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import Survey, xy_of
from qaknn.methods.method import Estimate, Method
from qaknn.methods.windows import UNHEARD_DBM, Features, check_features, every_window, feature_rows


def is_estimator(thing: Any) -> bool:
    return all(hasattr(thing, member) for member in ("fit", "predict", "get_params"))


def from_estimator(
    estimator: Any, features: Features = "quartiles", unheard_dbm: float = UNHEARD_DBM
) -> type[Method]:
    """A method that fits copies of `estimator` on the X that `dataset` gives for these options."""
    check_features(features)
    if not is_estimator(estimator):
        raise MethodError(
            f"{type(estimator).__name__} is no scikit-learn regressor or classifier. "
            "Give one that has fit, predict and get_params."
        )
    from sklearn.base import clone, is_classifier

    if isinstance(estimator, type):
        try:
            estimator = estimator()
        except TypeError as error:
            raise MethodError(f"{error}. Make the estimator yourself, and give that.") from error
    _, last_step = getattr(estimator, "steps", [("", estimator)])[-1]
    kind = _Classifier if is_classifier(estimator) else _Regressor
    # So that the same survey gives the same figures
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    prototype = clone(estimator)
    if unseeded:
        prototype.set_params(**dict.fromkeys(unseeded, 0))
    settings = {"prototype": prototype, "features": features, "unheard_dbm": unheard_dbm}
    return type(type(last_step).__name__, (kind,), settings | {"__module__": __name__})


class _Estimator(Method):
    prototype: ClassVar[Any]
    features: ClassVar[Features]
    unheard_dbm: ClassVar[float]

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        from sklearn.base import clone

        super().__init__(survey)
        windows, self._places = every_window(survey)
        self._model = clone(self.prototype)
        with self._explained("be fitted"):
            self._fit(self._rows(windows))

    @abstractmethod
    def _fit(self, rows: Array) -> None: ...

    def known_only(self, rssi_dbm: Array) -> Array:
        """An estimator is given every column, just as `dataset` has it."""
        known = super().known_only(rssi_dbm)
        return known if np.isnan(known).all() else rssi_dbm

    def _rows(self, windows: Array) -> Array:
        return feature_rows(windows, self.features, self.unheard_dbm)

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise MethodError(
                f"{type(self).__name__} could not {doing}, with {len(self._places)} windows to "
                f"learn from. Check its parameters. It says: {error}"
            ) from error


class _Classifier(_Estimator):
    """Each place is a class."""

    def _fit(self, rows: Array) -> None:
        # Numbered in the order of their names, so that ties fall as they do with names for y.
        names = [place.name for place in self._places]
        _, self._first_rows, classes = np.unique(names, return_index=True, return_inverse=True)
        self._model.fit(rows, classes)

    def estimate(self, window: Array) -> Estimate:
        with self._explained("predict"):
            number = self._model.predict(self._rows(window[None])).item()
        place = self._places[self._first_rows[number]]
        return Estimate(place.x, place.y, place.floor)


class _Regressor(_Estimator):
    """It gives x and y. The floor is that of the most similar window in the survey."""

    def _fit(self, rows: Array) -> None:
        from sklearn.multioutput import MultiOutputRegressor

        xy = xy_of(self._places)
        self._learned = None
        if len({place.floor for place in self._places}) > 1:
            self._learned = np.nan_to_num(rows, nan=UNHEARD_DBM)
            self._lengths = (self._learned**2).sum(axis=1)
        try:
            self._model.fit(rows, xy)
        except ValueError:  # such as SVR, which predicts one number. Any other fault comes again.
            self._model = MultiOutputRegressor(self._model).fit(rows, xy)

    def estimate(self, window: Array) -> Estimate:
        rows = self._rows(window[None])
        with self._explained("predict x and y"):
            x, y = np.ravel(self._model.predict(rows)).tolist()
        nearest = 0
        if self._learned is not None:
            # |w - v|² = |v|² - 2 w·v + |w|², and the window's own |w|² changes no rank
            products = self._learned @ np.nan_to_num(rows[0], nan=UNHEARD_DBM)
            nearest = int((self._lengths - 2 * products).argmin())
        return Estimate(x, y, self._places[nearest].floor)
