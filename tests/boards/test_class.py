"""A teacher's APs, which groups share, each with a WSTA of its own."""

import json
import shutil
from zipfile import ZipFile

import pytest
from PIL import Image

from qaknn.boards.doctor import check_site
from qaknn.core.templates import room
from qaknn.store.edits import Editor
from qaknn.store.plans import adding_plan
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.boards import test_updating
from tests.boards.test_updating import fake
from tests.fakes.terminal import run
from tests.helpers import HALVES, bssid, install_wsta, our_networks, snapshot, write

desk = test_updating.desk
boards = test_updating.boards

SURVEY = "point,x,y,wsta,AP1,AP2\nRP1,1,1,wsta,-40,-60\nRP2,3,1,wsta,-61,-41\n"


def handed_out(site, folder, *options):
    run("hand-out", site.path, folder, *options)
    return Site(folder)


def copied(site, folder):
    shutil.copytree(site.path, folder, ignore=shutil.ignore_patterns("secrets.toml", ".cache"))
    return Site(folder)


def copied_without_records(site, folder):
    copy = copied(site, folder)
    copy.edit({"boards": dict.fromkeys(copy.layout.boards)})
    return copy


def copied_into_a_new_site(site, folder):
    copy = Site.create(folder, room())
    shutil.copy(site.layout_path, folder)
    return copy


def survey(site):
    import_survey(site, write(site.path.with_name("survey.csv"), SURVEY))


@pytest.mark.parametrize(
    "copy", [handed_out, copied, copied_without_records, copied_into_a_new_site]
)
def test_a_group_flashes_its_own_wsta_and_no_ap(desk, boards, tmp_path, copy):
    teacher = desk.site
    desk.site = group = copy(teacher, tmp_path / "group")
    assert "AP" not in " ".join(check_site(group))
    assert "is AP1, which is shared" in desk.flash(boards[:1], "wsta", "--no-router", ok=False)
    own = fake(9)
    assert "AP2 is shared" in desk.flash([own], "ap", 2, ok=False)
    assert [board.erases for board in (boards[0], own)] == [1, 0]

    said = desk.flash([own], "--router", "lab", typed="\n")
    assert "Every board is flashed and up to date" in said
    assert "AP1" not in said
    assert own.config["token"] == group.secrets().token != teacher.secrets().token
    assert group.secrets().id_on_broker != teacher.secrets().id_on_broker
    assert [wsta.board for wsta in group.layout.wstas.values()] == [own.mac]
    assert group.layout.aps == teacher.layout.aps
    assert check_site(group) == []


def test_an_ap_that_the_teacher_has_not_flashed_takes_no_student_s_board(desk, tmp_path):
    desk.flash([fake(1)], "ap", 1)
    assert "could not hear AP2" in run("hand-out", desk.site.path, tmp_path / "a", ok=False).stderr
    desk.site = copied(desk.site, tmp_path / "group")
    assert "wsta is up" in desk.flash([fake(9)], "--router", "lab", typed="\n")
    assert "flash" not in " ".join(check_site(desk.site))


def test_the_owner_of_a_copy_can_take_its_aps_over(desk, boards, tmp_path):
    desk.site = copied(desk.site, tmp_path / "clone")
    desk.site.save_secrets(desk.site.secrets().model_copy(update={"shares_aps": False}))
    assert "up to date" in desk.flash(boards, "--router", "lab", typed="\n\n\n")
    assert [board.erases for board in boards] == [1, 1, 1]


def test_a_zip_holds_the_room_and_nothing_private(desk, boards, tmp_path):
    site = desk.site
    survey(site)
    site.edit({"zones": HALVES, "aps": {"shelf": {"receiver": "shelf-node"}}})
    site.edit(adding_plan(site, Image.new("L", (4, 2)), None))
    Editor(site).name_tag("my watch", "irk:" + "ab" * 16)
    write(site.layout_path, site.layout_text() + "# a private remark\n")
    write(site.path / "history.sqlite", "where I was")
    run("hand-out", site.path, tmp_path / "class.zip", "--survey")
    assert "--overwrite" in run("hand-out", site.path, tmp_path / "class.zip", ok=False).stderr
    with ZipFile(tmp_path / "class.zip") as archive:
        archive.extractall(tmp_path)
    files = snapshot(tmp_path / "class")
    assert {path.parts[0] for path in files} == {"site.toml", "captures", "plans"}
    secrets = site.secrets()
    for private in (secrets.site_id, "my watch", "irk:", "shelf", "remark", boards[2].mac):
        assert private.encode() not in b"".join(files.values())
    group = Site(tmp_path / "class")
    assert group.survey().means_dbm.tolist() == [[-40, -60], [-61, -41]]
    assert group.snapshot().surveying_wstas == ["teacher"]
    assert (group.layout.zones, group.layout.plans) == (site.layout.zones, site.layout.plans)
    assert group.warnings() == []
    assert handed_out(site, tmp_path / "bare").captures() == []


