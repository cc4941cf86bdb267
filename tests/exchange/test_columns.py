"""Which column is what, in which unit, and what makes one scan."""

import csv
import io
import json
from datetime import datetime

import numpy as np
import pytest
from typer.testing import CliRunner

from qaknn.cli import app
from qaknn.core.errors import TableError
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.live.batch import locate_file
from qaknn.store.locator import Locator
from qaknn.store.transfers import export, import_survey
from tests.helpers import write

ONE = "0a:00:00:00:00:01"
TWO = "0a:00:00:00:00:02"


@pytest.fixture
def read(tmp_path):
    def read(text, known=None, **options):
        return read_scan_file(write(tmp_path / "f.csv", text), known or {}, ReadOptions(**options))

    return read


@pytest.fixture
def imported(tmp_path):
    def imported(text, aps=None, **options):
        survey = write(tmp_path / "f.csv", text)
        aps = aps and write(tmp_path / "aps.csv", aps)
        return import_survey(tmp_path / "site", survey, aps, options=ReadOptions(**options))

    return imported


@pytest.mark.parametrize(
    ("header", "aps"),
    [
        ("RSSI (hall),RSSI [attic]", ("hall", "attic")),
        ("rssi_hall,rssi_attic", ("hall", "attic")),
        ("AP (1),AP (2)", ("AP (1)", "AP (2)")),
        ("Beacon,Transmitter", ("Beacon", "Transmitter")),
        ("T,Channel", ("T", "Channel")),
        ("7,12", ("7", "12")),
        (f"{ONE};guest,{TWO};temp net", (ONE, TWO)),
        (f"lab ({ONE.upper()}),wlan_{TWO.replace(':', '-')}", (ONE, TWO)),
    ],
)
def test_ordinary_headings_of_aps(read, header, aps):
    scans = read(f"{header}\n-40,-60\n-41,-61\n").scans
    assert scans.aps == aps
    assert scans.rssi_dbm.tolist() == [[-40, -60], [-41, -61]]


@pytest.mark.parametrize(
    "title", ["mag_z", "MagneticX", "Pitch", "A noise", "B (uT)", "noiseFloor", "RSSI std", "Bz"]
)
def test_another_sensor_is_no_ap_and_is_named(read, caplog, title):
    text = f"A,B,{title}\n" + "".join(f"-4{n},-6{n},-3{n}.271\n" for n in range(4))
    assert read(text).scans.aps == ("A", "B")
    assert title in caplog.text
    assert len(read(text, columns={title: "level:C"}).scans.aps) == 3


def test_a_column_that_is_dropped_is_named_whatever_it_holds(read, caplog):
    read("A,B,when,channel\n-40,100,Tuesday,6\n")
    assert "never heard: B" in caplog.text
    assert "when, channel" in caplog.text


def test_the_user_says_which_column_is_which(imported):
    text = "where,east,x,north,rx,val\ndoor,150,9,20,A,-40\ndoor,150,9,20,B,-60\n"
    roles = {"Where": "point", "east": "x:cm", "4": "y:cm", "rx": "ap", "val": "rssi"}
    survey = imported(text, columns=roles).site.survey()
    assert [(place.name, place.x, place.y) for place in survey.places] == [("door", 1.5, 0.2)]
    assert survey.means_dbm.tolist() == [[-40, -60]]


