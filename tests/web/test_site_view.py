from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from qaknn.web.site_view import site_view


def test_the_map_does_not_shrink_round_the_first_receiver_that_is_placed(tmp_path):
    aps = {"door": {"receiver": "door", "x": 2, "y": 3}, "desk": {"receiver": "desk"}}
    site = Site.create(tmp_path / "site", {"aps": aps})
    assert site_view(site, site.snapshot())["bounds"] == (0, 0, 10, 10)


def test_the_scans_of_a_zone_that_was_deleted_by_hand_can_be_kept(tmp_path):
    table = {"zone": ["hall", "study"], "A": [-40, -70], "B": [-70, -40]}
    site = import_survey(tmp_path / "site", table).site
    site.edit({"zones": {"hall": None}})
    assert site_view(site, site.snapshot())["strays"] == {"keep": True, "drop": True}
    Editor(site).settle_strays("keep")
    assert site_view(site, site.snapshot())["strays"] == {"keep": False, "drop": False}
