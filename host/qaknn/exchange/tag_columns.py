"""In a file of what receivers heard: which columns name them and the tags, and which tags count."""

import logging
from collections import Counter
from collections.abc import Collection

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.layout import Layout
from qaknn.core.names import counted, listing, name_key
from qaknn.core.reading import identity_of
from qaknn.exchange.headings import OTHER
from qaknn.exchange.roles import NAMES_OF_AN_AP, column_option
from qaknn.exchange.table import Table, numbered

log = logging.getLogger(__name__)

_ROLES_OF_TAGS = (None, OTHER, "point", *NAMES_OF_AN_AP)  # that a heading such as label gives


def with_receiver_column(table: Table, layout: Layout) -> tuple[Table, bool]:
    """Receivers take the role of APs. Also gives whether the file has a column of them."""
    column = table.find("receiver")
    if column is None:
        return table, False
    if table.find("rssi") is None:
        return table.with_role(column, OTHER), False
    title = table.headings[column]
    names = table.distinct(column)
    rivals = [at for at, each in enumerate(table.headings) if each.role in NAMES_OF_AN_AP]
    if not (title.is_declared or any(map(layout.receiver_named, names))):
        for rival in (at for at in rivals if not _goes_with(table, at, column)):
            # A phone that hears fixed beacons is a receiver too, but it is the one that moves.
            other = table.headings[rival]
            is_known = any(name_key(ap) in layout.ap_spellings for ap in table.distinct(rival))
            is_wifi = name_key(other.text) in NAMES_OF_AN_AP
            if len(names) == 1 or other.is_declared or is_known or is_wifi:
                return table.with_role(column, OTHER), False
            if not any(_is_named(word, layout) for word in table.distinct(rival)):
                raise TableError(
                    f"{table.path}: either {title.text!r} or {other.text!r} could be what stands "
                    f"still. If the receivers do, add {column_option(title, 'receiver')}. If they "
                    f"are carried, add {column_option(title, 'wsta')}."
                )
    for rival in rivals:
        table = table.with_role(rival, OTHER)
    return table.with_role(column, "ap"), True


def with_tag_column(table: Table, layout: Layout) -> Table:
    """Under any heading, a column of identities or of the site's tags says who was heard."""
    receiver = table.find("ap")
    if table.find("wsta") is not None or receiver is None:
        return table
    for column, title in enumerate(table.headings):
        if title.is_declared or title.role not in _ROLES_OF_TAGS or column == receiver:
            continue
        words = [word for word in table.distinct(column) if not word.isdigit()]
        named = sum(_is_named(word, layout) for word in words)
        # A point may well share its name with a tag, as where the car stands.
        are_named = named > 0 and (named == len(words) or title.role != "point")
        are_tags = are_named or any(map(identity_of, words))
        if are_tags and (len(words) == 1 or not _goes_with(table, column, receiver)):
            return table.with_role(column, "wsta")
    return table


def _goes_with(table: Table, column: int, receiver: int) -> bool:
    """Whether each receiver has one value there, as with its own address."""
    pairs = numbered([table.codes[:, column], table.codes[:, receiver]])
    return bool(pairs.max() + 1 == len(np.unique(table.codes[:, receiver])))


def _is_named(spelling: str, layout: Layout) -> bool:
    return _tag_name(spelling, layout) in layout.tags


def _tag_name(spelling: str, layout: Layout) -> str:
    """The site's name for it, or else its identity, or else the text. It is never an IRK."""
    identity = identity_of(spelling)
    for name, its_identity in layout.tags.items():
        if identity == its_identity or name_key(spelling) == name_key(name):
            return name
    return identity or ("a mistyped IRK" if "irk:" in spelling.lower() else spelling)


def has_irks(table: Table) -> bool:
    column = table.find("wsta")
    return column is not None and any("irk:" in word.lower() for word in table.distinct(column))


def with_chosen_tags(
    table: Table, layout: Layout, wanted: Collection[str], is_survey: bool
) -> Table:
    """The rows of the tags that count, under the site's names for them."""
    column = table.find("wsta")
    if column is None:
        if wanted:
            log.warning("%s: --tag has no effect, as no column names a tag.", table.path.name)
        return table
    table = table.reworded(column, lambda word: _tag_name(word, layout))
    tags = table.texts(column)
    heard = [tag for tag, _ in Counter(tags).most_common()]
    chosen = _chosen(table, heard, layout, wanted, is_survey)
    table = table.only(np.array([tag in chosen for tag in tags]))
    if len(chosen) < len(heard) and not wanted:
        log.warning(
            "%s: only the readings of %s are used, and not those of %s. Choose with --tag.",
            table.path.name,
            listing([tag for tag in heard if tag in chosen]),
            counted(len(heard) - len(chosen), "other device"),
        )
    if not is_survey:
        return table
    # A site stores the identity of no device but those that the user has named.
    unnamed = sorted(filter(identity_of, chosen))
    numbers = {tag: f"tag {n}" if len(chosen) > 1 else "" for n, tag in enumerate(unnamed, 1)}
    return table.reworded(column, lambda tag: numbers.get(tag, tag))


def _chosen(
    table: Table, heard: list[str], layout: Layout, wanted: Collection[str], is_survey: bool
) -> set[str]:
    if wanted:
        keys = {name_key(_tag_name(tag, layout)) for tag in wanted}
        if missing := keys - set(map(name_key, heard)):
            raise TableError(
                f"{table.path} has no reading of {listing(sorted(missing))}, only of "
                f"{listing(heard, 6)}. Give one of those to --tag."
            )
        return {tag for tag in heard if name_key(tag) in keys}
    named = {tag for tag in heard if tag in layout.tags}
    known = {tag for tag in heard if not identity_of(tag)}
    if len(set(map(name_key, heard))) == 1:
        return set(heard)
    if not is_survey:
        return known if named else set(heard)
    if len(named) == 1 and table.find("rssi") is not None:
        return named
    # Receivers log whatever they hear, wherever it is. A table of scans has been sorted out.
    if table.find("rssi") is not None or len(known) < len(heard):
        raise TableError(
            f"{table.path} has readings of {listing(heard, 6)}. Say which was carried on the "
            "survey, with --tag NAME or --tag IDENTITY. Give it twice if two were."
        )
    return known
