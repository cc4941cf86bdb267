"""Sadowski's Gaussian Naive Bayes: the RP under which the window's mean levels are likeliest."""

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, Method, covers_most
from qaknn.methods.probability import softmax

_LEAST_VARIANCE = 1.0  # dB squared: whole-dBm readings can all be equal
_ASSUMED_VARIANCE = 16.0  # where the survey has one reading and so shows no spread


class NaiveBayes(Method):
    """The usual form: the APs' likelihoods are multiplied."""

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        self._places = survey.places
        self._means_dbm = np.asfortranarray(survey.means_dbm)  # a window takes whole columns
        self._heard = survey.readings > 0
        self._unasked = survey.chances == 0
        self._has_gaps = survey.has_gaps
        measured = np.maximum(survey.variances, _LEAST_VARIANCE)
        variances = np.where(survey.readings > 1, measured, _ASSUMED_VARIANCE)
        self._variances = np.asfortranarray(variances)
        self._log_variances = np.log(self._variances)

    def estimate(self, window: Array) -> Estimate:
        levels_dbm = mean_heard(window)
        heard = np.isfinite(levels_dbm)
        # log p(level | RP) = -((level - μ)² / σ² + log σ²) / 2, less a constant
        terms = levels_dbm[heard] - self._means_dbm[:, heard]
        terms **= 2
        terms /= self._variances[:, heard]
        terms += self._log_variances[:, heard]
        terms *= -0.5
        # An RP that never heard the AP is as unlikely as the worst of those that did.
        np.fmax(terms, np.nanmin(terms, axis=0) - 1, out=terms)
        if self._has_gaps:
            terms = self._with_gaps_filled(terms, heard)
        place = self._places[self.scores(terms).argmax()]
        return Estimate(place.x, place.y, place.floor)

    def _with_gaps_filled(self, terms: Array, heard: Array) -> Array:
        """An AP that an RP did not listen for leaves that RP as likely as it was."""
        unasked = self._unasked[:, heard]
        # p(level) = the mean of p(level | RP) over the RPs that listened
        best = terms.max(axis=0)
        marginal = best + np.log(np.exp(terms - best).mean(axis=0, where=~unasked))
        is_excused = covers_most(self._heard[:, heard].sum(axis=1), self._heard.sum(axis=1))
        return np.where(unasked & is_excused[:, None], marginal, terms)

    def scores(self, log_likelihoods: Array) -> Array:
        # log p(levels | RP) = Σ log p(level | RP)
        return log_likelihoods.sum(axis=1)


class AveragedBayes(NaiveBayes):
    """The paper's equation 6: each AP gives its own posterior, and these are averaged."""

    def scores(self, log_likelihoods: Array) -> Array:
        # P(RP) = the mean over APs of p(level | RP) / Σ p(level | any RP)
        return softmax(log_likelihoods, axis=0).mean(axis=1)
