"""The demo's robot in the terminal: one drive, followed with its odometry and without."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from qaknn.cli.output import describe, note
from qaknn.cli.views.demo import showing
from qaknn.cli.views.room_map import Mark, room_map
from qaknn.core.fix import Fix
from qaknn.core.motion import Pose, wrapped
from qaknn.core.names import quoted
from qaknn.exchange.cells import csv_text
from qaknn.simulation.robot import Drive
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.files import write_whole
from qaknn.store.locator import Locator
from qaknn.tracking.pipeline import follow

_BANNER = "SIMULATED: a robot with made-up wheels, and a made-up radio. No hardware."
_DRIVE_S = 120
_DRIVE_FILE = "drive.csv"


@dataclass(frozen=True)
class _Step:
    """What one scan gave."""

    true: Pose
    fix: Fix
    plain: Fix  # without odometry

    def error_m(self, fix: Fix) -> float:
        return math.hypot((fix.x or 0) - self.true.x, (fix.y or 0) - self.true.y)

    def lines(self) -> list[str]:
        true = self.true
        degrees = round(math.degrees(true.heading))
        return [
            f"{true.time:.1f} s  true x {true.x:.2f}  y {true.y:.2f}  heading {degrees} deg",
            f"with odometry {describe(self.fix)}  off by {self.error_m(self.fix):.2f} m",
            f"without {describe(self.plain)}  off by {self.error_m(self.plain):.2f} m",
        ]

    def marks(self) -> list[Mark]:
        return [
            Mark(self.plain.x or 0, self.plain.y or 0, "W", "magenta", "without odometry"),
            Mark(self.true.x, self.true.y, "X", "bold", "true"),
            Mark(self.fix.x or 0, self.fix.y or 0, "@", "bold green", "with odometry"),
        ]

    def as_dict(self) -> dict[str, Any]:
        return self.fix.as_dict() | {
            "wsta": "robot",
            "true_x": self.true.x,
            "true_y": self.true.y,
            "true_heading": self.true.heading,
            "error_m": round(self.error_m(self.fix), 3),
            "simulated": True,
            "without_odometry": self.plain.as_dict(),
        }


def run_robot(room: SimulatedRoom, seconds: float, as_json: bool, keeps: bool) -> None:
    """The drive is shown in `seconds`. If it `keeps` the drive, that is in the site's folder."""
    note(_BANNER)
    site = room.site
    drive = Drive.through(room, _DRIVE_S)
    with room.surveyor() as capture_rp:
        for name in site.layout.rps:
            capture_rp(name)
    if keeps:
        write_whole(site.path / _DRIVE_FILE, csv_text(drive.rows()))
    note(f"It drives for {_DRIVE_S} s in a surveyed room. qaknn is not told where it starts.")
    locator = Locator(site)
    fixes = follow(locator, drive.scans, odometry=drive.odometry)
    steps = []
    start = time.monotonic()
    with showing(_BANNER, as_json) as show:
        for step in map(_Step, drive.truth, fixes, follow(locator, drive.scans)):
            time.sleep(max(start + seconds * step.true.time / _DRIVE_S - time.monotonic(), 0))
            if step.fix.x is not None and step.plain.x is not None:
                steps.append(step)
                show(room_map(locator.layout, step.marks()), step.lines(), step.as_dict())
    _note_errors(steps)
    if keeps:
        files = f"{quoted(site.path)} {quoted(site.path / _DRIVE_FILE)}"
        note(f"The site and the drive are kept. Next: qaknn track {files}")


def _note_errors(steps: Sequence[_Step]) -> None:
    note(f"On the same {len(steps)} simulated scans:")
    plain_m = fmean(step.error_m(step.plain) for step in steps)
    fused_m = fmean(step.error_m(step.fix) for step in steps)
    note(f"  Without odometry, it is off by {plain_m:.2f} m on average.")
    note(f"  With odometry, it is off by {fused_m:.2f} m on average.")
    heading_errors = [
        math.degrees(abs(wrapped(step.fix.heading - step.true.heading)))
        for step in steps
        if step.fix.heading is not None
    ]
    if heading_errors:
        note(
            f"  {len(heading_errors)} fixes have a heading, and half of those are "
            f"within {median(heading_errors):.1f} degrees of the truth."
        )
    else:
        note("  The heading was not found.")
