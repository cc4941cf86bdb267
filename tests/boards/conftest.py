import random
import struct

import pytest

from tests.helpers import write


@pytest.fixture
def image(tmp_path):
    """Shaped like MicroPython's image: a header, one segment, and its length at 0x8ffc."""
    start = struct.pack("<4BI2I", 0xE9, 1, 0, 0, 0x40100004, 0x40100000, 16) + bytes(32)
    content = start.ljust(0x8FFC, b"\xff") + struct.pack("<I", 0xA000)
    return write(tmp_path / "image.bin", content + random.Random(0).randbytes(0x1010))
