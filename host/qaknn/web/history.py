"""The HTTP API of the history. docs/integrations.md is its contract.

These run in threads and read the file by themselves, so the hub never waits for them.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from qaknn.core.errors import QaknnError
from qaknn.core.names import listing
from qaknn.live.questions import History
from qaknn.live.site_hub import SiteHub
from qaknn.web.routing import action

_ROWS_AT_ONCE = 5000  # no other thread runs while these are turned into JSON


def history_routes(hub: SiteHub) -> list[Route]:
    site = hub.site

    def asked(request: Request, *takes: str) -> tuple[History, str | None]:
        query = request.query_params
        known = ["wsta", "tz", *takes]
        if unknown := [name for name in query if name not in known]:
            raise QaknnError(f"This takes {listing(known)}, and not {listing(unknown)}.")
        if repeated := [name for name in query if len(query.getlist(name)) > 1]:
            raise QaknnError(f"Give {listing(repeated)} only once.")
        return History(site, query.get("tz")), query.get("wsta")

    def summary(request: Request) -> Response:
        history, wsta = asked(request)
        start, end = history.period(wsta) or (None, None)
        days = site.layout.history.days
        return JSONResponse(
            {"wstas": history.wstas(wsta), "start": start, "end": end, "days": days}
        )

    def at(request: Request) -> Response:
        history, wsta = asked(request, "time")
        history.present_fixes = lambda: [each.fix.as_dict() for each in hub.sightings()]
        fixes = history.at(request.query_params.get("time", "now"), wsta)
        return JSONResponse([fix.as_dict() for fix in fixes])

    def last(request: Request) -> Response:
        history, wsta = asked(request)
        return JSONResponse([span.as_dict() for span in history.last_seen(wsta)])

    def over_a_period(question: Callable[..., Sequence[Any]]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            history, wsta = asked(request, "from", "to")
            query = request.query_params
            period = history.clock().period(query.get("from"), query.get("to"))
            # One WSTA at a time, since a month of them all may not fit in memory.
            parts = (question(history, *period, name) for name in history.wstas(wsta))
            return StreamingResponse(_array(next(parts, []), parts), media_type="application/json")

        return endpoint

    def forget(
        wsta: str | None = None,
        start: Annotated[float | str | None, Field(alias="from")] = None,
        end: Annotated[float | str | None, Field(alias="to")] = None,
        tz: str | None = None,
    ) -> dict[str, int]:
        return {"forgotten": History(site, tz).forget(start, end, wsta)}

    return [
        Route("/api/history", summary),
        Route("/api/history/at", at),
        Route("/api/history/last", last),
        Route("/api/history/trail", over_a_period(History.trail)),
        Route("/api/history/visits", over_a_period(History.visits)),
        Route("/api/history/zones", over_a_period(History.zones)),
        action("/api/history/forget", forget),
    ]


def _array(first: Sequence[Any], rest: Iterator[Sequence[Any]]) -> Iterator[bytes]:
    """The first part is read before the answer begins, so that a failure can still be told."""
    before = b"["
    for rows in chain([first], rest):
        for index in range(0, len(rows), _ROWS_AT_ONCE):
            some = [row.as_dict() for row in rows[index : index + _ROWS_AT_ONCE]]
            yield before + to_json(some)[1:-1]
            before = b","
    yield b"[]" if before == b"[" else b"]"
