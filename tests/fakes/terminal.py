"""The `qaknn` command in this process, which spares a test the start of a new Python."""

import io
import logging
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from qaknn.cli import main


def run(*arguments, ok=True, typed=""):
    """Like `tests.helpers.run`."""
    stdout = io.StringIO()
    stderr = io.StringIO()
    argv = ["qaknn", *map(str, arguments)]
    with (
        patch.multiple(sys, argv=argv, stdin=io.StringIO(typed), stdout=stdout, stderr=stderr),
        patch.object(logging.getLogger("qaknn"), "handlers", []),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    code = ending.value.code
    message = code if isinstance(code, str) else ""
    done = SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue() + message)
    assert (not code) == ok, done.stdout + done.stderr
    return done
