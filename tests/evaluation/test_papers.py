"""The expected values are those of an independent implementation on the authors' data."""

import json

import numpy as np
import pytest

from qaknn.evaluation.papers import sadowski
from qaknn.evaluation.papers.ferreira import larger_room
from tests.fakes.terminal import run
from tests.helpers import dataset

RADIOS = ("Zigbee", "BLE", "WiFi")


@pytest.fixture(scope="module")
def tables():
    result = sadowski.reproduce(dataset("sadowski") / "as_published")
    return {row.what: row for rows in result.sections.values() for row in rows}


def test_sadowskis_tables(tables):
    table_iii = {
        (1, "mean-knn"): (2.0007, 1.6814, 1.8307),
        (2, "mean-knn"): (1.3955, 1.4043, 1.5517),
        (3, "mean-knn"): (1.7984, 1.6472, 1.3856),
        (1, "trilateration"): (3.5013, 2.2734, 1.3529),
        (3, "trilateration"): (4.2345, 3.7354, 4.7898),
    }
    for (scenario, method), expected in table_iii.items():
        ours = [tables[f"scenario {scenario} {radio}, {method}: mean"].ours for radio in RADIOS]
        assert ours == pytest.approx(expected, abs=6e-5)
    table_ii = [row for what, row in tables.items() if what.endswith((": n", ": C", ": R2"))]
    assert len(table_ii) == 27
    assert {row.what: row.ours for row in table_ii if not row.reproduces} == pytest.approx(
        {
            "scenario 2 Zigbee: n": 1.897,
            "scenario 2 Zigbee: C": -52.845,
            "scenario 2 Zigbee: R2": 0.766,
        },
        abs=0.001,
    )
    assert tables["scenario 1 WiFi, trilateration: mean"].reproduces is False
    assert tables["scenario 3 BLE, mean-knn: variance"].reproduces
    unswapped = [tables[f"{radio}, mean-knn with them put right"].ours for radio in RADIOS]
    assert unswapped == pytest.approx([1.39, 1.10, 1.37], abs=0.005)
    assert tables["BLE, always the centre"].ours == pytest.approx(1.606, abs=0.001)


def test_ferreiras_figures_with_one_command(tmp_path):
    folder = dataset("ferreira") / "as_published"
    done = run("reproduce", "ferreira", folder, "--json", "--figures", tmp_path, "--format", "pdf")
    sections = json.loads(done.stdout)
    assert sections.pop("provenance")["seed"] == 0
    rows = {row["what"]: row for rows in sections.values() for row in rows}
    table_2 = [rows[f"RP{rp} Q{q}"]["ours"] for rp in (1, 2) for q in (1, 2, 3)]
    assert table_2 == [-47.25, -45, -44, -45, -45, -44]
    assert 0.083 <= rows["quartile-majority: worst"]["ours"] <= 0.123
    assert 0.76 <= rows["quartile-centroid: share under 0.12 m"]["ours"] <= 0.80
    assert rows["pca: share under 0.12 m"]["reproduces"] is False
    assert (tmp_path / "figure-7-cdf.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("side_m", "expected_m"), [(7, 0.55), (14, 1.18), (28, 2.40), (56, 4.87)])
def test_the_larger_simulated_rooms(side_m, expected_m):
    found = larger_room(side_m, seed=0, repeats=40).run(["quartile-centroid"], k=11)
    assert np.isclose(found["quartile-centroid"]["mean_m"], expected_m, rtol=0.08)


def test_a_folder_without_the_files_says_where_they_are(tmp_path):
    assert "github.com/pspachos" in run("reproduce", "sadowski", tmp_path, ok=False).stderr
