"""The whole system with no hardware."""

from typing import Annotated

from typer import Option

from qaknn.cli import options as o


def demo(
    as_json: o.Json = False,
    seed: o.Seed = 0,
    seconds: Annotated[float, Option(min=1, help="How long the walk takes.")] = 14,
) -> None:
    """Survey a simulated room and follow a WSTA through it. Needs no hardware.

    Example: qaknn demo
    """
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from qaknn.cli.views.demo import run_demo
    from qaknn.simulation.room import SimulatedRoom

    with TemporaryDirectory() as scratch:
        run_demo(SimulatedRoom(Path(scratch, "room"), seed), seconds, as_json)
