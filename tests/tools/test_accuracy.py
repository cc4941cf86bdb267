from dataclasses import replace

import numpy as np
import pytest

from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.method import RadioMap
from tests.helpers import survey_text, write
from tools.accuracy.ablation import unlisted
from tools.accuracy.cases import CASES
from tools.accuracy.command import main
from tools.accuracy.studies import STUDIES
from tools.accuracy.table import read_rows
from tools.blocks import PAGE, markers, read_table, write_table


@pytest.fixture
def datasets(surveyed, tmp_path):
    folder = tmp_path / "data/ferreira"
    folder.mkdir(parents=True)
    for name in ("survey.csv", "test.csv"):
        write(folder / name, survey_text(surveyed.layout, surveyed.radio, 10).replace("nan", ""))
    return folder.parent


def test_the_docs_have_a_row_for_every_case():
    rows = read_rows(PAGE)
    assert list(rows) == [(case.suite, case.title) for case in CASES]


@pytest.mark.parametrize("name", [*STUDIES, "suites", "speed", "commands"])
def test_the_docs_have_every_other_table(name):
    assert read_table(PAGE, name)


def test_a_table_replaces_its_own_block_and_no_other(tmp_path):
    page = write(tmp_path / "page.md", "".join([*markers("one"), "\ntext\n", *markers("two")]))
    for name, error in [("one", "9.9"), ("two", "2.0"), ("one", "1.0")]:
        write_table(page, name, [("Case", "Error"), ("hall", error)])
    assert read_table(page, "one") == [["hall", "1.0"]]
    assert read_table(page, "two") == [["hall", "2.0"]]
    before = page.read_text()
    assert "\ntext\n" in before
    with pytest.raises(SystemExit, match="generated:three"):
        write_table(page, "three", [("Case",)])
    assert page.read_text() == before


def test_the_check_skips_with_the_reason_where_the_data_is_absent(tmp_path, capsys):
    assert main(["--check"], tmp_path, PAGE) == 0
    assert f"Skipped, as not in {tmp_path}: cardiff_esp32" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spoil", "slip"),
    [
        (lambda found: replace(found, x=found.x + 0.5), "the error rose"),
        (lambda found: replace(found, x=np.nan), "the error rose"),
        (
            lambda found: replace(found, x=found.x + 1e-3, radius_m=0.0),
            "the share in the circle fell",
        ),
        (lambda found: replace(found, radius_m=found.radius_m + 1), "the radius rose"),
        (lambda found: replace(found, status="no-match"), "the flagged share rose"),
    ],
)
def test_the_check_fails_once_the_method_is_worse(
    datasets, tmp_path, monkeypatch, capsys, spoil, slip
):
    monkeypatch.setattr("tools.accuracy.command.best_peer", lambda trials, mode: ("kNN", 1.0))
    blocks = "".join([*markers("suites"), *markers("cases")])
    page = write(tmp_path / "page.md", f"before\n{blocks}\nafter\n")
    check = ["--check", "at_points"], datasets, page
    assert main(*check) == 1  # as it has no row yet
    assert main(["at_points"], datasets, page) == 0
    assert page.read_text().startswith("before\n")
    assert page.read_text().endswith("\nafter\n")
    assert main(*check) == 0

    locate = RadioMap.locate
    monkeypatch.setattr(RadioMap, "locate", lambda method, window: spoil(locate(method, window)))
    assert main(*check) == 1
    assert slip in capsys.readouterr().out


def test_every_setting_can_be_ablated_and_a_new_one_is_noticed(tmp_path, monkeypatch, capsys):
    assert unlisted() == []
    monkeypatch.setattr(settings, "NOVELTY", 1, raising=False)
    assert main(["--ablate"], tmp_path, tmp_path / "page.md") == 1
    assert "NOVELTY" in capsys.readouterr().out


def test_ablation_shows_what_a_setting_of_the_fit_is_worth_and_restores_it(
    datasets, tmp_path, capsys
):
    before = dict(vars(settings))
    names = ["CHANCE_ON_AN_RP", "STOREY_M"]
    assert main(["at_points", "--ablate", *names], datasets, tmp_path / "page.md") == 0
    lines = capsys.readouterr().out.splitlines()
    growth = [float(line.split()[2].strip("%,")) for line in lines if " error " in line]
    without_rps, low_storey, high_storey = growth
    assert without_rps > 50
    assert low_storey == high_storey == 0
    assert vars(settings) == before