def test_handing_out_again_updates_the_aps_and_keeps_the_group_s_work(desk, boards, tmp_path):
    teacher = desk.site
    group = handed_out(teacher, tmp_path / "group")
    desk.flash([fake(5)], "ap", 1)
    assert "On a new board: AP1" in run("hand-out", teacher.path, group.path).stderr
    assert not group.secrets_path.exists()
    desk.site = group
    desk.flash([fake(9)], "wsta", "--router", "lab")
    survey(group)
    wstas = group.layout.wstas

    teacher.edit({"aps": {"AP2": {"x": 0.25}}})
    newer = handed_out(teacher, tmp_path / "newer")  # as a group gets it in a zip file
    assert "Moved: AP2" in run("hand-out", newer.path, group.path).stderr
    assert "up to date" in run("hand-out", newer.path, group.path).stderr
    assert group.layout.bssids == teacher.layout.bssids
    assert group.layout.wstas == wstas
    assert group.snapshot().asked_aps == {"AP1"}
    assert group.snapshot().pending_rps() == ["RP1", "RP2"]
    run("undo", group.path)
    assert group.snapshot().asked_aps == {"AP1", "AP2"}

    Editor(teacher).retire_aps(["AP2"])
    assert "Retired: AP2" in run("hand-out", teacher.path, group.path).stderr
    assert "APs of its own" in run("hand-out", group.path, teacher.path, ok=False).stderr


@pytest.fixture
def teacher(site):
    site.edit({"rps": dict.fromkeys(site.layout.rps)})
    return site


def router(last):
    return {"bssid": f"aa:bb:cc:00:00:{last:02x}", "channel": 11, "existing": True}


def updated(group, teacher):
    return run("hand-out", teacher.path, group.path).stderr


def levels_at_rp1(site):
    """By BSSID, of the APs whose readings are in use."""
    snapshot = site.snapshot()
    levels = dict(zip(snapshot.survey.aps, snapshot.survey.means_dbm[0], strict=True))
    return {site.layout.aps[ap].bssid: levels[ap] for ap in snapshot.asked_aps}


@pytest.fixture
def group(teacher, tmp_path):
    group = handed_out(teacher, tmp_path / "group")
    survey(group)
    return group


@pytest.mark.parametrize(("x", "kept"), [(None, {bssid(2): -60}), (0.25, {})])
def test_an_ap_that_comes_back_has_its_readings_unless_it_has_moved(teacher, group, x, kept):
    Editor(teacher).retire_aps(["AP2"])
    updated(group, teacher)
    Editor(teacher).restore_ap("AP2")
    teacher.edit({"aps": {"AP2": {"x": x or teacher.layout.aps["AP2"].x}}})
    assert "Added: AP2" in updated(group, teacher)
    assert (group.layout.retired_aps, levels_at_rp1(group)) == ({}, {bssid(1): -40} | kept)
    assert "up to date" in updated(group, teacher)


def test_readings_stay_with_their_place_when_names_or_boards_are_swapped(teacher, group):
    for old, new in (("AP1", "spare"), ("AP2", "AP1"), ("spare", "AP2")):
        Editor(teacher).rename("ap", old, new)
    assert "up to date" in updated(group, teacher)
    teacher.edit({"aps": {"AP1": {"bssid": bssid(1)}, "AP2": {"bssid": bssid(2)}}})
    assert "On a new board: AP1, AP2." in updated(group, teacher)
    assert levels_at_rp1(group) == {bssid(2): -40, bssid(1): -60}


def test_a_second_floor_moves_only_the_ap_that_goes_to_it(teacher, group):
    run("edit", teacher.path, "add-floor", 1)
    run("edit", teacher.path, "move", "ap", "AP2", "--floor", 1)
    assert "Moved: AP2." in updated(group, teacher)
    assert levels_at_rp1(group) == {bssid(1): -40}


def test_giving_the_aps_a_floor_by_hand_moves_none(teacher, group):
    on_the_ground = {name: {"floor": 0} for name in teacher.layout.aps}
    teacher.edit({"room": {"floors": [1]}, "aps": on_the_ground})
    assert "Moved" not in updated(group, teacher)


def test_routers_of_one_name_stay_apart_and_are_retired_apart(teacher, tmp_path):
    group = handed_out(teacher, tmp_path / "group")
    group.edit({"aps": {"EX1": router(1)}})
    import_survey(group, write(tmp_path / "survey.csv", SURVEY.replace("AP2", "EX1")))
    teacher.edit({"aps": {"EX1": router(2)}})
    assert "Added: EX2." in updated(group, teacher)
    assert "up to date" in updated(group, teacher)
    Editor(teacher).retire_aps(["EX1"])
    assert "Retired: EX2." in updated(group, teacher)
    assert levels_at_rp1(group) == {bssid(1): -40, router(1)["bssid"]: -60}


def test_a_class_with_only_the_building_s_routers_is_updated(tmp_path):
    teacher = Site.create(tmp_path / "teacher", {"aps": {"EX1": router(1)}})
    group = handed_out(teacher, tmp_path / "group")
    elsewhere = Site.create(tmp_path / "elsewhere", {"aps": {"EX1": router(9)}})
    group.secrets()
    teacher.edit({"aps": {"EX2": router(2)}})
    assert "Added: EX2." in updated(group, teacher)
    assert "APs of its own" in run("hand-out", teacher.path, elsewhere.path, ok=False).stderr


def test_a_group_s_doctor_listens_for_the_shared_aps(site, new_board, tmp_path):
    group = handed_out(site, tmp_path / "group")
    first, _, *rest = our_networks(site)
    board = new_board()
    board.sdk.air = lambda: [first._replace(channel=6), *rest]
    install_wsta(board, group)
    problems = json.loads(run("doctor", group.path, "--json", ok=False).stdout)["problems"]
    assert [problem[:16] for problem in problems] == ["AP1 is on channe", "AP2 is not heard"]
    assert "flash" not in " ".join(problems).lower()
