"""Reject what the ESP8266 build of MicroPython lacks. The unix port has it, and would not notice.

Also reject modules that import each other in a circle, even inside a function or only for types.

Usage: python tools/check_firmware.py
"""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

FIRMWARE = Path(__file__).resolve().parents[1] / "firmware"

# Only what is known to be in the image. Add a module here once you have checked that it is.
MODULES = {
    *("errno", "gc", "hashlib", "json", "machine", "math", "micropython", "network"),
    *("binascii", "os", "random", "re", "select", "socket", "struct", "sys", "time"),
    "uctypes",
}
MISSING = {
    *("partition", "rpartition", "splitlines", "center", "ljust", "rjust", "zfill", "casefold"),
    *("removeprefix", "removesuffix", "title", "__file__", "compile", "inf", "nan", "crc32"),
    *("randint", "randrange", "choice", "uniform", "hexdigest", "monotonic", "NotImplemented"),
    "WDT",  # it exists, but a plain scan does not feed it, and it outlives a soft reset
}
ESP32_FOLDERS = ("receiver", "tag")  # which no ESP8266 gets
ESP32_EXTRAS = ("bluetooth", "crc32", "WDT")


def problems(source: str, available: Collection[str]) -> Iterator[tuple[int, str]]:
    """`available` is our own modules, and what this board has beyond an ESP8266."""
    for node in _executed(ast.parse(source)):
        line = getattr(node, "lineno", 0)
        for module in _imported(node):
            if module not in MODULES and module not in available:
                yield line, f"the board has no module {module}"
        name = getattr(node, "attr", None) or getattr(node, "id", None)
        name = node.name if isinstance(node, ast.alias) else name
        if name in MISSING and name not in available:
            yield line, f"{name} cannot be used on the board"
        if isinstance(node, ast.Match):
            yield line, "the board has no match statement"
        if isinstance(node, ast.ExceptHandler) and _swallows_ctrl_c(node):
            yield line, "this handler keeps Ctrl-C from the REPL"


def import_circle(paths: Iterable[Path]) -> list[str]:
    """Modules that each import the next, ending with the first again. Empty if there are none."""
    graph: TopologicalSorter[str] = TopologicalSorter()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            graph.add(path.stem, *_imported(node))
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _executed(child)


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module or "."] if isinstance(node, ast.ImportFrom) else []


def _swallows_ctrl_c(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "BaseException"
    catches = "BaseException" in caught or "KeyboardInterrupt" in caught
    return catches and ast.unparse(handler.body[-1]) != "raise"


def _extras(path: Path) -> tuple[str, ...]:
    return ESP32_EXTRAS if path.parent.name in ESP32_FOLDERS else ()


def main() -> None:
    paths = sorted(FIRMWARE.rglob("*.py"))
    ours = [path.stem for path in paths]
    found = [
        f"{path.relative_to(FIRMWARE.parent)}:{line}: {problem}"
        for path in paths
        for line, problem in problems(path.read_text(encoding="utf-8"), [*ours, *_extras(path)])
    ]
    if circle := import_circle(paths):
        found.append(f"firmware: imports must point one way, but {' imports '.join(circle)}")
    print("\n".join(found) or f"{len(paths)} firmware files suit their chips, and import one way")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
