"""What the survey gives so far, and what the rest of it would gain and cost."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from qaknn.core.layout import Layout
from qaknn.core.names import counted
from qaknn.live.pending import pending_rps
from qaknn.methods.radio_map.expected_error import expected_error_m, surveyed_error_m
from qaknn.methods.radio_map.method import RadioMap
from qaknn.methods.two_kinds import TwoKinds
from qaknn.store.locator import Locator

_WALKING_M_PER_S = 1.0
_SETTLING_S = 4.0  # to find the mark, hold the WSTA there and press the key
_WORTH_SURVEYING = 0.05  # a smaller share of the error is within the scatter of the estimate


@dataclass(frozen=True)
class ExpectedError:
    error_m: float  # the mean that is expected of a fix at rest
    surveyed_error_m: float  # the same, once every RP has been captured
    pending: int  # RPs
    seconds_left: float | None  # to capture them, moving included
    is_surveyed: bool  # at all

    @property
    def sentence(self) -> str:
        so_far = "So far" if self.is_surveyed else "With no survey"
        now = f"{so_far}, expect a mean error of about {self.error_m:.1f} m."
        if self.is_surveyed and not self.pending:
            return now
        rest = f"Capturing the {counted(self.pending, 'remaining RP')}"
        rest = rest if self.pending else "A survey"
        if self.seconds_left:
            rest += f" takes about {counted(math.ceil(self.seconds_left / 60), 'minute')}, and"
        is_same = f"{self.surveyed_error_m:.1f}" == f"{self.error_m:.1f}"
        if is_same or self.surveyed_error_m > (1 - _WORTH_SURVEYING) * self.error_m:
            return f"{now} {rest} would gain little."
        return f"{now} {rest} should bring that to {self.surveyed_error_m:.1f} m."


def expected_error(
    locator: Locator, scan_s: float | None = None, scans: int = 0
) -> ExpectedError | None:
    """None unless radio-map gives positions. `scans` are those at an RP, if not the site's own."""
    method = locator.method if locator.gives_positions else None
    if isinstance(method, TwoKinds):
        method = method.for_wifi or method.for_tags
    if not isinstance(method, RadioMap):
        return None
    error_m, best_m = _errors_m(method)
    pending = pending_rps(locator.site)
    layout = locator.site.layout
    scans = scans or layout.locating.scans_per_capture
    seconds = None if scan_s is None else len(pending) * scans * scan_s + moving_s(layout, pending)
    is_surveyed = bool(locator.snapshot.survey.stays)
    return ExpectedError(error_m, min(best_m, error_m), len(pending), seconds, is_surveyed)


outlook = expected_error  # as the library names it


def moving_s(layout: Layout, names: list[str]) -> float:
    """The time to go to these RPs in turn."""
    spots = [(rp.x, rp.y) for name in names if (rp := layout.rps.get(name))]
    walked_m = sum(math.dist(*leg) for leg in pairwise(spots))
    return walked_m / _WALKING_M_PER_S + len(spots) * _SETTLING_S


@lru_cache(maxsize=1)
def _errors_m(method: RadioMap) -> tuple[float, float]:
    return expected_error_m(method.model), surveyed_error_m(method.model)
