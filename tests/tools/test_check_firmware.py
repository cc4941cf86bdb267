import pytest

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
