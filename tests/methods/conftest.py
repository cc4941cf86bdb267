from copy import deepcopy

import pytest

from tests.methods.rooms import room


@pytest.fixture(scope="package")
def fitted_office():
    return room()


@pytest.fixture
def office(fitted_office):
    """With a radio of its own, so that a test's draws do not depend on the tests before it."""
    radio, survey, method = fitted_office
    return deepcopy(radio), survey, method