@pytest.mark.parametrize(("mark", "sign"), [(",", "-"), ("\t", "-"), ("  ", "-"), ("\t", "")])
def test_columns_by_number_need_no_header(read, mark, sign):
    text = "-40,-60,1\n-41,-61,2\n".replace(",", mark).replace("-", sign)
    with pytest.raises(TableError, match="no header"):
        read(text)
    file = read(text, columns={"3": "zone"}, unsigned=True)
    assert file.scans.rssi_dbm.tolist() == [[-40, -60], [-41, -61]]
    assert file.labels("zone") == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A,B\n80%,55%\n", "Percent must be converted"),
        ("bssid,Signal (%)\n0a0000000001,80\n", "Percent must be converted"),
        ("Room,B\n-40,-60\n", "Room=level:NAME"),
        ("point,A\na,-80\nb,-90\nTotal,-170\n", "line 4.*sums up"),
        ("ssid1,rssi1,ssid2,rssi2\nA,-40,B,-50\nB,-40,A,-50\n", "other APs in each row"),
        ('[{"ap": "A", "rssi": -40}]', "is JSON"),
        ('{\n "scans": [-40, -60]\n}', "is JSON"),
        ("<?xml version='1.0'?><scans/>", "is XML"),
        ("[wifi] A RSSI=-40 dBm\n[wifi] B RSSI=-60 dBm\n", "text log.*ap,rssi"),
        ("SSID: A, RSSI: -40\nSSID: B, RSSI: -60\n", "text log.*ap,rssi"),
        ("5;POS;1;2\n6;WIFI;a;b;-40;2412\n7;BARO;990\n", "log and not a table"),
        ("rssi," + ",".join(f"c{n}" for n in range(44)) + "\n-40", "c38 and 5 more"),
        ("time,ssid,rssi\n1,campus,-40\n1,campus,-70\n", "several radios"),
        ("ssid,rssi\n" + "campus,-40\ncampus,-70\nhome,-55\n" * 3, "campus more than once"),
        ("point,ap,r1,r2\na,A,-40,-41\na,B,-60,-61\n", "each reading on a row of its own"),
        ("mac,gateway,rssi\ntag,g1,-40\ntag,g2,-60\n", "gateway=ap"),
        ("RSSI A,RSSI B\n-0.8,-1.2\n", "normalised"),
        ("A,B\n-405,-601\n", "tenths"),
        ("Interface name : Wi-Fi\nSSID 1 : home\n  Signal : 80%\n", "text log.*ap,rssi"),
        ('AT+CWLAP\n+CWLAP:(3,"home",-40,6)\nOK\n', "log and not a table"),
        ("time,A\n" + "1.77349E+12,-40\n" * 3, "rounded by a spreadsheet"),
        ("t,A\n5000,-40\n5250,-41\n5500,-42\n", "--column t=time:ms"),
        ("time,A\n1800000000,-40\n1800150000,-41\n1800300000,-42\n", "time:us"),
        ("time,A\n1773489600000,-40\n1773489602,-41\n", "line 3.*not in the unit"),
        ("time,A\n14/03/2026 12:00,-40\n03/15/2026 12:00,-40\n", "the other way round"),
    ],
)
def test_a_refusal_names_its_cause(read, text, cause):
    with pytest.raises(TableError, match=cause):
        read(text, unsigned="%" in text)


def test_one_run_names_all_the_problems(imported):
    text = "point,x,y,time,A,B\na,one,1,1,-40,x\nb,2,two,soon,?!,-60\nc,3,3,3,7,-60\nd,4,4,4,-41,"
    with pytest.raises(TableError) as refusal:
        imported(text, aps="ap,x,y\nA,left,1\n")
    for cell in ("one", "two", "soon", "x", "?!", "7", "left"):
        assert f": {cell!r} " in str(refusal.value)


@pytest.mark.parametrize(
    ("header", "cells", "role"),
    [
        ("time", ["1773489600000000", "1773489602000000"], None),
        ("time", ["1773489600000000000", "1773489602000000000"], None),
        ("time", ["1.7734896E+12", "1.773489602E+12"], None),
        ("ts", ["20260314120000", "20260314120002"], None),
        ("time", ["2026/03/14-12:00:00", "2026/03/14-12:00:02"], None),
        ("time", ["Sat Mar 14 13:00:00 GMT+01:00 2026", "2026-03-14T12:00:02.000Z"], None),
        ("date", ["03-14-2026 12:00:00", "03-14-2026 12:00:02"], None),
        ("date,time", ["14.03.2026,12:00:00 PM", "14.03.2026,12:00:02 PM"], None),
        ("time [µs]", ["1773489600000000", "1773489602000000"], None),
        ("timeMillis", ['"1,773,489,600,000"', '"1,773,489,602,000"'], None),
        ("clock", ["1773489600000", "1773489602000"], "time:ms"),
    ],
)
def test_the_units_of_times(read, header, cells, role):
    text = "{},A\n{},-40\n{},-41\n".format(header, *cells)
    times = read(text, columns={header: role} if role else {}).scans.times
    assert times.tolist() == pytest.approx([1773489600, 1773489602], abs=1e-3)


@pytest.mark.parametrize(
    ("first", "second"),
    [("11:59:59 AM", "12:00:01 PM"), ("11:59:59 pm", "12:00:01 am"), ("23:59:59", "00:00:01")],
)
def test_a_clock_runs_on_past_noon_and_midnight(read, first, second):
    assert np.diff(read(f"time,A\n{first},-40\n{second},-41\n").scans.times) == [2]


def test_the_user_says_which_way_round_a_date_is(read):
    text = "time,A\n01/02/1970 00:00,-40\n"
    days = [read(text, columns={"time": f"time:{way}"}).scans.times[0] for way in ("dmy", "mdy")]
    assert days == [31 * 86400, 86400]


