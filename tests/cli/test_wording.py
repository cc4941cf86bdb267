import os
import re
import shlex
import subprocess

import pytest
import typer

from qaknn.boards.embedding import table_problem
from qaknn.cli import app
from qaknn.core.names import quoted
from tests.fakes.terminal import run
from tests.helpers import SURVEY, write

COMMANDS = typer.main.get_command(app).commands
EDITS = [("edit", "lab", name) for name in COMMANDS["edit"].commands]


@pytest.mark.parametrize("words", [(), ("edit",)])
def test_no_summary_is_cut_off(words):
    summaries = run(*words, "--help").stdout.partition("Commands:")[2]
    assert "Rename" in summaries
    assert "..." not in summaries


def test_the_first_help_explains_its_words():
    text = " ".join(run("--help").stdout.split())
    for words in ("ESP32", "AP (access point)", "WSTA (wireless station)", "RP (reference point)"):
        assert words in text


def test_usage_lines_are_written_as_in_the_manual():
    for words in [*((name,) for name in COMMANDS), *EDITS]:
        usage = run(*words, "--help").stdout.partition("\n\n")[0]
        assert not re.search(r"[{}]|\[\]", usage), usage


def test_evaluate_explains_its_columns_and_marks_qa_knn(small):
    text = run("evaluate", small.path, "--method", "radio-map,quartile-centroid").stdout
    assert re.search(r"^quartile-centroid \* ", text, re.MULTILINE)
    assert "* quartile-centroid is QA-kNN II.\n" in text
    assert re.search(r"^hits +The share", text, re.MULTILINE)
    assert re.search(r"^in radius +The share", text, re.MULTILINE)
    assert "QA-kNN" not in run("evaluate", small.path, "--method", "radio-map").stdout


@pytest.mark.parametrize("name", ["my lab", "Ada's", "lab(2)"])
def test_a_suggested_command_can_be_pasted(tmp_path, name):
    survey = write(tmp_path / "survey.csv", SURVEY)
    first = run("import", tmp_path / name, survey).stderr
    assert "Nothing was added" in run("import", tmp_path / name, survey).stderr
    command = re.search("`qaknn (undo .*?)`", first)[1]
    assert command.endswith('"')
    assert "Undid importing" in run(*shlex.split(command)).stderr


@pytest.mark.skipif(os.name == "nt", reason="it needs sh")
@pytest.mark.parametrize(
    "name", ["a$HOME", "`echo a`", 'say "hi"', "a\\", "/*", "#1", "it's $5", ""]
)
def test_a_name_in_advice_reaches_the_command_as_it_is(name):
    said = subprocess.check_output(["sh", "-c", f"printf '<%s>' {quoted(name)} end"], text=True)
    assert said == f"<{name}><end>"


def test_advice_from_code_that_knows_no_site_names_it_too(small, tmp_path):
    site = small.path.rename(tmp_path / "my lab")
    walk = write(tmp_path / "walk.csv", "time,x,y,floor,A\n0,0,0,2,-40\n1,1,0,2,-50\n")
    said = run("import", site, walk, ok=False).stderr
    assert f'`qaknn edit "{site}" add-floor' in said


def test_advice_on_an_old_table_names_the_board_where_there_are_two(small):
    small.edit({"wstas": {"wsta": {"address": "usb"}}})
    assert "--wsta" not in table_problem(small, {"table": "old-radio-map"}, "wsta")
    small.edit({"wstas": {"robot": {"address": "usb"}}})
    assert "--wsta robot`" in table_problem(small, {"table": "old-radio-map"}, "robot")
