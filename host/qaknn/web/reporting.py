"""The page's report: made once for each state of the site, with progress and a way to stop."""

import threading
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from qaknn.core.errors import QaknnError
from qaknn.live.site_hub import SiteHub
from qaknn.web.routing import action


class _Stopped(BaseException):
    """No method can take it for a failure of its own."""


class Reporter:
    def __init__(self, hub: SiteHub) -> None:
        self.doing: str | None = None
        self._hub = hub
        self._turn = threading.Lock()
        self._stops = 0
        self._last: tuple[object, str] | None = None

    def routes(self) -> list[Route]:
        return [
            Route("/report", lambda request: HTMLResponse(self._report(request))),
            action("/page/stop-report", self._stop),
        ]

    def _stop(self) -> None:
        """End the report that is being made, and those that wait for their turn."""
        self._stops += 1

    def _report(self, request: Request) -> str:
        stops = self._stops

        def on_progress(doing: str) -> None:
            if self._stops != stops or request.state.is_closing():
                raise _Stopped
            self.doing = doing

        with self._turn:
            self._hub.refresh()  # site.toml may have been given another method just now
            method = locator.name if (locator := self._hub.locator) else self._hub.method
            key = (self._hub.site.stamp(), method, self._hub.k)  # the APs never change
            try:
                if not self._last or self._last[0] != key:
                    on_progress("Reading the survey")
                    self._last = (key, self._html(method, on_progress))
            except _Stopped:
                if request.state.is_closing():
                    raise HTTPException(503, "The server is stopping. Try again later.") from None
                raise QaknnError("The report was stopped.") from None
            finally:
                self.doing = None
            return self._last[1]

    def _html(self, method: str, on_progress: Callable[[str], None]) -> str:
        from qaknn.evaluation.assessment import evaluate
        from qaknn.evaluation.report.page import Report

        hub = self._hub
        evaluation = evaluate(
            hub.site, k=hub.k, use_aps=hub.use_aps, on_progress=on_progress, served=method
        )
        return Report(evaluation, hub.site.plans_path).html(
            hub.site.path.resolve().name, on_progress
        )
