"""Tables on the fake board, with the whole firmware beside them in the ESP8266's heap."""

import csv
import itertools
import json
import math

import numpy as np
import pytest
import requests

from qaknn.boards.embedding import embed, make_table, remove_table, send_table, table_problem
from qaknn.core.errors import LinkError, MethodError, SiteError
from qaknn.live.client import connect
from qaknn.sources.wsta.link import ask_once
from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from tests.fakes.nodemcu import PATIENCE_S
from tests.fakes.terminal import run
from tests.helpers import (
    ROOT,
    bssid,
    dataset,
    forget,
    install_wsta,
    neighbours,
    networked,
    our_networks,
    until,
    write,
)
from tests.live.test_ownership import live

KITCHEN = "K\N{LATIN SMALL LETTER U WITH DIAERESIS}che \N{COOKING}"


def with_bssids(site):
    aps = {name: {"bssid": bssid(number)} for number, name in enumerate(site.layout.aps)}
    networked(site).edit({"aps": aps})
    return site


def imported(folder, name):
    return import_survey(folder, dataset(name) / "survey.csv", dataset(name) / "aps.csv").site


def hear(board, site, scans, others=()):
    """The board hears these scans, round and round."""
    air = itertools.cycle([[*our_networks(site, scan), *others] for scan in scans])
    board.sdk.speed = 10_000
    board.sdk.air = lambda: next(air)


def position(wsta, scans=10):
    return ask_once(wsta.link, "GET", f"/position?scans={scans}", {"status": str})


def measured_windows(name, every):
    with (dataset(name) / "test.csv").open() as file:
        rows = [[float(cell or "nan") for cell in row[1:]] for row in list(csv.reader(file))[1:]]
    windows = np.array(rows).reshape(-1, 10, len(rows[0]))[::every]
    return windows[:, 0, :2], windows[:, :, 2:]


def board_fixes(board, site, windows, **options):
    install_wsta(board, site)
    embed(site, **options)
    with connect(site) as wsta:
        hear(board, site, windows[0], neighbours(42))
        position(wsta, scans=1)  # the first scan in a crowd is taken twice
        hear(board, site, np.concatenate(windows), neighbours(42))
        return [(fix["x"], fix["y"]) for fix in (position(wsta) for _ in windows)]


def test_the_papers_dataset_is_exact_on_ferreiras_rps(ferreira, new_board):
    truth, windows = measured_windows("ferreira", every=5)
    with_bssids(ferreira).edit({"locating": {"method": "quartile-majority"}})
    assert np.array(board_fixes(new_board(), ferreira, windows)) == pytest.approx(truth, abs=1e-9)


def test_a_thinned_map_is_about_as_good_as_the_laptops(tmp_path, new_board):
    site = with_bssids(imported(tmp_path / "office", "feng_office"))
    truth, windows = measured_windows("feng_office", every=6)
    on_board = board_fixes(new_board(), site, windows)
    on_laptop = [(at.x, at.y) for at in map(Locator(site).method.locate, windows)]
    board_m, laptop_m = (np.hypot(*(xy - truth).T).mean() for xy in (on_board, on_laptop))
    assert board_m <= 1.2 * laptop_m


def test_the_board_alone_gives_the_position_floor_and_zone(tmp_path, new_board):
    text = f"""point,x,y,floor,zone,A,B,C
        desk,-0.5,0.5,1,study,-40,-60,-70
        door,2.5,0.5,1,hall,-60,-41,-65
        stove,-0.5,0.5,attic,{KITCHEN},-66,,-39
    """.replace("  ", "")
    site = with_bssids(import_survey(tmp_path / "house", write(tmp_path / "s.csv", text)).site)
    board = new_board()
    url = install_wsta(board, site)
    said = run("embed", site.path, "--method", "best-quartile")
    assert "3 spots, 3 APs" in said.stdout
    board.reset()
    board.wait_for(b"ready")

    def get(levels, target="/position"):
        hear(board, site, [levels])
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {site.secrets().token}"}
            return session.get(url + target, headers=headers, timeout=PATIENCE_S)

    def where(levels):
        fix = get(levels).json()
        return [fix[key] for key in ("status", "x", "y", "floor", "zone")]

    assert where([-58, -43, -66]) == ["ok", 2.5, 0.5, 1, "hall"]
    assert where([-64, math.nan, -41]) == ["ok", -0.5, 0.5, "attic", KITCHEN]
    assert where([math.nan] * 3) == ["no-signal", None, None, None, None]
    assert get([-50] * 3, "/position?scans=many").status_code == 400
    assert remove_table(site)
    assert "qaknn embed" in get([-50] * 3).json()["error"]
    assert not remove_table(site)
    assert list(board.files.glob("table*")) == []


def test_placed_aps_are_enough_whatever_their_level(board, site):
    embed(site)
    xyz = np.array([(ap.x, ap.y, ap.z) for ap in site.layout.aps.values()])
    with connect(site) as wsta:
        for x, y, level_1m_dbm in [(0.8, 0.9, -35), (2.7, 2.5, -52)]:
            apart_m = np.linalg.norm(xyz - (x, y, site.layout.room.wsta_height_m), axis=1)
            hear(board, site, [np.round(level_1m_dbm - 20 * np.log10(apart_m))])
            fix = position(wsta, scans=1)
            assert math.hypot(fix["x"] - x, fix["y"] - y) < 0.5