@pytest.mark.parametrize("far", ["1,250", "1.250", "1 250", "1'250", "1,250.0", "1.250,0"])
def test_thousands_marks_and_the_unit_of_every_file(imported, far):
    done = imported(f"x;y;A\n750;0;-40\n{far};200;-60\n", f"ap;x;y\nA;{far};0\n", unit_m=0.001)
    assert done.span_m == (0.5, 0.2)
    assert done.site.layout.aps["A"].x == 1.25


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x;y;A\n750;0;-40\n1.250;0;-60\n", "thousands mark"),
        ("x;y;A\n2,500;0;-40\n1,250;0;-60\n", "thousands mark"),
        ("x,y,time,A\n-73.98571,40.74844,1,-40\n-73.98566,40.74851,2,-60\n", "degrees"),
        ("point,Lat,Lng,A\na,40.74844,-73.98571,-40\n", "Lng and Lat"),
    ],
)
def test_coordinates_that_may_not_be_metres(imported, text, cause):
    with pytest.raises(TableError, match=cause):
        imported(text)


@pytest.mark.parametrize("header", ["scan,time,ap,rssi", "n,time,ap,rssi", "n,time,ssid,strength"])
@pytest.mark.parametrize("by_ap", [False, True])
def test_a_time_on_each_reading(read, header, by_ap):
    turns = [(scan, ap) for scan in range(4) for ap in range(3)]
    turns.sort(key=lambda turn: turn[by_ap])
    rows = [f"{scan},{2 * scan + ap / 100},AP{ap},-{4 + ap}{scan}" for scan, ap in turns]
    scans = read("\n".join([header, *rows])).scans
    assert scans.times.tolist() == [0, 2, 4, 6]
    assert scans.rssi_dbm.tolist() == [[-40 - n, -50 - n, -60 - n] for n in range(4)]


def test_a_scan_holds_together_however_its_place_is_written(read):
    scans = read("point,x,y,ap,rssi\nDesk,2,1,A,-40\ndesk,2.0,1,B,-50\ndesk,,,C,-60\n").scans
    assert scans.rssi_dbm.tolist() == [[-40, -50, -60]]


@pytest.mark.parametrize("name", ["ap", "ssid"])
def test_radios_that_share_a_name_stay_apart(read, name):
    scans = read(f"{name},mac,level\ncampus,{ONE},-40\ncampus,{TWO},-70\n").scans
    assert (scans.aps, scans.rssi_dbm.tolist()) == ((ONE, TWO), [[-40, -70]])


def test_the_files_of_single_aps_are_joined_as_the_note_says(imported, read, caplog):
    files = [f"\ufeffx,y,ap,rssi\n0,0,{ap},-40\n0,0,{ap},-41\n3,0,{ap},-60\n" for ap in "AB"]
    imported(files[0])
    assert "one AP only" in caplog.text
    assert read("".join(files)).scans.rssi_dbm.tolist() == [[-40, -40], [-41, -41], [-60, -60]]


def test_a_cached_scan_is_noted(imported, caplog):
    rows = [f"{point},{x},0,-40,-60,-70\n" for x, point in enumerate("ab") for _ in range(5)]
    imported("point,x,y,A,B,C\n" + "".join(rows) + "c,5,0,-70,-60,-40\n" * 9)
    assert "hardly vary: a, b. " in caplog.text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Salle à manger", "cp1252"),
        ("Città", "cp1252"),
        ("Bob’s café", "cp1252"),
        ("Спальня", "cp1251"),
        ("Łazienka", "cp1250"),
    ],
)
def test_names_survive_their_code_page(read, name, encoding):
    assert read(f"point,A\n{name},-40\n".encode(encoding)).labels() == [name]


def test_a_dump_of_find3_is_known_by_its_content(read):
    record = {"d": "phone", "l": "hall", "s": {"wifi": {ONE: -40}}}
    assert read(json.dumps(record)).labels("zone") == ["hall"]


class Frame:
    """As little as a DataFrame has."""

    def __init__(self, columns):
        self.columns = list(columns)
        self._columns = columns

    def __getitem__(self, name):
        return self._columns[name]

    def __bool__(self):
        raise ValueError("The truth of a DataFrame is ambiguous.")


