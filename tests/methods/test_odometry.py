"""radio-map with a robot's odometry, in simulated rooms."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from qaknn.core.motion import Odometry, Pose, wrapped
from qaknn.core.scan import Scans
from qaknn.core.survey import Area
from qaknn.methods.radio_map.method import RadioMap
from qaknn.methods.radio_map.odometry.particles import LOG_SCALE, VEER
from qaknn.methods.radio_map.odometry.reckoning import DeadReckoning
from qaknn.methods.two_kinds import TwoKinds
from qaknn.simulation.wheels import Wheels
from tests.methods.rooms import errors_m, room, spots, tracked

POSE_S = 0.1


@dataclass(frozen=True)
class Drive:
    truth: np.ndarray  # the time, x, y and heading at each scan
    scans: Scans
    poses: np.ndarray


def path(corners, seconds, speed_m_per_s=0.5):
    along_m = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
    times = np.arange(0, seconds, POSE_S)
    x, y = (np.interp(speed_m_per_s * times, along_m, axis) for axis in np.transpose(corners))
    headings = np.unwrap(np.arctan2(np.gradient(y), np.gradient(x)))
    return np.column_stack([times, x, y, headings])


def drive_along(radio, true, every=10, late=0, wheels=None, lifted_at=None):
    """A scan comes with every so many poses, and was heard `late` poses before."""
    wheels = wheels or Wheels(seed=1)
    poses = wheels.roll_along(true[:lifted_at])
    wheels.lift()
    poses += wheels.roll_along(true[len(poses) :])
    rows = np.arange(late, len(true), every)
    rssi_dbm = np.concatenate([radio.scans(x, y, 1) for _, x, y, _ in true[rows - late]])
    scans = Scans((), rssi_dbm, true[rows, 0], delays_s=np.full(len(rows), late * POSE_S))
    return Drive(true[rows], scans, np.array(poses))


def fused(method, drive, tracker=None):
    tracker = tracker or method.tracker()
    legs = Odometry(drive.poses).legs(drive.scans)
    estimates = []
    for time, scan, leg in zip(drive.scans.times, drive.scans.rssi_dbm, legs, strict=True):
        tracker.move(leg.poses)
        estimates.append(tracker.update(time, scan, None, leg.delay_s))
    return estimates


def smoothed(method, drive):
    legs = Odometry(drive.poses).legs(drive.scans)
    return list(method.smooth(drive.scans.times, drive.scans.rssi_dbm, drive=legs))


def errors(estimates, drive):
    return errors_m(estimates, drive.truth[:, 1:3])


def covered(estimates, drive):
    return errors(estimates, drive) <= [estimate.radius_m for estimate in estimates]


def by_radio(method, drive):
    return tracked(method, drive.scans.times, drive.scans.rssi_dbm)


def with_poses(drive, rows, columns, values):
    poses = drive.poses.copy()
    poses[rows, columns] = values
    return replace(drive, poses=poses)


def wrong_headings(estimates, drive):
    """The times of those that are off by over three standard deviations."""
    return [
        time
        for estimate, (time, _, _, true) in zip(estimates, drive.truth, strict=True)
        if estimate.heading is not None
        and abs(wrapped(estimate.heading - true)) > 3 * estimate.heading_sd
    ]


def parked(true, seconds):
    """The same path, with a rest at its end."""
    rest = np.tile(true[-1], (round(seconds / POSE_S), 1))
    rest[:, 0] += POSE_S * np.arange(1, len(rest) + 1)
    return np.vstack([true, rest])


@pytest.fixture
def drive(office):
    return drive_along(office[0], path(spots(40), seconds=120))


def test_odometry_cuts_the_error_and_gives_an_honest_heading(office, drive):
    method = office[2]
    live = fused(method, drive)
    after = smoothed(method, drive)
    assert errors(live, drive).mean() < 0.7 * errors(by_radio(method, drive), drive).mean()
    assert errors(after, drive).mean() < 0.9 * errors(live, drive).mean()
    assert live[0].heading is None
    for estimates, rows in (live, slice(20, None)), (after, slice(None)):
        assert covered(estimates, drive).mean() > 0.85
        pairs = zip(estimates[rows], drive.truth[rows, 3], strict=True)
        off, sd = np.array([(wrapped(e.heading - true), e.heading_sd) for e, true in pairs]).T
        assert np.median(np.abs(off)) < math.radians(8)
        assert np.mean(np.abs(off) < 2 * sd) > 0.85
    assert fused(method, drive) == live


def test_the_veer_and_the_scale_are_learnt(office):
    log_scales = []
    for sign in 1, -1:
        wheels = Wheels()
        wheels.scale = math.exp(sign * 0.1)
        wheels.veer_rad_per_m = sign * 0.025
        tracker = office[2].tracker()
        fused(office[2], drive_along(office[0], path(spots(40), 150), wheels=wheels), tracker)
        mean = tracker.poses.fused(150).state.mean
        assert mean[VEER] == pytest.approx(-sign * 0.025, abs=0.01)
        log_scales.append(mean[LOG_SCALE])
    # Both come out a little small, as a map draws fixes towards the middle of a room.
    assert log_scales[1] - log_scales[0] == pytest.approx(0.2, abs=0.05)


def test_a_late_scan_is_applied_where_it_was_heard(office):
    drive = drive_along(office[0], path(spots(40), 150, speed_m_per_s=1), every=21, late=15)
    as_it_came = replace(drive, scans=replace(drive.scans, delays_s=None))
    for follow in fused, smoothed:
        timed, untimed = (errors(follow(office[2], each), drive) for each in (drive, as_it_came))
        assert timed.mean() < 0.7 * untimed.mean()


def test_it_notices_being_carried_off(office):
    first = path([(1, 1), (9, 1), (9, 3), (1, 1.5)], seconds=36)
    second = path([(9, 7), (1, 7), (1, 3), (9, 5)], seconds=40)
    second[:, 0] += 36
    drive = drive_along(office[0], np.vstack([first, second]), lifted_at=len(first))
    assert covered(fused(office[2], drive), drive)[39:].mean() > 0.85
    assert errors(fused(office[2], drive), drive)[-15:].mean() < 1
    assert (errors(smoothed(office[2], drive), drive) > 1.5).sum() <= 1


def test_a_reset_of_the_odometry_costs_nothing(office, drive):
    x, y, heading = drive.poses[600, 1:]
    shifts = drive.poses[600:, 1:3] - (x, y)
    turned = shifts @ [[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]]
    anew = np.column_stack([turned, drive.poses[600:, 3] - heading])
    estimates = fused(office[2], with_poses(drive, slice(600, None), slice(1, None), anew))
    assert errors(estimates, drive).mean() < 1.15 * errors(fused(office[2], drive), drive).mean()
    assert all(estimate.heading is not None for estimate in estimates[55:])


def test_a_reset_is_no_drive_home_however_long_the_restart_takes():
    reckoning = DeadReckoning()
    for pose in (0, 8, 3, 1), (0.1, 8, 3, 1), (6, 0, 0, 0), (7, 1, 0, 0), (8, 0, 0, 0):
        reckoning.add(Pose(*pose))
    assert [reckoning.at(time)[1:3] for time in (6, 7, 8)] == [(0, 0), (1, 0), (0, 0)]


@pytest.mark.parametrize(
    ("off_s", "is_reset", "is_scanning"),
    [
        (5, True, False),
        (20, True, True),
        (86_400, True, False),
        (70, False, True),  # its driver kept the count
    ],
)
def test_a_robot_that_was_turned_while_off_finds_its_heading_anew(
    office, off_s, is_reset, is_scanning
):
    first = path([(1, 1), (9, 1), (9, 3), (1, 4), (7, 6)], seconds=48)
    before = parked(first, off_s) if is_scanning else first
    second = path([first[-1, 1:3], (1, 6), (1, 1), (9, 2)], seconds=36)
    second[:, 0] += 48 + off_s
    drive = drive_along(office[0], np.vstack([before, second]), lifted_at=len(before))
    after = Wheels().roll_along(second) if is_reset else drive.poses[len(before) :]
    drive = replace(drive, poses=np.vstack([drive.poses[: len(first)], after]))
    for estimates in fused(office[2], drive), smoothed(office[2], drive):
        assert len(wrong_headings(estimates, drive)) <= 1  # at a corner
        assert estimates[47].heading is not None
        assert estimates[-1].heading is not None


@pytest.mark.parametrize(
    ("last", "after", "starts_again"),
    [
        ((8, 3, 1), (1, 0, 0, 0), False),  # a quick reset
        ((8, 3, 1), (20, 2, 0, 0), True),  # it drove off before the first pose came through
        ((0.1, 0, 0), (20, 0, 0, 0), True),  # it was switched off where it had booted
        ((8, 3, 1), (20, 4, 6, 2), False),  # an outage of the network
        ((8, 3, 1), (-100, 8, 3, 1), True),  # nothing says how long it was silent
    ],
)
def test_which_silences_lose_track(last, after, starts_again):
    reckoning = DeadReckoning()
    for pose in (0, *last), (0.1, *last), after:
        reckoning.add(Pose(*pose))
    assert reckoning.starts == 1 + starts_again


def test_a_turn_that_a_quick_reset_hides_widens_the_heading(office):
    true = path([(1, 1), (9, 1), (9, 3), (1, 4), (5, 4), (9, 7)], seconds=53)
    drive = drive_along(office[0], true)
    poses = np.vstack([drive.poses[:432], Wheels().roll_along(true[448:])])
    estimates = fused(office[2], replace(drive, poses=poses))
    assert estimates[45].heading is not None
    assert max(wrong_headings(estimates, drive), default=0) < 45


def test_a_phone_that_gives_no_steps_at_rest_keeps_its_heading(office):
    true = path([(1, 1), (9, 1), (9, 3), (1, 4), (9, 7)], seconds=50)
    true[:, 0] += 40 * (true[:, 0] >= 44)
    true = np.vstack([parked(true[:440], 40), true[440:]])
    drive = drive_along(office[0], true)
    steps = np.vstack([drive.poses[:440:10], drive.poses[850::10]])
    estimates = fused(office[2], replace(drive, poses=steps))
    assert all(estimate.heading_sd < 0.3 for estimate in estimates[85:])


@pytest.mark.parametrize("drift_deg_per_s", [0, 0.2, -1])
def test_the_heading_of_a_parked_robot_allows_for_a_drifting_gyro(office, drift_deg_per_s):
    drive = drive_along(office[0], parked(path(spots(40), seconds=40), 180))
    drive.poses[400:, 3] += math.radians(drift_deg_per_s) * POSE_S * np.arange(1800)
    drive.poses[400:, 1:] += np.random.default_rng(0).normal(0, 0.005, (1800, 3))
    for estimates in fused(office[2], drive), smoothed(office[2], drive):
        assert max(wrong_headings(estimates, drive), default=0) < 40
        if not drift_deg_per_s:
            assert estimates[-1].heading_sd < 1.1 * estimates[41].heading_sd


@pytest.mark.parametrize("edge", [9, 10, 10.5])
def test_wheels_that_spin_at_the_edge_do_not_take_the_fix_away(office, edge):
    corners = [(1, 1), (9, 1), (9, 3), (1, 4), (edge, 4)]
    stuck = round(np.linalg.norm(np.diff(corners, axis=0), axis=1).sum() / 0.5 / POSE_S)
    true = path([*corners, (99, 4)], seconds=150)
    spinning = np.array(Wheels(seed=1).roll_along(true))
    true[stuck:, 1:] = true[stuck, 1:]
    drive = replace(drive_along(office[0], true), poses=spinning)
    estimates = fused(office[2], drive)
    radio = by_radio(office[2], drive)
    given_up = next(row for row in range(50, 150) if estimates[row] == radio[row])
    assert given_up < 105
    assert errors(estimates, drive)[given_up:].max() < 3


def test_with_no_survey_driving_costs_little_and_does_not_shrink_the_circle():
    inside = []
    gains_m = []
    for seed in range(4):
        radio, survey, _ = room(exponent=None, seed=seed)
        drive = drive_along(radio, path(spots(40), seconds=80))
        method = RadioMap(replace(survey, stays=[], area=Area(tuple(survey.places))))
        estimates = fused(method, drive)
        inside += [*covered(estimates, drive)]
        gains_m += [*errors(by_radio(method, drive), drive) - errors(estimates, drive)]
    assert np.mean(inside) > 0.85
    assert np.mean(gains_m) > -0.1


def test_when_the_odometry_stops_the_scans_alone_go_on(office, drive):
    kept = (drive.poses[:, 0] < 50) | (drive.poses[:, 0] > 70)
    estimates = fused(office[2], replace(drive, poses=drive.poses[kept]))
    assert estimates[53:70] == by_radio(office[2], drive)[53:70]
    assert all(estimate.heading is not None for estimate in estimates[72:])
    assert covered(estimates, drive).mean() > 0.85


def test_odometry_that_freezes_does_not_hold_the_fix(office, drive):
    frozen = with_poses(drive, slice(400, None), slice(1, None), drive.poses[400, 1:])
    estimates = fused(office[2], frozen)
    assert estimates[60:] == by_radio(office[2], drive)[60:]


def test_it_coasts_with_no_signal_but_not_for_ever(office):
    drive = drive_along(office[0], path(spots(40), seconds=140))
    drive.scans.rssi_dbm[60:] = np.nan
    estimates = fused(office[2], drive)
    coasted = estimates[:119]
    assert (errors_m(coasted, drive.truth[:119, 1:3]) < [e.radius_m for e in coasted])[
        60:
    ].mean() > 0.9
    assert coasted[-1].radius_m > 1.5 * coasted[60].radius_m
    assert estimates[121:] == [None] * 19


def test_it_coasts_beyond_the_survey(office):
    corners = [*spots(10), (5, 4), (24, 4)]
    length_m = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    drive = drive_along(office[0], path(corners, seconds=2 * length_m))
    last = fused(office[2], drive)[-1]
    assert last.status == "ok"
    assert math.dist((last.x, last.y), (24, 4)) < min(last.radius_m, 4)


def test_at_rest_the_fix_stays_and_its_circle_does_not_shrink(office):
    true = path(spots(40), seconds=200)
    true[400:, 1:] = true[400, 1:]
    drive = drive_along(office[0], true, every=5)
    drive.poses[400:, 1:] += np.random.default_rng(0).normal(0, 0.005, (1600, 3))
    resting = fused(office[2], drive)[82:]
    assert errors_m(resting, [(resting[0].x, resting[0].y)] * len(resting)).max() < 0.05
    assert min(estimate.radius_m for estimate in resting) > 0.9 * resting[0].radius_m


@pytest.mark.parametrize("has_two_kinds", [False, True])
def test_the_heading_outlives_a_new_survey(office, drive, has_two_kinds):
    def fit(survey):
        if has_two_kinds:
            survey = replace(survey, receivers=(None,) * len(survey.aps))
            return TwoKinds(survey, lambda part: RadioMap(part) if part.aps else None)
        return RadioMap(survey)

    earlier = fit(office[1]).tracker()
    fused(None, replace(drive, scans=drive.scans[:60]), earlier)
    method = fit(office[1].with_stays(office[1].stays[:-1]))
    tracker = method.tracker()
    tracker.carry_on(earlier)
    estimates = fused(method, Drive(None, drive.scans[60:], drive.poses[591:]), tracker)
    assert (
        abs(wrapped(estimates[0].heading - drive.truth[60, 3])) < 2 * estimates[0].heading_sd < 0.5
    )


def test_poses_that_are_blank_repeated_or_overtaken_are_left_out():
    reckoning = DeadReckoning()
    poses = [(0, 5, 5, 0), (1, 6, 5, 0), (1, 7, 5, 0), (0.5, 5, 6, 0), (2, math.nan, 5, 0)]
    for pose in [*poses, (3, 7, 5, 0)]:
        reckoning.add(Pose(*pose))
    assert [reckoning.at(time).position for time in (0, 0.5, 2, 3.5)] == [0, 0.5, 1.5, 2.25]
    assert reckoning.at(7) is None
