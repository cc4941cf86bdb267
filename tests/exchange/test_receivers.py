"""Files of receivers, of tags, and of what the one heard of the other."""

import json
import random
import re

import numpy as np
import pytest

from qaknn.core.errors import QaknnError, TableError
from qaknn.core.reading import Reading
from qaknn.evaluation.assessment import evaluate
from qaknn.evaluation.report.page import Report
from qaknn.exchange.readings import ReadOptions
from qaknn.live.batch import locate_file, track_file
from qaknn.sources.tag import Tag
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.store.transfers import export, import_survey
from qaknn.tracking.pipeline import Pipeline
from qaknn.tracking.readings import gathered
from tests.fakes.terminal import run
from tests.helpers import fixes, snapshot, write

SPOTS = {"cooker": (0, 0), "sofa": (8, 0), "bed": (8, 6), "desk": (0, 6)}
PLACED = {"receiver": list(SPOTS), "x": [0, 8, 8, 0], "y": [0, 0, 6, 6]}
ROOMS = {"receiver": list(SPOTS), "zone": ["kitchen", "lounge", "bedroom", "study"]}
KEYS = "mac:c0:00:00:00:00:01"
STRANGER = "mac:c0:00:00:00:00:02"
IRK = "00112233445566778899aabbccddeeff"


def heard(at, start=0, seconds=20, gap_s=1.0, **columns):
    """Receivers that take turns, and hear a tag at rest."""
    noise = random.Random(start)
    rows = []
    for turn in range(round(seconds * len(SPOTS) / gap_s)):
        receiver, spot = list(SPOTS.items())[turn % len(SPOTS)]
        dbm = -55 - 22 * np.log10(1 + np.hypot(*np.subtract(at, spot))) + noise.gauss(0, 2)
        time = round(start + turn * gap_s / len(SPOTS), 3)
        rows.append({"time": time, "receiver": receiver, "rssi": round(dbm), **columns})
    return rows


