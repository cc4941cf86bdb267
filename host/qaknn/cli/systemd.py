"""The files that systemd reads: a unit for a site, and the variables that go with it."""

import re
import sys
from collections.abc import Mapping, Sequence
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
