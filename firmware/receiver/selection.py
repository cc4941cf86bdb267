"""Which of the devices in range are reported in a round. No crowd makes it take more memory.

Named tags always are. Only the server knows which those are, so of the other devices it is told the
loudest, and those that have waited longest for their turn. One that is new has waited longest.
"""

from binascii import crc32  # type: ignore[attr-defined]

from micropython import const

_MOST_FOLLOWED = const(64)
_LOUDEST = const(4)
_IN_TURN = const(16)
_REST_ROUNDS = const(10)  # between the turns of one device, however few there are
_TABLES = const(16)  # as one large table would not fit between what else is on the heap
_MOST_IN_A_TABLE = const(73)
_SMALL_INT = const(0x3FFFFFFF)  # which takes no memory of its own
_SILENCE_DBM = const(-127)


class Shortlist:
    """The devices with the highest scores. A score must be above `bar` to be worth adding."""

    def __init__(self, size: int, bar: int) -> None:
        self.size = size
        self.bar = bar
        self.entries: dict = {}  # a score and a level, by key

    def add(self, key: bytes, score: int, rssi_dbm: int) -> None:
        entries = self.entries
        entries[key] = (score, rssi_dbm)
        if len(entries) > self.size:
            self.bar = entries.pop(min(entries, key=lambda key: entries[key][0]))[0]


class Selection:
    """`hear` runs on the Bluetooth task, between any two steps of the other methods."""

    def __init__(self) -> None:
        self.round = _REST_ROUNDS
        self.followed: dict = {}  # the round in which each named tag was last reported
        self.reported: list = [{} for _ in range(_TABLES)]  # the same for others, by their marks
        self.begin_round()

    def begin_round(self) -> None:
        self.round += 1
        self.sums: dict = {}  # of each named tag's levels, with their number
        self.loudest = Shortlist(_LOUDEST, _SILENCE_DBM)
        self.in_turn = Shortlist(_IN_TURN, _REST_ROUNDS - 1)

    def hear(self, key: bytes, rssi_dbm: int) -> None:
        if key in self.followed:
            total, count = self.sums.get(key, (0, 0))
            self.sums[key] = (total + rssi_dbm, count + 1)
            return
        if rssi_dbm > self.loudest.bar:
            self.loudest.add(key, rssi_dbm, rssi_dbm)
        mark = _mark(key)
        waited = self.round - self.reported[mark % _TABLES].get(mark, 0)
        if waited > self.in_turn.bar:
            self.in_turn.add(key, waited, rssi_dbm)

    def end_round(self) -> dict:
        """The level of each device that is to be reported, by its key."""
        sums = self.sums
        shortlists = (self.in_turn, self.loudest)
        self.begin_round()
        levels = {key: total / count for key, (total, count) in sums.items()}
        for shortlist in shortlists:
            for key, (_, rssi_dbm) in shortlist.entries.items():
                levels[key] = rssi_dbm
        return levels

    def learn(self, key: bytes, is_named: bool) -> None:
        """What the server has said of a device that was reported."""
        followed = self.followed
        if is_named:
            followed[key] = self.round
            if len(followed) > _MOST_FOLLOWED:  # the old addresses of phones go first
                del followed[min(followed, key=lambda key: followed[key])]
            return
        followed.pop(key, None)
        mark = _mark(key)
        table = self.reported[mark % _TABLES]
        if len(table) >= _MOST_IN_A_TABLE:  # many of them will have left
            table.clear()
        table[mark] = self.round


def _mark(key: bytes) -> int:
    return crc32(key) & _SMALL_INT
