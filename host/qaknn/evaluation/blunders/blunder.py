"""What is reported."""

from dataclasses import dataclass

FEWEST_PLACES = 8  # with fewer, any pattern may be chance


@dataclass(frozen=True)
class Blunder:
    kind: str  # swapped-axes, swapped-aps, misplaced-ap or wrong-rp
    names: tuple[str, ...]
    message: str
