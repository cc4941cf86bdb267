"""Where the page is."""

import sys

import segno

from qaknn.cli.output import may_reach_journal, note
from qaknn.cli.views.terminal import notes
from qaknn.core.names import quoted
from qaknn.store.tokens import TOKEN_VARIABLE, chosen_token
from qaknn.web.server import Server


def show_links(server: Server) -> None:
    is_lasting = server.keyring is None or server.keyring.is_lasting
    if server.keyring and (may_reach_journal(sys.stdout) or may_reach_journal(sys.stderr)):
        for address in server.addresses():
            print(f"{address}/", flush=True)
        where = _where_the_token_is(server, is_lasting)
        note(f"To open the page, add ?token=TOKEN to that. {where}")
        return
    _show_with_token(server)
    if server.site and not is_lasting:
        note(
            "The site cannot store a token, so this one ends with the server. "
            f"For one that lasts, set {TOKEN_VARIABLE}."
        )


def _where_the_token_is(server: Server, is_lasting: bool) -> str:
    if chosen_token():
        return f"The token is the value of {TOKEN_VARIABLE}."
    if server.site and is_lasting:
        return f"`qaknn token {quoted(server.site.path)}` prints the token."
    return f"No token can be stored, or shown in a log. So set {TOKEN_VARIABLE}, and start again."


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
