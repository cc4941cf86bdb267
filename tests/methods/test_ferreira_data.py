"""The QA-kNN paper's own measurements, against an independent implementation's figures."""

import csv

import numpy as np
import pytest

from qaknn.evaluation.trials import at_rps
from qaknn.live.batch import locate_file
from qaknn.methods.features import quartiles
from qaknn.methods.knn import QuartileCentroid
from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from tests.helpers import dataset, fixes, install_wsta, networked, our_networks, write


def test_table_2(ferreira):
    first, second = (stay.rssi_dbm[:20, [1]] for stay in ferreira.survey().stays[:2])
    assert quartiles(np.array([first, second])).tolist() == [[-47.25, -45, -44], [-45, -45, -44]]


@pytest.fixture
def test_rows():
    with (dataset("ferreira") / "test.csv").open() as file:
        return list(csv.reader(file))


def without_labels(rows, path):
    return write(path, "".join(",".join(row[1:]) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("aps", "k", "errors_m"),
    [
        (2, 1, (0.1540, 0.1540)),
        (3, 5, (0.1082, 0.1317)),
        (4, 1, (0.0222, 0.0222)),
        (4, 13, (0.0334, 0.1471)),
        (8, 1, (0, 0)),
        (8, 13, (0, 0.0817)),
    ],
)
def test_the_fixed_split(ferreira, test_rows, tmp_path, aps, k, errors_m):
    scans = without_labels(test_rows, tmp_path / "scans.csv")
    truth = np.array([row[1:3] for row in test_rows[1::10]], float)
    use = [f"ap{n}" for n in range(1, aps + 1)]
    for method, expected in zip(("majority", "centroid"), errors_m, strict=True):
        locator = Locator(ferreira, f"quartile-{method}", k, use)
        found = [(fix.x, fix.y) for fix in locate_file(locator, scans)]
        assert np.linalg.norm(found - truth, axis=1).mean() == pytest.approx(expected, abs=5e-5)


def test_the_same_scans_through_the_firmware_give_the_same_positions(
    ferreira, test_rows, tmp_path, new_board
):
    networked(ferreira).edit({"aps": {f"ap{n}": {"bssid": f"{n:012}"} for n in range(1, 9)}})
    board = new_board()
    template = our_networks(ferreira)
    rows = iter(test_rows[1:])
    board.sdk.speed = 10_000
    board.sdk.air = lambda: [
        network._replace(rssi=int(level))
        for network, level in zip(template, next(rows, [])[3:], strict=False)
    ]
    install_wsta(board, ferreira)
    options = ["--method", "quartile-centroid", "-k", 5, "--use-aps", "ap1,ap2,ap3"]
    live = fixes("live", ferreira.path, "--count", 1600, *options)
    filed = fixes("locate", ferreira.path, without_labels(test_rows, tmp_path / "s.csv"), *options)
    assert len(filed) == 160
    assert [(f["x"], f["y"]) for f in live[9::10]] == [(f["x"], f["y"]) for f in filed]


def test_the_centroids_default_k_is_the_papers(ferreira, tmp_path):
    whole = import_survey(tmp_path / "whole", dataset("ferreira") / "all.csv").site.survey()
    (half,) = at_rps(whole)
    for survey in (whole, half.known, ferreira.survey()):
        assert QuartileCentroid(survey).k == 11
