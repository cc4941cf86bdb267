import pytest

from tests.helpers import write
from tools import check_firmware
from tools.check_firmware import problems


@pytest.mark.parametrize(
    "source",
    [
        "'a b'.partition(' ')",
        "import typing",
        "from __future__ import annotations",
        "from random import randint",
        "import math\nmath.inf",
        "print(__file__)",
        "match 1:\n    case 1: pass",
        "import machine\nmachine.WDT()",
        "try:\n    pass\nexcept:\n    pass",
    ],
)
def test_it_rejects_what_the_board_lacks(source):
    assert len(list(problems(source, []))) == 1


def test_it_accepts_imports_that_never_run():
    assert not list(problems("import api\nif TYPE_CHECKING:\n    import typing", ["api"]))


@pytest.mark.parametrize(
    ("source", "is_circle"),
    [
        ("import a", True),
        ("def later():\n    from a import thing", True),
        ("if TYPE_CHECKING:\n    from a import Thing", True),
        ("import json", False),
    ],
)
def test_it_refuses_a_circle_of_imports(tmp_path, monkeypatch, capsys, source, is_circle):
    write(tmp_path / "a.py", "import b")
    write(tmp_path / "b.py", "import c")
    write(tmp_path / "c.py", source)
    monkeypatch.setattr(check_firmware, "FIRMWARE", tmp_path)
    with pytest.raises(SystemExit) as ending:
        check_firmware.main()
    assert ending.value.code == is_circle
    assert ("a imports b imports c imports a" in capsys.readouterr().out) == is_circle
