"""What receivers and tags that make themselves known change in a layout."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from qaknn.core.errors import SiteError
from qaknn.core.layout import Changes, Layout
from qaknn.core.layout_changes import free_name, unused_name, zone_spelling
from qaknn.core.limits import MAX_RECEIVERS
from qaknn.core.names import name_key
from qaknn.core.reading import IDENTITY_FORMS, identity_of, irk_in


@dataclass(frozen=True)
class ReceiverNews:
    """What a receiver, or whatever forwards its readings, says about it."""

    reports_as: str
    name: str | None = None  # for people, if it reports under an address
    zone: str | None = None
    average_s: float | None = None  # of the mean that it reports. 0 is single packets.

    def after(self, earlier: Self | None) -> Self:
        known = {key: value for key, value in vars(self).items() if value is not None}
        return replace(earlier or self, **known)


def adding_receivers(layout: Layout, news: Iterable[ReceiverNews]) -> Changes:
    """Nothing that the user has set is changed, and a retired receiver stays retired."""
    retired = {name_key(ap.receiver) for ap in layout.retired_aps.values() if ap.receiver}
    aps: dict[str, dict[str, Any]] = {}
    room = MAX_RECEIVERS - len(layout.receivers)
    for each in news:
        name = layout.receiver_named(each.reports_as)
        entry = layout.aps[name] if name else None
        if not name:
            if name_key(each.reports_as) in retired or room <= 0:
                continue
            room -= 1
            name = _name_for(each, [*layout.aps, *layout.retired_aps, *aps])
            aps[name] = {"receiver": each.reports_as}
        if each.zone and not (entry and (entry.zone or entry.x is not None)):
            zone = zone_spelling(layout, each.zone)
            # Beside outlines or RPs, a name that no zone has would be a room off the map.
            if zone in layout.zone_names() or not (layout.rps or layout.outlines()):
                aps.setdefault(name, {})["zone"] = zone
        if each.average_s is not None and each.average_s != ((entry and entry.average_s) or 0):
            aps.setdefault(name, {})["average_s"] = each.average_s or None
    return {"aps": aps}


def _name_for(news: ReceiverNews, taken: list[str]) -> str:
    name = " ".join((news.name or news.reports_as).split())
    return free_name(f"{name} ", taken) if name_key(name) in map(name_key, taken) else name


def naming_tag(layout: Layout, name: str, spelling: str) -> Changes:
    """A tag that has this name already takes the new identity, as after a change of beacon."""
    identity = identity_of(spelling)
    if identity is None:
        # What was typed is not repeated, as it may be most of a key.
        raise SiteError(f"That is not the identity of a tag. Give {IDENTITY_FORMS}.")
    if irk_in(name):
        raise SiteError("A key is a secret, and cannot be a name. Give a name before it.")
    known = {name_key(tag): tag for tag in layout.tags}
    name = known.get(name_key(name)) or unused_name(name, layout.wstas)
    for other, its_identity in layout.tags.items():
        if its_identity == identity and other != name:
            raise SiteError(f"That is the tag {other}. Remove it first, to give it another name.")
    return {"wstas": {name: {"tag": identity}}}
