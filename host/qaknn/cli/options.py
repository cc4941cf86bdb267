"""Arguments and options that several commands share, and how --help writes them."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand, TyperGroup

from qaknn.cli import given
from qaknn.cli.output import speak_of
from qaknn.methods import METHODS

if TYPE_CHECKING:
    from qaknn.exchange.readings import ReadOptions
    from qaknn.store.locator import Locator

SitePath = Annotated[Path, Argument(metavar="SITE", help="The site's folder.", callback=speak_of)]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV, for a spreadsheet.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Ask nothing, for scripts.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same random draws.")]

MethodName = Annotated[
    str | None,
    Option(
        "--method",
        metavar="NAME",
        help=f"Use {', '.join(METHODS)}, or your own module:Class. The first two with `quartile` "
        "are QA-kNN. Default: the choice under [locating] in site.toml.",
    ),
]
K = Annotated[
    int | None, Option("-k", metavar="K", min=1, help="Use this many neighbours in a kNN method.")
]
UseAps = Annotated[str | None, Option(metavar="NAME,NAME", help="Use only these APs.")]

Port = Annotated[int, Option(min=0, max=65535, help="The page's port. 0 picks a free one.")]
Share = Annotated[bool, Option("--share", help="Open the page to the network, behind a token.")]
Host = Annotated[str | None, Option(metavar="IP", help="Listen on this address only.")]
PublicAddress = Annotated[
    str | None, Option(metavar="URL", help="The page's address behind your HTTPS proxy.")
]
Mqtt = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="The broker, as `mqtt[s]://[USER@]HOST[:PORT]`. Put its password in "
        "QAKNN_MQTT_PASSWORD.",
    ),
]
MqttCa = Annotated[
    Path | None, Option(metavar="FILE", help="Trust this private certificate authority.")
]
Discovery = Annotated[
    str, Option(metavar="PREFIX", help='Home Assistant\'s discovery prefix, or "" for no entities.')
]
Grace = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        min=0,
        max=86_400,
        help="How long a lost WSTA counts as at home. Default: 60.",
    ),
]
OF_MQTT = "--mqtt-ca --discovery --grace"

Methods = Annotated[
    str | None,
    Option(
        "--method",
        metavar="NAME,NAME",
        help="Compare these methods, which may include module:Class.",
    ),
]
Figures = Annotated[Path | None, Option(metavar="FOLDER", help="Save the figures here.")]
FigureFormat = Annotated[
    Literal["png", "svg", "pdf"], Option("--format", help="The figures' format.")
]

_WSTA_HELP = "A WSTA's name, `laptop`, a URL, a serial port, or `usb`."
WstaChoice = Annotated[
    str | None, Option("--wsta", metavar="WSTA", help=f"{_WSTA_HELP} Default: the site's first.")
]
WstaChoices = Annotated[
    list[str] | None,
    Option("--wsta", metavar="WSTA", help=f"{_WSTA_HELP} Repeatable. Default: all of the site's."),
]

Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an xlsx file.")]
Ignore = Annotated[str | None, Option(metavar="COLUMN,COLUMN", help="Leave these columns out.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=ROLE",
        help="What a column holds, as in receiver=ap, east=x or 1-4=level. Repeatable.",
    ),
]
Unsigned = Annotated[bool, Option("--unsigned", help="The file's levels lack their minus signs.")]
NotHeard = Annotated[
    list[float] | None, Option(metavar="VALUE", help="A value that means not heard. Repeatable.")
]
Unit = Annotated[
    str | None,
    Option(
        "--unit",
        metavar="UNIT",
        help="The coordinates' unit: mm, cm, ft, in, or a length in metres.",
    ),
]
Topic = Annotated[str | None, Option(metavar="NAME", help="The topic of the poses in a ROS bag.")]


class PlainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.ignore_unknown_options:
            given.refuse_unknown_options(ctx, args)
        arguments = list(args)  # parsing uses them up
        rest = super().parse_args(ctx, args)
        given.refuse_lost_values(ctx, arguments)
        return rest

    def invoke(self, ctx: Any) -> Any:
        with given.recorded(ctx):
            return super().invoke(ctx)

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        _write_usage(ctx, formatter)


class Group(TyperGroup):
    def format_usage(self, ctx: Any, formatter: Any) -> None:
        _write_usage(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with the whole of its first sentence, which typer would cut to one line."""
        for command in self.commands.values():
            opening = " ".join((command.help or "").split())
            command.short_help = opening.partition(". ")[0].removesuffix(".") + "."
        super().format_commands(ctx, formatter)


def _write_usage(ctx: Any, formatter: Any) -> None:
    """As in the manual: SITE for typer's {SITE}, and nothing for an argument that has no name."""
    pieces = [piece for piece in ctx.command.collect_usage_pieces(ctx) if piece != "[]..."]
    formatter.write_usage(*(re.sub("[{}]", "", it) for it in (ctx.command_path, " ".join(pieces))))


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def pair(text: str, option: str) -> tuple[float, float]:
    """Two numbers, as in 5x4 or 1.5,2."""
    parts = re.split("[x×]", text.lower()) if re.search("[xX×]", text) else text.split(",")
    try:
        first, second = (float(part.replace(",", ".")) for part in parts)
    except ValueError:
        first = second = math.nan
    if not math.isfinite(first + second):
        raise BadParameter(f"{text!r} is not two numbers such as 5x4 or 1.5,2", param_hint=option)
    return first, second


def grid_size(text: str) -> tuple[int, int]:
    columns, rows = pair(text, "--grid")
    if not (columns.is_integer() and rows.is_integer()):
        raise BadParameter("give a count of RPs each way, such as 4x4", param_hint="--grid")
    return int(columns), int(rows)


def read_options(
    sheet: str | None,
    ignore: str | None,
    unsigned: bool,
    not_heard: list[float] | None,
    unit: str | None = None,
    columns: list[str] | None = None,
    topic: str | None = None,
    tags: list[str] | None = None,
) -> "ReadOptions":
    from qaknn.exchange.cells import number
    from qaknn.exchange.headings import METRES_PER_UNIT
    from qaknn.exchange.readings import ReadOptions

    unit_m = None if unit is None else METRES_PER_UNIT.get(unit.lower()) or number(unit, "m")
    if unit_m is not None and not unit_m > 0:
        raise BadParameter("give mm, cm, ft, in, or a length such as 0.6", param_hint="--unit")
    ignored = tuple(names(ignore) or ())
    roles: dict[str, str] = {}
    for column in columns or ():
        name, equals, role = column.rpartition("=")
        if not equals:
            raise BadParameter("give NAME=ROLE, such as receiver=ap", param_hint="--column")
        name, role = name.strip(), role.strip()
        if roles.setdefault(name, role) != role or name in ignored:
            raise BadParameter(f"{name} is given two roles. Keep one", param_hint="--column")
    return ReadOptions(
        sheet=sheet,
        ignore=ignored,
        unsigned=unsigned,
        not_heard=tuple(not_heard or ()),
        unit_m=unit_m,
        columns=roles,
        topic=topic,
        tags=tuple(tags or ()),
    )


def locator(site: Path, method: str | None, k: int | None, use_aps: str | None) -> "Locator":
    from qaknn.store.locator import Locator
    from qaknn.store.site import Site

    return Locator(Site(site), method, k, names(use_aps))
