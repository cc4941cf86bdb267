"""What a room would give."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

from qaknn.boards.addresses import SERVE_PORT
from qaknn.cli import given
from qaknn.cli import options as o
from qaknn.cli.output import note, print_json, working
from qaknn.core.errors import QaknnError
from qaknn.methods import method_class

if TYPE_CHECKING:
    from qaknn.core.layout import Layout

_DEMO_S = 20


def simulate(
    room: Annotated[str, Option(metavar="WxD", help="The room's size in metres.")] = "3.5x3.56",
    aps: Annotated[str, Option(metavar="N,N", help="Numbers of APs to try.")] = "3,4,6,8",
    grid: Annotated[str, Option(metavar="NxM,NxM", help="Grids of RPs to try.")] = "3x3,4x4,6x6",
    layout: Annotated[
        Path | None, Option(metavar="SITE", help="Simulate this site's room, APs and RPs.")
    ] = None,
    house: Annotated[bool, Option("--house", help="Simulate eight rooms on two floors.")] = False,
    wall_loss: Annotated[
        float | None,
        Option(min=0, max=60, help="The loss in dB at a zone's outline. Default: 3.4."),
    ] = None,
    floor_loss: Annotated[
        float | None, Option(min=0, max=60, help="The loss in dB through a floor. Default: 18.3.")
    ] = None,
    model: Annotated[
        Literal["realistic", "paper"], Option(help="The paper's has no noise fixed in space.")
    ] = "realistic",
    exponent: Annotated[
        float | None, Option(min=0, max=10, help="The exponent of path loss.")
    ] = None,
    sigma: Annotated[float | None, Option(min=0, max=30, help="Shadowing in dB.")] = None,
    fit: Annotated[
        Path | None, Option(metavar="SITE", help="Take exponents and sigmas from this survey.")
    ] = None,
    test_points: Annotated[int, Option(min=1, max=10_000, help="Test points in each repeat.")] = 32,
    repeats: Annotated[int, Option(min=1, max=10_000, help="How many rooms to simulate.")] = 10,
    methods: o.Methods = None,
    k: o.K = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Estimate the error that so many APs, RPs and minutes of surveying would give.

    Example: qaknn simulate --room 8x5 --aps 4,6,8 --grid 4x3,6x4
    """
    from qaknn.cli.views.evaluation import print_errors, print_outcomes
    from qaknn.core import templates
    from qaknn.evaluation.forecast import Simulation, fitted_model, given_model
    from qaknn.evaluation.provenance import provenance, survey_data
    from qaknn.evaluation.survey_times import outcomes
    from qaknn.simulation import building
    from qaknn.store.site import Site

    given.excludes("--fit", "--exponent --sigma")
    given.excludes("--layout --house", "--house --room --aps --grid")
    if not all(number.strip().isdecimal() for number in aps.split(",")):
        raise BadParameter("give whole numbers, such as 4,6,8", param_hint="--aps")
    realistic = model == "realistic"
    fitted_on = []
    if fit:
        with working("Reading the survey"):
            survey = Site(fit).survey()
            radio = fitted_model(survey, realistic)
            fitted_on = list(survey_data(survey))
    else:
        radio = given_model(realistic, exponent, sigma)
    if layout:
        layouts = [Site(layout).layout]
    elif house:
        layouts = [templates.planned(building.house())]
    else:
        layouts = [
            templates.planned(
                templates.room(o.pair(room, "--room"), o.grid_size(each), int(number))
            )
            for number in aps.split(",")
            for each in grid.split(",")
        ]
    chosen = o.names(methods) or list(
        dict.fromkeys([layouts[0].locating.method, "quartile-centroid"])
    )
    _refuse_idle_options(layouts[0], chosen)
    note(f"SIMULATED with the {model} model: the mean error over {repeats} rooms, and its spread.")
    simulation = partial(
        Simulation,
        model=radio,
        test_points=test_points,
        repeats=repeats,
        seed=seed,
        wall_db=building.WALL_DB if wall_loss is None else wall_loss,
        floor_db=building.FLOOR_DB if floor_loss is None else floor_loss,
    )
    results = []
    for number, each in enumerate(layouts, 1):
        with working(f"Simulating layout {number} of {len(layouts)}"):
            results.append((each, simulation(each).run(chosen, k) if each.rps else {}))
    last = layouts[-1]
    if last.rps and not as_json:
        print_errors(results)
    with working("Simulating shorter and longer surveys"):
        by_time = list(outcomes(simulation(last)))
    if not as_json:
        print_outcomes(last, by_time)
        return
    asked = {
        "model": model,
        "exponent": exponent,
        "sigma": sigma,
        "wall_loss": wall_loss,
        "floor_loss": floor_loss,
        "methods": chosen,
        "k": k,
        "test_points": test_points,
        "repeats": repeats,
    }
    for each, found in results:
        line = {"simulated": True, "aps": len(each.aps), "rps": len(each.rps), "methods": found}
        line["provenance"] = provenance(seed, asked, [each.model_dump(mode="json"), *fitted_on])
        print_json(line | {"by_time": list(map(asdict, by_time)) if each is last else None})


