import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qaknn.cli import app, service
from qaknn.store.site import Site
from tests import helpers
from tests.fakes.terminal import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/qaknn"


def test_systemd_accepts_the_unit_and_reads_an_awkward_path_as_it_is(small, tmp_path):
    if not shutil.which("systemd-analyze"):
        helpers.missing("systemd-analyze")
    site = small.path.rename(tmp_path / 'my 100% "$HOME"')
    unit = run("service", site, "--share", "--output", tmp_path / "a.service").stdout.strip()
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True, check=False)
    assert (
        done.returncode,
        [line for line in done.stderr.splitlines() if "a.service" in line],
    ) == (
        0,
        [],
    )
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run(verify, capture_output=True, text=True, env=debug, check=True).stdout
    (line,) = [line for line in dump.splitlines() if "Command Line:" in line]
    words = [word.replace("\\$\\$", "$") for word in shlex.split(line.partition(":")[2])]
    assert words[1:] == ["-m", "qaknn", "serve", str(site), "--port", "8266", "--share"]


def test_the_unit_names_the_public_address(small):
    unit = run("service", small.path, "--public-url", "https://Home.example/qaknn").stdout.strip()
    assert '"--public-url" "https://home.example/qaknn/"' in Path(unit).read_text()


def test_no_two_sites_share_a_unit(small, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_INSTALLED", tmp_path)
    units = []
    for name in ("дом", "офис", "a/home", "b/home", "a/home"):
        site = shutil.copytree(small.path, tmp_path / name, dirs_exist_ok=True)
        written = CliRunner().invoke(app, ["service", str(site)]).stdout.strip()
        units.append(Path(shutil.copy(written, tmp_path)).name)
    assert (len(set(units)), units[2], units[4]) == (4, "qaknn-home.service", "qaknn-home.service")


def test_secrets_stay_out_of_the_unit_and_the_site_and_outlast_a_rerun(small, config, monkeypatch):
    monkeypatch.setenv("QAKNN_MQTT_PASSWORD", 'pa"$s')
    run("service", small.path, "--mqtt", "mqtt://me@127.0.0.1")
    monkeypatch.delenv("QAKNN_MQTT_PASSWORD")
    monkeypatch.setenv("QAKNN_SERVE_TOKEN", "t" * 16)
    assert "needs a password" not in run("service", small.path, "--mqtt", "me@127.0.0.1").stderr
    (kept,) = config.iterdir()
    assert (
        kept.read_text()
        == 'QAKNN_MQTT_PASSWORD="pa\\"\\$s"\nQAKNN_SERVE_TOKEN="' + "t" * 16 + '"\n'
    )
    assert kept.stat().st_mode & 0o777 == 0o600
    unit = (small.path / "qaknn-small.service").read_text()
    assert f"EnvironmentFile=-{kept}\n" in unit
    for secret in ("$s", "t" * 16, Site(small.path).secrets().token):
        assert secret not in unit


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--mqtt", "mqtt://me:secret@127.0.0.1"), "QAKNN_MQTT_PASSWORD"),
        (("--method", "radiomap"), "radio-map"),
        (("--public-url", "home.example"), "https://"),
        (("--wsta", "a\nExecStartPre=x"), "control character"),
    ],
)
def test_a_mistake_writes_no_unit(small, options, words):
    assert words in run("service", small.path, *options, ok=False).stderr
    assert not list(small.path.glob("*.service"))


def test_a_token_that_serve_would_refuse_at_every_boot_writes_no_unit(small, monkeypatch):
    monkeypatch.setenv("QAKNN_SERVE_TOKEN", "short")
    assert "16 or more" in run("service", small.path, ok=False).stderr
    assert not list(small.path.glob("*.service"))


def test_the_units_command_waits_for_what_is_absent_and_stops_cleanly(small, tmp_path):
    absent = "--wsta", tmp_path / "ttyUSB9", "--mqtt", f"127.0.0.1:{helpers.free_port()}"
    run("service", small.path, "--port", 0, *absent)
    unit = (small.path / "qaknn-small.service").read_text()
    command = shlex.split(unit.partition("ExecStart=")[2].splitlines()[0])
    log = tmp_path / "journal"
    with log.open("w") as journal:
        stream = os.fstat(journal.fileno())
        variables = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        with subprocess.Popen(command, stdout=journal, stderr=journal, env=variables) as serve:
            try:
                awaited = "qaknn token", "ttyUSB9", "broker"
                helpers.until(lambda: all(words in log.read_text() for words in awaited))
                serve.send_signal(signal.SIGTERM)
                assert serve.wait(30) == 0
            finally:
                serve.kill()
    assert run("token", small.path).stdout.strip() not in log.read_text()
    assert "Traceback" not in log.read_text()
    warnings = [line for line in log.read_text().splitlines() if line.startswith("<4>")]
    assert all(any(words in line for line in warnings) for words in ("ttyUSB9", "broker"))
