"""One table, as people really save it."""

import csv
import io
import re
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from qaknn.core.errors import QaknnError, TableError
from qaknn.exchange.cells import csv_text
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.store.transfers import import_survey
from tests.helpers import write

CLEAN = """point,x,y,Büro,5e:cf:7f:01:0a:03
Küche,0.5,1.25,-40,-60.5
Küche,0.5,1.25,-42,
Tür,2.5,0,-61,-43
"""
LONG = """point,x,y,scan,ap,rssi
Küche,0.5,1.25,1,Büro,-40
Küche,0.5,1.25,1,5E-CF-7F-01-0A-03,-60.5
Küche,0.5,1.25,2,Büro,-42
Tür,2.5,0,3,5ecf7f010a03,-43
Tür,2.5,0,3,Büro,-61
"""
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    **{
        name: CLEAN.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")
    },
    "headings": CLEAN.replace("point,x,y,Büro", " Point , X (m),Y_m ,Büro RSSI (dBm)"),
    "title and empty rows": "Survey of May, 2nd floor\n\n" + CLEAN.replace("\nT", "\n,,,,\n\nT"),
    "minus and unit": re.sub(r",-([\d.]+)", r",−\1 dBm", CLEAN),
    "bssid": CLEAN.replace("5e:cf:7f:01:0a:03", "5ECF.7F01.0A03"),
    "markers": CLEAN.replace("-42,", "-42,100"),
    "centimetres": CLEAN.replace("x,", "x (cm),").replace(",0.5", ",50").replace(",2.5", ",250"),
    "long": LONG,
}


def assert_is_the_clean_table(path, **options):
    survey = import_survey(path.parent / "site", path, options=ReadOptions(**options)).site.survey()
    assert survey.aps == ("Büro", "5e:cf:7f:01:0a:03")
    assert [(p.name, p.x, p.y) for p in survey.places] == [("Küche", 0.5, 1.25), ("Tür", 2.5, 0)]
    scans = np.concatenate([stay.rssi_dbm for stay in survey.stays])
    np.testing.assert_array_equal(scans, [[-40, -60.5], [-42, np.nan], [-61, -43]])


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_one(form, tmp_path):
    assert_is_the_clean_table(write(tmp_path / "survey.csv", FORMS[form]))


def test_a_workbook_with_several_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("Wi-Fi")
    for row in csv.reader(io.StringIO(CLEAN)):
        sheet.append([float(c) if re.fullmatch(r"[-\d.]+", c) else c or None for c in row])
    book.save(tmp_path / "survey.xlsx")
    with pytest.raises(TableError, match=r"Sheet, Wi-Fi\. Choose one with --sheet"):
        assert_is_the_clean_table(tmp_path / "survey.xlsx")
    assert_is_the_clean_table(tmp_path / "survey.xlsx", sheet="wi-fi")


def read(tmp_path, text):
    return read_scan_file(write(tmp_path / "scans.csv", text), {}, ReadOptions())


@pytest.mark.parametrize(
    "form",
    [
        "2026-03-14 12:00:0{}",
        "2026-03-14T13:00:0{}+01:00",
        "14/03/2026 12:00:0{}",
        "3/14/26 12:00:0{} PM",
        "14.03.2026 12:00:0{}",
        "14 Mar 2026 12:00:0{}",
        "177348960{}",
        "177348960{}000",
        "days",
    ],
)
def test_times(tmp_path, form):
    cells = [f"{46095.5 + s / 86400:.10f}" if form == "days" else form.format(s) for s in (0, 2)]
    times = read(tmp_path, "time,A\n{},-40\n{},-41\n".format(*cells)).scans.times
    assert times.tolist() == [1773489600, 1773489602]


def test_seconds_since_midnight_are_not_days(tmp_path):
    assert read(tmp_path, "time,A\n46095.5,-40\n46095.65,-41\n").scans.times[1] == 46095.65


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("A,B\n40,60\n", "--unsigned"),
        ("A,B\n" + "-40,-110\n" * 5, "--not-heard -110"),
        ("A,B\n-40,-60\n-41,about -60\n", "line 3, column 'B'"),
        ("A,a\n-40,-60\n", "2 columns"),
        ("A,B\n-40,-60,-70\n", "more cells"),
        ("-40,-60\n-41,-61\n", "no header"),
        ("time,A\n01/03/2026 12:00,-40\n", "day or the month"),
    ],
)
def test_where_a_guess_could_be_wrong_it_asks(tmp_path, text, advice):
    with pytest.raises(TableError, match=advice):
        read(tmp_path, text)


def test_other_columns_are_named_and_left_out(tmp_path, caplog):
    file = read(tmp_path, "A,noise,steps,who\n-40,-95,1,me\n-41,-96,2,me\n")
    assert file.scans.aps == ("A",)
    assert "noise, steps, who" in caplog.text


def test_an_ap_that_the_survey_lacks_is_named_and_left_out(tmp_path, caplog):
    aps = write(tmp_path / "aps.csv", "ap,x,y\nbüro,1,2\nTotal,1,2\n")
    survey = write(tmp_path / "s.csv", CLEAN.replace("Tür", "👩\u200d🔬"))
    assert len(import_survey(tmp_path / "site", survey, aps).site.layout.aps) == 2
    assert "Total" in caplog.text


PIECES = [
    *',;\t\n\r"\x00\ufeff',
    "-",
    "e9",
    "9" * 30,
    "x",
    "time",
    "rssi",
    "ap",
    "1/2/03",
    "Mar 2026",
]


@given(st.sampled_from([CLEAN, LONG, LONG.replace("scan", "time")]), st.data())
def test_a_mangled_table_is_imported_whole_or_refused_clearly(tmp_path_factory, text, data):
    for _ in range(data.draw(st.integers(1, 5))):
        start = data.draw(st.integers(0, len(text)))
        piece = data.draw(st.sampled_from(PIECES) | st.text(max_size=3))
        text = text[:start] + piece + text[start + data.draw(st.integers(0, 8)) :]
    folder, imported = tmp_path_factory.mktemp("fuzz"), None
    with suppress(QaknnError):
        imported = import_survey(folder / "site", write(folder / "survey.csv", text))
    if imported:
        assert sum(len(capture) for capture in imported.site.captures()) == imported.scans
    else:
        assert [path.name for path in folder.iterdir()] == ["survey.csv"]


LEVELS = st.integers(-99, -10) | st.none()


@given(
    st.lists(st.tuples(st.text("=+-@'\",;aé1", min_size=1).map("{}z".format), LEVELS), min_size=1)
)
@example([("x;y;z;time;floor;ap", None)])
def test_what_we_write_reads_back_and_holds_no_formula(tmp_path_factory, rows):
    text = csv_text([["point", "A", "B"], *([name, -50, level] for name, level in rows)])
    assert not any(row[0][0] in "=+-@" for row in csv.reader(io.StringIO(text)))
    path = write(tmp_path_factory.mktemp("written") / "scans.csv", text)
    file = read_scan_file(path, {"b": "B"}, ReadOptions())
    assert file.labels() == [name for name, _ in rows]
    np.testing.assert_array_equal(file.scans.rssi_dbm[:, 1], np.array([v for _, v in rows], float))
