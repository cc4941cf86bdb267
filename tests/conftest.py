import os

# Tests run side by side, and numpy's own threads would fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import gc
import itertools
import signal

import pytest
from hypothesis import settings
from serial.tools import list_ports

from qaknn.simulation.room import SimulatedRoom
from qaknn.store.transfers import import_survey
from tests import helpers
from tests.fakes.nodemcu import MICROPYTHON, NodeMcu

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("fuzz", deadline=None, database=None, max_examples=10_000)
settings.load_profile("quick")

# By default, Python searches all that the suite has imported for garbage again and again.
gc.set_threshold(50_000)

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and stop.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("QAKNN_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def new_board(tmp_path, monkeypatch):
    """Makes blank boards, which in this process are the only devices on USB."""
    if not MICROPYTHON.exists():
        helpers.missing("MicroPython's unix port, which `make test` fetches on Linux and macOS,")
    boards, numbers = [], itertools.count(1)
    monkeypatch.setattr(
        list_ports, "comports", lambda: [port for board in boards for port in board.usb.listing()]
    )

    def make(chip="esp8266", native_usb=False):
        number = next(numbers)
        mac = f"5c:cf:7f:00:00:{number:02x}"
        boards.append(NodeMcu(tmp_path / f"board{number}", mac, chip, native_usb))
        return boards[-1]

    yield make
    for board in boards:
        board.close()
    assert [board.sdk.misuse for board in boards] == [[]] * len(boards)


@pytest.fixture
def site(tmp_path):
    """The paper's room with its APs flashed, and nothing surveyed."""
    return helpers.site_with_aps(tmp_path / "site")


@pytest.fixture
def board(new_board, site):
    """The site's WSTA, running under real MicroPython with the site's APs in range."""
    board = new_board()
    networks = helpers.our_networks(site)
    board.sdk.air = lambda: networks
    board.url = helpers.install_wsta(board, site)
    return board


@pytest.fixture
def surveyed(site):
    """The same site, surveyed with the simulated radio, which it keeps as `radio`."""
    site.radio = helpers.radio_for(site.layout)
    helpers.import_simulated(site, site.radio)
    return site


@pytest.fixture
def room(tmp_path):
    """A simulated room with two zones, surveyed, in which WSTAs can be switched on."""
    room = SimulatedRoom(tmp_path / "room")
    room.site.edit({"zones": helpers.HALVES, "locating": {"scans_per_capture": 10}})
    helpers.import_simulated(room.site, room.radio)
    return room


@pytest.fixture
def small(tmp_path):
    """Three RPs and three APs, imported."""
    survey = helpers.write(tmp_path / "small.csv", helpers.SURVEY)
    return import_survey(tmp_path / "small", survey).site


@pytest.fixture
def ferreira(tmp_path):
    folder = helpers.dataset("ferreira")
    return import_survey(tmp_path / "ferreira", folder / "survey.csv", folder / "aps.csv").site


@pytest.fixture
def fuzz_rounds():
    """Quick, unless pytest is given --hypothesis-profile=fuzz."""
    return 2 * settings().max_examples
