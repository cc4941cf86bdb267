"""A site that any release stored opens whole. Each format keeps a sample in formats/."""

import errno
import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from qaknn.core.errors import SiteError
from qaknn.core.layout import FORMAT
from qaknn.store import files
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from tests.helpers import snapshot, write


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name("formats") / str(request.param), tmp_path / "s")


@pytest.fixture
def first(tmp_path):
    return shutil.copytree(Path(__file__).with_name("formats") / "1", tmp_path / "first")


def assert_whole(site):
    found = site.snapshot()
    layout = found.layout
    captures = found.captures
    assert [(found.rp_at(capture.truth), capture.state) for capture in captures] == [
        ("Küche", "finished"),
        ("=loft", "finished"),
        ("T1", "partial"),
    ]
    np.testing.assert_array_equal(
        np.concatenate([found.scans(c).columns(tuple(layout.aps)) for c in captures]),
        [[-40, -70.5], [-42, np.nan], [-75, -50], [-77, -52], [-45, -68]],
    )
    assert (captures[1].times.tolist(), captures[1].wsta) == ([1796205600.15, 1796205600.3], "wsta")
    assert (layout.channels(), layout.wstas["wsta"].address) == ([6, 11], "usb")
    assert (site.survey().path_loss, site.warnings()) == ((-41.5, 2.2), [])
    assert (site.plans_path / next(iter(layout.plans))).is_file()
    fix = Locator(site).locate([{"AP1": -76, "AABBCC000002": -51}])
    assert (fix.x, fix.y, fix.floor, fix.zone) == (3, 2.5, "attic", "bed")


def test_it_opens_whole(stored):
    secrets = f'token = "{"a" * 32}"\nap_key = "12345678"\n'
    write(stored / "secrets.toml", secrets)
    site = Site(stored)
    assert_whole(site)
    assert (site.layout.format, site.secrets().token) == (FORMAT, "a" * 32)
    assert "Never edit it" in site.layout_text()


def test_a_dropped_capture_can_still_be_moved_back(stored):
    site = Site(stored)
    dropped = next(site.dropped_path.iterdir())
    dropped.rename(site.captures_path / dropped.name)
    assert site.snapshot().captures_by_rp["T1"][0].rssi_dbm.tolist() == [[-90, -90]]


def test_the_migration_keeps_the_old_files(first):
    before = snapshot(first)
    Site(first)
    del before[Path("plans/ground.png")]
    assert snapshot(first / "format-1") == before


def test_format_1_as_a_spreadsheet_and_notepad_saved_it(first):
    capture = next(first.glob("captures/*/*.csv"))
    text = capture.read_text(encoding="utf-8-sig").replace(",", ";").replace(".", ",")
    write(capture, text.replace("\n", "\r\n").encode("cp1252"))
    secrets = f'token = "{"a" * 32}"\nap_key = "12345678"\nrouter_password = "schlüssel"\n'
    write(first / "secrets.toml", secrets.encode("utf-16"))
    site = Site(first)
    assert_whole(site)
    assert site.secrets().router_password == "schlüssel"


@pytest.mark.parametrize("name", ["Stue-ø", "Å", "Crème", "Baño"])
def test_format_1_with_short_names_in_a_code_page(first, name):
    capture = next(first.glob("captures/*/*.csv"))
    for path in (first / "site.toml", *first.glob("captures/*.csv"), capture):
        text = path.read_text(encoding="utf-8-sig").replace("Küche", name)
        text = text.replace("\nAP1 =", '\n"Tø" =').replace(f"\n{name} =", f'\n"{name}" =')
        write(path, text.replace("AP1", "Tø").encode("cp1252" if path == capture else "utf-8"))
    site = Site(first)
    survey = site.survey()
    assert (survey.places[0].name, survey.means_dbm[0].tolist()) == (name, [-41, -70.5])
    assert site.warnings() == []


def test_a_rename_after_the_migration_keeps_the_survey(first):
    site = Site(first)
    write(site.layout_path, site.layout_text().replace("\nAP1 =", "\nhall ="))
    assert site.survey().means_dbm[0].tolist() == [-41, -70.5]


def test_a_read_only_site_locates_and_is_left_as_it_is(first, monkeypatch):
    before = snapshot(first)
    real_open = os.open

    def refuse_writing(path, flags, *more, **options):
        if flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", refuse_writing)  # file modes mean nothing to root
    assert_whole(Site(first))
    assert snapshot(first) == before


class Killed(BaseException):
    pass


def test_a_migration_killed_at_any_step_opens_whole(first, tmp_path, monkeypatch):
    real_replace = os.replace
    for fatal_step in itertools.count():
        copy = shutil.copytree(first, tmp_path / str(fatal_step))
        steps = itertools.count()

        def replace(*paths, steps=steps, fatal_step=fatal_step):
            if next(steps) >= fatal_step:
                raise Killed
            real_replace(*paths)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", replace)
            patch.setattr(files.shutil, "rmtree", lambda *_, **__: None)  # a kill tidies nothing
            Site(copy)
            break
        assert_whole(Site(copy))
        assert not (copy / ".pending").exists()
    assert fatal_step > 10


def test_a_newer_format_is_refused(stored):
    (stored / "site.toml").write_text(f"format = {FORMAT + 1}\nunheard_of = true\n")
    with pytest.raises(SiteError, match="Upgrade qaknn"):
        Site(stored)