@pytest.mark.parametrize("kind", [dict, Frame])
def test_tables_in_memory(tmp_path, kind):
    columns = {"point": [1.0, 2.0], "x": np.array([0, 4.5]), "y": range(2)}
    columns |= {"time": [datetime(2026, 3, 14, 12), None], "A": [-40, np.nan], 7: [None, -50]}
    aps = kind({"ap": ["A"], "x": [1], "y": [2]})
    site = import_survey(tmp_path / "site", kind(columns), aps).site
    np.testing.assert_array_equal(site.survey().means_dbm, [[-40, np.nan], [np.nan, -50]])
    assert [fix.point for fix in locate_file(Locator(site), kind(columns))] == ["1", "2"]
    assert import_survey(site, export(site.path, tmp_path / "out")[1]).scans == 0
    with pytest.raises(TableError, match="columns of one length"):
        import_survey(site, kind({"A": [-40], "B": []}))


@pytest.mark.parametrize(("command", "label"), [("locate", "point"), ("track", "wsta")])
def test_fixes_as_csv_hold_no_formula(small, tmp_path, command, label):
    scans = write(tmp_path / "s.csv", "name,time,A,B,C\n=Küche,1,-41,-60,-70\n")
    done = CliRunner().invoke(
        app, [command, str(small.path), str(scans), "--csv", "--column", f"name={label}"]
    )
    (row,) = csv.DictReader(io.StringIO(done.stdout_bytes.decode("utf-8-sig")))
    assert row[label] == "'=Küche"
    assert float(row["x"]) < 1.5


@pytest.mark.parametrize("title", ["RSSI (dBm)", "Signal level [dBm]", "rssi_dBm", "Level (dB)"])
def test_a_level_may_have_its_unit_in_mixed_case(read, title):
    scans = read(f"point,bssid,{title}\nA,{ONE},-40\nA,{TWO},-60\n").scans
    assert scans.aps == (ONE, TWO)
    assert scans.rssi_dbm.tolist() == [[-40, -60]]


@pytest.mark.parametrize(
    "title", ["Bx (uT)", "Max RSSI", "rssi_min", "Strongest", "noisefloor", "AP1_min", "Bx"]
)
def test_another_sensor_or_a_summary_is_no_ap(read, title):
    assert read(f"point,{title},AP1,AP2\nA,-30,-40,-60\n").scans.aps == ("AP1", "AP2")


@pytest.mark.parametrize("header", ["mac,val", "Netz,Pegel"])
def test_a_long_form_under_unknown_headings_is_not_one_ap(read, header):
    text = f"point,{header}\na,A,-40\na,B,-60\nb,A,-61\nb,B,-41\n"
    name, level = header.split(",")
    with pytest.raises(TableError, match=f"--column {name}=ap --column {level}=rssi"):
        read(text)
    scans = read(text, columns={name: "ap", level: "rssi"}).scans
    assert scans.rssi_dbm.tolist() == [[-40, -60], [-61, -41]]


@pytest.mark.parametrize("title", ["Intensidad (dBm)", "RSSI Level"])
def test_the_one_column_in_dbm_beside_names_is_the_level(read, title):
    scans = read(f"point,ssid,{title}\na,A,-40\na,B,-60\n").scans
    assert (scans.aps, scans.rssi_dbm.tolist()) == (("A", "B"), [[-40, -60]])


def test_a_pivot_with_a_row_for_each_reading_is_gathered(imported):
    rows = [f"{2 * n},p,0,0,-4{n},\n{2 * n}.1,p,0,0,,-6{n}\n" for n in range(3)]
    (capture,) = imported("time,point,x,y,A,B\n" + "".join(rows)).site.captures()
    assert capture.rssi_dbm.tolist() == [[-40, -60], [-41, -61], [-42, -62]]


def test_a_level_of_small_numbers_is_the_floor(imported):
    assert imported("x,y,level,A\n0,0,1,-40\n0,0,2,-60\n").site.layout.floors() == [1, 2]


def test_a_unit_that_one_heading_or_file_lacks_is_asked_for(imported):
    with pytest.raises(TableError, match="'y' has none"):
        imported("x (cm),y,A\n100,200,-40\n400,500,-60\n")
    files = "x (cm),y (cm),A,B\n100,200,-40,-60\n400,500,-60,-40\n", "ap,x,y\nA,0,0\nB,500,600\n"
    with pytest.raises(TableError, match="span 600 m, and the scans only 3 m"):
        imported(*files)
    assert imported(*files, unit_m=0.01).site.layout.aps["B"].y == 6


def test_names_that_rest_on_a_guess_are_shown_as_they_were_read(read, caplog):
    text = "point,A\nWC,-40\nSoğuk,-60\n"
    for encoding in ("utf-8", "utf-16"):
        read(text.encode(encoding))
    assert not caplog.text
    labels = read(text.encode("cp1254")).labels()
    assert f"are a guess: {labels[1]}. " in caplog.text
