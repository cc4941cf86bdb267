"""What a room would give."""

from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from qaknn.cli import options as o
from qaknn.cli.output import note, print_json


def simulate(
    room: Annotated[str, Option(metavar="WxD", help="The room's size in metres.")] = "3.5x3.56",
    aps: Annotated[str, Option(metavar="N,N", help="Numbers of APs to try.")] = "3,4,6,8",
    grid: Annotated[str, Option(metavar="NxM,NxM", help="Grids of RPs to try.")] = "3x3,4x4,6x6",
    layout: Annotated[
        Path | None, Option(metavar="SITE", help="This site's room, APs and RPs instead.")
    ] = None,
    model: Annotated[
        Literal["realistic", "paper"], Option(help="The paper's has no noise fixed in space.")
    ] = "realistic",
    exponent: Annotated[float | None, Option(min=0, max=10, help="Of path loss.")] = None,
    sigma: Annotated[float | None, Option(min=0, max=30, help="Shadowing in dB.")] = None,
    fit: Annotated[
        Path | None, Option(metavar="SITE", help="Take exponents and sigmas from this survey.")
    ] = None,
    test_points: Annotated[int, Option(min=1, max=10_000, help="In each repeat.")] = 32,
    repeats: Annotated[int, Option(min=1, max=10_000, help="Rooms to draw.")] = 10,
    methods: o.Methods = None,
    k: o.K = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Estimate the error that so many APs and RPs would give, before buying anything.

    Example: qaknn simulate --room 8x5 --aps 4,6,8 --grid 4x3,6x4
    """
    from qaknn.cli.views.terminal import notes, print_table
    from qaknn.core import rooms
    from qaknn.evaluation.forecast import Simulation, fitted_model, given_model
    from qaknn.store.site import Site

    if fit and (exponent, sigma) != (None, None):
        raise BadParameter("give --fit, or else --exponent and --sigma")
    if not all(number.strip().isdecimal() for number in aps.split(",")):
        raise BadParameter("give whole numbers, such as 4,6,8", param_hint="--aps")
    realistic = model == "realistic"
    if fit:
        radio = fitted_model(Site(fit).survey(), realistic)
    else:
        radio = given_model(realistic, exponent, sigma)
    if layout:
        layouts = [Site(layout).layout]
    else:
        layouts = [
            rooms.planned(rooms.room(o.pair(room, "--room"), o.grid_size(each), int(number)))
            for number in aps.split(",")
            for each in grid.split(",")
        ]
    chosen = o.names(methods) or list(
        dict.fromkeys([layouts[0].locating.method, "quartile-centroid"])
    )
    note(f"SIMULATED with the {model} model: the mean error over {repeats} rooms, and its spread.")
    results = []
    with notes().status("Simulating"):
        for each in layouts:
            found = Simulation(each, radio, test_points, repeats, seed).run(chosen, k)
            results.append((len(each.aps), len(each.rps), found))
    if as_json:
        for ap_count, rp_count, found in results:
            print_json({"simulated": True, "aps": ap_count, "rps": rp_count, "methods": found})
        return
    rows = []
    for ap_count, rp_count, found in results:
        cells = [f"{error['mean_m']:.2f} ± {error['spread_m']:.2f} m" for error in found.values()]
        rows.append([str(ap_count), str(rp_count), *cells])
    print_table(["APs", "RPs", *results[0][2]], rows, labels=0)
