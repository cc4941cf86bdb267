"""Where the page is."""

import segno

from qaknn.cli.output import note
from qaknn.cli.views.terminal import notes
from qaknn.web.server import Server


def show_links(server: Server) -> None:
    first, *others = server.links()
    print(first, flush=True)
    if not server.token:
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
