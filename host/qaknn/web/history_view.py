"""A WSTA's history as the page draws it. A week has too many spans to send to a phone."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.fix import Belief
from qaknn.core.history import Span
from qaknn.core.names import Floor, floor_named
from qaknn.store.history import History
from qaknn.web.site_view import heat_map

_LEAST_CELL_M = 0.5  # a smaller move begins no new span
_MOST_CELLS_ACROSS = 40


class _Query(BaseModel, allow_inf_nan=False):
    wsta: str
    start: float
    end: float
    floor: str = ""


def history_view_routes(history: History) -> list[Route]:
    def timeline(request: Request) -> Response:
        query = _Query.model_validate(dict(request.query_params))
        return JSONResponse(_stretches(history.trail(query.start, query.end, query.wsta)))

    def time_spent(request: Request) -> Response:
        query = _Query.model_validate(dict(request.query_params))
        spans = history.trail(query.start, query.end, query.wsta)
        return JSONResponse(_time_spent(spans, floor_named(query.floor)))

    return [Route("/page/timeline", timeline), Route("/page/time-spent", time_spent)]


def _stretches(spans: list[Span]) -> list[dict[str, Any]]:
    """Like visits, but they also cover the times with a position and no zone."""
    stretches = []
    last: dict[str, Any] = {"zone": None, "end": -math.inf}
    for span in spans:
        if span.start == span.end or (span.zone is None and span.x is None):
            continue
        if (last["zone"], last["end"]) != (span.zone, span.start):
            last = {"zone": span.zone, "start": span.start}
            stretches.append(last)
        last["end"] = span.end
    return stretches


def _time_spent(spans: list[Span], floor: Floor) -> dict[str, Any] | None:
    """A heat map in which each place weighs as much as the time that was spent there."""
    placed = [
        span
        for span in spans
        if span.x is not None
        and span.end > span.start
        and (floor is None or span.floor in (floor, None))
    ]
    if not placed:
        return None
    xy = np.array([(span.x, span.y) for span in placed])
    seconds = np.array([span.end - span.start for span in placed])
    cell_m = max(_LEAST_CELL_M, np.ptp(xy, axis=0).max() / _MOST_CELLS_ACROSS)
    on_one_floor = np.zeros(len(placed), dtype=int)
    return heat_map(Belief(xy, on_one_floor, (floor,), cell_m, seconds / seconds.sum()), floor)
