"""Keeping a user's comments in a TOML file, through an edit and through taking one back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_STRING = r""" "(?:[^"\\\n]|\\.)*" | '[^'\n]*' """
_COMMENT = re.compile(rf"""(?: [^"'\#] | {_STRING} )* (\#.*)""", re.X)
# A comment, a line's end, or what stands on a line before those.
_PIECE = re.compile(rf"[ \t]*\#.* | \n | (?: {_STRING} | (?![ \t]*\#). )+", re.X)

_Hunk = tuple[int, int, Sequence[str]]  # these pieces, from and to, are replaced by those


def keeping_comments(before: str, after: str) -> str:
    """Each line whose comment an edit has lost is put back in its place, commented out."""
    old = before.split("\n")
    new = after.split("\n")
    lost = Counter(filter(None, map(_comment, old))) - Counter(map(_comment, new))
    if not lost:
        return after
    lines = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        written = set(map(_comment, new[new_start:new_end]))
        for line in old[start:end] if kind != "equal" else ():
            comment = _comment(line)
            if lost[comment] > 0 and comment not in written:
                lost[comment] -= 1
                lines.append(line if line.strip() == comment else f"# {line.strip()}")
        lines += new[new_start:new_end]
    return "\n".join([*lost.elements(), *lines])


def _comment(line: str) -> str:
    found = _COMMENT.match(line) if "#" in line else None
    return found[1].rstrip() if found else ""


def merged(base: str, ours: str, theirs: str) -> str | None:
    """With what both have done to the base, or None if they have changed the same piece of it."""
    pieces = _PIECE.findall(base)
    hunks = sorted([*_hunks(pieces, ours), *_hunks(pieces, theirs)], key=lambda hunk: hunk[:2])
    result = []
    done = 0
    for start, end, replacement in hunks:
        if start < done:
            return None
        result += [*pieces[done:start], *replacement]
        done = end
    return "".join([*result, *pieces[done:]])


def _hunks(pieces: list[str], text: str) -> Iterator[_Hunk]:
    new = _PIECE.findall(text)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, pieces, new).get_opcodes():
        if kind != "equal":
            yield start, end, new[new_start:new_end]
