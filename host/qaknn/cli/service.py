"""Keeping `serve` running on a computer that nobody watches."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from qaknn.boards.addresses import SERVE_PORT
from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.live import RecordTo
from qaknn.cli.output import note
from qaknn.core.errors import QaknnError

_INSTALLED = Path("/etc/systemd/system")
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


def service(
    site: o.SitePath,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write it here instead of in the site.")
    ] = None,
    port: o.Port = SERVE_PORT,
    share: o.Share = False,
    host: o.Host = None,
    public_url: o.PublicAddress = None,
    wsta: o.WstaChoices = None,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    record: RecordTo = None,
    mqtt: o.Mqtt = None,
    mqtt_ca: o.MqttCa = None,
    discovery: o.Discovery = "homeassistant",
    grace: o.Grace = None,
) -> None:
    """Write a systemd unit that runs `serve` with these options at every boot.

    Example: qaknn service home --share --mqtt mqtt://user@homeassistant.local
    """
    from platformdirs import user_config_path

    from qaknn.live.recorder import recorded_aps
    from qaknn.methods import method_class
    from qaknn.mqtt.broker import Broker
    from qaknn.store.files import write_whole
    from qaknn.store.locator import check_k
    from qaknn.store.site import Site
    from qaknn.store.tokens import chosen_token
    from qaknn.web.public_url import PublicUrl

    given.needs(o.OF_MQTT, "--mqtt")
    if sys.platform != "linux":
        raise QaknnError("systemd is Linux's. Run this on the computer that is to serve the site.")
    opened = Site(site)
    chosen = method or opened.layout.locating.method
    method_class(chosen)  # a mistake is better refused now than at every boot
    check_k(chosen, k)
    chosen_token()
    if record:
        recorded_aps(record)  # refuses a file that is not a recording
    broker = Broker.at(mqtt, mqtt_ca) if mqtt else None  # refuses a password in the URL
    values = {
        "--port": port,
        "--host": host,
        "--public-url": None if public_url is None else PublicUrl.parse(public_url),
        "--method": method,
        "-k": k,
        "--use-aps": use_aps,
        "--record": record and record.resolve(),
        "--mqtt": mqtt,
        "--mqtt-ca": mqtt_ca and mqtt_ca.resolve(),
        "--discovery": discovery if mqtt else None,
        "--grace": grace,
    }
    pairs = [*values.items(), *(("--wsta", each) for each in wsta or ())]
    options = [str(word) for pair in pairs if pair[1] is not None for word in pair]
    options += ["--share"] if share else []

    folder = site.resolve()
    name = _unit_name(folder)
    unit = output or site / f"{name}.service"
    if unit.suffix != ".service":
        raise QaknnError(f"A unit's name ends in .service. Try --output {unit / name}.service.")
    # Outside the site, which people copy and share.
    environment = user_config_path("qaknn") / f"{name}-{opened.secrets().site_id}.env"
    write_whole(unit, _unit_text(name, folder, options, environment))
    print(unit)
    _keep_secrets(environment, needs_password=bool(broker and broker.user))
    note("To start it now and at every boot, or to take up a change:")
    note(f"  sudo cp {shlex.quote(str(unit))} {_INSTALLED}/")
    note(f"  sudo systemctl daemon-reload && sudo systemctl enable {shlex.quote(unit.stem)}")
    note(f"  sudo systemctl restart {shlex.quote(unit.stem)}")
    note(f"Its log: journalctl -u {shlex.quote(unit.stem)}")


def _unit_name(site: Path) -> str:
    """After the folder, with a mark of its path if that alone could be another site's name."""
    from qaknn.store.captures import safe_name

    name = f"qaknn-{safe_name(site.name)}"
    if name == f"qaknn-{site.name}" and not _serves_another(_INSTALLED / f"{name}.service", site):
        return name
    return f"{name.rstrip('_-')}-{hashlib.sha256(bytes(site)).hexdigest()[:6]}"


def _serves_another(unit: Path, site: Path) -> bool:
    """A folder that is gone may be this site, before it was moved."""
    text = unit.read_text(encoding="utf-8") if os.access(unit, os.R_OK) else ""
    found = re.search(r"(?m)^RequiresMountsFor=(.+)", text)
    served = Path(shlex.split(found[1])[0].replace("%%", "%")) if found else site
    return served != site and os.access(served, os.F_OK)


def _unit_text(name: str, site: Path, options: Sequence[str], environment: Path) -> str:
    """It runs `serve` with this Python, as the account that owns the site."""
    words = ["-m", "qaknn", "serve", str(site), *options]
    if not all(text.isprintable() for text in (*words, sys.executable, str(environment))):
        raise QaknnError("A unit cannot hold a path or option with a control character. Rename it.")
    # systemd expands variables in the arguments, but not in the program's path.
    arguments = [_quoted(word).replace("$", "$$") for word in words]
    return _UNIT.format(
        title=_quoted(site.name),
        name=name,
        site=_quoted(str(site)),
        user=site.owner(),
        command=" ".join([_quoted(sys.executable), *arguments]),
        environment=str(environment).replace("%", "%%"),
    )


def _quoted(word: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%") + '"'


def _keep_secrets(path: Path, needs_password: bool) -> None:
    """Each has a line of its own, and one that is not set this time keeps its line."""
    from qaknn.mqtt.broker import PASSWORD_VARIABLE
    from qaknn.store.files import write_whole
    from qaknn.store.tokens import TOKEN_VARIABLE

    names = PASSWORD_VARIABLE, TOKEN_VARIABLE
    secrets = {name: os.environ[name] for name in names if os.environ.get(name)}
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    text = "".join(line for line in lines if line.partition("=")[0] not in secrets)
    for name, value in secrets.items():
        escaped = re.sub(r'[\\"$`]', r"\\\g<0>", value)
        text += f'{name}="{escaped}"\n'
    if secrets:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text, mode=0o600)
        note(f"{' and '.join(secrets)} went to {path}, which only you can read.")
    if needs_password and f"{PASSWORD_VARIABLE}=" not in text:
        note(f"If the broker needs a password, set {PASSWORD_VARIABLE} and run this again.")
