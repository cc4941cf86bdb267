"""`flash` at the prompt and in scripts, with stand-ins for the tools."""

import logging
import sys

import pytest

from qaknn.cli import main
from qaknn.core.templates import named_zones
from qaknn.store.site import Site
from qaknn.store.tokens import renew_tokens, stored_tokens
from tests.boards import test_updating
from tests.boards.test_updating import fake
from tests.helpers import write

desk = test_updating.desk


def test_with_no_input_and_no_role_it_fails_and_names_a_command_that_works(desk):
    board = fake(1)
    said = desk.flash([board], ok=False)
    assert f"qaknn flash {desk.site.path} ap AP1 --yes" in said
    assert board.erases == 0
    assert "AP1 is up" in desk.flash([board], "ap", "AP1")


def test_input_that_ends_fails_only_after_a_failure(desk):
    assert "Still to flash: AP2, wsta" in desk.flash([fake(1)], typed="\n")
    assert "is for an ESP32" in desk.flash([fake(2)], image="esp32", typed="\n", ok=False)


def test_a_closed_standard_input_is_no_input(desk, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["qaknn", "flash", str(desk.site.path), "--yes"])
    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.setattr(logging.getLogger("qaknn"), "handlers", [])
    with pytest.raises(SystemExit, match="still to flash"):
        main()


@pytest.mark.parametrize("typed", ["no\nq\n", "stop\n\n"])
def test_only_enter_starts(desk, typed):
    board = fake(1)
    desk.flash([board], typed=typed)
    assert board.erases == 0


def test_a_token_that_is_replaced_while_a_board_is_flashed_stays_replaced(desk, monkeypatch):
    renewed = []
    monkeypatch.setattr(
        desk, "write_image", lambda *_: renewed.append(renew_tokens(desk.site, serve=True))
    )
    desk.flash([fake(1)], "wsta", "--router", "lab")
    assert [stored_tokens(desk.site)] == renewed
    assert desk.site.secrets().router_password == "pw"


def test_a_router_and_no_router_are_refused_together(desk):
    assert "not both" in desk.flash([fake(1)], "wsta", "--router", "lab", "--no-router", ok=False)


def test_an_ap_that_the_site_lacks_comes_with_the_line_that_adds_it(desk, tmp_path):
    desk.site = Site.create(tmp_path / "home", named_zones(["hall"], 0))
    line = desk.flash([], "ap", 1, ok=False).split("`")[1]
    write(desk.site.layout_path, desk.site.layout_text().replace("[aps]\n", f"[aps]\n{line}\n"))
    assert "AP1 is up" in desk.flash([fake(1)], "ap", 1)
