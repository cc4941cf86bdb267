import tomllib

import pytest
from packaging.requirements import Requirement

from qaknn.boards import toolchain
from qaknn.boards.chips import CHIPS
from qaknn.core.errors import BoardError
from tests.helpers import ROOT


def the_requirement():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return next(r for r in map(Requirement, project["dependencies"]) if r.name == "mpy-cross")


def test_mpy_cross_is_of_the_images_release():
    for chip in CHIPS.values():
        assert (
            chip.image_url.rpartition("-v")[2].removesuffix(".bin") in the_requirement().specifier
        )


@pytest.mark.parametrize(
    ("system", "machine", "has_a_wheel"),
    [
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "aarch64", True),
        ("linux", "armv7l", True),
        ("linux", "armv6l", False),
        ("linux", "riscv64", False),
        ("win32", "ARM64", False),
        ("freebsd14", "amd64", False),
    ],
)
def test_mpy_cross_is_required_only_where_it_is_built(system, machine, has_a_wheel):
    computer = {"sys_platform": system, "platform_machine": machine}
    assert the_requirement().marker.evaluate(computer) == has_a_wheel


def test_without_mpy_cross_flashing_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr(toolchain, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BoardError, match="put it on the PATH"):
        toolchain._mpy_cross.__wrapped__()
