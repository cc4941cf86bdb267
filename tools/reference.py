"""Writes docs/commands.md from the commands' own help. Usage: python -m tools.reference"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.main import get_command

from qaknn.cli import app

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"

_HEAD = """\
# Commands

This page lists every command and option. `make docs` writes it from `qaknn COMMAND --help`, which
also gives details and examples. `qaknn --version` prints the version.

`SITE` is your room's or building's folder. An AP is an access point, an RP is a surveyed reference
point, and a WSTA is the wireless station that is located.

Results go to standard output, and notes to standard error. A failure exits with a status other than
zero. An option that would have no effect is refused, or gets a note if it is harmless.
"""


def reference() -> str:
    commands = dict(_commands(get_command(app), "qaknn"))
    users = defaultdict(list)  # of each option, by its line on the page
    for usage, command in commands.items():
        for line in _options(command):
            users[line].append(usage.split()[1])

    shared = defaultdict(list)
    for line, names in users.items():
        if len(set(names)) > 1:
            shared[", ".join(f"`{name}`" for name in dict.fromkeys(names))].append(line)
    blocks = [_HEAD.strip(), "## Options that commands share"]
    for sharers, lines in shared.items():
        blocks += [f"For {sharers}:", "\n".join(lines)]

    blocks.append("## Each command")
    for usage, command in commands.items():
        own = [line for line in _options(command) if len(set(users[line])) == 1]
        blocks += [f"### `{usage}`", _summary(command), "\n".join(own)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _commands(group: Any, before: str) -> Iterator[tuple[str, Any]]:
    """Each with its usage, and a group before its own commands."""
    for name, command in group.commands.items():
        arguments = [_argument(command, each) for each in _parameters(command, "argument")]
        usage = " ".join([before, name, *arguments])
        yield usage, command
        if hasattr(command, "commands"):
            yield from _commands(command, usage)


def _parameters(command: Any, kind: str) -> list[Any]:
    return [each for each in command.params if each.param_type_name == kind and not each.hidden]


def _argument(command: Any, argument: Any) -> str:
    value = _value(command, argument) + ("..." if argument.nargs == -1 else "")
    return value if argument.required else f"[{value}]"


def _options(command: Any) -> Iterator[str]:
    for option in _parameters(command, "option"):
        name = "/".join(option.opts + option.secondary_opts)
        value = "" if option.is_flag else f" {_value(command, option)}"
        has_default = not option.is_flag and option.default not in (None, "", 0)
        default = f" Default: {option.default}." if has_default else ""
        yield f"- `{name}{value}`: {_markdown(option.help)}{default}"


def _value(command: Any, parameter: Any) -> str:
    """From the annotation, as typer's own way to write a value changes with its version."""
    hint = get_type_hints(command.callback)[parameter.name]
    parts = [hint, *get_args(hint)]
    choices = [choice for part in parts for choice in get_args(part) if isinstance(choice, str)]
    is_number = parameter.param_type_name == "option" and (int in parts or float in parts)
    fallback = "N" if is_number else parameter.name.upper()
    return parameter.metavar or "|".join(choices) or fallback


def _summary(command: Any) -> str:
    return _markdown(command.help.partition("\n\n")[0])


def _markdown(text: str) -> str:
    """On one line, with options as code."""
    return re.sub(r"(`.*?`)|(?<!\S)(--[a-z-]+)", _as_code, " ".join(text.split()))


def _as_code(match: re.Match[str]) -> str:
    return match[1] or f"`{match[2]}`"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
