"""The zone of a tag: that of the loudest receiver, but where captures show otherwise."""

import math
from functools import lru_cache

import numpy as np

from qaknn.core.scan import WEAKEST_DBM, Array
from qaknn.core.survey import Survey, ZoneCapture
from qaknn.methods.probability import softmax
from qaknn.methods.zones.peaks import Peaks

# The rule
_DB_PER_LOG_ODDS = 3.0  # a lead of 7 dB makes a zone ten times as likely
_LONGEST_LEAD_DB = 30.0  # so that a capture can outweigh any
_NO_RECEIVER_DB = 9.0  # how far behind the loudest a zone starts that has no receiver online
_ELSEWHERE_DB = 6.0  # a receiver in no zone may well stand in one of the others

# What captures add to it
_LEVELS_DBM = (-100.0, -50.0)  # weaker is as good as silent, and louder is just "next to it"
_ALIKE_DB = 12.0  # the width of the kernel, over all receivers together
_CAPTURE_WEIGHT = 3.0  # times the square root of its number of examples
_COMPLETE_SURVEY = (
    3.0  # times that again, where no zone is left that has only the rule to defend it
)
_MOST_EXAMPLES = 800
_MOST_EXAMPLES_OF_A_CAPTURE = 30
_SCANS_OF_AN_EXAMPLE = 20  # by which its levels have settled
_FITTING_STEPS = 60

# The tag's own loudness
_SEEN_S = 30.0  # a zone has said half of what it can, since a tag at rest only repeats itself
_PRIOR_ZONES = 2.0  # a body or a shelf changes the level about as much as another tag does


