"""how long a request to the HTTP API takes, on a connection that is kept open"""

import http.client
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from qaknn.live.site_hub import SiteHub
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.tokens import Keyring
from qaknn.web.server import Server
from tools.bench.timing import Results, side_by_side

_CALLS = 40


def run() -> Results:
    with TemporaryDirectory() as scratch:
        room = SimulatedRoom(Path(scratch, "room"), 0)
        with room.wsta(), SiteHub(room.site) as hub, served(hub) as server:
            yield from _measure(server, hub)


@contextmanager
def served(hub: SiteHub) -> Iterator[Server]:
    """On a thread of this process."""
    server = Server(hub.site, None, 0, share=False)
    thread = threading.Thread(target=server.run, args=[hub])
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


def _measure(server: Server, hub: SiteHub) -> Results:
    address = server.addresses()[0].removeprefix("http://")
    headers = {"Authorization": f"Bearer {Keyring(hub.site).current().serve}"}
    window = json.dumps({"scans": [dict.fromkeys(hub.layout.aps, -50)]})
    kept = http.client.HTTPConnection(address, timeout=10)

    def ask(connection: http.client.HTTPConnection, path: str, body: str | None = None) -> None:
        connection.request("POST" if body else "GET", path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        assert answer.status == 200, content

    def ask_anew() -> None:
        connection = http.client.HTTPConnection(address, timeout=10)
        ask(connection, "/api/fixes")
        connection.close()

    fixes, locate, anew = side_by_side(
        _CALLS, lambda: ask(kept, "/api/fixes"), lambda: ask(kept, "/api/locate", window), ask_anew
    )
    kept.close()
    yield (
        "`/api/fixes` on an open connection, and on a new one",
        f"{1000 * fixes:.1f} and {1000 * anew:.1f} ms",
    )
    yield "`/api/locate` on an open connection", f"{1000 * locate:.1f} ms"
