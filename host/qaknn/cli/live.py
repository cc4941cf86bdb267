"""Live positions."""

from typing import Annotated

from typer import Option

from qaknn.cli import options as o


def live(
    site: o.SitePath,
    wsta: o.WstaChoices = None,
    as_json: o.Json = False,
    method: o.MethodName = None,
    k: o.K = None,
    use_aps: o.UseAps = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many scans.")] = None,
) -> None:
    """Show where each WSTA is now. Ctrl-C stops.

    Example: qaknn live lab --wsta usb
    """
    from qaknn.cli.views.live import follow
    from qaknn.site.store import Site
    from qaknn.sources.connecting import connect_all

    locator = o.locator(site, method, k, use_aps)
    follow(locator, connect_all(Site(site), wsta), [], as_json, count)
