"""Killed processes, full disks, two writers at once, and input past the limits."""

import multiprocessing
import os
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import requests

from qaknn.core.site_warnings import warnings_about
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import QAKNN, SURVEY, forget, owner, run, snapshot, with_known_tokens, write
from tests.store import killed_work

resource = pytest.importorskip("resource", reason="these tests need POSIX limits and fork")

# Forking from a server that has done the imports lets a kill land in the work, not the start-up.
FORK = multiprocessing.get_context("forkserver")
# Each child runs the main module again, which is why pytest is among them.
FORK.set_forkserver_preload(["pytest", "qaknn.methods.radio_map.method", "tests.store.killed_work"])


@pytest.fixture
def kills(fuzz_rounds):
    """20, or 80 with --hypothesis-profile=fuzz."""
    return min(fuzz_rounds // 6, 80)


def scans_in(path, rp=None):
    contents = Site(path).snapshot()
    assert warnings_about(contents) == []
    return sum(len(c) for c in contents.captures if rp in (None, c.truth.name))


@contextmanager
def killed_at_the_end(work, *arguments):
    """Yields a pipe from the process, once that has said that it is starting."""
    ours, theirs = FORK.Pipe()
    process = FORK.Process(target=work, args=(theirs, *arguments))
    process.start()
    theirs.close()
    try:
        assert ours.poll(60)
        yield ours
    finally:
        process.kill()
        process.join()


def last_said(pipe):
    said = None
    with suppress(EOFError, OSError):
        while True:
            said = pipe.recv()
    return said


def test_killed_surveys_keep_every_scan_that_was_reported(room, kills):
    rng, site, reported = random.Random(1), room.site, 0
    with room.wsta(scan_s=0):
        for _ in range(kills):
            forget(site.captures())
            with killed_at_the_end(killed_work.survey, site.path) as pipe:
                for _ in range(rng.randrange(6)):  # a busy computer must get some way too
                    pipe.recv()
                time.sleep(rng.uniform(0, 0.03))
                assert pipe.poll(60)
            saved = last_said(pipe)
            assert saved <= scans_in(site.path) <= saved + 1
            reported += saved
    assert reported > kills


def test_killed_imports_leave_all_of_the_scans_or_none(small, tmp_path, kills):
    rows = "".join(f"p{n},{n},1,-40,-50\n" for n in range(30))
    survey, rng = write(tmp_path / "more.csv", "point,x,y,A,B\n" + rows), random.Random(2)
    with killed_at_the_end(killed_work.import_, tmp_path / "timed", survey) as pipe:
        pipe.recv()
        takes_s = pipe.recv()
    outcomes = set()
    for number in range(kills):
        path, before = tmp_path / f"site{number}", 6 * (number % 2)
        if before:
            shutil.copytree(small.path, path)
        with killed_at_the_end(killed_work.import_, path, survey):
            # Spread evenly, so that even a few kills reach each part of the import.
            time.sleep(2 * takes_s * (number + rng.random()) / kills)
        outcomes.add(scans_in(path) - before if (path / "site.toml").exists() else 0)
        import_survey(path, survey)
        assert scans_in(path) == before + 30
        assert [left for left in path.glob(".*") if left.is_dir()] == [path / ".cache"]
    assert not list(tmp_path.glob(".*"))
    assert outcomes <= {0, 30}


def test_two_imports_into_a_new_site_are_both_kept(tmp_path):
    files = [write(tmp_path / f"{n}.csv", f"point,x,y,A{n}\np{n},{n},9,-40\n") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for number in range(10):
            list(pool.map(import_survey, [tmp_path / f"site{number}"] * 4, files))
            assert scans_in(tmp_path / f"site{number}") == 4


def test_killed_servers_keep_every_edit_and_scan_that_was_reported(room, kills):
    rng, site = random.Random(3), with_known_tokens(room.site)
    site.edit({"locating": {"scans_per_capture": 500, "method": "mean-knn"}})
    with room.wsta(scan_s=0.002), ThreadPoolExecutor(1) as client:
        for number in range(kills // 2):
            forget(site.snapshot().captures_by_rp["RP1"])
            with killed_at_the_end(killed_work.serve, site.path) as pipe:
                capturing = threading.Event()
                told = client.submit(busy_user, pipe.recv(), f"zone {number}", capturing)
                if number % 2:  # the other kills land about the edit
                    assert capturing.wait(60)
                time.sleep(rng.uniform(0, 0.08))
            zones, saved = told.result()
            assert zones <= Site(site.path).layout.zones.keys()
            assert scans_in(site.path, "RP1") >= saved


def busy_user(url, zone, capturing):
    zones, saved = set(), 0
    with suppress(requests.RequestException):
        drawn = {"name": zone, "polygon": [[0, 0], [1, 0], [1, 1]]}
        assert owner.post(url + "page/edit/add_zone", json=drawn).ok
        zones.add(zone)
        assert owner.post(url + "page/capture", json={"where": "RP1"}).ok
        for _ in range(2000):
            saved = owner.get(url + "page/now").json()["capture"]["saved"]
            if saved:
                capturing.set()
    return zones, saved


def limited(kind, most):
    return {
        "preexec_fn": lambda: resource.setrlimit(kind, (most, most)),
        # Python would cut its bytecode files short, and every later run would fail on them.
        "env": {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    }


def test_a_full_disk_changes_nothing_and_says_so(small, tmp_path):
    before, full = snapshot(small.path), limited(resource.RLIMIT_FSIZE, 2000)
    survey = write(tmp_path / "more.csv", "point,x,y,A\nnew,1,1,-40\n" + "long,2,2,-50\n" * 500)
    for site in (small.path, tmp_path / "fresh"):
        assert "disk is full" in run("import", site, survey, ok=False, **full).stderr
    assert (snapshot(small.path), (tmp_path / "fresh").exists()) == (before, False)


def test_a_survey_that_fills_the_disk_keeps_whole_scans_and_resumes(room):
    site, full = room.site, limited(resource.RLIMIT_FSIZE, 1000)
    forget(site.captures()[:1])
    with room.wsta(scan_s=0):
        command = "survey", site.path, "--scans", 40, "--yes"
        assert "disk is full" in run(*command, ok=False, **full).stderr
        assert 5 < scans_in(site.path, "RP1") < 40
        assert site.captures()[-1].path.read_bytes().endswith(b"\n")
        run(*command)
    assert scans_in(site.path, "RP1") == 40


def test_writers_at_once_lose_nothing_and_double_nothing(small, tmp_path):
    files = [write(tmp_path / f"{n}.csv", f"point,x,y,A\nnew{n},{n},9,-40\n") for n in range(3)]
    writers = [subprocess.Popen([*QAKNN, "import", small.path, file]) for file in files * 2]
    for number in range(20):
        small.edit({"rps": {f"typed{number}": {"x": number, "y": 5}}})
    assert [writer.wait(100) for writer in writers] == [0] * 6
    assert (len(small.layout.rps), scans_in(small.path)) == (26, 9)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "point,x,y," + ",".join(f"a{n}" for n in range(7000)) + "\np,0,0" + ",-40" * 7000,
            "6,000",
        ),
        (
            "point,x,y,A\n" + "".join(f"p{n},{n % 99},{n // 99},-40\n" for n in range(25_001)),
            "25,000",
        ),
        ("zone,A\n" + "".join(f"room {n},-{40 + n % 50}\n" for n in range(3001)), "3,000"),
        (SURVEY + "typo,3500,1,-40,-50,-60\n", "RP typo has x = 3500"),
        ("point,x,y,A\n" + "x" * 5_000_000, "line"),
        (None, "200 MB"),
    ],
    ids=["aps", "rps", "zones", "span", "line", "size"],
)
def test_past_a_limit_the_refusal_is_clear_under_a_cap_on_memory(tmp_path, text, words):
    with write(tmp_path / "big.csv", text or "").open("ab") as file:
        file.truncate(None if text else 300_000_000)
    capped = limited(resource.RLIMIT_DATA, 700_000_000)
    assert words in run("import", tmp_path / "site", file.name, ok=False, **capped).stderr
    assert not (tmp_path / "site").exists()


def test_one_coordinate_in_millimetres_within_the_limit_does_not_exhaust_memory(tmp_path):
    survey = write(tmp_path / "s.csv", SURVEY + "typo,2500,2250,-80,-80,-80\n")
    run("import", tmp_path / "site", survey)
    done = run("locate", tmp_path / "site", survey, **limited(resource.RLIMIT_DATA, 700_000_000))
    assert len(done.stdout.splitlines()) == 4
