"""The command that installs the integration. `make check-ha` runs the integration itself."""

import json
import re

import pytest

import qaknn
from tests.fakes.terminal import run
from tests.helpers import ROOT, snapshot, write

SOURCE = ROOT / "host/home_assistant"


@pytest.fixture
def config(tmp_path):
    write(tmp_path / "configuration.yaml", "default_config:\n")
    write(tmp_path / ".HA_VERSION", "2026.12.4")
    return tmp_path


def test_all_of_it_is_copied_and_twice_is_an_update(config):
    whole = {path: text for path, text in snapshot(SOURCE).items() if path.suffix != ".pyc"}
    target = config / "custom_components/qaknn"
    first = run("home-assistant", config)
    assert first.stdout.strip() == str(target)
    assert "Then add qaknn" in first.stderr
    assert "or newer" not in first.stderr
    assert snapshot(target) == whole

    write(target / "server.py", "of an older release")
    write(target / "sensor.py", "that an older release had")
    neighbour = write(target.with_name("other.py"), "someone else's")
    assert "Updated" in run("home-assistant", config).stderr
    assert snapshot(target) == whole
    assert neighbour.exists()


@pytest.mark.parametrize("name", [".", "absent"])
def test_another_folder_is_left_alone(tmp_path, name):
    assert "no configuration.yaml" in run("home-assistant", tmp_path / name, ok=False).stderr
    assert list(tmp_path.iterdir()) == []


def test_an_old_home_assistant_is_pointed_out(config):
    write(config / ".HA_VERSION", "2026.9.3")
    assert "2026.10 or newer" in run("home-assistant", config).stderr


def test_it_has_our_version_and_stands_alone():
    assert json.loads((SOURCE / "manifest.json").read_bytes())["version"] == qaknn.__version__
    for path in SOURCE.glob("*.py"):
        assert not re.search(rb"(?m)^\s*(from|import) qaknn", path.read_bytes())
