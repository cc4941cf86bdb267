import json
import re
import subprocess
import sys

import pytest

from qaknn.store.transfers import import_survey
from tests.fakes import terminal
from tests.helpers import SURVEY, fixes, run, write


def test_import_then_locate_by_label(tmp_path):
    aps = write(tmp_path / "aps.csv", "ap,x,y,z\nA,0,0,2\nB,3,0,\nC,1.5,3,2\n")
    done = run("import", tmp_path / "s", write(tmp_path / "survey.csv", SURVEY), "--aps", aps)
    assert done.stdout == ""
    scans = "point,x,y,C,A,B\nq,9,9,-40,-67,\nr,?,,-69,-41,-60\nq,9,9,,-66,-64\nnone,0,0,,,\n"
    query = write(tmp_path / "q.csv", scans)
    found = fixes("locate", tmp_path / "s", query, "--method", "quartile-majority")
    assert [(f["point"], f["x"], f["y"], f["status"]) for f in found] == [
        ("q", 1.5, 2.25, "ok"),
        ("r", 0.5, 0.5, "ok"),
        ("none", None, None, "no-signal"),
    ]
    assert {"radius_m", "floor", "zone"} <= found[0].keys()


def test_without_labels_there_is_a_fix_for_each_window(small, tmp_path):
    scans = "A,B,C\n" + "-41,-60,-70\n" * 10 + "-60,-42,-65\n" * 13
    found = fixes(
        "locate", small.path, write(tmp_path / "q.csv", scans), "--method=quartile-majority"
    )
    assert [fix["x"] for fix in found] == [0.5, 2.5, 2.5]


def test_track_uses_only_earlier_rows(small, tmp_path):
    rows = [f"{t},-41,-60,-70\n" for t in range(5)] + [f"{t},-60,-42,-65\n" for t in range(5, 20)]
    whole, start = (
        fixes("track", small.path, write(tmp_path / "w.csv", "time,A,B,C\n" + "".join(part)))
        for part in (rows, rows[:6])
    )
    assert [fix["time"] for fix in whole] == list(range(20))
    assert whole[:6] == start
    assert whole[0]["x"] < 1 < 2 < whole[-1]["x"]


def test_expected_failures_say_what_to_do(small, tmp_path):
    scans = write(tmp_path / "q.csv", SURVEY)
    cases = {
        "qaknn init": ["locate", tmp_path / "nowhere", scans],
        "not a file": ["locate", small.path, tmp_path / "nothing.csv"],
        "Choose from radio-map": ["locate", small.path, scans, "--method", "magic"],
        "no AP Z": ["locate", small.path, scans, "--use-aps", "a,Z"],
        "as the site does": ["locate", small.path, write(tmp_path / "o.csv", "P,Q\n-40,-50\n")],
        "no time column": ["track", small.path, scans],
        "qaknn flash": ["live", small.path],
        "two numbers": ["init", tmp_path / "new", "--room", "big"],
    }
    misspelt = import_survey(tmp_path / "misspelt", scans).site
    misspelt.edit({"locating": {"method": "pca"}})
    write(misspelt.layout_path, misspelt.layout_text().replace('"pca"', '"radiomap"'))
    cases["must be one of radio-map"] = ["locate", misspelt.path, scans]
    for message, arguments in cases.items():
        done = terminal.run(*arguments, ok=False)
        assert (message in done.stderr, done.stdout) == (True, "")


def test_the_demo_is_labelled_and_has_a_dot_that_sharpens():
    done = run("demo", "--json", "--seconds", 6)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert "SIMULATED" in done.stderr
    assert all(fix["simulated"] for fix in found)
    centre = [abs(complex(f["true_x"] - 1.75, f["true_y"] - 1.78)) for f in found]
    assert sum(fix["error_m"] for fix in found) < sum(centre)
    captured = [fix["captured_rps"] for fix in found]
    assert captured == sorted(captured)
    assert (captured[0], found[0]["qa_knn"]) == (0, None)
    assert found[-1]["qa_knn"]["x"] is not None
    without, with_survey = map(float, re.findall(r"radius ([\d.]+) m", done.stderr))
    assert with_survey < without


_WITH_A_THREAD_AT_WORK = """
import atexit, threading, time
from qaknn.cli import app, main
from qaknn.core.errors import QaknnError

@app.command()
def work():
    threading.Thread(target=time.sleep, args=[60]).start()
    atexit.register(print, "tidied", end="")
    {ending}

main()
"""


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        ("return", 0, ""),
        ("raise KeyboardInterrupt", 130, ""),
        ("raise QaknnError('No.')", 1, "qaknn: No."),
        ("1 / 0", 1, "ZeroDivisionError"),
    ],
)
def test_a_command_ends_with_its_status_while_a_thread_is_at_work(ending, status, said):
    words = [sys.executable, "-c", _WITH_A_THREAD_AT_WORK.format(ending=ending), "work"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (status, "tidied")
    assert said in done.stderr
