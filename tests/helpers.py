"""Small things that many tests need."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import requests

from qaknn.boards import firmware
from qaknn.core.survey import Place, Stay, Survey
from qaknn.core.templates import room
from qaknn.simulation.radio import Propagation, SimulatedRadio
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.fakes import terminal
from tests.fakes.sdk import Network

ROOT = Path(__file__).parents[1]
QAKNN = [sys.executable, "-m", "qaknn"]
DATASETS = Path(os.environ.get("QAKNN_DATASETS", ROOT.parent / "shared/datasets"))

SURVEY = """point,x,y,A,B,C
desk,0.5,0.5,-40,-60,-70
desk,0.5,0.5,-42,-61,
door,2.5,0.5,-60,-41,-65
door,2.5,0.5,-61,-43,-66
sofa,1.5,2.25,-66,-64,-39
sofa,1.5,2.25,-68,-63,-41
"""

HALVES = {  # of the paper's room, as zones
    name: {"polygon": [[x, 0], [x + 1.75, 0], [x + 1.75, 3.56], [x, 3.56]]}
    for name, x in (("west", 0), ("east", 1.75))
}
TOKEN = "own0" * 8
PUSH_TOKEN = "push" * 8


def holder(token):
    """Makes HTTP requests with that token, each on a new connection."""
    session = requests.Session()
    session.headers.update({"Authorization": f"Bearer {token}", "Connection": "close"})
    return session


owner = holder(TOKEN)


def with_known_tokens(site):
    """So that `owner` may use its server."""
    tokens = {"serve_token": TOKEN, "push_token": PUSH_TOKEN}
    site.save_secrets(site.secrets().model_copy(update=tokens))
    return site


def address_of(server):
    """Of a `running` server, without the token."""
    return server.stdout.readline().strip().partition("?")[0]


def dataset(name):
    if not (DATASETS / name).exists():
        pytest.skip(f"the published data set {name} is not here; see docs/development.md")
    return DATASETS / name


def missing(program):
    """CI installs everything, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run(*arguments, ok=True, typed="", **options):
    done = subprocess.run(
        [*QAKNN, *map(str, arguments)],
        input=typed,
        capture_output=True,
        encoding="utf-8",
        timeout=200,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


@contextmanager
def running(*arguments, **options):
    """A command in the background, which Ctrl-C must end cleanly unless the test kills it."""
    with TemporaryDirectory() as folder, Path(folder, "notes").open("wb") as notes:
        command = [*QAKNN, *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=notes, encoding="utf-8", **options
        ) as process:
            # Opened anew, since a seek in `notes` would also move the place where it writes.
            process.notes = lambda: Path(notes.name).read_text(encoding="utf-8")
            try:
                yield process
                process.send_signal(signal.SIGINT)
                process.communicate(timeout=20)
                assert "Traceback" not in process.notes(), process.notes()
            finally:
                process.kill()


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or missing(name)


def fixes(*arguments):
    lines = terminal.run(*arguments, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def write(path, text):
    """It does not empty the file first, as a server may read it at that moment."""
    with path.open("r+b" if path.exists() else "wb") as file:
        file.write(text if isinstance(text, bytes) else text.encode())
        file.truncate()
    return path


def _own_ports():
    """A block below those that the system hands out. Holding its first keeps other workers off."""
    for first in range(11_000, 32_000, 500):
        with suppress(OSError), socket.create_server(("127.0.0.1", first)):
            yield from cycle(range(first + 1, first + 500))


_ports = _own_ports()


def free_port(kind=socket.SOCK_STREAM):
    """It stays free until the test uses it, and while its server or board is off."""
    for port in _ports:
        with suppress(OSError), socket.socket(type=kind) as probe:
            probe.bind(("127.0.0.1", port))
            return port
    pytest.fail("no port is free")


def until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def bssid(number):
    return f"5e:cf:7f:00:01:{number:02x}"


def networked(site):
    ports = {"http_port": free_port(), "announce_port": free_port(socket.SOCK_DGRAM)}
    site.edit({"network": ports})
    return site


def site_with_aps(path, aps=8):
    site = networked(Site.create(path, room(aps=aps)))
    site.edit({"aps": {f"AP{n}": {"bssid": bssid(n)} for n in range(1, aps + 1)}})
    return site


def our_networks(site, levels=None):
    layout, secrets = site.layout, site.secrets()
    levels = range(-41, -41 - len(layout.aps), -1) if levels is None else levels
    return [
        Network(ap.bssid, int(level), firmware.ap_config(name, layout, secrets)["ssid"].encode())
        for (name, ap), level in zip(layout.aps.items(), levels, strict=True)
        if np.isfinite(level)
    ]


def neighbours(count):
    return [
        Network(f"aa:bb:{n:02x}:00:00:00", -60 - n % 30, b"\xff\xfe" + b"n" * (n % 31), 1 + n % 11)
        for n in range(count)
    ]


def install_wsta(board, site, router=True):
    """Boot the WSTA firmware for this site, and return its URL."""
    ssid, password = board.sdk.router if router else ("", "")
    secrets = site.secrets().model_copy(update={"router_ssid": ssid, "router_password": password})
    site.save_secrets(secrets)
    config = firmware.wsta_config("wsta", site.layout, secrets)
    board.install(firmware.compiled("wsta", board.family), config)
    board.wait_for(b"WSTA ready")
    url = f"http://127.0.0.1:{site.layout.network.http_port}"
    site.edit({"wstas": {"wsta": {"address": url if router else board.port}}})
    return url


def radio_for(layout, seed=0):
    rng = np.random.default_rng(seed)
    xyz = np.array([(ap.x, ap.y, ap.z) for ap in layout.aps.values()])
    return SimulatedRadio(xyz, 0.87, Propagation.realistic(len(xyz), rng), rng)


def survey_text(layout, radio, scans=30):
    lines = ["point,x,y," + ",".join(layout.aps)]
    for name, rp in layout.rps.items():
        for row in radio.scans(rp.x, rp.y, scans):
            lines.append(f"{name},{rp.x},{rp.y}," + ",".join(f"{level:g}" for level in row))
    return "\n".join(lines) + "\n"


def import_simulated(site, radio, scans=30):
    """Survey every RP, through a file beside the site."""
    text = survey_text(site.layout, radio, scans)
    import_survey(site.path, write(site.path.with_name("simulated.csv"), text))


def forget(captures):
    """Delete captures, as a user may."""
    for capture in list(captures):
        capture.path.unlink()


def snapshot(folder):
    """Without the lock and the history, which a server changes by itself."""
    passing = (".lock", "history.sqlite")
    files = (at for at in folder.rglob("*") if at.is_file() and not at.name.startswith(passing))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def survey_of(scans_by_place, window=10, ap_xyz=None):
    count = len(next(iter(scans_by_place.values()))[0])
    listened = np.ones(count, bool)
    stays = [
        Stay(Place(f"p{index}", *place), np.array(scans, float), listened)
        for index, (place, scans) in enumerate(scans_by_place.items())
    ]
    xyz = np.full((count, 3), np.nan) if ap_xyz is None else np.array(ap_xyz, float)
    return Survey(tuple(f"ap{n}" for n in range(count)), xyz, stays, window)
