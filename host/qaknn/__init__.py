"""Indoor positioning with ESP8266 and ESP32 boards. docs/library.md describes these names."""

import ast
from functools import wraps
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Each is loaded on first use, so that `qaknn --help` does not wait for numpy.
if TYPE_CHECKING:
    from qaknn.boards.embedding import embed as embed
    from qaknn.core.errors import QaknnError as QaknnError
    from qaknn.core.fix import Finding as Finding
    from qaknn.core.fix import Fix as Fix
    from qaknn.core.motion import Pose as Pose
    from qaknn.core.routes import suggested_route as suggested_route
    from qaknn.core.scan import Scan as Scan
    from qaknn.core.templates import room as room
    from qaknn.evaluation.assessment import evaluate as evaluate
    from qaknn.evaluation.dataset import dataset as dataset
    from qaknn.exchange.readings import ReadOptions as ReadOptions
    from qaknn.live.batch import locate_file as locate_file
    from qaknn.live.batch import track_file as track_file
    from qaknn.live.client import connect as connect
    from qaknn.live.expected_error import outlook as outlook
    from qaknn.live.follower import Follower as Follower
    from qaknn.live.pending import pending_rps as pending_rps
    from qaknn.live.pending import pending_zones as pending_zones
    from qaknn.live.questions import History as History
    from qaknn.live.survey import capture as capture
    from qaknn.live.survey import capture_zone as capture_zone
    from qaknn.live.survey import save_correction as save_correction
    from qaknn.live.walk import Walk as Walk
    from qaknn.methods.estimator import from_estimator as from_estimator
    from qaknn.methods.method import Estimate as Estimate
    from qaknn.methods.method import Method as Method
    from qaknn.store.locator import Locator as Locator
    from qaknn.store.site import Site as Site
    from qaknn.store.transfers import export as export
    from qaknn.store.transfers import import_survey as import_survey

# Read from the imports above, as in Scientific Python's SPEC 1.
_MODULES = {
    line.names[0].name: line.module
    for block in ast.parse(Path(__file__).read_bytes()).body
    if isinstance(block, ast.If)
    for line in block.body
    if isinstance(line, ast.ImportFrom) and line.module
}
__all__ = list(_MODULES)
_WANT_A_SITE = {
    "Walk",
    "capture",
    "capture_zone",
    "connect",
    "embed",
    "pending_rps",
    "pending_zones",
    "save_correction",
    "suggested_route",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("qaknn")
    if name not in _MODULES:
        raise AttributeError(f"module 'qaknn' has no attribute {name!r}")
    found = getattr(import_module(_MODULES[name]), name)
    if name in _WANT_A_SITE:
        found = globals()[name] = _lenient(found)
    return found


def _lenient(public: Any) -> Any:
    """The same function or class, which also takes a path for a site and one name for a list."""
    from inspect import signature

    from qaknn.store.site import Site

    if isinstance(public, type):
        members = {"__init__": _lenient(vars(public)["__init__"]), "__doc__": public.__doc__}
        return type(public.__name__, (public,), members)

    @wraps(public)
    def call(*arguments: Any, **keywords: Any) -> Any:
        bound = signature(public).bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            if name in ("site", "layout") and isinstance(value, str | PathLike):
                value = Site(fspath(value))
            if name == "layout" and isinstance(value, Site):
                value = value.layout
            if name == "use_aps" and isinstance(value, str):
                value = [value]
            bound.arguments[name] = value
        return public(*bound.args, **bound.kwargs)

    return call