def test_the_papers_dataset_gives_the_laptops_answers_even_in_ties(tmp_path, new_board):
    rng = np.random.default_rng(0)
    rows = [f"p{rp},{rp},0,{a},{b}" for rp in range(5) for a, b in rng.integers(-52, -49, (40, 2))]
    survey = write(tmp_path / "s.csv", "\n".join(["point,x,y,A,B", *rows]))
    site = with_bssids(import_survey(tmp_path / "alike", survey).site)
    windows = rng.integers(-52, -49, (12, 10, 2)).astype(float)
    on_laptop = [(at.x, at.y) for at in map(Locator(site, "best-quartile").method.locate, windows)]
    assert len(set(on_laptop)) > 2
    assert board_fixes(new_board(), site, windows, method="best-quartile") == on_laptop


def test_the_docs_own_program_runs(small, new_board):
    board = new_board()
    install_wsta(board, with_bssids(small))
    hear(board, small, [[-60, -42, -65]])
    embed(small, method="best-quartile")
    page = (ROOT / "docs/firmware.md").read_text(encoding="utf-8")
    write(board.files / "main.py", page.split("```python\n")[1].split("```")[0])
    board.reset()
    board.wait_for(b"ok 2.5 0.5 None")


def test_fixes_are_printed_after_a_reboot_and_usb_still_works(small, new_board):
    board = new_board()
    install_wsta(board, with_bssids(small), router=False)
    hear(board, small, [[-60, -42, -65]])
    embed(small, method="best-quartile", printing=True)
    board.reset()
    line = until(lambda: next(iter(printed(board)), None))
    assert (line["status"], line["x"], line["y"]) == ("ok", 2.5, 0.5)
    with connect(small) as wsta:
        assert [scan.rssi_dbm[bssid(1)] for scan in wsta.scans(3)] == [-42] * 3
        assert send_table(wsta, make_table(small, "best-quartile"))
        assert not send_table(wsta, make_table(small, "best-quartile"), printing=False)


def printed(board):
    return [json.loads(line) for line in board.output.split(b"\n")[:-1] if line.startswith(b"{")]


def test_a_cut_or_damaged_upload_leaves_the_old_table(small, new_board):
    board = new_board()
    install_wsta(board, with_bssids(small))
    hear(board, small, [[-60, -42, -65]])
    old = embed(small, method="best-quartile")
    new = make_table(small, "radio-map")

    def cut(sent_bytes):
        raise KeyboardInterrupt

    def damage(sent_bytes):
        if sent_bytes == len(new.content):
            (board.files / "table.partial").write_bytes(new.content[:-9] + b"x" * 9)

    with connect(small) as wsta:
        with pytest.raises(KeyboardInterrupt):
            send_table(wsta, new, on_progress=cut)
        with pytest.raises(LinkError, match="damaged"):
            send_table(wsta, new, on_progress=damage)
        assert wsta.health()["table"] == old.id
        assert position(wsta)["x"] == 2.5
        send_table(wsta, new)
        assert wsta.health()["table"] == new.id != old.id


def test_a_command_that_has_the_usb_port_lends_it(small, new_board):
    board = new_board()
    install_wsta(board, with_bssids(small), router=False)
    hear(board, small, [[-60, -42, -65]])
    with live(small, "wsta") as owner:
        until(lambda: owner.seen)
        table = embed(small, method="best-quartile")
        with connect(small) as guest:
            assert guest.health()["table"] == table.id


def test_a_table_of_another_format_does_not_stop_the_board(board, site):
    (board.files / "table.bin").write_bytes(b'{"format":99}\n')
    board.reset()
    board.wait_for(b"ready")
    with connect(site) as wsta:
        assert wsta.health()["table"] is None


def test_the_table_goes_out_of_date_with_the_survey(small):
    health = {"table": make_table(with_bssids(small), "best-quartile").id}
    small.edit({"wstas": {"wsta": {"address": "usb"}}})
    assert table_problem(small, health) is None
    small.edit({"rps": {"desk": {"zone": "study"}}})
    assert "--method best-quartile" in table_problem(small, health)
    health = {"table": make_table(small, "best-quartile").id}
    forget(small.captures()[:1])
    assert "older than" in table_problem(small, health)
    assert table_problem(small, {"table": None}) is table_problem(small, {}) is None


def test_what_the_board_cannot_do_is_refused_with_the_reason(small, tmp_path):
    with pytest.raises(SiteError, match=r"BSSID.*site\.toml"):
        make_table(small)
    with pytest.raises(MethodError, match="cannot run pca"):
        make_table(small, "pca")
    by_name = write(tmp_path / "rooms.csv", "zone,A,B\nhall,-40,-70\nden,-70,-40\n")
    with pytest.raises(SiteError, match="by name alone"):
        make_table(with_bssids(import_survey(tmp_path / "rooms", by_name).site))


def corridor(folder, aps, reach):
    """An RP under each AP, which hears so many of them on each side."""
    lines = ["point,x,y," + ",".join(f"ap{ap}" for ap in range(aps))]
    for rp in range(aps):
        levels = [str(-40 - abs(ap - rp)) if abs(ap - rp) <= reach else "" for ap in range(aps)]
        lines.append(f"p{rp},{rp},0," + ",".join(levels))
    survey = write(folder.with_suffix(".csv"), "\n".join(lines))
    return with_bssids(import_survey(folder, survey).site)


def test_too_many_aps_are_thinned_while_every_place_hears_enough(tmp_path):
    table = make_table(corridor(tmp_path / "open", aps=48, reach=8), "best-quartile")
    assert table.notes == ("Thinned to 32 of the 48 APs.",)
    with pytest.raises(MethodError, match="would hear fewer than 3"):
        make_table(corridor(tmp_path / "walled", aps=48, reach=1), "best-quartile")


def test_too_large_a_floor_is_refused(site):
    site.edit({"room": {"width_m": 300, "depth_m": 200}})
    with pytest.raises(MethodError, match="too large for the board"):
        make_table(site)
