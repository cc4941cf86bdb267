"""Work for processes that are about to be killed. Each says on its pipe what it has done."""

import time
from pathlib import Path

import uvicorn.protocols.http.auto  # noqa: F401

from qaknn.exchange.text import read_text
from qaknn.live.client import connect
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import capture
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from qaknn.web.server import Server

# That import and these tables are loaded before the fork, so that a kill lands in the work.
read_text(Path(__file__))


def survey(pipe, path):
    site, saved = Site(path), 0
    source = connect(site)
    pipe.send(saved)
    for rp in site.layout.rps:
        for step in capture(site, source, rp, scans=4):
            pipe.send(saved + step.saved)
        saved += 4


def import_(pipe, path, file):
    pipe.send(None)
    start = time.monotonic()
    import_survey(path, file)
    pipe.send(time.monotonic() - start)


def serve(pipe, path):
    site = Site(path)
    server = Server(site, "127.0.0.1", 0, share=False)
    with SiteHub(site) as hub:
        pipe.send(server.addresses()[0] + "/")
        server.run(hub)
