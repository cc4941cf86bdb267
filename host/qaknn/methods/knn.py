"""k nearest neighbours, and QA-kNN. A method chooses the features, the distance and the vote."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.fix import Neighbours
from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.features import quartiles
from qaknn.methods.method import Estimate, Method, covers_most
from qaknn.methods.windows import balanced, balanced_unasked

LAST_RANK = 1e6  # added to a distance, this puts an instance behind every real match
_STEPS = 2**16  # per unit of distance


class Knn(Method):
    takes_k = True
    default_k: ClassVar[int]
    by_majority: ClassVar[bool]
    fewest_aps: ClassVar[int] = 1
    has_quartiles: ClassVar[bool] = False

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        if len(self.aps) < self.fewest_aps:
            raise MethodError(f"This method needs {self.fewest_aps} APs or more. Choose another.")
        self._places = survey.places
        self._xy = survey.xy
        self._floors = survey.floor_index
        self._one_floor = not self._floors.any()
        self.has_gaps = survey.has_gaps
        self.instances, unasked_aps = self.training_set(survey)
        # For each value of each instance: whether its AP was not listened for.
        self.unasked = np.repeat(unasked_aps, self.instances.shape[1] // len(self.aps), axis=1)
        places = len(self._places)
        self.labels = np.repeat(np.arange(places), len(self.instances) // places)
        self.learn(self.instances)
        self.k = self.k_for_survey() if k is None else k
        if not 1 <= self.k <= len(self.labels):
            raise MethodError(f"Choose k from 1 to {len(self.labels)}, the number of instances.")

    def k_for_survey(self) -> int:
        # In a tiny survey the paper's k would average the whole room.
        return min(self.default_k, max(len(self.labels) // 4, 1))

    def training_set(self, survey: Survey) -> tuple[Array, Array]:
        """The instances, equally many for each place, and the APs that each did not listen for."""
        instances = np.concatenate([self.features(windows) for windows in balanced(survey)])
        if survey.has_gaps:
            return instances, np.concatenate(list(balanced_unasked(survey)))
        return instances, np.zeros((len(instances), len(self.aps)), bool)

    @abstractmethod
    def features(self, windows: Array) -> Array:
        """A row for each window: the same number of values for each AP, NaN if it was unheard."""

    def learn(self, instances: Array) -> None:
        """Prepare to compare with the instances, or with as many of their columns as are given."""
        self._index(instances, self.unasked[:, : instances.shape[1]])

    def _index(self, instances: Array, unasked: Array) -> None:
        # With a row for each feature, so that a window visits only those that it has.
        self._heard = np.isfinite(instances).T.astype(float, order="C")
        self._heard_counts = self._heard.sum(axis=0)
        self._gaps = unasked.T.astype(float, order="C") if self.has_gaps else None
        self._values = np.where(self._heard, instances.T, 0.0).copy(order="C")
        self._squares = self._values**2
        self._complete = bool(self._heard.all())
        self._lengths = self._squares.sum(axis=0)

    def distances(self, features: Array) -> Array:
        """Ranks as the Euclidean distance does, over the APs that both sides heard."""
        # |w - v|² = |v|² - 2 w·v + |w|², and the window's own |w|² changes no rank
        if self._complete and not math.isnan(features.sum()):
            return self._lengths - 2 * features @ self._values
        heard = np.isfinite(features)
        used = np.flatnonzero(heard.any(axis=0))
        heard = heard[:, used].astype(float)
        values = np.where(heard, features[:, used], 0.0)
        squared: Array = heard @ self._squares[used] - 2 * values @ self._values[used]
        if self._complete:
            return squared
        heard_there = self._heard[used]
        shared = heard @ heard_there
        # d² = Σ (w - v)² / n, over the n values that both have
        mean_square = (squared + values**2 @ heard_there) / np.maximum(shared, 1)
        # Agreeing on one stray AP is no match: such instances rank behind all that share more.
        credited = shared
        if self._gaps is not None:
            credited = shared + covers_most(shared, self._heard_counts) * (heard @ self._gaps[used])
        is_match = 2 * credited > shared.max(axis=1, keepdims=True)
        return np.where(is_match, 0, LAST_RANK) + mean_square

    def in_db(self, distances: list[float], features: Array) -> list[float | None]:
        """The Euclidean distances that one window's `distances` stand for.

        Values that an instance lacks count as the mean of the others, unless it lacks too many.
        """
        heard = features[np.isfinite(features)]
        if self._complete:
            length = float(heard @ heard)
            return [math.sqrt(max(each + length, 0)) for each in distances]
        return [
            math.sqrt(max(each * len(heard), 0)) if each < LAST_RANK / 2 else None
            for each in distances
        ]

    def neighbours(self, features: Array, count: int) -> Array:
        """The places of each row's nearest instances."""
        return self.labels[self._nearest(self.distances(features), count)]

    def _nearest(self, distances: Array, count: int) -> Array:
        """Each row's nearest instances. Ties go to the earlier instance."""
        # Rounding makes distances that are equal on paper equal here. With the instance's
        # number in the low digits, a plain sort keeps ties in order, and is the fastest kind.
        steps = np.rint(distances * _STEPS)
        size = len(self.labels)
        if count == 1:
            return steps.argmin(axis=1, keepdims=True)
        keys = steps.astype(np.int64) * size + np.arange(size)
        keys.sort(axis=1)
        return keys[:, :count] % size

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
        features = self.features(window[None])
        distances = self.distances(features)
        nearest = self._nearest(distances, self.k)
        labels = self.labels[nearest]
        xy, place = self.vote(labels)
        x, y = xy[0].tolist()
        neighbours = Neighbours(
            [self._places[label] for label in labels[0].tolist()],
            self.in_db(distances.take(nearest[0]).tolist(), features[0]),
            self.aps,
            features[0],
            self.instances[nearest[0, 0]],
            self.has_quartiles,
        )
        return Estimate(x, y, self._places[place[0]].floor, neighbours=neighbours)


