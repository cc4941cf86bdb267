"""The error that a survey promises, against that which its data set's own tests then show."""

from dataclasses import replace

import pytest

from tests.helpers import dataset
from tools.accuracy.cases import CASES
from tools.accuracy.measurement import measure

MOST_FIXES = 150
# Ferreira and UJIIndoorLoc take long to fit, so they are left to `make accuracy`.
# A promise is for a site that has not changed.
FRESH = [
    case
    for case in CASES
    if case.suite in ("between", "large")
    and case.folder not in ("ferreira", "ujiindoorloc")
    and "month" not in case.title
]


@pytest.mark.parametrize("case", FRESH, ids=lambda case: case.folder)
def test_the_promise_is_within_a_factor_of_one_and_a_half(case):
    trials = [
        replace(trial, asked=trial.asked[:: len(trial.asked) // MOST_FIXES + 1])
        for trial in case.trials(dataset(case.folder))
    ]
    figures = measure(trials, "locate")
    assert 1 / 1.5 < figures.expected_m / figures.error_m < 1.5
