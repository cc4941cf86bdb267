"""To the methods a receiver is an AP, but its owner knows it as a receiver."""

import re

from qaknn.core.layout import Layout

_AP = re.compile(r"\b(?:([Aa])n )?AP(s?)\b")


def has_only_receivers(layout: Layout) -> bool:
    return 0 < len(layout.receivers) == len(layout.aps)


def worded(text: str, layout: Layout) -> str:
    """Left as it is where the word may be part of a name, such as "AP 1"."""
    if not has_only_receivers(layout):
        return text
    if any(map(_AP.search, [*layout.aps, *layout.rps, *layout.zone_names()])):
        return text
    return _AP.sub(lambda found: f"{found[1] or ''} receiver{found[2]}".lstrip(), text)
