import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qaknn.core.errors import MethodError
from qaknn.methods import METHODS, method_class
from qaknn.methods.features import quartiles
from qaknn.methods.knn import QuartileCentroid, QuartileMajority
from qaknn.methods.windows import balanced
from tests.helpers import radio_for, survey_of

NAN = np.nan
levels = st.one_of(st.just(NAN), st.integers(-95, -20))


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(arrays(float, st.tuples(*[st.integers(1, n) for n in (3, 12, 4)]), elements=levels))
def test_quartiles_are_numpys_over_the_readings_that_exist(windows):
    expected = np.nanquantile(windows, [0.25, 0.5, 0.75], axis=1).transpose(1, 2, 0)
    np.testing.assert_allclose(quartiles(windows), expected.reshape(len(windows), -1))


def test_a_tied_vote_goes_to_the_nearest_neighbour():
    survey = survey_of({(0, 0): [[-40], [-53]], (1, 0): [[-49], [-58]], (2, 0): [[-90]] * 2}, 1)
    assert QuartileMajority(survey, 4).locate(np.array([[-50.0]])).x == 1
    assert QuartileMajority(survey, 4).locate(np.array([[-52.0]])).x == 0


def test_the_majority_beats_the_nearest_and_the_centroid_weighs_by_count():
    survey = survey_of({(0, 0): [[-50], [-90]], (3, 0): [[-52], [-53]]}, 1)
    assert QuartileMajority(survey, 3).locate(np.array([[-50.0]])).x == 3
    assert QuartileCentroid(survey, 3).locate(np.array([[-50.0]])).x == 2


@pytest.mark.parametrize(
    ("window", "third", "distances_db"),
    [  # each difference counts three times, once for each quartile
        ([-50, -60], [-90, -90], [3**0.5, 75**0.5, 7500**0.5]),
        ([-50, NAN], [-90, -90], [0, 27**0.5, 4800**0.5]),
        ([-50, -60], [NAN, -60], [3**0.5, 75**0.5, None]),
    ],
)
def test_the_neighbours_come_with_their_euclidean_distances(window, third, distances_db):
    survey = survey_of({(0, 0): [[-53, -64]], (3, 0): [[-50, -61]], (9, 0): [third]})
    found = QuartileCentroid(survey, 3).locate(np.array([window], float)).neighbours
    assert [place.x for place in found.places] == [3, 0, 9]
    assert found.distances_db == pytest.approx(distances_db)
    np.testing.assert_array_equal(found.features, np.repeat(window, 3))
    assert found.nearest_features.tolist() == [-50] * 3 + [-61] * 3


def test_a_silent_ap_is_left_out_of_the_distance():
    survey = survey_of({(0, 0): [[-30, -50]], (1, 0): [[-95, -60]]})
    assert QuartileMajority(survey).locate(np.array([[NAN, -51], [NAN, -50]])).x == 0


def test_one_shared_ap_does_not_beat_a_good_match_on_all():
    survey = survey_of({(0, 0): [[-50, -60, -70]], (9, 0): [[NAN, NAN, -71]]})
    assert QuartileMajority(survey).locate(np.array([[-51.0, -61, -71]])).x == 0


@given(st.lists(st.integers(1, 90), min_size=1, max_size=6))
def test_every_place_has_as_many_instances(lengths):
    survey = survey_of({(x, 0): [[-50]] * length for x, length in enumerate(lengths)})
    assert len({len(windows) for windows in balanced(survey)}) == 1


def test_one_interrupted_capture_does_not_shrink_the_rest():
    survey = survey_of({(0, 0): [[-50]] * 60, (1, 0): [[-60]] * 60, (2, 0): [[-70]] * 3})
    assert [len(windows) for windows in balanced(survey)] == [6, 6, 6]


def test_a_centroid_stays_on_one_floor():
    survey = survey_of({(0, 0, 1): [[-50]], (2, 0, 1): [[-52]], (9, 9, 2): [[-49]]})
    estimate = QuartileCentroid(survey, 3).locate(np.array([[-49.0]]))
    assert (estimate.x, estimate.y, estimate.floor) == (1, 0, 1)


def test_too_large_a_k_is_refused():
    with pytest.raises(MethodError, match="1 to 2"):
        QuartileMajority(survey_of({(0, 0): [[-30]], (1, 0): [[-60]]}), 3)


def test_a_window_slides_and_forgets_across_a_gap():
    tracker = QuartileMajority(survey_of({(0, 0): [[-30]], (1, 0): [[-60]]})).tracker()
    assert [tracker.update(time, np.array([-30.0])).x for time in range(9)] == [0] * 9
    assert tracker.update(9, np.array([-60.0])).x == 0
    assert tracker.update(60, np.array([-60.0])).x == 1


@pytest.mark.parametrize("name", METHODS)
def test_no_method_answers_when_nothing_is_heard(surveyed, name):
    assert method_class(name)(surveyed.survey()).locate(np.full((3, 8), NAN)) is None


@pytest.mark.parametrize(("scans", "k"), [(10, 1), (60, 6), (220, 11)])
def test_the_centroids_k_follows_the_survey_and_so_finds_the_rps(site, scans, k):
    radio = radio_for(site.layout)
    spots = [(rp.x, rp.y) for rp in site.layout.rps.values()]
    method = QuartileCentroid(survey_of({spot: radio.scans(*spot, scans) for spot in spots}))
    found = [method.locate(radio.scans(*spot, 10)) for spot in spots]
    assert method.k == k
    assert np.linalg.norm(np.subtract([(f.x, f.y) for f in found], spots), axis=1).mean() < 0.02
