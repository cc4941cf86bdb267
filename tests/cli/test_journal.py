"""Other accounts can read systemd's journal, and it keeps what it is given."""

import os
import sys

import pytest

from qaknn.cli import app
from qaknn.cli.views.links import show_links
from qaknn.core.errors import QaknnError
from qaknn.store.tokens import TOKEN_VARIABLE, stored_tokens
from qaknn.web.server import Server
from tests.fakes.terminal import run


@pytest.fixture
def journal(tmp_path, monkeypatch):
    """Sends the named streams to the journal, and makes the others terminals."""
    path = tmp_path / "journal"
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)

    def take(*names):
        for name in ("stdout", "stderr"):
            if name in names:
                monkeypatch.setattr(sys, name, file)
            else:
                monkeypatch.setattr(getattr(sys, name), "isatty", lambda: True)
        return path

    with path.open("w", encoding="utf-8", buffering=1) as file:
        status = os.fstat(file.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{status.st_dev}:{status.st_ino}")
        yield take


def show(site):
    server = Server(site, "127.0.0.1", 0, share=True)
    with server._socket:
        show_links(server)
    return server.keyring.current().serve


@pytest.mark.parametrize("streams", [["stdout"], ["stderr"], ["stdout", "stderr"]])
@pytest.mark.parametrize("is_demo", [False, True])
def test_no_link_or_qr_code_has_the_token(small, capsys, journal, streams, is_demo):
    path = journal(*streams)
    token = show(None if is_demo else small)
    logged = path.read_text(encoding="utf-8")
    assert token not in logged
    assert "█" not in logged


def test_a_terminal_that_only_inherits_the_variable_gets_the_token(small, capsys, journal):
    journal()
    assert show(small) in capsys.readouterr().out


def test_the_log_says_where_the_token_in_force_is(small, journal, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "chosen" * 3)
    path = journal("stdout", "stderr")
    show(small)
    assert TOKEN_VARIABLE in path.read_text()
    assert "qaknn token" not in path.read_text()


def test_the_token_command_prints_into_a_pipe_but_not_into_the_journal(small, journal):
    tokens = stored_tokens(small)
    path = journal("stdout", "stderr")
    assert run("token", small.path).stdout.strip() == tokens.serve
    with pytest.raises(QaknnError, match="journal"):
        app(["token", str(small.path), "--rotate"], standalone_mode=False)
    assert (path.read_text(), stored_tokens(small)) == ("", tokens)
