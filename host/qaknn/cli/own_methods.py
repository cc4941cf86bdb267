"""`--method module:Class`. Only here is a user's code imported, and only if they named it."""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from qaknn.cli.options import PlainCommand, names
from qaknn.core.errors import MethodError
from qaknn.methods import offer


class Command(PlainCommand):
    """Offers the methods that `--method` names, so that the command finds them as it does ours."""

    def invoke(self, ctx: Any) -> Any:
        given = ctx.params
        if self.name == "service" and ":" in (given["method"] or ""):  # it will start elsewhere
            given["method"] = str(Path(given["method"]).absolute())
        for name in names(given.get("methods")) or [given.get("method") or ""]:
            if ":" in name:
                offer(name, _imported(name))
        return super().invoke(ctx)


def _imported(name: str) -> Any:
    """`name` is `[folder/]module[.py]:attribute`."""
    where, _, attribute = name.rpartition(":")
    folder = Path(where).parent.absolute()
    module_name = Path(where).name.removesuffix(".py")
    if not (attribute.isidentifier() and module_name) or module_name.startswith("."):
        raise MethodError(
            f"{name!r} is not module:Class. For Loudest in mine.py, give mine:Loudest."
        )
    sys.path.append(str(folder))  # last, so that no file there stands in for a module that we use
    try:
        module = import_module(module_name)
    except Exception as error:
        raise MethodError(_why_not(module_name, folder, error)) from error
    file = getattr(module, "__file__", None) or module_name
    beside = folder / f"{module_name}.py"
    if beside.is_file() and beside.resolve() != Path(file).resolve():
        raise MethodError(f"Python has another module named {module_name}. Rename {beside}.")
    if not hasattr(module, attribute):
        raise MethodError(f"{file} has no {attribute}. Check the name after the colon.")
    return getattr(module, attribute)


def _why_not(module_name: str, folder: Path, error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
        return (
            f"There is no module {module_name} in {folder}, nor among the installed packages. "
            "Run this in its folder, or give its path, as in code/mine.py:Loudest."
        )
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.name == "<module>"]
    place = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
    return f"Importing {module_name} failed with {type(error).__name__}: {error}{place}."
