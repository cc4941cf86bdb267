"""A user's changes as steps to take back and make again, from the terminal or the page alike.

Taking a step back is a step too, which is kept on a second stack. Redo takes that one back.
"""

import hashlib
import json
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from qaknn.core.errors import SiteError
from qaknn.core.history_edits import HistoryEdit
from qaknn.store.files import Move, commit, inside, relative
from qaknn.store.history_file import EDITS_FILE, HISTORY_FILE, edits_text, read_edits
from qaknn.store.layout_file import reverted
from qaknn.store.site import Site, version_of

log = logging.getLogger(__name__)

Stack = Literal["undo", "redo"]

_STEPS_KEPT = 100


class Step(BaseModel):
    """Paths are relative to the site."""

    label: str
    layouts: tuple[str, str] | None  # the text of site.toml, before and after
    layout_as_saved: str | None = None  # before, if it had another encoding or other line ends
    moves: list[tuple[str, str]]
    added: list[str]
    corrected: dict[str, tuple[str, str]]  # a capture as it was saved before, and its digest after
    history: HistoryEdit | None = None


class UndoLog:
    """The caller holds the site's lock for `record` and `take_back`."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._bin = site.cache_path / "undo" / "undone"  # a commit can move a file, but not delete
        self.steps_made = 0

    def last_label(self, stack: Stack) -> str | None:
        try:
            path = self._paths(stack)[-1]
            return _label(path, version_of(path))
        except (IndexError, OSError, SiteError):
            return None

    def record(
        self,
        label: str,
        layout_text: str | None = None,
        *,
        moves: Sequence[Move] = (),
        added: Mapping[Path, str | Path] = {},
        corrected: Mapping[Path, str] = {},
        continuing: Path | None = None,
        history: HistoryEdit | None = None,
    ) -> None:
        """Make a change and keep its step, in one commit. What is added is a text or a file.

        If it is `continuing` a capture, it takes the place of the step that added that.
        """
        site = self._site
        before = site.layout_text()
        after = layout_text or before
        if not (after != before or moves or added or corrected):
            return
        step = self._step(label, (before, after), moves, corrected)
        step.added = list(map(self._name, added))
        step.history = history
        superseded = []
        if continuing and (found := self._step_that_added(continuing)):
            path, begun = found
            # Other steps may rest on what it did to the layout. Then that stays a step.
            if not begun.layouts:
                superseded = [(path, self._bin)]
            elif path == self._paths("undo")[-1] and begun.layouts[1] == before:
                superseded = [(path, self._bin)]
                step.layouts = begun.layouts[0], after
                step.layout_as_saved = begun.layout_as_saved
        writes = {site.layout_path: after} if after != before else {}
        writes |= {path: new for path, new in added.items() if isinstance(new, str)}
        arrivals = [(new, path) for path, new in added.items() if isinstance(new, Path)]
        self._commit(step, "undo", {**writes, **corrected}, [*moves, *arrivals, *superseded])
        self.steps_made += 1
        for old in [*self._paths("redo"), *self._paths("undo")[:-_STEPS_KEPT]]:
            old.unlink()

    def withdraw(self, capture: Path) -> None:
        """Delete a capture that holds nothing, and the step that added it."""
        if found := self._step_that_added(capture):
            found[0].unlink()
        capture.unlink(missing_ok=True)

    def take_back(self, stack: Stack) -> str:
        """The stack's last step, whose label is returned. A step that is refused is kept."""
        site = self._site
        if not (paths := self._paths(stack)):
            raise SiteError(f"There is nothing to {stack}.")
        step = _read(paths[-1])
        since = step.label if stack == "undo" else f"{step.label} was undone"
        refusal = (
            f"has changed since {since}, and {stack} would overwrite that. "
            "Take the later edit back first, or make the change by hand."
        )
        corrected = {}
        for name, (text, digest) in step.corrected.items():
            if (path := inside(site.path, name)).exists():
                if _digest(_as_saved(path)) != digest:
                    raise SiteError(f"{path} {refusal}")
                corrected[path] = text
        writes = dict(corrected)
        now = layout_text = site.layout_text()
        if step.layouts and now == step.layouts[1]:
            layout_text = step.layouts[0]
            writes[site.layout_path] = step.layout_as_saved or layout_text
        elif step.layouts:
            if (merged := reverted(now, *step.layouts)) is None:
                raise SiteError(f"site.toml {refusal}")
            site.check(merged)
            writes[site.layout_path] = layout_text = merged
        moves = [(inside(site.path, to), inside(site.path, origin)) for origin, to in step.moves]
        added = [(path := inside(site.path, name), dropped_path(site, path)) for name in step.added]
        added = added if stack == "undo" else [(dropped, path) for path, dropped in added]
        self._check_returning([*moves, *added], refusal)
        inverse = self._step(step.label, (now, layout_text), moves, corrected)
        inverse.added = step.added
        inverse.history = step.history and step.history.inverse()
        other: Stack = "redo" if stack == "undo" else "undo"
        self._commit(inverse, other, writes, [*moves, *added, (paths[-1], self._bin)])
        return step.label

    def _check_returning(self, moves: Sequence[Move], refusal: str) -> None:
        """The user may have copied captures back from dropped/, or emptied it."""
        lost = 0
        for source, target in moves:
            if not target.is_relative_to(self._site.captures_path):
                continue
            if not source.exists():
                lost += not target.exists()
            elif target.exists() and target.read_bytes() != source.read_bytes():
                raise SiteError(f"{target} {refusal}")
        if lost:
            log.warning("%d of the step's captures were deleted, and cannot come back.", lost)

    def _step(
        self,
        label: str,
        layouts: tuple[str, str],
        moves: Sequence[Move],
        corrected: Mapping[Path, str],
    ) -> Step:
        """Of a change that is about to be made."""
        before, after = layouts
        as_saved = before if after == before else _as_saved(self._site.layout_path)
        return Step(
            label=label,
            layouts=None if after == before else layouts,
            layout_as_saved=None if as_saved == before else as_saved,
            moves=[(self._name(source), self._name(target)) for source, target in moves],
            added=[],
            corrected={self._name(p): (_as_saved(p), _digest(new)) for p, new in corrected.items()},
        )

    def _commit(
        self, step: Step, stack: Stack, writes: dict[Path, str], moves: Sequence[Move]
    ) -> None:
        folder = self._site.path
        if step.history and (folder / HISTORY_FILE).exists():
            edits = read_edits(folder)
            # Ids are times, so that they rise even if the file of edits has been deleted.
            edit_id = max([round(1000 * time.time()), *(edit.id + 1 for edit in edits)])
            step.history = replace(step.history, id=edit_id)
            writes = writes | {folder / EDITS_FILE: edits_text([*edits, step.history])}
        earlier = self._paths(stack)
        number = int(earlier[-1].stem) + 1 if earlier else 1
        path = self._site.cache_path / stack / f"{number:08}.json"
        commit(self._site.path, writes | {path: json.dumps(step.model_dump())}, moves)

    def _step_that_added(self, capture: Path) -> tuple[Path, Step] | None:
        for path in reversed(self._paths("undo")):
            with suppress(SiteError):
                if self._name(capture) in (step := _read(path)).added:
                    return path, step
        return None

    def _paths(self, stack: Stack) -> list[Path]:
        """Without the copies that a sync tool may make, whose names are longer."""
        return sorted((self._site.cache_path / stack).glob("[0-9]" * 8 + ".json"))

    def _name(self, path: Path) -> str:
        return relative(self._site.path, path)


def dropped_path(site: Site, capture: Path) -> Path:
    """Where a capture goes when it is taken out of use."""
    return site.dropped_path / capture.relative_to(site.captures_path)


def _read(path: Path) -> Step:
    try:
        return Step.model_validate(json.loads(path.read_bytes()))
    except ValueError:
        raise SiteError(f"{path} is damaged. Delete it to reach the other steps.") from None


@lru_cache(maxsize=2)
def _label(path: Path, version: object) -> str:
    """The page asks ten times a second, and a step may hold every capture of the site."""
    return _read(path).label


def _as_saved(path: Path) -> str:
    """A text that `commit` writes back as the very same bytes, whatever their encoding."""
    return path.read_bytes().decode(errors="surrogateescape")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
