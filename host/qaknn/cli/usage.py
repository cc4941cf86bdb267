"""How --help lists commands and their arguments."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup


class PlainCommand(TyperCommand):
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
