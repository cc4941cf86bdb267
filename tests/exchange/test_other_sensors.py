"""Columns of other sensors whose names say nothing, and APs whose names say something else."""

import numpy as np
import pytest

from qaknn.core.errors import TableError
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.store.transfers import import_survey

X = np.repeat([0, 3, 6, 9], 6)
Y = np.tile(np.repeat([0, 4, 8], 2), 4)
JITTER = np.random.default_rng(0).normal(size=(4, len(X)))
SPOTS = [(0, 0), (9, 0), (4, 9)]
FREE_NAMES = ("kitchen", "hall", "Fritz")


def survey(aps=FREE_NAMES, decimals=0):
    columns = {"x": X, "y": Y}
    for ap, (x, y), jitter in zip(aps, SPOTS, JITTER[1:], strict=False):
        level = -38 - 25 * np.log10(1 + np.hypot(X - x, Y - y)) + 2 * jitter
        columns[ap] = level.round(decimals)
    return columns


@pytest.fixture
def aps_of(tmp_path):
    def aps_of(table, **roles):
        site = tmp_path / str(len(list(tmp_path.iterdir())))
        return import_survey(site, table, options=ReadOptions(columns=roles)).aps

    return aps_of


@pytest.mark.parametrize(
    "others",
    [
        {"Länge": -73.98 + X * 1e-5},
        {"Beschl": (-10.1 + JITTER[0] / 3).round(2)},
        {"Wärme": (21.3 + JITTER[0]).round(2)},
        {f"m{n}": -30.17 - n * X for n in range(4)},
        {"Feld X": 20 + X, "Feld Y": -20 - Y, "Feld Z": -45 - 3 * X},
        {"hall_median": -50 - X, "Fritz max": -40 - Y, "Signal_mean": -60 - X},
    ],
    ids=lambda others: next(iter(others)),
)
def test_what_is_clearly_no_ap_is_left_out_and_named(aps_of, caplog, others):
    assert aps_of(survey() | others) == FREE_NAMES
    assert ", ".join(others) in caplog.text


@pytest.mark.parametrize(
    ("others", "decimals", "reason"),
    [
        ({"Rauschen": (-94 + 2 * JITTER[0]).round()}, 0, "same at every place"),
        ({"Bruit (dBm)": np.full(len(X), -95)}, 0, "same at every place"),
        ({"ute": (-18 + JITTER[0] / 2).round()}, 0, "same at every place"),
        ({"Länge": -73.98 + X * 1e-5}, 6, "as degrees do"),
        ({"campo": -30.123 - 3 * X}, 1, "more decimals"),
        ({"fx": -20 - 2 * X, "fy": -30 - 2 * Y, "fz": -40 - X - Y}, 0, "one axis"),
    ],
)
def test_what_may_be_no_ap_is_asked_about(aps_of, others, decimals, reason):
    table = survey(decimals=decimals) | others
    with pytest.raises(TableError, match=reason) as question:
        aps_of(table)
    assert all(f"{name}=ignore" in str(question.value) for name in others)
    assert aps_of(table, **dict.fromkeys(others, "ignore")) == FREE_NAMES
    assert len(aps_of(table, **dict.fromkeys(others, "level"))) == 3 + len(others)
    assert read_scan_file(table, {}, ReadOptions()).scans.aps[:3] == FREE_NAMES  # as in locating


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize(
    "aps",
    [
        ("My Router", "Max's iPhone", "Long Hall"),
        ("Speed Wi-Fi", "TX-Link", "by the door"),
        ("Node X", "Node Y", "Node Z"),
        ("AP1", "AP2", "eduroam"),
        ("AP1_mean", "AP2_mean", "AP3_mean"),
    ],
)
def test_aps_of_any_name_raise_no_question(aps_of, aps, decimals):
    assert aps_of(survey(aps, decimals)) == aps


def test_a_steady_ap_is_known_by_its_name_its_scatter_or_by_being_missed(aps_of):
    far = np.full(len(X), -90.0)
    assert "AP4" in aps_of(survey(("AP1", "AP2", "AP3")) | {"AP4": far})
    two_rooms = {"zone": X > 4, "near": -50 - 20 * (X > 4), "far": (far + 5 * JITTER[0]).round()}
    assert aps_of(two_rooms) == ("near", "far")
    far[::5] = np.nan
    assert "next door" in aps_of(survey() | {"next door": far})


@pytest.mark.parametrize("title", ["Etage", "piso", "Floor number"])
def test_floors_under_another_name_are_kept_apart(tmp_path, title):
    table = survey() | {title: np.arange(len(X)) % 2}
    rps = import_survey(tmp_path / "site", table).site.layout.rps.values()
    assert sorted(rp.floor for rp in rps) == [0] * 12 + [1] * 12


def test_buildings_with_the_same_coordinates_are_not_merged_unasked(aps_of):
    assert aps_of(survey() | {"BuildingID": X > 4}) == FREE_NAMES
    overlapping = survey() | {"BuildingID": np.arange(len(X)) % 2}
    with pytest.raises(TableError, match=r"both have a point at \(0, 0\).*BuildingID=ignore"):
        aps_of(overlapping)
    assert aps_of(overlapping, BuildingID="ignore") == FREE_NAMES
