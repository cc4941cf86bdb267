"""Where the page is."""

import os
import sys

import segno

from qaknn.cli.output import note
from qaknn.cli.views.terminal import notes
from qaknn.core.shell import quoted
from qaknn.store.tokens import TOKEN_VARIABLE
from qaknn.web.server import Server


def show_links(server: Server) -> None:
    if server.site and _may_reach_the_journal():
        for address in server.addresses():
            print(f"{address}/", flush=True)
        command = f"qaknn token {quoted(server.site.path)}"
        note(f"To open the page, add ?token=TOKEN to that. `{command}` prints the token.")
    else:
        _show_with_token(server)
    if server.site and server.keyring and not server.keyring.is_lasting:
        note(
            "The site cannot store a token, so this one ends with the server. "
            f"For one that lasts, set {TOKEN_VARIABLE}."
        )


def _may_reach_the_journal() -> bool:
    """Other accounts can read it, so a pipe counts too. A terminal only inherits the variable."""
    return "JOURNAL_STREAM" in os.environ and not sys.stdout.isatty()


def _show_with_token(server: Server) -> None:
    first, *others = server.links()
    print(first, flush=True)
    if not server.is_shared:
        note("Open that in a browser. For a phone, add --share. Ctrl-C stops.")
        return
    # Dark on light, whatever the terminal's colours are, or a camera may not read it.
    rows = [list(row) for row in segno.make_qr(first).matrix_iter(border=2)]
    for upper, lower in zip(rows[::2], [*rows[1::2], rows[0]], strict=True):
        blocks = "".join(" ▄▀█"[2 * high + low] for high, low in zip(upper, lower, strict=True))
        notes().print(blocks, style="black on bright_white")
    for link in others:
        note(f"Or: {link}")
    note("Anyone with the link can see positions and change the site. Ctrl-C stops.")
