import json
import re
import time

import pytest
from typer.testing import CliRunner

import qaknn
from qaknn.cli import app
from qaknn.core.history import Span, Visit
from qaknn.store.history import History
from tests.helpers import ROOT

NOW = 1_793_012_400  # 2026-10-26 11:00 UTC
T = NOW - 7200


@pytest.fixture
def ask(small, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    stays = [("=cat", "hall", 0, 3900), ("=cat", "desk", 3900, 3910), ("=cat", "hall", 4000, 4060)]
    stays += [("keys", "desk", -3 * 86_400, 7199)]
    History(small).write(
        [Span(wsta, T + a, T + b, 1, -2, None, None, zone, "ok") for wsta, zone, a, b in stays],
        [Visit(wsta, zone, T + a, T + b) for wsta, zone, a, b in stays],
    )

    def ask(*options, typed=""):
        arguments = ["history", str(small.path), *map(str, options)]
        return CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)

    return ask


def lines(result, *keys):
    return [tuple(json.loads(line)[key] for key in keys) for line in result.stdout.splitlines()]


def test_with_no_option_it_says_where_each_was_last(ask):
    assert "=cat  x 1.00  y -2.00  hall  last seen 52 min 20 s ago, at 2026-10-2" in ask().stdout


@pytest.mark.parametrize("command", ["tag SITE remove", "edit SITE remove wsta"])
def test_removing_a_wsta_says_that_its_history_stays(ask, small, command):
    words = [str(small.path) if word == "SITE" else word for word in command.split()]
    for name, has_a_history in (("Keys", True), ("dog", False)):
        small.edit({"wstas": {name: {"tag": "mac:c4:00:00:00:00:01"}}})
        removed = CliRunner().invoke(app, [*words, name], catch_exceptions=False)
        assert removed.exit_code == 0
        assert ("--forget --wsta" in removed.stderr) == has_a_history


def test_a_gap_is_lost(ask):
    keys = "wsta", "zone", "status"
    assert lines(ask("--at", T + 3905, "--json"), *keys)[0] == ("=cat", "desk", "ok")
    found = lines(ask("--at", T + 3950, "--json"), *keys)
    assert found == [("=cat", None, "lost"), ("keys", "desk", "ok")]
    assert "The history runs from" in ask("--at", "1 week ago").stderr


def test_a_period_gives_the_trail_the_visits_or_the_time_in_each_zone(ask):
    period = "--wsta", "=CAT", "--from", T + 3900, "--to", T + 4030
    assert lines(ask(*period, "--json"), "zone", "end") == [("desk", T + 3910), ("hall", T + 4030)]
    assert lines(ask(*period, "--visits", "--json"), "seconds") == [(10,), (30,)]
    assert "=cat  hall  1 h 6 min in 2 visits" in ask("--zones").stdout
    assert ask(*period, "--csv").stdout.splitlines()[:2] == [
        "wsta,start,end,x,y,radius_m,floor,zone,status",
        "'=cat,2026-10-26T10:05:00.000+00:00,2026-10-26T10:05:10.000+00:00,1,-2,,,desk,ok",
    ]
    assert "No visit" in ask("--visits", "--to", "1 week ago").stderr


def test_forgetting_asks_first_and_takes_only_what_was_named(ask, small):
    assert "Nothing was forgotten" in ask("--forget", "--wsta", "keys", typed="\n").stderr
    for options in ([], ["--yes"], ["--wsta", "keys"], ["--yes", "--wsta", "keys", "--wsta", ""]):
        with pytest.raises(qaknn.QaknnError):
            ask("--forget", *options)
    ask("--forget", "--wsta", "=cat", "--from", T + 60, typed="y\n")
    assert lines(ask("--json"), "end") == [(T + 60,), (NOW - 1,)]
    ask("--forget", "--to", "now", "--yes")
    assert "The history is empty" in ask().stderr
    small.edit({"history": {"days": 0}})
    assert "switched off" in ask().stderr


def test_the_example_in_the_manual(ask, small, capsys):
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(history = .*?)```", page, re.DOTALL)[1]
    exec(code.replace('"lab"', "site"), {"qaknn": qaknn, "site": small})
    assert re.search("keys ok desk 1.0 -2.0.*keys was in desk", capsys.readouterr().out, re.DOTALL)