def _refuse_idle_options(layout: "Layout", methods: list[str]) -> None:
    if not layout.outlines():
        given.refuse("--wall-loss", "needs walls: give --house, or a site with outlined zones")
    if len(layout.floors()) < 2:
        given.refuse("--floor-loss", "needs floors: give --house, or a site that has several")
    if not layout.rps:
        given.refuse("--method -k", "needs a site with RPs, as only radio-map can do without them")
    if not any(method_class(method).takes_k for method in methods):
        given.refuse("-k", "applies only to the kNN methods: choose one with --method")


def demo(
    as_json: o.Json = False,
    web: Annotated[bool, Option("--web", help="Show it in a browser.")] = False,
    port: o.Port = SERVE_PORT,
    share: o.Share = False,
    empty: Annotated[bool, Option("--empty", help="With --web, survey it yourself.")] = False,
    tags: Annotated[
        bool, Option("--tags", help="With --web, show a house with Bluetooth tags.")
    ] = False,
    robot: Annotated[bool, Option("--robot", help="Follow a robot that has odometry.")] = False,
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the site here, and a robot's drive.csv."),
    ] = None,
    seed: o.Seed = 0,
    seconds: Annotated[
        float | None,
        Option(min=1, help="How long the walk takes, or with --web the survey. Default: 20."),
    ] = None,
) -> None:
    """Follow a WSTA through a simulated room, with no hardware.

    Example: qaknn demo --web
    """
    from tempfile import TemporaryDirectory

    from qaknn.cli.views.demo import run_demo, serve_demo, serve_tags
    from qaknn.cli.views.robot import run_robot
    from qaknn.simulation.room import SimulatedRoom, is_simulated
    from qaknn.simulation.tags import SimulatedHouse

    given.excludes("--web", "--json")
    given.excludes("--tags", "--robot --empty --seconds --keep")
    given.excludes("--empty", "--seconds")
    given.needs("--tags --empty --port --share", "--web")
    given.needs("--keep", "--robot --web")
    if web and robot:
        given.refuse("--keep", "saves a robot's drive only without --web")
    if keep and keep.exists() and not (empty and is_simulated(keep)):
        raise QaknnError(f"{keep} is there already. Name a new folder.")
    seconds = seconds or _DEMO_S
    with TemporaryDirectory() as scratch:
        if tags:
            serve_tags(SimulatedHouse(Path(scratch, "Simulated house"), seed), port, share)
            return
        room = SimulatedRoom(keep or Path(scratch, "Simulated room"), seed)
        if web:
            serve_demo(room, port, share, None if empty else seconds, robot)
        elif robot:
            run_robot(room, seconds, as_json, keeps=keep is not None)
        else:
            run_demo(room, seconds, as_json)
