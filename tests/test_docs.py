"""The docs cover the product, and their examples run."""

import json
import re
import shlex
import shutil
import tomllib

import matplotlib.pyplot as plt
import pytest
import typer
from typer.testing import CliRunner

import qaknn
from qaknn.cli import app
from qaknn.methods import METHODS
from tests.helpers import ROOT, forget, write

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
COMMANDS = typer.main.get_command(app).commands


def page(name):
    return PAGES[ROOT / f"docs/{name}.md"]


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_every_command_method_and_public_name_is_there():
    assert [name for name in COMMANDS if f"`qaknn {name}" not in page("commands")] == []
    assert [name for name in METHODS if f"`{name}`" not in page("methods")] == []
    assert [name for name in qaknn.__all__ if f"qaknn.{name}" not in page("library")] == []


def test_every_command_line_uses_real_options():
    texts = [*PAGES.values(), *(command.help for command in COMMANDS.values())]
    lines = re.findall(
        r"(?:^|`|&& |: )qaknn ([a-z][a-z-]*)\b([^`#&\n]*)", "\n".join(texts), re.MULTILINE
    )
    assert len(lines) > 50
    for name, rest in lines:
        commands = [COMMANDS[name], *getattr(COMMANDS[name], "commands", {}).values()]
        parameters = [parameter for command in commands for parameter in command.params]
        known = {option for each in parameters for option in each.opts + each.secondary_opts}
        assert {word for word in shlex.split(rest) if re.match("--?[a-z]", word)} <= known


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        linked = (path.parent / target).resolve() if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in readme] == []


def test_a_page_that_says_wsta_explains_it():
    unexplained = [
        path.name
        for path, text in PAGES.items()
        if "WSTA" in text and not re.search(r"wireless\sstation", text)
    ]
    assert unexplained == []


def test_the_readme_goes_from_a_csv_to_a_report_and_fixes(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^qaknn (\w+ lab .*)", PAGES[ROOT / "README.md"], re.MULTILINE):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0
    assert "RP1  x 1.00  y 0.75" in result.stdout
    assert "QA-kNN" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def library_examples(with_a_wsta):
    return [code for code in examples("library", "python") if (" wsta" in code) == with_a_wsta]


def test_the_survey_that_the_docs_show_is_imported(tmp_path):
    survey = write(tmp_path / "survey.csv", examples("files", "csv")[0])
    locator = qaknn.Locator(qaknn.import_survey(tmp_path / "lab", survey).site, "quartile-majority")
    fix = locator.locate({"AP1": -41, "AP2": -60})
    assert (fix.x, fix.y) == (0.5, 0.5)


def test_the_examples_for_researchers(beside_the_examples, capsys):
    names = {}
    exec("\n".join(library_examples(with_a_wsta=False)), names)
    assert "between_rps: Loudest is off by" in capsys.readouterr().out
    assert len(names["rows"]) == 16


def test_the_notebook_goes_from_a_csv_to_a_figure(beside_the_examples, tmp_path, capsys):
    plt.switch_backend("agg")
    cells = json.loads((tmp_path / "thesis.ipynb").read_text(encoding="utf-8"))["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    plt.close(names["figure"])
    names["folder"].cleanup()
    assert re.search(r"(\d\.\d+) m here, and \1 m from evaluate", capsys.readouterr().out)
    assert len(names["left"].lines) == 4
    assert (tmp_path / "errors.pdf").read_bytes().startswith(b"%PDF")


def test_the_example_with_a_wsta(room, capsys):
    forget(room.site.captures()[:1])
    code = library_examples(with_a_wsta=True)[0].replace('"my-room"', repr(str(room.site.path)))
    with room.wsta(scan_s=0.02):
        exec(code, {"input": print})
    assert re.search(r"Stand at RP1.*10 of 10.*status='ok'", capsys.readouterr().out, re.DOTALL)


def test_the_architecture_lists_the_layers_that_are_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)` \|", page("development"), re.MULTILINE) == layers
