"""Indoor positioning with ESP8266 boards. docs/library.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qaknn.errors import QaknnError as QaknnError
    from qaknn.evaluation.evaluating import evaluate as evaluate
    from qaknn.live.following import Follower as Follower
    from qaknn.live.surveying import capture as capture
    from qaknn.live.surveying import pending_rps as pending_rps
    from qaknn.locating.exporting import export as export
    from qaknn.locating.files import locate_file as locate_file
    from qaknn.locating.files import track_file as track_file
    from qaknn.locating.fix import Fix as Fix
    from qaknn.locating.locator import Locator as Locator
    from qaknn.scans import Scan as Scan
    from qaknn.site.importing import import_survey as import_survey
    from qaknn.site.rooms import room as room
    from qaknn.site.store import Site as Site
    from qaknn.sources.connecting import connect as connect
    from qaknn.tables.readings import ReadOptions as ReadOptions

# Loaded on first use, so that `qaknn --help` does not wait for numpy.
_MODULES = {
    "QaknnError": "errors",
    "evaluate": "evaluation.evaluating",
    "Follower": "live.following",
    "capture": "live.surveying",
    "pending_rps": "live.surveying",
    "export": "locating.exporting",
    "locate_file": "locating.files",
    "track_file": "locating.files",
    "Fix": "locating.fix",
    "Locator": "locating.locator",
    "Scan": "scans",
    "import_survey": "site.importing",
    "room": "site.rooms",
    "Site": "site.store",
    "connect": "sources.connecting",
    "ReadOptions": "tables.readings",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'qaknn' has no attribute {name!r}")
    return getattr(import_module(f"qaknn.{_MODULES[name]}"), name)