def table(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


def in_time(*logs):
    return table(sorted((row for log in logs for row in log), key=lambda row: row["time"]))


def two_rooms(**columns):
    kitchen = heard((1, 1), zone="kitchen", **columns)
    return kitchen + heard((7, 5), 20, zone="bedroom", **columns)


def stored(site):
    return [(c.truth.name, c.wsta, c.times.tolist()) for c in site.snapshot().captures]


@pytest.fixture
def placed(tmp_path):
    tags = {"tag": ["keys"], "identity": [KEYS]}
    return import_survey(tmp_path / "placed", receivers=PLACED, tags=tags).site


def test_receivers_alone_make_a_site_that_tracks(tmp_path):
    receivers = "Receiver;X;Y;average_s\ncooker;0;0;\nsofa;8;0;0\nbed;8;6;\ndesk;0;6;1,5\n"
    site = tmp_path / "site"
    said = run("import", site, "--receivers", write(tmp_path / "r.csv", receivers)).stderr
    assert "4 receivers" in said
    assert "average_s = 1.5" in (site / "site.toml").read_text()
    lines = [",".join(map(str, row.values())) for row in heard((7, 1))]
    log = write(tmp_path / "log.csv", "\n".join(["time,receiver,rssi", *lines]))
    last = fixes("track", site, log)[-1]
    assert last["x"] > 4 > last["y"]


def test_a_file_gives_the_fixes_of_the_live_pipeline(placed):
    rows = heard((1, 1), gap_s=3) + heard((7, 5), 200, gap_s=3)
    locator = Locator(placed)
    pipeline = Pipeline(locator)
    pipeline.add("keys", Tag("keys").pace)
    readings = [Reading(row["time"], row["receiver"], "keys", row["rssi"]) for row in rows]
    live = [f for s in gathered(readings, placed.layout) for f in pipeline.feed(s, s.time)]

    by_receiver = sorted((row | {"tag": KEYS} for row in rows), key=lambda row: row["receiver"])
    tracked = list(track_file(locator, table(by_receiver)))
    assert [fix for fix in tracked if fix.status != "lost"] == live
    smoothed = list(track_file(locator, table(by_receiver), smooth=True))
    assert [fix.time for fix in smoothed] == [fix.time for fix in tracked]
    for each in tracked, smoothed:
        assert [round(fix.time) for fix in each if fix.status == "lost"] == [50]


def test_no_fix_knows_a_later_reading(placed):
    rows = heard((1, 1), seconds=5) + heard((7, 5), 5, seconds=5)
    whole = list(track_file(Locator(placed), table(rows)))
    early = list(track_file(Locator(placed), table([row for row in rows if row["time"] <= 5])))
    assert [fix for fix in whole if fix.time <= 5] == [fix for fix in early if fix.time <= 5] != []


def test_an_unknown_receiver_changes_nothing(placed):
    rows = heard((1, 1), seconds=8, gap_s=4)
    other = [{"time": 1.7, "receiver": "shed", "rssi": -40}]
    locator = Locator(placed)
    assert list(track_file(locator, in_time(rows, other))) == list(track_file(locator, table(rows)))


@pytest.mark.parametrize("heading", ["tag", "label", "mac", "id"])
def test_identities_are_followed_under_their_names(placed, heading):
    log = in_time(heard((1, 1), **{heading: KEYS.upper()}), heard((7, 5), **{heading: STRANGER}))
    tracked = list(track_file(Locator(placed), log))
    assert {fix.wsta for fix in tracked} == {"keys"}
    assert tracked[-1].x < 4
    *_, fix = locate_file(Locator(placed), log, ReadOptions(tags=(STRANGER,)))
    assert fix.x > 4


@pytest.mark.parametrize("heading", ["label", "device", "name"])
def test_tags_under_another_heading_are_not_blended(placed, heading):
    log = in_time(heard((1, 1), **{heading: "cat"}), heard((1, 1), 0.1, **{heading: "dog"}))
    with pytest.raises(TableError, match=f"--column {heading}=tag"):
        list(track_file(Locator(placed), log))
    tracked = list(track_file(Locator(placed), log, ReadOptions(columns={heading: "tag"})))
    assert {fix.wsta for fix in tracked} == {"cat", "dog"}
    assert [fix.time for fix in tracked] == sorted(fix.time for fix in tracked)


def test_logs_of_two_tags_that_were_joined_are_not_blended(tmp_path):
    with pytest.raises(TableError, match="--column device=tag"):
        import_survey(tmp_path / "site", table(two_rooms(device="cat") + two_rooms(device="dog")))


def test_a_survey_has_one_capture_for_each_stay(tmp_path, caplog):
    rows = two_rooms(gap_s=5) + heard((1, 1), 40, gap_s=5, zone="kitchen")
    site = import_survey(tmp_path / "site", table(rows)).site
    assert site.layout.receivers == {name: name for name in SPOTS}
    assert sorted(zone for zone, _, _ in stored(site)) == ["bedroom", "kitchen", "kitchen"]
    assert not caplog.text


def test_points_whose_clocks_each_start_anew(tmp_path):
    rows = [r for x in (1, 4, 7) for r in heard((x, 1), point=f"P{x}", x=x, y=1)]
    site = import_survey(tmp_path / "site", table(rows), receivers=PLACED).site
    assert [len(times) for _, _, times in stored(site)] == [40, 40, 40]
    assert [round(fix.x) for fix in locate_file(Locator(site), table(rows))] == [1, 4, 7]


def test_readings_along_a_path_make_a_walk(tmp_path):
    rows = [row | {"x": row["time"] / 4, "y": 1} for row in heard((4, 1))]
    done = import_survey(tmp_path / "site", table(rows))
    assert (len(done.walks), done.scans) == (1, 40)


def test_milliseconds_are_not_taken_for_seconds(tmp_path):
    rows = [row | {"time": round(1000 * row["time"])} for row in two_rooms()]
    with pytest.raises(TableError, match="time:ms"):
        import_survey(tmp_path / "site", table(rows))


def test_a_survey_keeps_only_the_tag_that_was_carried(tmp_path, placed):
    log = in_time(two_rooms(tag=KEYS), two_rooms(tag=f"irk:{IRK}"))
    with pytest.raises(TableError, match="--tag") as refusal:
        import_survey(tmp_path / "new", log)
    assert IRK[:8] not in str(refusal.value)
    assert not (tmp_path / "new").exists()

    chosen = import_survey(tmp_path / "new", log, options=ReadOptions(tags=(f"irk:{IRK}",)))
    assert chosen.scans == 80
    assert {wsta for _, wsta, _ in stored(chosen.site)} == {""}
    Editor(chosen.site).name_tag("phone", f"irk:{IRK}")
    assert import_survey(chosen.site, log).scans == 0
    assert import_survey(placed, log).scans == 80
    assert {wsta for _, wsta, _ in stored(placed)} == {"keys"}


def test_a_receiver_that_is_carried_is_no_fixed_one(tmp_path):
    rows = [row | {"beacon": row["receiver"], "receiver": "phone"} for row in two_rooms()]
    layout = import_survey(tmp_path / "one", table(rows)).site.layout
    assert (list(layout.aps), layout.receivers) == (list(SPOTS), {})
    with pytest.raises(TableError, match="stands still"):
        import_survey(tmp_path / "two", in_time(rows, [r | {"receiver": "pad"} for r in rows]))


@pytest.mark.parametrize("gap_s", [1, 5])
def test_an_export_imports_as_the_same_site(tmp_path, gap_s):
    receivers = ROOMS | {"name": ["Hob", "", "", ""], "average_s": [15, None, None, None]}
    site = import_survey(tmp_path / "site", receivers=receivers).site
    assert [path.name for path in export(site, tmp_path / "bare")] == ["receivers.csv"]
    Editor(site).name_tag("keys", KEYS)
    Editor(site).name_tag("phone", f"irk:{IRK}")
    import_survey(site, table(two_rooms(tag=f"irk:{IRK}", gap_s=gap_s)))
    out = tmp_path / "out"
    assert not any(IRK[:8] in path.read_text() for path in export(site, out))

    listed = {"receivers": out / "receivers.csv", "tags": out / "tags.csv"}
    copy = import_survey(tmp_path / "copy", out / "zone-scans.csv", **listed).site
    assert copy.layout.model_dump() == site.layout.model_dump()
    assert sorted(stored(copy)) == sorted(stored(site))
    assert import_survey(site, out / "zone-scans.csv", **listed).scans == 0


def test_importing_twice_and_undoing(tmp_path):
    site = import_survey(tmp_path / "site", receivers=ROOMS).site
    before = site.layout_text()
    import_survey(site, table(two_rooms()), receivers=PLACED)
    once = snapshot(site.captures_path), site.layout_text()
    assert import_survey(site, table(two_rooms()), receivers=PLACED).scans == 0
    import_survey(site, receivers=PLACED)
    assert (snapshot(site.captures_path), site.layout_text()) == once
    Editor(site).undo()
    assert (site.layout_text(), stored(site)) == (before, [])


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({}, "--receivers"),
        ({"receivers": {"receiver": ["a"], "average_s": ["soon"]}}, "line 2"),
        ({"receivers": {"receiver": ["a", "a"], "zone": ["hall", "den"]}}, "line 3"),
        ({"receivers": {"receiver": ["a", "b"], "x": [1, 2], "y": [1, None]}}, "both x and y"),
        ({"tags": {"tag": ["phone"], "identity": [f"irk:{IRK}"]}}, "qaknn tag"),
    ],
)
def test_a_bad_list_makes_no_site(tmp_path, given, advice):
    with pytest.raises(QaknnError, match=advice) as refusal:
        import_survey(tmp_path / "site", **given)
    assert IRK[:8] not in str(refusal.value)
    assert not (tmp_path / "site").exists()


