import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from qaknn.methods import method_class
from tests.helpers import survey_of

PLACES, WINDOWS, APS = 12, 6, 5


@pytest.fixture(params=range(8))
def data(request):
    rng = np.random.default_rng(request.param)
    xy, means = rng.uniform(0, 9, (PLACES, 2)), rng.uniform(-70, -55, (PLACES, 1, APS))
    scans = means + rng.uniform(2, 6, means.shape) * rng.normal(size=(PLACES, WINDOWS * 10, APS))
    asked = rng.uniform(-70, -55, (30, 1, APS)) + rng.normal(0, 3, (30, 10, APS))
    return xy, scans, asked


def ours(method, data, k=None):
    xy, scans, asked = data
    fitted = method_class(method)(survey_of(dict(zip(map(tuple, xy), scans, strict=True))), k)
    return np.array([(found.x, found.y) for found in map(fitted.locate, asked)])


def quartiles(windows):
    return np.hstack(np.quantile(windows, [0.25, 0.5, 0.75], axis=1))


@pytest.mark.parametrize("k", [1, 4, 11])
def test_the_centroid_methods(data, k):
    xy, scans, asked = data
    windows, where = scans.reshape(-1, 10, APS), xy.repeat(WINDOWS, axis=0)
    pca = PCA(3).fit(windows.mean(axis=1))
    peers = {
        "quartile-centroid": (quartiles(windows), where, quartiles(asked)),
        "pca": (pca.transform(windows.mean(axis=1)), where, pca.transform(asked.mean(axis=1))),
        "mean-knn": (scans.mean(axis=1), xy, asked.mean(axis=1)),
    }
    for method, (known, targets, questions) in peers.items():
        expected = KNeighborsRegressor(k).fit(known, targets).predict(questions)
        assert ours(method, data, k) == pytest.approx(expected), method


@pytest.mark.parametrize("k", [1, 5])
def test_the_majority_methods_wherever_the_vote_is_not_tied(data, k):
    xy, scans, asked = data
    windows, labels = scans.reshape(-1, 10, APS), np.arange(PLACES).repeat(WINDOWS)
    zero = windows.mean(axis=1).min() - 1

    def powed(windows):
        return (np.maximum(windows.mean(axis=1) - zero, 0) / -zero) ** np.e

    for method, features, metric in (
        ("quartile-majority", quartiles, "euclidean"),
        ("powed-sorensen", powed, "braycurtis"),
    ):
        peer = KNeighborsClassifier(k, metric=metric).fit(features(windows), labels)
        votes = peer.predict_proba(features(asked))
        clear = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
        assert clear.sum() > 15
        assert ours(method, data, k)[clear] == pytest.approx(xy[votes.argmax(axis=1)][clear])


def test_naive_bayes_as_a_product_and_as_an_average(data):
    xy, scans, asked = data
    rows, labels, means = scans.reshape(-1, APS), np.arange(PLACES).repeat(60), asked.mean(axis=1)
    product = GaussianNB().fit(rows, labels).predict(means)
    each = [GaussianNB().fit(rows[:, [n]], labels).predict_proba(means[:, [n]]) for n in range(APS)]
    assert ours("naive-bayes", data) == pytest.approx(xy[product])
    assert ours("naive-bayes-average", data) == pytest.approx(xy[sum(each).argmax(axis=1)])
