import random

import pytest

from qaknn.core.motion import Pose
from qaknn.sources.odometer import Odometer
from qaknn.sources.pushed import OverLimit

START = 1_800_000_000


def errors_s(clock, arrival=lambda true: true, batch=1, **options):
    """Of 20 s at 50 Hz. A pose's x is its true time, and `arrival` is that of its request."""
    odometer = Odometer("robot")
    jitter = random.Random(1)
    taken = []
    for first in range(0, 1000, batch):
        poses = [Pose(clock(n / 50), n / 50, 0, 0) for n in range(first, first + batch)]
        now = START + arrival(poses[-1].x) + jitter.uniform(0.002, 0.015)
        taken += odometer.receive(poses, now, **options)
    assert [pose.time for pose in taken] == sorted(pose.time for pose in taken)
    assert len(taken) >= 1000 - batch
    return {pose.x: abs(pose.time - START - pose.x) for pose in taken}


@pytest.mark.parametrize("batch", [1, 25])
@pytest.mark.parametrize(
    ("clock", "most_s"),
    [
        (lambda true: START + true, 0.001),
        (lambda true: true, 0.02),
        (lambda true: START + true + 3600, 0.02),
        (lambda true: true % 12, 0.02),
        (lambda true: true + START * (true >= 8), 0.5),
        (lambda true: 3 * true, 0.02),
        (lambda true: true / 2, 0.55),
    ],
    ids=["right", "from 0", "ahead", "restarted", "set", "fast", "slow"],
)
def test_any_clock_is_put_on_ours(clock, most_s, batch):
    assert max(error for true, error in errors_s(clock, batch=batch).items() if true > 1) < most_s


@pytest.mark.parametrize("batch", [1, 50])
def test_a_backlog_keeps_its_times(batch):
    def after_an_outage(true):
        return true if true < 5 else max(true, 15 + (true - 5) / 10)

    assert max(errors_s(lambda true: true, after_an_outage, batch).values()) < 0.02


def test_a_device_that_times_its_scans_is_believed_about_its_poses_too():
    late = errors_s(lambda true: START + true, lambda true: true + 3, times_its_scans=True)
    assert max(late.values()) < 0.001


def test_retries_and_stragglers_are_left_out_and_a_flood_is_refused():
    def taken(*times):
        return [pose.x for pose in odometer.receive([Pose(t, t, 0, 0) for t in times], START)]

    odometer = Odometer("robot")
    assert taken(9, 8, 9) == [8, 9]
    assert taken(8, 9) == taken(2) == taken(2) == taken(8.5) == taken(8.7) == []
    assert taken(9, 10) == [10]
    with pytest.raises(OverLimit, match="1000 poses a second"):
        taken(*range(11, 10_011))
