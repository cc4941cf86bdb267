"""The whole system with no hardware."""

from typing import Annotated

from typer import Option

from qaknn.cli import options as o


def demo(
    as_json: o.Json = False,
    web: Annotated[bool, Option("--web", help="In a browser, until Ctrl-C.")] = False,
    port: o.Port = 8266,
    share: o.Share = False,
    empty: Annotated[bool, Option("--empty", help="With --web: survey it yourself.")] = False,
    seed: o.Seed = 0,
    seconds: Annotated[float, Option(min=1, help="Of the walk, or with --web of the survey.")] = 20,
) -> None:
    """Follow a WSTA through a simulated room, as it is being surveyed. Needs no hardware.

    Example: qaknn demo --web
    """
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from qaknn.cli.views.demo import run_demo, serve_demo
    from qaknn.simulation.room import SimulatedRoom

    with TemporaryDirectory() as scratch:
        room = SimulatedRoom(Path(scratch, "Simulated room"), seed)
        if web:
            serve_demo(room, port, share, None if empty else seconds)
        else:
            run_demo(room, seconds, as_json)
