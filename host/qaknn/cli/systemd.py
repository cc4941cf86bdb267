"""Running under systemd: a unit for a site, and what its journal and its signals need."""

import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from qaknn.core.errors import QaknnError

_UNIT = """\
[Unit]
Description=qaknn positions for {title}
Wants=network-online.target
After=network-online.target
RequiresMountsFor={site}
StartLimitIntervalSec=0

[Service]
User={user}
ExecStart={command}
# Passwords are kept there, because everyone can read a unit.
EnvironmentFile=-{environment}
SyslogIdentifier={name}
Restart=on-failure
RestartSec=10
TimeoutStopSec=30
NoNewPrivileges=yes
ProtectSystem=full

[Install]
WantedBy=multi-user.target
"""


def unit_text(name: str, site: Path, options: Sequence[str], environment: Path) -> str:
    """It runs `serve` with this Python, as the account that owns the site."""
    words = ["-m", "qaknn", "serve", str(site), *options]
    if not all(text.isprintable() for text in (*words, sys.executable, str(environment))):
        raise QaknnError("A unit cannot hold a path or option with a control character. Rename it.")
    # systemd expands variables in the arguments, but not in the program's path.
    arguments = [_quoted(word).replace("$", "$$") for word in words]
    return _UNIT.format(
        title=name.removeprefix("qaknn-"),
        name=name,
        site=_quoted(str(site)),
        user=site.owner(),
        command=" ".join([_quoted(sys.executable), *arguments]),
        environment=str(environment).replace("%", "%%"),
    )


def environment_text(variables: Mapping[str, str]) -> str:
    escaped = {name: re.sub(r'[\\"$`]', r"\\\g<0>", value) for name, value in variables.items()}
    return "".join(f'{name}="{value}"\n' for name, value in escaped.items())


def _quoted(word: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%") + '"'


def logs_to_journal() -> bool:
    """A desktop's terminal may inherit the variable, so the stream itself is compared."""
    with suppress(OSError, ValueError):
        stream = os.fstat(sys.stderr.fileno())
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False


@contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and a closed terminal leave the block in good order, as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    usual = {
        number: signal.signal(number, signal.default_int_handler)
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def until_stopped() -> Iterator[None]:
    """For a command that has no end of its own, so that being stopped is no failure."""
    with signals_as_ctrl_c(), suppress(KeyboardInterrupt):
        yield
