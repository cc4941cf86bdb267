import re

import pytest

from qaknn.store.site import Site
from tests.fakes.terminal import run


@pytest.mark.parametrize("options", [(), ("--room", "5x4", "--aps", 6), ("--room", "20x3")])
def test_every_ap_is_named_on_the_map_and_listed_with_its_height(tmp_path, options):
    text = run("init", tmp_path / "site", *options).stderr
    inside = "\n".join(line for line in text.splitlines() if line.startswith("|"))
    listed = re.findall(r"^AP(\d+) at x .* m high$", text, re.MULTILINE)
    assert len(listed) == (6 if "--aps" in options else 8)
    assert sorted(re.findall(r"\d+", inside)) == listed


def test_the_channel_is_one_that_a_chip_allows(tmp_path):
    assert "ESP8266" not in run("init", tmp_path / "a", "--channel", 11).stderr
    assert Site(tmp_path / "a").layout.radio.channel == 11
    assert "Only an ESP8266" in run("init", tmp_path / "b", "--channel", 13).stderr
    assert "--channel" in run("init", tmp_path / "c", "--channel", 14, ok=False).stderr
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize(
    ("made", "given", "said"),
    [
        ("class.zip", "class.zip", "Unpack it"),
        ("survey.csv", "survey.csv", "qaknn import my-room survey.csv"),
        ("class/class/site.toml", "class", "but class/class is"),
        ("class/notes.txt", "lab", "qaknn init lab"),
    ],
)
def test_init_is_suggested_only_where_it_would_help(tmp_path, monkeypatch, made, given, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / made).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / made).touch()
    assert said in run("evaluate", given, ok=False).stderr
