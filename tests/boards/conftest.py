import pytest

from tests.fakes.bootloader import image_bytes
from tests.helpers import write


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "image.bin", image_bytes())
