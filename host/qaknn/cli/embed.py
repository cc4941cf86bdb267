"""Putting a table on the WSTA."""

from typing import Annotated

from typer import Option

from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, working
from qaknn.core.names import counted

_METHOD_HELP = "Use radio-map or best-quartile. Default: the nearer to the site's."
_PRINT_HELP = "Print each fix on the board's serial port, or stop that. Default: unchanged."


def embed(
    site: o.SitePath,
    wsta: o.WstaChoice = None,
    method: Annotated[str | None, Option("--method", metavar="NAME", help=_METHOD_HELP)] = None,
    use_aps: o.UseAps = None,
    printing: Annotated[bool | None, Option("--print/--no-print", help=_PRINT_HELP)] = None,
    remove: Annotated[bool, Option("--remove", help="Take the survey off the board.")] = False,
) -> None:
    """Put the survey on the WSTA, which then locates itself.

    Example: qaknn embed lab --print
    """
    from rich.progress import Progress

    from qaknn.boards.embedding import make_table, remove_table, send_table
    from qaknn.cli.views.terminal import notes
    from qaknn.live.client import connect_board
    from qaknn.store.site import Site

    given.excludes("--remove", "--method --use-aps --print")
    opened = Site(site)
    if remove:
        print("The table is removed." if remove_table(opened, wsta) else "The WSTA had no table.")
        return
    with working("Making the table"):
        table = make_table(opened, method, o.names(use_aps))
    for sentence in table.notes:
        note(sentence)
    console = notes()
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with connect_board(opened, wsta, "hold a table") as board, bar:
        task = bar.add_task("Sending", total=len(table.content))
        prints = send_table(board, table, printing, lambda sent: bar.update(task, completed=sent))
        address = board.link.address
    print(
        f"{board.name} now locates by itself with {table.method}: {counted(table.spots, 'spot')}, "
        f"{counted(len(table.aps), 'AP')}, {len(table.content) / 1000:.1f} kB."
    )
    if address.startswith("http"):
        note(f'Ask it: curl -H "Authorization: Bearer TOKEN" {address.rstrip("/")}/position')
        note(f"The token is in {site / 'secrets.toml'}.")
    if prints:
        note("It prints each fix on its serial port, at 115200 baud. --no-print stops that.")
    else:
        note("To have each fix printed on its serial port, add --print.")
