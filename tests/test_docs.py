"""The docs cover the product, and their examples run."""

import re
import shlex
import tomllib

import numpy as np
import pytest
import typer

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


def test_the_example_with_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "survey.csv", examples("files", "csv")[0])
    exec(examples("library", "python")[0], {})
    assert capsys.readouterr().out.startswith("0.5 0.5 ok\n")


def test_the_example_with_a_wsta(room, capsys):
    forget(room.site.captures()[:1])
    code = examples("library", "python")[1].replace('"my-room"', repr(str(room.site.path)))
    with room.wsta(scan_s=0.02):
        exec(code, {"input": print})
    assert re.search(r"Stand at RP1.*10 of 10.*status='ok'", capsys.readouterr().out, re.DOTALL)


def test_the_example_method(small):
    names = {}
    exec(examples("architecture", "python")[0], names)
    assert names["Loudest"](small.survey()).locate(np.array([[-60, -45, np.nan]])).x == 2.5


def test_the_architecture_lists_the_layers_that_are_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)` \|", page("architecture"), re.MULTILINE) == layers
