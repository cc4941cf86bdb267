"""Events in, and fixes out, on a clock that the test sets."""

from itertools import cycle

import pytest

from qaknn.core.scan import Scan
from qaknn.live.batch import locate_file, track_file
from qaknn.sources.pushed import Push, PushingDevice
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.tracking.events import Burst, Trouble
from qaknn.tracking.pipeline import Pipeline

DESK = {"A": -41, "B": -60, "C": -70}
SOFA = {"A": -67, "B": -64, "C": -40}


class Phone:
    """A device that pushes straight into a pipeline."""

    def __init__(self, site, **marks):
        self.now = 1.8e9
        self.fixes = []
        self.pipeline = Pipeline(Locator(site))
        self.device = PushingDevice("phone")
        self.device.start(lambda event: self.fixes.extend(self.pipeline.feed(event, self.now)))
        self.pipeline.add("phone", self.device.pace)
        self._marks = marks
        self._levels = cycle([-41, -42])

    def push(self, *scans, **marks):
        """By default a scan that differs from the last."""
        scans = scans or [DESK | {"A": next(self._levels)}]
        return self.device.receive(Push(scans, **self._marks, **marks), self.now)

    def is_lost_within(self, seconds):
        end = self.now + seconds
        before = len(self.fixes)
        while self.now < end:
            self.now = min(self.now + 1, end)
            self.fixes += self.pipeline.tick(self.now)
        return len(self.fixes) > before

    @property
    def fix(self):
        return self.pipeline.sightings(self.now)[0].fix


@pytest.mark.parametrize("gaps_s", [[30] * 10, [10, 50] * 6, [0.1, 0.1, 30] * 5])
def test_a_slow_device_is_lost_only_when_it_stops(small, gaps_s):
    phone = Phone(small)
    for gap_s in gaps_s:
        phone.push()
        assert not phone.is_lost_within(gap_s)
    assert phone.is_lost_within(150)
    assert (phone.fix.status, phone.fix.x) == ("lost", None)
    assert not phone.is_lost_within(150)  # it is said once
    phone.push()
    assert phone.fix.status != "lost"


@pytest.mark.parametrize(("is_from_a_phone", "losses"), [(True, 0), (False, 1)])
def test_a_device_that_slows_down_is_believed_at_once(small, is_from_a_phone, losses):
    phone = Phone(small, is_from_a_phone=is_from_a_phone)
    lost = []
    for gap_s in [1] * 20 + [30] * 5:
        phone.push()
        lost.append(phone.is_lost_within(gap_s))
    assert lost[20:] == [True] * losses + [False] * (5 - losses)


def test_one_outage_is_not_taken_for_the_pace(small):
    phone = Phone(small)
    for gap_s in [1] * 10 + [600, 1]:
        phone.push()
        phone.is_lost_within(gap_s)
    phone.push()
    assert phone.is_lost_within(6)


def test_repeats_never_count_and_keep_a_fix_for_a_while_only(small):
    phone = Phone(small)
    assert len(phone.push(DESK, DESK, SOFA).scans) == 2
    assert phone.push(DESK, DESK, SOFA).scans == []
    assert phone.push(DESK, stamp=1).scans
    assert phone.push(SOFA, stamp=2).scans
    assert phone.push(DESK, stamp=1).scans == []
    for repeat in range(1, 20):
        phone.now += 30
        assert phone.push(SOFA, stamp=2 + repeat).scans == []
        assert (phone.fix.status != "lost") == (repeat <= 13)


@pytest.mark.parametrize(("age_s", "is_late"), [(86_400, True), (30, True), (-3600, False)])
def test_a_report_that_is_old_or_overtaken_is_not_the_present(small, age_s, is_late):
    phone = Phone(small)
    phone.push(DESK, time=phone.now)
    phone.now += 10
    assert bool(phone.push(SOFA, time=phone.now - age_s).late) == is_late
    assert len(phone.fixes) == (1 if is_late else 2)
    assert not phone.push(DESK, time=phone.now).late


def test_another_model_reaches_the_current_fix_at_once(small):
    phone = Phone(small)
    phone.push(SOFA)
    phone.now += 20

    def use(method):
        return phone.pipeline.use(Locator(small, method), small.layout, phone.now)

    [fix] = use("mean-knn")
    assert (fix, fix.method, fix.time) == (phone.fix, "mean-knn", phone.now - 20)
    assert use("mean-knn") == []
    Editor(small).add_zone("all", [(-1, -1), (4, -1), (4, 4), (-1, 4)])
    assert [fix.zone for fix in use("mean-knn")] == ["all"]
    assert phone.is_lost_within(100)
    assert use("radio-map") == []


@pytest.mark.parametrize("smooth", [False, True])
def test_an_ap_that_a_file_did_not_ask_for_is_not_dead(surveyed, smooth):
    levels = surveyed.radio.scans(1, 1, 30)
    walk = {"time": range(30)} | dict(zip(surveyed.layout.aps, levels.T, strict=True))
    locator = Locator(surveyed)
    for cell, dead in (("", ("AP1",)), ("not asked", ())):
        table = walk | {"AP1": [cell] * 30}
        assert list(track_file(locator, table, smooth=smooth))[-1].dead_aps == dead
        assert list(locate_file(locator, table))[-1].dead_aps == dead


def test_a_burst_gives_one_fix_and_trouble_one_loss(small):
    pipeline = Pipeline(Locator(small, "mean-knn", k=1))
    pipeline.add("w")
    scans = tuple(Scan(time, levels, "w") for time, levels in enumerate([SOFA] * 3 + [DESK]))
    [fix] = pipeline.feed(Burst("w", scans), 3)
    assert (fix.time, fix.y) == (3, 2.25)
    fixes = [fix for now in (4, 5) for fix in pipeline.feed(Trouble("w", "No answer."), now)]
    assert [fix.status for fix in fixes] == ["lost"]
    assert pipeline.sightings(5)[0].trouble == "No answer."
