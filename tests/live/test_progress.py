"""What a command shows on a terminal while it works."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.helpers import QAKNN

pty = pytest.importorskip("pty", reason="these tests need a pseudo-terminal")

_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def on_a_terminal(*arguments):
    """Yields the process, a function that reads its terminal up to some words, and its keys."""
    ours, theirs = pty.openpty()

    def read_until(words):
        shown = b""
        while words.encode() not in shown:
            shown += os.read(ours, 1)
        return shown.decode()

    process = subprocess.Popen(
        [*QAKNN, *map(str, arguments)],
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    with process, os.fdopen(ours, "wb", buffering=0) as keyboard:
        try:
            yield process, read_until, keyboard
        finally:
            process.kill()


def test_long_work_shows_and_ctrl_c_ends_it_with_the_terminal_restored():
    with on_a_terminal("simulate", "--repeats", 10_000) as (process, read_until, _):
        read_until("Simulating layout 1 of 12")
        process.send_signal(signal.SIGINT)
        read_until(_SHOW_CURSOR)
        assert (process.wait(30), process.stdout.read()) == (130, b"")


def test_the_line_gives_way_to_a_question(small):
    command = "edit", small.path, "move", "rp", "desk", "1,1"
    with on_a_terminal(*command) as (process, read_until, keyboard):
        shown = read_until("2 for the second:")
        assert shown.rindex("Editing") < shown.index(_SHOW_CURSOR) < shown.index("desk has been")
        keyboard.write(b"1\n")
        assert "Editing" not in read_until("qaknn undo")
        assert process.wait(30) == 0
    assert small.layout.rps["desk"].x == 1
