"""Changes that the page makes to the site, each of which can be undone."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes
from qaknn.engine.surveyor import drop_captures
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_STEPS_KEPT = 100


@dataclass(frozen=True)
class Step:
    label: str
    texts: tuple[str, str] | None = None  # site.toml before and after
    dropped: Sequence[Path] = ()
    captured: Sequence[Path] = ()


class Editor:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.steps: deque[Step] = deque(maxlen=_STEPS_KEPT)

    def edit(self, label: str, changes: Changes) -> None:
        """Removing an RP takes its captures to dropped/, so that a new RP cannot inherit them."""
        site = self._site
        with site.locked():
            before = site.layout_text()
            site.edit(changes)
            removed = [rp for rp, entry in changes.get("rps", {}).items() if entry is None]
            dropped = [path for rp in removed for path in drop_captures(site, rp)]
            self.steps.append(Step(label, (before, site.layout_text()), dropped))

    def drop(self, rp: str) -> None:
        dropped = drop_captures(self._site, self._site.rp_named(rp))
        self.steps.append(Step(f"dropping the scans of {rp}", dropped=dropped))

    def undo(self) -> None:
        site = self._site
        with site.locked():
            if not self.steps:
                raise SiteError("There is nothing to undo.")
            step = self.steps.pop()
            if step.texts:
                if site.layout_text() != step.texts[1]:
                    raise SiteError(f"site.toml has changed since {step.label}. Undo it there.")
                write_whole(site.layout_path, step.texts[0])
            site.restore(step.dropped)
            site.drop(step.captured)
