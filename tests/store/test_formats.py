"""A site that any release stored opens whole. Each format keeps a sample in formats/."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from qaknn.core.errors import SiteError
from qaknn.core.layout import FORMAT
from qaknn.engine.locator import Locator
from qaknn.store.site import Site
from qaknn.web.site_view import site_view


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name("formats") / str(request.param), tmp_path / "s")


def test_it_opens_whole(stored):
    (stored / "secrets.toml").write_text(f'token = "{"a" * 32}"\nap_key = "12345678"\n')
    site = Site(stored)
    captures, layout = site.captures(), site.layout
    assert [(c.rp, c.finished) for c in captures] == [
        ("Küche", True),
        ("=loft", True),
        ("T1", False),
    ]
    np.testing.assert_array_equal(
        np.concatenate([capture.scans.rssi_dbm for capture in captures]),
        [[-40, -70.5], [-42, np.nan], [-75, -50], [-77, -52], [-45, -68]],
    )
    assert captures[1].scans.times.tolist() == [1796205600.15, 1796205600.3]
    assert (layout.channels(), layout.wstas["wsta"].address) == ([6, 11], "usb")
    assert (site.survey().path_loss, site.secrets().token) == ((-41.5, 2.2), "a" * 32)
    assert site_view(site)["plans"][0]["aspect"] == 0.5
    fix = Locator(site).locate([{"AP1": -76, "AABBCC000002": -51}])
    assert (fix.x, fix.y, fix.floor, fix.zone) == (3, 2.5, "attic", "bed")


def test_a_newer_format_is_refused(stored):
    (stored / "site.toml").write_text(f"format = {FORMAT + 1}\nunheard_of = true\n")
    with pytest.raises(SiteError, match="Upgrade qaknn"):
        Site(stored)
