"""k nearest neighbours. A method chooses the features, the distance and the vote."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, Method
from qaknn.methods.windows import balanced

_STEPS = 2**16  # per unit of distance


class Knn(Method):
    takes_k = True
    default_k: ClassVar[int]
    by_majority: ClassVar[bool]
    fewest_aps: ClassVar[int] = 1

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        if len(self.aps) < self.fewest_aps:
            raise MethodError(f"This method needs {self.fewest_aps} APs or more. Choose another.")
        self._places, self._xy, self._floors = survey.places, survey.xy, survey.floor_index
        self._one_floor = not self._floors.any()
        per_place = [self.features(windows) for windows in self.training_windows(survey)]
        self.labels = np.repeat(np.arange(len(per_place)), len(per_place[0]))
        self.instances = np.concatenate(per_place)
        self.learn(self.instances)
        # In a tiny survey the paper's k would average the whole room.
        self.k = min(self.default_k, max(len(self.labels) // 4, 1)) if k is None else k
        if not 1 <= self.k <= len(self.labels):
            raise MethodError(f"Choose k from 1 to {len(self.labels)}, the number of instances.")

    def training_windows(self, survey: Survey) -> Iterable[Array]:
        return balanced(survey)

    @abstractmethod
    def features(self, windows: Array) -> Array:
        """A row for each window: the same number of values for each AP, NaN if it was unheard."""

    def learn(self, instances: Array) -> None:
        self._heard = np.isfinite(instances).T.astype(float)
        self._values = np.nan_to_num(instances).T
        self._squares = self._values**2
        self._complete = bool(self._heard.all())
        self._lengths = self._squares.sum(axis=0)

    def distances(self, features: Array) -> Array:
        """Ranks as the Euclidean distance does, over the APs that both sides heard."""
        if self._complete and not math.isnan(features.sum()):
            return self._lengths - 2 * features @ self._values
        heard = np.isfinite(features)
        values = np.where(heard, features, 0.0)
        squared: Array = heard @ self._squares - 2 * values @ self._values
        if self._complete:
            return squared
        shared = heard @ self._heard
        mean_square = (squared + values**2 @ self._heard) / np.maximum(shared, 1)
        # Agreeing on one stray AP is no match: such instances rank behind all that share more.
        return np.where(2 * shared > shared.max(axis=1, keepdims=True), 0, 1e6) + mean_square

    def neighbours(self, features: Array, count: int) -> Array:
        """The places of each row's nearest instances. Ties go to the earlier instance."""
        # Rounding makes distances that are equal on paper equal here. With the instance's
        # number in the low digits, a plain sort keeps ties in order, and is the fastest kind.
        steps, size = np.rint(self.distances(features) * _STEPS), len(self.labels)
        if count == 1:
            return self.labels[steps.argmin(axis=1, keepdims=True)]
        keys = steps.astype(np.int64) * size + np.arange(size)
        keys.sort(axis=1)
        return self.labels[keys[:, :count] % size]

    def vote(self, neighbours: Array) -> tuple[Array, Array]:
        """For each row of neighbours, the position and a place on its floor."""
        if self.by_majority:
            winner = _most_common(neighbours, neighbours)
            return self._xy[winner], winner
        if self._one_floor:
            return self._xy[neighbours].mean(axis=1), neighbours[:, 0]
        winner = _most_common(self._floors[neighbours], neighbours)
        on_floor = (self._floors[neighbours] == self._floors[winner, None])[..., None]
        return (self._xy[neighbours] * on_floor).sum(axis=1) / on_floor.sum(axis=1), winner

    def estimate(self, window: Array) -> Estimate:
        xy, place = self.vote(self.neighbours(self.features(window[None]), self.k))
        x, y = xy[0].tolist()
        return Estimate(x, y, self._places[place[0]].floor)


def _most_common(ballots: Array, neighbours: Array) -> Array:
    """The nearest neighbour among those with the commonest ballot: the paper's tie rule."""
    if ballots.shape[1] <= 2:
        return neighbours[:, 0]
    support = (ballots[:, :, None] == ballots[:, None, :]).sum(axis=2)
    return neighbours[np.arange(len(ballots)), support.argmax(axis=1)]
