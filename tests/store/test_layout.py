import os
import stat
import subprocess
import tomllib

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from qaknn.core.errors import SiteError
from qaknn.core.scan import Scan
from qaknn.core.templates import room
from qaknn.live.recorder import Recorder
from qaknn.store.edits import Editor
from qaknn.store.layout_file import blank_layout, edited, renamed
from qaknn.store.site import Site
from qaknn.store.transfers import export
from tests.helpers import snapshot, write


def test_the_default_room_is_table_1(tmp_path):
    layout = Site.create(tmp_path / "s", room()).layout
    aps = [(ap.x, ap.y, ap.z) for ap in layout.aps.values()]
    assert aps[:4] == [(0.78, 0, 2.27), (2.48, 0, 2.27), (0.78, 3.56, 2.27), (2.48, 3.56, 2.27)]
    assert aps[4:] == [(x, y, 0.97) for x, y, _ in aps[:4]]
    xs, ys = (0.4375, 1.3125, 2.1875, 3.0625), (0.445, 1.335, 2.225, 3.115)
    assert [(rp.x, rp.y) for rp in layout.rps.values()] == [(x, y) for y in ys for x in xs]


def test_any_room(tmp_path):
    layout = Site.create(tmp_path / "s", room((6, 4), (3, 2), 4)).layout
    assert {(ap.x, ap.y) for ap in layout.aps.values()} == {(0, 0), (6, 0), (6, 4), (0, 4)}
    assert [(rp.x, rp.y) for rp in layout.rps.values()][2:4] == [(5, 1), (1, 3)]


def test_a_site_is_never_made_over_another(site):
    before = snapshot(site.path)
    with pytest.raises(SiteError, match="site already"):
        Site.create(site.path, room())
    assert snapshot(site.path) == before


def test_secrets_are_private_and_ignored_by_git_even_in_a_folder_that_existed(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write(tmp_path / ".gitignore", "mine\n")
    site = Site.create(tmp_path, room())
    listed = subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path, text=True)
    assert listed.split() == ["??", ".gitignore", "??", "site.toml"]
    assert "mine" in (tmp_path / ".gitignore").read_text()
    assert site.secrets().token not in site.layout_text() + repr(site.secrets())
    if os.name == "posix":
        assert stat.S_IMODE((tmp_path / "secrets.toml").stat().st_mode) == 0o600


def test_edits_keep_comments_and_hand_written_forms(site):
    text = site.layout_text().replace("y = 0.445}", "y = 0.445}  # by the door", 1)
    write(site.layout_path, text + "\n[rps.mine]  # long form\nx = 1\ny = 2\n")
    site.edit({"rps": {"RP1": {"x": 0.5}, "mine": {"y": 3}, "RP2": None, "new": {"x": 1, "y": 1}}})
    assert "# by the door" in site.layout_text()
    assert "# long form" in site.layout_text()
    rps = site.layout.rps
    assert (rps["RP1"].x, rps["mine"].y, "RP2" in rps, "new" in rps) == (0.5, 3, False, True)


@pytest.mark.parametrize(
    "rps",
    [
        "[rps]\n{a}  # {{one}}\n\n  {b}\n# between\n{c}",
        "rps.{a}  # {{one}}\nrps.{b}\n# between\nrps.{c}\n",
        "rps = {{{a}, {b}, {c}}}  # {{one}}\n# between\n",
        "[rps]\n{b}\n{c}\n# between\n[rps.a]  # {{one}}\nx = 1.50\ny = 0\n",
    ],
    ids=["lines", "dotted", "inline", "mixed"],
)
@given(name=st.text(min_size=1), x=st.floats(allow_nan=False))
@settings(max_examples=15)
def test_an_edit_changes_only_what_it_names(rps, name, x):
    untouched = '"c}#" = { x = 3,y = 0, zone = "#1}" }'
    lines = {"a": "a = {x = 1.50, y = 0}", "b": '"\\u0062" = {x = 2, y = 0}', "c": untouched}
    before = "format = 2\n" + rps.format(**lines)
    new = {f"new {name}": {"x": x, "zone": name, "test": True}, "other": {"x": 0}}
    after = edited(before, {"rps": {"a": {"y": 7}, "b": None, **new}, "room": {"depth_m": 2}})
    kept = {"a": {"x": 1.5, "y": 7}, "c}#": {"x": 3, "y": 0, "zone": "#1}"}}
    assert tomllib.loads(after) == {"format": 2, "rps": kept | new, "room": {"depth_m": 2}}
    assert all(text in after for text in (untouched, "1.50", "# {one}", "# between"))


