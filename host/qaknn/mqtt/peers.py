"""Which command publishes what, when several run on one site and one broker."""

import secrets
import time
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

_SILENCE_S = 15.0  # after which a command is taken to have ended


class Claim(BaseModel):
    """What each command keeps telling the others."""

    id: str
    transient: bool
    since: float
    wstas: list[str] = []

    @property
    def rank(self) -> tuple[bool, float, str]:
        """The lowest comes first: `serve` before `live`, and then the older."""
        return self.transient, self.since, self.id


class Peers:
    def __init__(self, transient: bool) -> None:
        self.own = Claim(id=secrets.token_hex(4), transient=transient, since=time.time())
        self._others: dict[str, tuple[Claim, float]] = {}

    def hear(self, command_id: str, payload: str, now: float) -> bool:
        """Anything but a claim is a farewell. Returns whether the command is a newcomer."""
        if command_id == self.own.id:
            return False
        is_new = self._others.pop(command_id, None) is None
        try:
            self._others[command_id] = Claim.model_validate_json(payload), now
        except ValidationError:
            return False
        return is_new

    def excuse_silence(self, now: float) -> None:
        """Nobody could be heard while the broker was away."""
        self._others = {key: (claim, now) for key, (claim, _) in self._others.items()}

    def update(self, wstas: Sequence[str], now: float) -> None:
        self.own.wstas = list(wstas)
        self._others = {
            key: (claim, heard)
            for key, (claim, heard) in self._others.items()
            if now - heard < _SILENCE_S
        }

    @property
    def leads(self) -> bool:
        """The leader speaks for the site as a whole."""
        return not self._seniors()

    @property
    def is_guest(self) -> bool:
        """A `live` beside a `serve`, which leaves Home Assistant to that."""
        return self.own.transient and not all(claim.transient for claim in self._seniors())

    def taken_wstas(self) -> set[str]:
        return {wsta for claim in self._seniors() for wsta in claim.wstas}

    def own_wstas(self) -> list[str]:
        taken = self.taken_wstas()
        return [wsta for wsta in self.own.wstas if wsta not in taken]

    def all_wstas(self) -> set[str]:
        return set(self.own.wstas).union(*(claim.wstas for claim, _ in self._others.values()))

    def _seniors(self) -> list[Claim]:
        return [claim for claim, _ in self._others.values() if claim.rank < self.own.rank]
