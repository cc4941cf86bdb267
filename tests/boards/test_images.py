import functools
import hashlib
import http.server
import itertools
import threading

import pytest

from qaknn.boards.chips import CHIPS
from qaknn.boards.image import needs_download, obtain
from qaknn.core.errors import BoardError
from tests.fakes.images import image_bytes
from tests.helpers import free_port, write


def test_an_image_suits_its_own_chip_alone(image):
    for made_for, chip in itertools.product(CHIPS.values(), repeat=2):
        write(image, image_bytes(made_for.name))
        if made_for == chip:
            assert obtain(str(image), chip) == image
        else:
            with pytest.raises(BoardError, match=f"is for an {made_for.label},"):
                obtain(str(image), chip)


@pytest.mark.parametrize("chip", CHIPS.values(), ids=CHIPS)
def test_a_changed_bit_or_a_cut_is_noticed(image, chip):
    whole = image_bytes(chip.name)
    # Between an ESP32's parts there is padding, which nothing covers and nothing reads.
    covered = [at for at in range(4, len(whole)) if whole[at] != 0xFF]
    for at in [*covered[:300:3], *covered[300::97], covered[-1]]:
        for spoilt in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            with pytest.raises(BoardError, match="Nothing was erased"):
                obtain(str(write(image, spoilt)), chip)


def test_an_esp32_s_application_alone_is_not_enough(image):
    with pytest.raises(BoardError, match="damaged or cut short"):
        obtain(str(write(image, image_bytes("esp32c3")[0x10000:])), CHIPS["esp32c3"])


def test_a_release_that_cannot_load_our_files_is_refused(image):
    def of_release(text):
        content = image_bytes()[:-48] + f"MicroPython v{text} on ".encode().ljust(32)
        return str(write(image, content + hashlib.md5(content[4:]).digest()))

    assert obtain(of_release("1.29.0"))
    with pytest.raises(BoardError, match=r"is MicroPython 1\.18, too old"):
        obtain(of_release("1.18"))


def test_an_image_is_downloaded_once_and_a_bad_one_is_not_kept(image, tmp_path, monkeypatch):
    monkeypatch.setenv("QAKNN_CACHE", str(tmp_path / "cache"))
    write(tmp_path / "portal.bin", "<html>Log in to use this network</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cached = obtain(f"{url}/image.bin")
        write(cached, cached.read_bytes()[:-1])
        assert needs_download(f"{url}/image.bin")
        obtain(f"{url}/image.bin")
        with pytest.raises(BoardError, match="not an ESP8266 image"):
            obtain(f"{url}/portal.bin")
        server.shutdown()
    assert obtain(f"{url}/image.bin").read_bytes() == image.read_bytes()
    assert list(cached.parent.iterdir()) == [cached]
    with pytest.raises(BoardError, match="--image FILE"):
        obtain(f"http://127.0.0.1:{free_port()}/image.bin")
