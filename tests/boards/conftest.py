import time
from types import SimpleNamespace

import pytest

from tests.fakes.images import image_bytes
from tests.helpers import write


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "image.bin", image_bytes())


@pytest.fixture
def clock(monkeypatch):
    """While `racing`, deadlines pass at once. So a test can be patient until the board is dead."""
    clock = SimpleNamespace(racing=False, ahead_s=0)
    real = time.monotonic

    def monotonic():
        clock.ahead_s += 10 * clock.racing
        return real() + clock.ahead_s

    monkeypatch.setattr(time, "monotonic", monotonic)
    return clock