def test_a_name_in_two_sections_is_changed_in_one_and_fields_stay_as_written():
    zone = "zone = 'b = 2, }'"
    before = f"[aps]\na = {{x = 1, old_ids = ['q']}}\n[rps]\n a={{ x=1e0 ,{zone}, y = 2 }} # mine\n"
    after = edited(before, {"rps": {"a": {"floor": 3, "y": None}}})
    assert after == before.split(" a={")[0] + f" a={{x = 1e0, {zone}, floor = 3}} # mine\n"
    assert "a = {x = 2, old_ids = ['q']}\n[rps]" in edited(before, {"aps": {"a": {"x": 2}}})


def test_tomlkit_sees_no_more_of_a_long_table_than_of_a_short_one(monkeypatch):
    """It takes a time that grows with the square of those that it adds."""
    sizes = []
    as_string = tomlkit.TOMLDocument.as_string

    def measured(document):
        sizes.append(as_string(document).count("\n") - blank_layout().count("\n"))
        return as_string(document)

    monkeypatch.setattr(tomlkit.TOMLDocument, "as_string", measured)
    text = edited(blank_layout(), {"rps": {f"p {n}": {"x": n, "y": 0} for n in range(500)}})
    text = renamed(
        edited(text, {"rps": {f"p {n}": {"y": 1} for n in range(500)}}), "rps", "p 9", "door"
    )
    assert sizes == [1, 1, 3]
    assert list(tomllib.loads(text)["rps"])[8:11] == ["p 8", "door", "p 10"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("channel = 4", "chanel = 4", "chanel of radio is not a known key, so check its spelling"),
        ("channel = 4", "channel = 40", "channel of radio must be at most 13"),
        ("[zones]", "[zone]", "zone is not a known key"),
        ("RP1 = {x = 0.4375,", 'RP1 = {x = "left",', "x of RP1 must be a number"),
        ("RP1 = {x = 0.4375,", "RP1 = {x = nan,", "x of RP1 must be a number"),
        ("RP1 = {x = 0.4375,", "RP1 = {", "x of RP1 needs a value"),
        ("RP1 = {x = 0.4375,", "RP1 = {x = 4375,", "RP1 has x = 4375"),
        ("RP1 = {x = 0.4375,", "RP1 = {floor = 1, x = 1,", "RP2 needs a floor"),
        ("RP2 = ", "rp1 = ", "two RPs have the name"),
        ("00:01:02", "00:01:01", "two APs have the bssid"),
        ("[zones]", "[zones]\na = {polygon = [[0, 0]]}", "polygon of zone a needs at least 3"),
        ("[zones]", "[zones]\na = 4", "zone a must be keys with values"),
        ("window = 10", "window = ", "at line 19"),
        ("format = 2", "format = 3", "Upgrade qaknn"),
        ("window = 10", 'method = "radiomap"', "must be one of radio-map"),
        ("{x = 0.78,", '{id = "a1", x = 0.78,', "two APs have the id a1"),
    ],
)
def test_a_mistake_is_reported_with_its_key(site, old, new, message):
    write(site.layout_path, site.layout_text().replace(old, new))
    with pytest.raises(SiteError, match=message):
        Site(site.path)


def test_no_edit_makes_a_layout_too_large_to_open(small):
    with pytest.raises(SiteError, match="over 5 MB"):
        small.edit({"wstas": {"wsta": {"address": "x" * 5_000_000}}})


def test_an_ap_named_like_a_column_opens_but_is_neither_given_nor_exported(small, tmp_path):
    with pytest.raises(SiteError, match="AP named time"):
        Editor(small).rename("ap", "A", "time")
    write(small.layout_path, small.layout_text().replace("\nA = ", "\ntime = "))
    site = Site(small.path)
    Editor(site).add_rp(1, 1)
    assert site.survey().aps[0] == "time"
    with pytest.raises(SiteError, match="AP named time"):
        export(site, tmp_path / "out")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_layout_opens_as_windows_editors_save_it(site, encoding):
    site.edit({"rps": {"Küche": {"x": 1, "y": 1}}})
    expected = site.layout
    text = site.layout_text().replace("\n", "\r\n")
    write(site.layout_path, text.encode(encoding))
    assert Site(site.path).layout == expected
    site.edit({"rps": {"Küche": {"x": 2}}})
    assert site.layout.rps["Küche"].x == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_new_site_and_a_recording_are_closed_to_other_accounts(small, tmp_path):
    Recorder(tmp_path / "walk.csv", lambda: small.layout).write([("wsta", Scan(1.0, {"A": -40}))])
    assert [path.stat().st_mode & 0o077 for path in (small.path, tmp_path / "walk.csv")] == [0, 0]