class ReceiverClassifier:
    """Multinomial kernel logistic regression, with the rule of the loudest receiver as its mean.

    Where the rule was right about the captures, there is nothing to learn, and it stays as it is.
    Probabilities are of each zone, and last of somewhere else.
    """

    def __init__(self, survey: Survey) -> None:
        pairs = zip(survey.aps, survey.receivers, strict=False)
        receivers = {name: receiver for name, receiver in pairs if receiver}
        self.columns = np.flatnonzero([name in receivers for name in survey.aps])
        self.average_s = {name: receiver.average_s for name, receiver in receivers.items()}
        captures = [capture for capture in survey.zone_captures if self.knows(capture.rssi_dbm)]
        homes = [receiver.zone for receiver in receivers.values()]
        self.zones = tuple(dict.fromkeys([*filter(None, homes), *(c.zone for c in captures)]))
        self._stands_in = np.array([[home == z for home in homes] for z in [*self.zones, None]])

        self._levels_dbm = np.empty((0, len(receivers)))
        self._listened = np.empty((0, len(receivers)), bool)
        self._weights = np.empty((0, len(self.zones) + 1))  # each in the column of its zone
        most = np.clip(_MOST_EXAMPLES // max(len(captures), 1), 1, _MOST_EXAMPLES_OF_A_CAPTURE)
        for capture in captures:
            self._add(capture, most)
        totals = self._weights.sum(axis=0)
        self.is_captured = totals > 0
        loudest_dbm = self._levels_dbm.max(axis=1, initial=WEAKEST_DBM)
        self.usual_dbm = loudest_dbm @ self._weights / np.where(self.is_captured, totals, 1)
        if self.is_captured[:-1].all():
            self._weights *= _COMPLETE_SURVEY
        self._coefficients = lru_cache(16)(self._fit)

    def knows(self, window: Array) -> bool:
        return bool(np.isfinite(window[..., self.columns]).any())

    def tracker(self) -> "ReceiverTracker":
        return ReceiverTracker(self, Peaks())

    def probabilities(self, window: Array, listened: Array) -> Array | None:
        """From the scans of one place. None if no receiver hears them."""
        if not self.knows(window):
            return None
        levels_dbm = self._examples(window, np.full(len(window), np.nan), _MOST_EXAMPLES)
        is_online = np.asarray(listened[:, self.columns].any(axis=0))
        return softmax(self.log_odds(levels_dbm, is_online).mean(axis=0), axis=-1)

    def log_odds(self, levels_dbm: Array, is_online: Array) -> Array:
        """For each row of levels, of a tag as loud as the one that was captured."""
        # f(x) = rule(x) + sum(a K(x, example))
        log_odds = self._rule(levels_dbm, is_online[None])
        if len(self._weights):
            kernel = self._kernel(levels_dbm, is_online[None])
            log_odds += kernel @ self._coefficients(tuple(is_online.tolist()))
        return log_odds

    def _rule(self, levels_dbm: Array, is_online: Array) -> Array:
        levels_dbm = np.where(is_online, levels_dbm, WEAKEST_DBM)
        behind_db = np.minimum(levels_dbm.max(axis=1, keepdims=True) - levels_dbm, _LONGEST_LEAD_DB)
        counts = self._stands_in & is_online[:, None]
        behind_db = np.where(counts, behind_db[:, None], _LONGEST_LEAD_DB).min(axis=2)
        behind_db[:, :-1] = np.where(counts.any(axis=2), behind_db, _NO_RECEIVER_DB)[:, :-1]
        behind_db[:, -1] += _ELSEWHERE_DB
        return np.asarray(-behind_db / _DB_PER_LOG_ODDS)

    def _kernel(self, levels_dbm: Array, listened: Array) -> Array:
        # K = exp(-|a - b|^2 / (2 alike^2)), over the receivers that listened to both
        ours = np.clip(levels_dbm, *_LEVELS_DBM) * listened
        theirs = np.clip(self._levels_dbm, *_LEVELS_DBM) * self._listened
        squares = ours**2 @ self._listened.T - 2 * ours @ theirs.T + 1.0 * listened @ (theirs**2).T
        return np.asarray(np.exp(-squares / (2 * _ALIKE_DB**2)))

    def _fit(self, is_online: tuple[bool, ...]) -> Array:
        """The coefficients, as if only these receivers had listened to the captures."""
        listened = self._listened & is_online
        rule = self._rule(self._levels_dbm, listened)
        kernel = self._kernel(self._levels_dbm, listened)
        weights = self._weights.sum(axis=1, keepdims=True)
        # The most probable fit has a = w (truth - P). Nesterov's method gets there, with steps
        # that are shorter where many examples pull together.
        rate = 1 / (1 + kernel @ weights / 2)
        coefficients = before = np.zeros_like(rule)
        for step in range(_FITTING_STEPS):
            ahead = coefficients + step / (step + 3) * (coefficients - before)
            wanted = self._weights - weights * softmax(rule + kernel @ ahead, axis=-1)
            before = coefficients
            coefficients = ahead + rate * (wanted - ahead)
        return coefficients

    def _add(self, capture: ZoneCapture, most: int) -> None:
        levels_dbm = self._examples(capture.rssi_dbm, capture.times, most)
        listened = np.tile(capture.listened[self.columns], (len(levels_dbm), 1))
        zone = self.zones.index(capture.zone)
        # A stretch that the rule believes less than the rest was probably taken next door.
        # A correction is unlikely from end to end, and keeps its weight.
        believed = softmax(self._rule(levels_dbm, listened), axis=-1)[:, zone]
        trust = np.minimum(believed / np.median(believed), 1)
        weights = np.zeros((len(trust), len(self.zones) + 1))
        weights[:, zone] = _CAPTURE_WEIGHT * trust / math.sqrt(len(trust))
        self._levels_dbm = np.vstack([self._levels_dbm, levels_dbm])
        self._listened = np.vstack([self._listened, listened])
        self._weights = np.vstack([self._weights, weights])

    def _examples(self, rssi_dbm: Array, times: Array, most: int) -> Array:
        """The levels that a tracker would have had at some of these scans."""
        rssi_dbm = rssi_dbm[:, self.columns]
        rows = np.flatnonzero(np.isfinite(rssi_dbm).any(axis=1))
        asked = np.ones(len(self.columns), bool)
        peaks = Peaks()
        examples = []
        for stretch in np.array_split(rows, min(math.ceil(len(rows) / 2), most)):
            for row in stretch[-_SCANS_OF_AN_EXAMPLE:]:
                levels_dbm, _ = peaks.update(times[row], rssi_dbm[row], asked, self.average_s)
            examples.append(levels_dbm)
        return np.array(examples)


class ReceiverTracker:
    """`offset_db` is how much louder the tag is than the one that was captured, once it shows."""

    def __init__(self, classifier: ReceiverClassifier, peaks: Peaks, known_db: float = 0.0) -> None:
        self.offset_db = known_db
        self._classifier = classifier
        self._peaks = peaks
        self._known_db = known_db
        self._seconds = np.zeros(len(classifier.zones) + 1)  # spent in each captured zone
        self._excess_db_s = np.zeros_like(self._seconds)
        self._time = math.nan

    def update(
        self, time: float, rssi_dbm: Array, listened: Array, has_failed: bool = False
    ) -> Array | None:
        """The probabilities, from this scan and earlier ones."""
        classifier = self._classifier
        row = rssi_dbm[classifier.columns], listened[classifier.columns]
        levels_dbm, is_online = self._peaks.update(time, *row, classifier.average_s)
        if levels_dbm.max() <= WEAKEST_DBM:
            return None
        log_odds = classifier.log_odds(levels_dbm[None] - self.offset_db, is_online)[0]
        probabilities = softmax(log_odds, axis=-1)
        if time > self._time and is_online.all():
            self._learn_offset(levels_dbm.max(), probabilities * min(time - self._time, 1.0))
        self._time = time
        return probabilities

    def _learn_offset(self, loudest_dbm: float, seconds: Array) -> None:
        """The mean over the zones of how much louder it is than their captures, with a prior."""
        seconds = seconds * self._classifier.is_captured
        self._seconds += seconds
        self._excess_db_s += seconds * (loudest_dbm - self._classifier.usual_dbm)
        # offset = (prior known + sum(c excess)) / (prior + sum(c)), where c = t / (t + seen)
        scale = 1 / (self._seconds + _SEEN_S)
        total_db = _PRIOR_ZONES * self._known_db + self._excess_db_s @ scale
        self.offset_db = float(total_db / (_PRIOR_ZONES + self._seconds @ scale))
