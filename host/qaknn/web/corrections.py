"""The page's way to the editor. The rules of every change are kept there."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import RootModel, ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import SiteError
from qaknn.core.fix import Finding
from qaknn.core.limits import MAX_PICTURE_BYTES
from qaknn.core.names import Floor, floor_named
from qaknn.store.edits import Editor
from qaknn.web.plans import store_picture
from qaknn.web.routing import post, read_body, wrong_request

_Scalar = bool | int | float | str | None


class Arguments(RootModel[dict[str, _Scalar | list[str] | list[list[float]] | dict[str, _Scalar]]]):
    """Of one of the editor's methods, by name. They hold nothing that TOML cannot."""


class Corrections:
    """`make` is given each change to run, and returns its result."""

    def __init__(
        self,
        editor: Editor,
        make: Callable[[Callable[[], Any]], Any],
        findings: Callable[[], list[Finding]],
    ) -> None:
        self._editor = editor
        self._findings = findings
        self._make = make

    def routes(self) -> list[Route]:
        editor = self._editor
        actions: list[Callable[..., Any]] = [
            editor.undo,
            editor.add_rp,
            editor.change_rp,
            editor.remove_rp,
            editor.place_ap,
            editor.retire_aps,
            editor.restore_ap,
            editor.rename,
            editor.add_zone,
            editor.reshape_zone,
            editor.rename_zone,
            editor.remove_zone,
            editor.add_floor,
            editor.rename_floor,
            editor.remove_floor,
            editor.resize_room,
            editor.move_plan,
            self.remove_plan,
            editor.drop_captures,
            editor.drop_walk,
            editor.drop_zone_captures,
            self.set_scans_per_capture,
            editor.settle_strays,
            editor.redo_all,
            editor.redo_round,
            editor.redo_zone,
            editor.redo_ap,
            self.accept,
        ]
        return [
            *map(self._route, actions),
            Route("/page/plan", self._upload_plan, methods=["POST"]),
        ]

    def remove_plan(self, name: str) -> None:
        self._editor.change("removing the floor plan", {"plans": {name: None}})

    def set_scans_per_capture(self, scans: int) -> None:
        changes = {"locating": {"scans_per_capture": scans}}
        self._editor.change(f"choosing {scans} scans at each RP", changes)

    def accept(self, kind: str, aps: tuple[str, ...]) -> None:
        """The page only names a finding. Its figures are the server's own."""
        for finding in self._findings():
            if (finding.kind, finding.aps) == (kind, aps):
                self._editor.accept(finding)
                return
        raise SiteError("That finding is not open any more, so nothing was changed.")

    def _route(self, action: Callable[..., Any]) -> Route:
        def handle(arguments: Arguments) -> Any:
            try:
                return self._make(partial(validate_call(action), **arguments.root))
            except ValidationError as error:
                raise wrong_request(error) from None

        return post(f"/page/edit/{action.__name__}", Arguments, handle)

    async def _upload_plan(self, request: Request) -> Response:
        content = await read_body(request, MAX_PICTURE_BYTES)
        floor = floor_named(request.query_params.get("floor"))
        await run_in_threadpool(self._make, partial(self._add_plan, content, floor))
        return JSONResponse(None)

    def _add_plan(self, content: bytes, floor: Floor) -> None:
        """In place of the floor's present one, and as wide as the site until it is scaled."""
        site = self._editor.site
        name = store_picture(site, content, floor)
        layout = site.layout
        left, bottom, right, _ = layout.bounds()
        old = {other: None for other, plan in layout.plans.items() if plan.floor == floor}
        new = {"x": left, "y": bottom, "width_m": right - left, "floor": floor}
        self._editor.change("adding the floor plan", {"plans": {**old, name: new}})
