"""Mistakes in a survey that its own readings give away."""

from qaknn.core.survey import Survey
from qaknn.evaluation.blunders.aps import misplaced_aps
from qaknn.evaluation.blunders.blunder import FEWEST_PLACES, Blunder
from qaknn.evaluation.blunders.rps import wrong_rps

__all__ = ["Blunder", "find_blunders"]


def find_blunders(survey: Survey) -> list[Blunder]:
    if len(survey.places) < FEWEST_PLACES:
        return []
    return [*misplaced_aps(survey), *wrong_rps(survey)]
