"""The peer for odometry: an extended Kalman filter of x, y and heading round any locator."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from qaknn.core.motion import wrapped
from qaknn.core.scan import Array
from tools.accuracy.recordings import Recording

# Standard deviations: of a fix, and of the position and the heading after one metre
_NOISES = tuple(product((1.0, 3.0, 9.0), (0.1, 0.4), (0.02, 0.06, 0.2)))
_START_SD = 0.1  # of the heading, which it is told


def tuned_tracks(drives: list[Recording], fixes_xy: Array, smooth: bool) -> Iterator[Array]:
    """The positions of all the drives, end to end, for each choice of the noises."""
    by_drive = np.split(fixes_xy, np.cumsum([len(drive) for drive in drives])[:-1])
    for noises in _NOISES:
        pairs = zip(drives, by_drive, strict=True)
        yield np.concatenate([_track(drive, xy, noises, smooth) for drive, xy in pairs])


def _track(drive: Recording, fixes_xy: Array, noises: tuple[float, ...], smooth: bool) -> Array:
    """The third of its state is the rotation from the odometry's axes to the site's."""
    fix_m, slip_m, drift = noises
    # A phone has no true heading, as its steps are along the site's axes already.
    rotation = np.nan_to_num(drive.headings[0] - drive.poses[0, 3])
    states = [np.append(fixes_xy[0], rotation)]
    covariance = np.diag([fix_m, fix_m, _START_SD]) ** 2
    backward = []
    for (_, dx, dy, turn), fix in zip(np.diff(drive.poses, axis=0), fixes_xy[1:], strict=True):
        shift = complex(dx, dy) * np.exp(1j * states[-1][2])
        predicted = states[-1] + (shift.real, shift.imag, 0)
        jacobian = np.eye(3)
        jacobian[:2, 2] = -shift.imag, shift.real
        way_m = abs(shift) + abs(wrapped(turn)) / 3 + 1e-3
        # P <- F P F' + Q
        prior = jacobian @ covariance @ jacobian.T + way_m * np.diag([slip_m, slip_m, drift]) ** 2
        backward.append((np.linalg.solve(prior, jacobian @ covariance).T, predicted))
        # K = P H' (H P H' + R)^-1
        gain = np.linalg.solve(prior[:2, :2] + fix_m**2 * np.eye(2), prior[:2]).T
        states.append(predicted + gain @ (fix - predicted[:2]))
        covariance = prior - gain @ prior[:2]
    if smooth:  # Rauch, Tung and Striebel
        for row, (gain, predicted) in reversed(list(enumerate(backward))):
            states[row] = states[row] + gain @ (states[row + 1] - predicted)
    return np.array(states)[:, :2]