def dump(path, records):
    stamped = (each | {"t": 1_700_000_000_000 + 5000 * n} for n, each in enumerate(records))
    return write(path, "\n".join(map(json.dumps, stamped)))


def test_find3_over_bluetooth_has_fixed_beacons(tmp_path):
    beacon = "02:00:00:00:00:01"
    records = [
        {"d": "pi", "l": "hall", "s": {"bluetooth": {beacon: -50 - n, f"7a:00:00:00:00:0{n}": -70}}}
        for n in range(5)
    ]
    done = import_survey(tmp_path / "site", dump(tmp_path / "a.jsons", records))
    assert (done.scans, done.aps, done.site.layout.receivers) == (5, (beacon,), {})


def test_find3_in_passive_mode_has_receivers(tmp_path, placed):
    levels = [{"cooker-bluetooth": -50 - n, "bed-bluetooth": -80} for n in range(5)]
    records = [{"d": f"bluetooth-{KEYS[4:]}", "l": "hall", "s": {"bluetooth": s}} for s in levels]
    path = dump(tmp_path / "a.jsons", records)
    assert list(import_survey(tmp_path / "site", path).site.layout.receivers) == ["cooker", "bed"]
    assert import_survey(placed, path).scans == 5
    assert {wsta for _, wsta, _ in stored(placed)} == {"keys"}


def test_rooms_of_receivers_alone_are_evaluated(tmp_path):
    site = import_survey(tmp_path / "site", receivers=ROOMS).site
    assert "No room is captured" in Report(evaluate(site)).html("home")
    assert evaluate(site, test_file=table(two_rooms())).zones["test_zones"].right_share == 1


def test_the_report_speaks_of_receivers(placed):
    spots = [(x, y) for x in (1, 4, 7) for y in (1, 5)]
    rows = [r for x, y in spots for r in heard((x, y), 10, point=f"P{x}{y}", x=x, y=y)]
    import_survey(placed, table(rows))
    html = Report(evaluate(placed, ["quartile-majority"])).html("home")
    text = re.sub(r'"data:[^"]*"', "", html)
    assert "4 receivers" in text
    assert not re.search(r".{20}\bAPs?\b", text)
