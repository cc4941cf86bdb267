"""Which options the user gave, so that a command can refuse any that it would otherwise drop.

Several options are written in one string, as in `excludes("--web", "--json --keep")`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from itertools import takewhile
from typing import Any

from typer import BadParameter

from qaknn.cli.output import note

_given: set[str] = set()


def among(options: str) -> list[str]:
    """Those that are on the command line, even with their default value."""
    return [option for option in options.split() if option in _given]


def refuse(options: str, reason: str) -> None:
    """The reason follows the option's name, as in "applies only to a walk"."""
    for option in among(options):
        raise BadParameter(f"{option} {reason}")


def note_unused(options: str, reason: str) -> None:
    """For an option that does no harm. The reason follows "as"."""
    for option in among(options):
        note(f"{option} has no effect, as {reason}.")


def needs(options: str, any_of: str) -> None:
    if not among(any_of):
        refuse(options, f"needs {' or '.join(any_of.split())}")


def excludes(options: str, others: str) -> None:
    """None of the first goes with any of the second, apart from itself."""
    for option in among(options):
        for other in among(others):
            if other != option:
                raise BadParameter(f"give {option} or {other}, not both")


@contextmanager
def recorded(context: Any) -> Iterator[None]:
    for parameter in context.command.params:
        if context.get_parameter_source(parameter.name).name == "COMMANDLINE":
            _given.update(parameter.opts)
    try:
        yield
    finally:
        _given.clear()


def refuse_lost_values(context: Any, arguments: list[str]) -> None:
    """The parser keeps only an option's last value, so parse a copy in which each keeps all."""
    command = copy(context.command)
    command.params = [copy(parameter) for parameter in command.params]
    single = [it for it in command.params if it.param_type_name == "option" and not it.multiple]
    for option in single:
        option.multiple = True
    values, _, _ = command.make_parser(context).parse_args(list(arguments))
    for option in single:
        name = "/".join(option.opts + option.secondary_opts)
        distinct = set(values.get(option.name, ()))
        if "" in distinct and option.default is None:  # as from a shell variable that is not set
            raise BadParameter(f"{name} is empty. Give it a value, or leave it out", context)
        if len(distinct) > 1:
            raise BadParameter(f"{name} takes one value, so give it only once", context)
    for argument in command.params:
        # An empty SITE or FOLDER would mean the current folder.
        is_named = argument.param_type_name == "argument" and argument.metavar
        if is_named and values.get(argument.name) == "":
            raise BadParameter(f"{argument.metavar} is empty. Give it a value", context)


def refuse_unknown_options(context: Any, arguments: list[str]) -> None:
    """A command that takes negative numbers would take them for names."""
    options = context.command.get_params(context)
    known = {name for option in options for name in option.opts + option.secondary_opts}
    for word in takewhile(lambda word: word != "--", arguments):
        if re.match("--?[a-z]", word) and word.partition("=")[0] not in known:
            raise BadParameter(f"there is no option {word}", context)
