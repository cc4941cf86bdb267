"""A user's changes as steps that can be taken back, from the terminal or the page alike."""

import hashlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from qaknn.core.errors import SiteError
from qaknn.store.files import Move, commit, inside, relative
from qaknn.store.layout_file import differences, edited
from qaknn.store.site import Site

_STEPS_KEPT = 100
# The program writes these by itself, so they never stand in the way of an undo.
_AUTOMATIC_KEYS = {"address", "id"}


class Step(BaseModel):
    """Paths are relative to the site."""

    label: str
    layouts: tuple[str, str] | None  # the text of site.toml, before and after
    moves: list[tuple[str, str]]
    added: list[str]
    corrected: dict[str, tuple[str, str]]  # a capture's text before, and its digest after


class UndoLog:
    """The caller holds the site's lock for `record` and `undo`."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._folder = site.cache_path / "undo"
        self.steps_made = 0

    def last_label(self) -> str | None:
        try:
            return self._read(self._paths()[-1]).label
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
    ) -> None:
        """Make a change and keep its step, in one commit. What is added is a text or a file.

        If it is `continuing` a capture, it takes the place of the step that added that.
        """
        site = self._site
        before = site.layout_text()
        after = layout_text or before
        if not (after != before or moves or added or corrected):
            return
        earlier = self._paths()
        writes = {site.layout_path: after} if after != before else {}
        superseded = []
        if continuing and (found := self._step_that_added(continuing, earlier)):
            path, begun = found
            # Other steps may rest on what it did to the layout. Then that stays a step.
            if not begun.layouts or (path == earlier[-1] and begun.layouts[1] == before):
                before = begun.layouts[0] if begun.layouts else before
                superseded = [(path, self._folder / "undone")]
        step = Step(
            label=label,
            layouts=None if after == before else (before, after),
            moves=[(self._name(source), self._name(target)) for source, target in moves],
            added=list(map(self._name, added)),
            corrected={self._name(p): (_text(p), _digest(new)) for p, new in corrected.items()},
        )
        number = int(earlier[-1].stem) + 1 if earlier else 1
        writes |= {path: new for path, new in added.items() if isinstance(new, str)}
        writes |= corrected
        writes[self._folder / f"{number:08}.json"] = step.model_dump_json()
        arrivals = [(new, path) for path, new in added.items() if isinstance(new, Path)]
        commit(site.path, writes, [*moves, *arrivals, *superseded])
        self.steps_made += 1
        for old in self._paths()[:-_STEPS_KEPT]:
            old.unlink()

    def withdraw(self, capture: Path) -> None:
        """Delete a capture that holds nothing, and the step that added it."""
        if found := self._step_that_added(capture, self._paths()):
            found[0].unlink()
        capture.unlink(missing_ok=True)

    def _step_that_added(self, capture: Path, paths: list[Path]) -> tuple[Path, Step] | None:
        for path in reversed(paths):
            with suppress(SiteError):
                if self._name(capture) in (step := self._read(path)).added:
                    return path, step
        return None

    def undo(self) -> str:
        """Take the last step back, and return its label. A step that is refused is kept."""
        site = self._site
        if not (paths := self._paths()):
            raise SiteError("There is nothing to undo.")
        step = self._read(paths[-1])
        writes = {}
        for name, (text, digest) in step.corrected.items():
            path = inside(site.path, name)
            if path.exists() and _digest(_text(path)) != digest:
                raise SiteError(f"{path} has changed since {step.label}, so that cannot be undone.")
            if path.exists():
                writes[path] = text
        if step.layouts:
            writes[site.layout_path] = self._layout_before(step.label, *step.layouts)
        moves = [(inside(site.path, to), inside(site.path, origin)) for origin, to in step.moves]
        for name in step.added:
            path = inside(site.path, name)
            moves.append((path, dropped_path(site, path)))
        moves.append((paths[-1], self._folder / "undone"))
        commit(site.path, writes, moves)
        return step.label

    def _layout_before(self, label: str, before: str, after: str) -> str:
        """The layout from before a step, with whatever else has changed since."""
        now = self._site.layout_text()
        if now == after:
            return before
        refusal = SiteError(
            f"site.toml has changed since {label}, and undoing would overwrite that. "
            "Take the later edit back first, or make the change there."
        )
        if _comments(now) != _comments(after):
            raise refusal
        own = differences(before, after)
        earlier = tomllib.loads(before)
        kept: dict[str, dict[str, Any]] = {}
        for section, entries in differences(after, now).items():
            for key, change in entries.items():
                is_automatic = isinstance(change, dict) and change.keys() <= _AUTOMATIC_KEYS
                if key in own.get(section, {}) and not is_automatic:
                    raise refusal
                if key not in own.get(section, {}) or key in earlier.get(section, {}):
                    kept.setdefault(section, {})[key] = change
        text = edited(before, kept)
        self._site.check(text)
        return text

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.json"))

    def _read(self, path: Path) -> Step:
        try:
            return Step.model_validate_json(path.read_bytes())
        except ValidationError:
            raise SiteError(f"{path} is damaged. Delete it to undo earlier steps.") from None

    def _name(self, path: Path) -> str:
        return relative(self._site.path, path)


def dropped_path(site: Site, capture: Path) -> Path:
    """Where a capture goes when it is taken out of use."""
    return site.dropped_path / capture.relative_to(site.captures_path)


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _comments(text: str) -> list[str]:
    return re.findall(r"#.*", text)
