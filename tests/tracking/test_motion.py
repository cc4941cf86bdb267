"""Quick odometry through the pipeline."""

import math
from itertools import pairwise

import pytest

from qaknn.core import templates
from qaknn.core.motion import Pose
from qaknn.core.scan import Scan
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from qaknn.tracking.events import Motion
from qaknn.tracking.pipeline import Pipeline
from tests import helpers


def test_each_pose_moves_the_fix_and_listeners_get_a_few_until_it_is_lost(tmp_path):
    site = Site.create(tmp_path / "site", templates.room((10, 8), (5, 4), 8))
    radio = helpers.radio_for(site.layout)
    helpers.import_simulated(site, radio)
    pipeline = Pipeline(Locator(site))
    pipeline.add("robot")
    fixes = []
    published = []
    for step in range(2000):  # round a circle at 0.5 m/s, with scans for the first 30 s
        now = step / 20
        x, y = 3 * math.cos(now / 6), 3 * math.sin(now / 6)
        published += pipeline.feed(Motion("robot", (Pose(now, x, y, now / 6 + 1.57),)), now)
        if step % 20 == 0 and now <= 30:
            levels = dict(zip(site.layout.aps, radio.scans(5 + x, 4 + y, 1)[0], strict=True))
            pipeline.feed(Scan(now, levels, "robot"), now)
        published += pipeline.tick(now)
        fixes.append(pipeline.sighting("robot", now).fix)

    coasting = fixes[600:1790]
    steps_m = [math.dist((a.x, a.y), (b.x, b.y)) for a, b in pairwise(coasting[:40])]
    assert steps_m == pytest.approx([0.025] * 39, abs=0.01)
    assert [fix.time for fix in coasting] == [step / 20 for step in range(600, 1790)]
    assert 3 <= sum(40 <= fix.time < 41 for fix in published) <= 5
    assert published[-1].status == fixes[-1].status == "lost"
    assert 90 < published[-1].time < 93


def test_neither_a_held_zone_nor_a_blank_pose_disturbs_a_robots_pose(tmp_path):
    site = Site.create(tmp_path / "site", templates.room((10, 8), (5, 4), 8))
    radio = helpers.radio_for(site.layout)
    helpers.import_simulated(site, radio)
    plain = Locator(site).tracker()
    halves = {"west": 0, "east": 5}
    corners = {name: [[x, 0], [x + 5, 0], [x + 5, 8], [x, 8]] for name, x in halves.items()}
    site.edit({"zones": {name: {"polygon": polygon} for name, polygon in corners.items()}})
    zoned = Locator(site).tracker()
    zones = set()
    for now in range(60):
        x, y = 3 * math.cos(now / 6), 3 * math.sin(now / 6)
        levels = dict(zip(site.layout.aps, radio.scans(5 + x, 4 + y, 1)[0], strict=True))
        for tracker in plain, zoned:
            tracker.move(Pose(now, x, y, now / 6 + 1.57))
            assert tracker.move(Pose(math.nan, x, y, math.inf)) is None
        expected, fix = (tracker.update(Scan(now, levels)) for tracker in (plain, zoned))
        if now > 15:
            zones.add(fix.zone)
            assert (fix.x, fix.y) == pytest.approx((expected.x, expected.y), abs=0.01)
    assert zones == set(halves)


def test_the_heading_is_gone_with_the_first_pose_after_a_reboot(surveyed):
    pipeline = Pipeline(Locator(surveyed))
    pipeline.add("robot")
    for now in range(0, 120, 2):  # round a circle
        x, y = math.cos(now / 3), math.sin(now / 3)
        pipeline.feed(Motion("robot", (Pose(now, 20 + x, y, now / 3 + 1.57),)), now)
        levels = surveyed.radio.scans(1.75 + x, 1.75 + y, 1)[0]
        pipeline.feed(Scan(now, dict(zip(surveyed.layout.aps, levels, strict=True)), "robot"), now)
    assert pipeline.sighting("robot", now).fix.heading is not None
    pipeline.feed(Motion("robot", (Pose(now + 2.5, 0, 0, 0),)), now + 2.5)
    fix = pipeline.sighting("robot", now + 2.5).fix
    assert (fix.status, fix.heading) == ("ok", None)
