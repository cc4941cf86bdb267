"""What pydantic finds wrong in a file or a request, in words that say what to put there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError

from qaknn.core.errors import SiteError

_MOST_DESCRIBED = 3
_ENTRIES = {
    "aps": "AP",
    "retired_aps": "retired AP",
    "rps": "RP",
    "zones": "zone",
    "wstas": "WSTA",
    "boards": "board",
    "plans": "plan",
}
# By pydantic's name for the mistake, or else by the first word of that name.
_RULES = {
    "missing": "needs a value",
    "extra_forbidden": "is not a known key, so check its spelling or take it out",
    "unexpected_keyword_argument": "is not a known key, so check its spelling or take it out",
    "float": "must be a number",
    "finite_number": "must be a number",
    "int": "must be a whole number",
    "bool": "must be true or false",
    "string_type": "must be text",
    "string_pattern_mismatch": "must match the pattern {pattern}",
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than_equal": "must be at most {le:g}",
    "too_short": "needs at least {min_length:,} entries",
    "too_long": "may have at most {max_length:,} entries",
    "list": "must be a list, in square brackets",
    "tuple": "must be a list, in square brackets",
    "dict": "must be keys with values, in curly brackets",
    "model": "must be keys with values, in curly brackets",
}
# Where a value may be of several types, pydantic adds the one that it tried to the key.
_TYPE_NAMES = ("bool", "int", "float", "str", "[key]")
_TYPE_OPENINGS = ("list[", "dict[", "tuple[", "function-", "constrained-")


@contextmanager
def checking(source: str, advice: str) -> Iterator[None]:
    """A mistake in a layout is raised as a message that says whose it is, and what to do."""
    try:
        yield
    except ValueError as error:
        mistake = describe(error) if isinstance(error, ValidationError) else error
        raise SiteError(f"{source}: {mistake}. {advice}") from None


def describe(error: ValidationError) -> str:
    """The first few mistakes, as in "x of RP desk must be a number"."""
    sentences: dict[str, str] = {}
    for mistake in error.errors():
        subject = _subject(mistake["loc"])
        kind = mistake["type"]
        if rule := _RULES.get(kind) or _RULES.get(kind.partition("_")[0]):
            sentence = f"{subject or 'it'} {rule.format_map(mistake.get('ctx', {}))}"
        else:
            message = mistake["msg"].removeprefix("Value error, ")
            message = message.replace("Input should", "it must")
            sentence = f"for {subject}, {message}" if subject else message
        sentences.setdefault(subject, sentence)
        if len(sentences) == _MOST_DESCRIBED:
            break
    return "; ".join(sentences.values())


def entry_named(section: str, name: str) -> str:
    """As in "RP desk", or just "RP1"."""
    kind = _ENTRIES[section]
    return name if name.startswith(kind) else f"{kind} {name}"


def _subject(location: Sequence[int | str]) -> str:
    """From the inside out, as in "item 2 of polygon of zone hall"."""
    parts = list(location)
    words = []
    if len(parts) > 1 and parts[0] in _ENTRIES and isinstance(parts[1], str):
        words = [entry_named(str(parts[0]), parts[1])]
        # A zone on one floor is not written as a list.
        parts = parts[3:] if parts[0] == "zones" and parts[2:3] == [0] else parts[2:]
    for part in parts:
        if isinstance(part, int):
            words.append(f"item {part + 1}")
        elif part not in _TYPE_NAMES and not part.startswith(_TYPE_OPENINGS):
            words.append(part)
    return " of ".join(reversed(words))
