from dataclasses import replace

import numpy as np
import pytest

from qaknn.methods.radio_map.method import RadioMap
from tests.helpers import ROOT, survey_text, write
from tools.accuracy.cases import CASES
from tools.accuracy.command import main
from tools.accuracy.table import END, START, read_rows


def test_the_docs_have_a_row_for_every_case():
    rows = read_rows((ROOT / "docs/accuracy.md").read_text(encoding="utf-8"))
    assert list(rows) == [(case.suite, case.title) for case in CASES]


def test_the_check_skips_with_the_reason_where_the_data_is_absent(tmp_path, capsys):
    assert main(["--check"], tmp_path, ROOT / "docs/accuracy.md") == 0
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
    ],
)
def test_the_check_fails_once_the_method_is_worse(
    surveyed, tmp_path, monkeypatch, capsys, spoil, slip
):
    folder = tmp_path / "data/ferreira"
    folder.mkdir(parents=True)
    for name in ("survey.csv", "test.csv"):
        write(folder / name, survey_text(surveyed.layout, surveyed.radio, 10).replace("nan", ""))
    monkeypatch.setattr("tools.accuracy.command.best_peer", lambda trials, mode: ("kNN", 1.0))
    page = write(tmp_path / "page.md", f"before\n{START}{END}\nafter\n")
    check = ["--check", "at_points"], folder.parent, page
    assert main(*check) == 1  # as it has no row yet
    assert main(["at_points"], folder.parent, page) == 0
    assert page.read_text().startswith("before\n")
    assert page.read_text().endswith("\nafter\n")
    assert main(*check) == 0

    locate = RadioMap.locate
    monkeypatch.setattr(RadioMap, "locate", lambda method, window: spoil(locate(method, window)))
    assert main(*check) == 1
    assert slip in capsys.readouterr().out
