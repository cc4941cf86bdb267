import csv

import numpy as np
import pytest

from qaknn.core.errors import QaknnError, SiteError
from qaknn.exchange.readings import ReadOptions
from qaknn.store.site import Site
from qaknn.store.transfers import export, import_survey
from tests.helpers import SURVEY, dataset, snapshot, write


def contents(site):
    survey = site.survey()
    stays = [(s.place, np.nan_to_num(s.rssi_dbm).tolist()) for s in survey.stays]
    return survey.aps, stays


def test_importing_twice_or_a_longer_file_adds_only_what_is_new(small, tmp_path):
    before = snapshot(small.path)
    assert import_survey(small.path, write(tmp_path / "a.csv", SURVEY.replace(",", ";"))).scans == 0
    assert snapshot(small.path) == before
    longer = write(tmp_path / "b.csv", SURVEY + "sofa,1.5,2.25,-60,-60,-40\n")
    assert [import_survey(small.path, longer).scans for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("new,1,1,-40,oops,-50", "line 8, column 'B'"),
        ("desk,9,9,-40,-41,-50", "line 8: desk has x = 9"),
        ("new,,,-40,-41,-50", "nothing says where new is"),
        ("new,4500,1,-40,-41,-50", "new has x = 4500"),
    ],
)
def test_a_failed_import_changes_nothing(small, tmp_path, row, message):
    before, bad = snapshot(small.path), write(tmp_path / "bad.csv", f"{SURVEY}{row}\n")
    for path in (small.path, tmp_path / "fresh"):
        with pytest.raises(QaknnError, match=message):
            import_survey(path, bad)
    assert snapshot(small.path) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "small", "small.csv"]


def test_a_label_that_the_site_has_elsewhere_needs_a_prefix(small, tmp_path):
    other = write(tmp_path / "other.csv", "point,x,y,A\ndesk,2,2,-50\n")
    with pytest.raises(SiteError, match="--prefix"):
        import_survey(small.path, other)
    import_survey(small.path, other, prefix="t-", test=True)
    assert small.layout.rps["t-desk"].test
    assert len(small.survey().places) == 3


def test_coordinates_come_from_a_second_file_or_the_site(site, tmp_path):
    scans = write(tmp_path / "scans.csv", "ap1,ap2,rp\n-40,-50,2\n")
    import_survey(site.path, scans)
    assert [place.name for place in site.survey().places] == ["RP2"]
    points = write(tmp_path / "points.csv", "point,x (cm),y (cm)\n2,150,20\n")
    place = import_survey(tmp_path / "new", scans, points=points).site.survey().places[0]
    assert (place.x, place.y) == (1.5, 0.2)


def test_columns_named_by_bssid_find_the_sites_aps(site, tmp_path):
    scans = write(tmp_path / "s.csv", "point,5E-CF-7F-00-01-02,5ecf.7f00.0101\nRP1,-50,-40\n")
    import_survey(site.path, scans)
    assert site.survey().means_dbm[0, :2].tolist() == [-40, -50]


def test_an_export_imports_as_the_same_site_and_names_stay_text(tmp_path):
    text = SURVEY.replace("desk", "=1+1").replace("door", '"a,""b"').replace(",B,", ",@B,")
    site = import_survey(tmp_path / "one", write(tmp_path / "s.csv", text)).site
    files = export(site, tmp_path / "out")
    again = import_survey(tmp_path / "two", files[1], files[2]).site
    assert contents(again) == contents(site)
    assert import_survey(site.path, files[1]).scans == 0
    for path in [*files, *(capture.path for capture in site.captures())]:
        cells = [
            cell for row in csv.reader(path.read_text("utf-8-sig").split("\n")) for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    with pytest.raises(SiteError, match="--overwrite"):
        export(site, tmp_path / "out")


def test_the_quartile_dataset(small, tmp_path):
    lines = export(small, tmp_path / "out")[0].read_text("utf-8-sig").splitlines()
    assert lines[0].startswith("point,x,y,floor,A_q1,A_q2,A_q3,B_q1")
    assert lines[1] == "desk,0.5,0.5,,-41.5,-41,-40.5,-60.75,-60.5,-60.25,-70,-70,-70"


def test_a_capture_saved_again_by_a_spreadsheet_reads_the_same(small):
    before = contents(small)
    for capture in small.captures():
        write(capture.path, capture.path.read_text("utf-8-sig").replace(",", ";").strip())
    assert contents(Site(small.path)) == before


def readings(site):
    return np.concatenate([stay.rssi_dbm for stay in site.survey().stays])


def test_ferreira_as_published(site, tmp_path):
    folder = dataset("ferreira")
    import_survey(site.path, folder / "as_published/Wi-FiPowerInOfficeDataset.csv")
    clean = import_survey(tmp_path / "clean", folder / "all.csv").site
    np.testing.assert_array_equal(readings(site), readings(clean))
    np.testing.assert_array_equal(site.survey().xy, clean.survey().xy)


def test_feng_as_published(tmp_path):
    folder = dataset("feng_office")
    raw = folder / "as_published/database_office_test.csv"
    site = import_survey(tmp_path / "raw", raw, options=ReadOptions(unit_m=0.6)).site
    clean = import_survey(tmp_path / "clean", folder / "test.csv").site
    assert list(site.layout.aps) == ["AP1", "AP2", "AP3", "AP4", "AP5"]
    np.testing.assert_array_equal(readings(site), readings(clean))
    np.testing.assert_allclose(site.survey().xy, clean.survey().xy)


@pytest.mark.parametrize("scenario", [1, 2, 3])
@pytest.mark.parametrize(("book", "table"), [("Database", "survey"), ("Tests", "test")])
def test_sadowski_as_published(tmp_path, scenario, book, table):
    folder = dataset("sadowski")
    raw = folder / f"as_published/Scenario{scenario}/{book}_Scenario{scenario}.xlsx"
    with pytest.raises(QaknnError, match="--sheet"):
        import_survey(tmp_path / "raw", raw)
    with pytest.raises(QaknnError, match="--unsigned"):
        import_survey(tmp_path / "raw", raw, options=ReadOptions(sheet="ble"))
    for radio in ("zigbee", "ble", "wifi"):
        site = import_survey(tmp_path / radio, raw, options=ReadOptions(radio, unsigned=True)).site
        clean = import_survey(tmp_path / f"{radio}2", folder / f"s{scenario}_{radio}/{table}.csv")
        np.testing.assert_array_equal(readings(site), readings(clean.site))
        np.testing.assert_allclose(site.survey().xy, clean.site.survey().xy, atol=1e-4)
