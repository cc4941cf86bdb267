"""Uploading a table to the WSTA, over any link. firmware/wsta/upload.py is the other end."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress

from qaknn.boards.embedding.build import make_table
from qaknn.boards.embedding.table import EmbeddedTable
from qaknn.core.errors import LinkError
from qaknn.live.client import connect_board
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.link import ask_once
from qaknn.store.site import Site

# A request with this much fits the ESP8266's serial buffer, and one of its TCP segments.
_PIECE_BYTES = 150
_RETRIES = 2  # of a piece


def embed(
    site: Site,
    wsta: str | None = None,
    *,
    method: str | None = None,
    use_aps: Sequence[str] | None = None,
    printing: bool | None = None,
) -> EmbeddedTable:
    """Make the site's table and put it on the WSTA, which `connect` finds by `wsta`."""
    table = make_table(site, method, use_aps)
    with connect_board(site, wsta, "hold a table") as board:
        send_table(board, table, printing)
    return table


def send_table(
    board: Board,
    table: EmbeddedTable,
    printing: bool | None = None,
    on_progress: Callable[[int], object] = lambda sent_bytes: None,
) -> bool:
    """Says whether the board now prints its fixes, which a `printing` of None leaves as it was."""
    try:
        for at in range(0, len(table.content), _PIECE_BYTES):
            on_progress(_send_piece(board, at, table.content[at : at + _PIECE_BYTES]))
    except LinkError as error:
        raise LinkError(f"{error} Any table that {board.name} had is still in use.") from None
    target = f"/table/finish?sha256={hashlib.sha256(table.content).hexdigest()}"
    if printing is not None:
        target += f"&printing={printing:d}"
    ask_once(board.link, "POST", target, {})
    health = board.health()
    if health.get("table") != table.id:
        raise LinkError(
            f"{board.name} has the table, but could not load it. Press its RST button. "
            "If `qaknn doctor SITE` then finds its firmware old, flash it again."
        )
    return bool(health.get("printing"))


def remove_table(site: Site, wsta: str | None = None) -> bool:
    """Says whether the WSTA had one."""
    with connect_board(site, wsta, "hold a table") as board:
        had_one = board.health().get("table") is not None
        ask_once(board.link, "POST", "/table/remove", {})
    return had_one


def _send_piece(board: Board, at: int, piece: bytes) -> int:
    target = f"/table/piece?at={at}&data={base64.urlsafe_b64encode(piece).decode()}"
    for _ in range(_RETRIES):
        with suppress(LinkError):
            return int(ask_once(board.link, "POST", target, {"size": int})["size"])
    return int(ask_once(board.link, "POST", target, {"size": int})["size"])
