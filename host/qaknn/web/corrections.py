"""The page's way to the editor, which has the rules of every change, and a plan's upload."""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from qaknn.core.errors import SiteError
from qaknn.core.layout_changes import find, zone_spelling
from qaknn.core.limits import MAX_PICTURE_BYTES
from qaknn.core.names import Floor, floor_named
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from qaknn.store.plans import adding_plan, read_picture
from qaknn.web.routing import Runner, action, read_body


class Corrections:
    def __init__(self, editor: Editor, make_change: Runner) -> None:
        self._editor = editor
        self._make_change = make_change

    def routes(self) -> list[Route]:
        editor = self._editor
        actions: list[Callable[..., Any]] = [
            editor.undo,
            editor.redo,
            editor.add_rp,
            editor.change_rp,
            editor.remove_rp,
            editor.place_ap,
            self.set_receiver_zone,
            editor.remove_wsta,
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
            *(action(f"/page/edit/{each.__name__}", each, self._make_change) for each in actions),
            Route("/page/plan", self._upload_plan, methods=["POST"]),
        ]

    def remove_plan(self, name: str) -> None:
        self._editor.change("removing the floor plan", {"plans": {name: None}})

    def set_receiver_zone(self, name: str, zone: str | None) -> None:
        layout = self._editor.site.layout
        name = find("receiver", name, layout.receivers)
        fields = {"zone": zone_spelling(layout, zone) if zone else None}
        self._editor.change(f"setting the room of {name}", {"aps": {name: fields}})

    def set_scans_per_capture(self, scans: int) -> None:
        changes = {"locating": {"scans_per_capture": scans}}
        self._editor.change(f"choosing {scans} scans at each RP", changes)

    def accept(self, kind: str, aps: tuple[str, ...]) -> None:
        """The page only names a finding. Its figures are the server's own."""
        site = self._editor.site  # and not the hub, which lags until it has fitted the last change
        for finding in Observations(site).findings(site.snapshot()):
            if (finding.kind, finding.aps) == (kind, aps):
                steps_before = self._editor.steps_made
                self._editor.accept(finding)
                if kind == "stale" and self._editor.steps_made == steps_before:
                    raise SiteError("No RP is left to mark. Capture or walk there under Survey.")
                return
        raise SiteError("That finding is not open any more, so nothing was changed.")

    async def _upload_plan(self, request: Request) -> Response:
        content = await read_body(request, MAX_PICTURE_BYTES)
        floor = floor_named(request.query_params.get("floor"))
        await run_in_threadpool(self._make_change, partial(self._add_plan, content, floor))
        return JSONResponse(None)

    def _add_plan(self, content: bytes, floor: Floor) -> None:
        changes = adding_plan(self._editor.site, read_picture(content), floor)
        self._editor.change("adding the floor plan", changes)
