import os

import numpy as np
import pytest

from qaknn.methods.radio_map import method as radio_map
from qaknn.store import model_cache
from qaknn.store.locator import Locator
from qaknn.store.site import Site

WINDOW = [{"A": -41, "B": -60, "C": -70}]


@pytest.fixture(autouse=True)
def fits(monkeypatch):
    """The surveys that were fitted. Even the smallest is cached."""
    surveys = []
    learn = radio_map._learn
    monkeypatch.setattr(model_cache, "_WORTH_KEEPING", 0)
    monkeypatch.setattr(radio_map, "_learn", lambda survey: surveys.append(survey) or learn(survey))
    return surveys


def test_a_second_start_fits_nothing_and_gives_the_same_fix(small, fits):
    first = Locator(small).locate(WINDOW)
    assert Locator(Site(small.path)).locate(WINDOW) == first
    assert len(fits) == 1


@pytest.mark.parametrize("change", ["drop", "edit", "aps"])
def test_a_stale_model_is_never_used(small, change):
    before = Locator(small).locate(WINDOW)
    desk = small.captures()[0].path
    if change == "drop":
        desk.unlink()
    elif change == "edit":
        desk.write_bytes(desk.read_bytes().replace(b",-4", b",-9"))
    assert Locator(small, use_aps=["C"] if change == "aps" else None).locate(WINDOW) != before


def test_other_code_fits_anew(small, fits, monkeypatch):
    Locator(small)
    monkeypatch.setattr(model_cache, "_code_digest", lambda: "another release")
    Locator(small)
    assert len(fits) == 2


def test_warnings_are_given_though_the_model_is_cached(small, fits, caplog):
    small.captures()[0].path.write_bytes(b"")
    for _ in range(2):
        caplog.clear()
        Locator(Site(small.path))
        assert "is damaged" in caplog.text
    assert len(fits) == 1


def test_a_model_in_use_outlasts_others_and_the_cache_stays_small(small, fits):
    for use_aps in (["A"], ["B"], ["C"], ["A", "B"], ["A", "C"], ["B", "C"]):
        Locator(small, use_aps=use_aps)
        for path in small.cache_path.glob("*.npz"):  # a minute passes
            os.utime(path, (0, path.stat().st_mtime - 60))
        Locator(small)
    assert [survey.aps for survey in fits].count(("A", "B", "C")) == 1
    assert len(list(small.cache_path.glob("*.npz"))) == 4


@pytest.mark.parametrize("kept", [0, 10, 3000])
def test_a_damaged_cache_is_made_again(small, kept):
    first = Locator(small).locate(WINDOW)
    (path,) = small.cache_path.glob("*.npz")
    path.write_bytes(path.read_bytes()[:kept])
    assert Locator(small).locate(WINDOW) == first


def test_pickled_arrays_are_not_loaded(small, fits):
    arrays = Locator(small).method.to_arrays()
    (path,) = small.cache_path.glob("*.npz")
    np.savez(path, **{name: array.astype(object) for name, array in arrays.items()})
    Locator(small)
    assert len(fits) == 2
