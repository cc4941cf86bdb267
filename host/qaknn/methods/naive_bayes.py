"""Sadowski's Gaussian Naive Bayes: the RP under which the window's mean levels are likeliest."""

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, Method

_LEAST_VARIANCE = 1.0  # dB squared: whole-dBm readings can all be equal
_ASSUMED_VARIANCE = 16.0  # where the survey has one reading and so shows no spread


class NaiveBayes(Method):
    """The usual form: the APs' likelihoods are multiplied."""

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        self._places, self._means = survey.places, survey.means_dbm
        measured = np.maximum(survey.variances, _LEAST_VARIANCE)
        self._variances = np.where(survey.readings > 1, measured, _ASSUMED_VARIANCE)

    def estimate(self, window: Array) -> Estimate:
        levels = mean_heard(window)
        heard = np.isfinite(levels)
        variances = self._variances[:, heard]
        terms = -((levels[heard] - self._means[:, heard]) ** 2 / variances + np.log(variances)) / 2
        # An RP that never heard the AP is as unlikely as the worst of those that did.
        terms = np.where(np.isnan(terms), np.nanmin(terms, axis=0) - 1, terms)
        place = self._places[self.scores(terms).argmax()]
        return Estimate(place.x, place.y, place.floor)

    def scores(self, log_likelihoods: Array) -> Array:
        return log_likelihoods.sum(axis=1)


class AveragedBayes(NaiveBayes):
    """The paper's equation 6: each AP gives its own posterior, and these are averaged."""

    def scores(self, log_likelihoods: Array) -> Array:
        likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
        return (likelihoods / likelihoods.sum(axis=0)).mean(axis=1)