class QuartileMajority(Knn):
    """Method I: the RP that most of the neighbours belong to."""

    default_k = 1
    by_majority = True
    has_quartiles = True

    def features(self, windows: Array) -> Array:
        return quartiles(windows)


class QuartileCentroid(QuartileMajority):
    """Method II: the centroid of the neighbours' RPs."""

    default_k = 11
    by_majority = False

    def k_for_survey(self) -> int:
        """The paper's 11 is its instances at each RP. Any more must come from other RPs."""
        return min(super().k_for_survey(), int((self.labels == 0).sum()))


class BestQuartile(QuartileMajority):
    """The paper's future work: method I on the one quartile of each AP that best parts the RPs."""

    def learn(self, instances: Array) -> None:
        by_place = instances.reshape(self.labels[-1] + 1, -1, instances.shape[1])
        means = mean_heard(by_place)
        between = mean_heard((means - mean_heard(means)) ** 2)
        within = mean_heard(mean_heard((by_place - means[:, None]) ** 2))
        # F = the variance between places / the mean variance within a place
        fisher_ratio = np.nan_to_num(between / (within + 1e-9)).reshape(-1, 3)
        self.chosen = fisher_ratio.argmax(axis=1) + 3 * np.arange(len(fisher_ratio))
        self._index(instances[:, self.chosen], self.unasked[:, self.chosen])

    def distances(self, features: Array) -> Array:
        return super().distances(features[:, self.chosen])

    def in_db(self, distances: list[float], features: Array) -> list[float | None]:
        return super().in_db(distances, features[self.chosen])


def _most_common(ballots: Array, neighbours: Array) -> Array:
    """The nearest neighbour among those with the commonest ballot: the paper's tie rule."""
    if ballots.shape[1] <= 2:
        return neighbours[:, 0]
    support = (ballots[:, :, None] == ballots[:, None, :]).sum(axis=2)
    return neighbours[np.arange(len(ballots)), support.argmax(axis=1)]
