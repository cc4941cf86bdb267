import pytest
from qaknn.locating import model_cache

from qaknn.engine.locator import Locator
from qaknn.store.site import Site

WINDOW = [{"A": -41, "B": -60, "C": -70}]


@pytest.fixture(autouse=True)
def always_kept(monkeypatch):
    monkeypatch.setattr(model_cache, "_WORTH_KEEPING", 0)


def test_a_second_start_reads_no_survey_and_gives_the_same_fix(small, monkeypatch):
    first = Locator(small).locate(WINDOW)
    monkeypatch.delattr(Site, "survey")
    assert Locator(small).locate(WINDOW) == first


@pytest.mark.parametrize("change", ["move", "drop", "edit", "aps"])
def test_a_stale_model_is_never_used(small, change):
    before, desk = Locator(small).locate(WINDOW), small.captures()[0].path
    if change == "move":
        small.edit({"rps": {"desk": {"x": -3}}})
    elif change == "drop":
        small.drop([desk])
    elif change == "edit":
        desk.write_bytes(desk.read_bytes().replace(b"-4", b"-9"))
    assert Locator(small, use_aps=["C"] if change == "aps" else None).locate(WINDOW) != before
    assert len(list(small.cache_path.iterdir())) == 1


@pytest.mark.parametrize("kept", [0, 10, 3000])
def test_a_damaged_cache_is_made_again(small, kept):
    first = Locator(small).locate(WINDOW)
    (path,) = small.cache_path.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert Locator(small).locate(WINDOW) == first
