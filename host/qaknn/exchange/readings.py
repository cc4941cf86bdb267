"""Which columns hold RSSI, and which of their cells are readings."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from qaknn.core.names import listing, name_key
from qaknn.core.scan import Array, is_reading
from qaknn.exchange import cells
from qaknn.exchange.table import Table

log = logging.getLogger(__name__)

# What radios and published datasets write for "not heard". None can be a level in dBm.
_MARKERS = (0, 31, 99, 100, 127, 255, 999, -200, -255, -999, -9999)


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Each field is the command-line option of that name."""

    sheet: str | None = None
    ignore: tuple[str, ...] = ()
    unsigned: bool = False
    not_heard: tuple[float, ...] = ()
    unit_m: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


class Readings:
    """The meaning of each distinct cell of a table, were it in a column of RSSI."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.options = options
        written = np.array([cells.number(word, "dbm") for word in table.words], float)
        self.written = written
        self.dbm = -np.abs(written) if options.unsigned else written
        blank = np.array([cells.is_blank(word) for word in table.words], bool)
        declared = np.isin(written, options.not_heard) | np.isin(self.dbm, options.not_heard)
        self.heard = is_reading(self.dbm) & ~declared
        self.marker = np.isin(written, _MARKERS) & ~self.heard & ~declared
        self.unasked = np.array([cells.is_not_asked(word) for word in table.words], bool)
        self.wrong = ~(self.heard | self.marker | self.unasked | blank | declared)

    def ap_columns(self, known: Collection[str]) -> list[int]:
        """The columns that are APs. `known` holds the name keys of APs that are expected."""
        table = self.table
        heard = self.heard[table.codes].any(axis=0)
        wrong = self.wrong[table.codes].any(axis=0)
        tagged = any(title.says_rssi and not title.role for title in table.headings)
        taken = []
        skipped = []
        for column, title in enumerate(table.headings):
            if title.role == "other" and name_key(title.text) not in known:
                skipped.append(title.text)
            elif title.role not in (None, "other"):
                continue
            elif not title.text:
                if heard[column] and not self.options.unsigned:
                    raise table.error(0, column, "is in a column with no name. Give it one.")
            elif self._is_ap(column, known, tagged, filled=heard[column] or wrong[column]):
                taken.append(column)
            elif wrong[column] or heard[column]:
                skipped.append(title.text)
        if skipped:
            log.warning("%s: left out, as not RSSI: %s.", table.path.name, listing(skipped))
        return taken

    def _is_ap(
        self, column: int, known: Collection[str], others_say_rssi: bool, filled: bool
    ) -> bool:
        title = self.table.headings[column]
        codes = self.table.codes[:, column]
        if title.says_rssi or name_key(title.ap) in known or self.unasked[codes].any():
            return True
        if not filled or (others_say_rssi and self.options.unsigned):
            return False
        values = self.written[codes[self.heard[codes] | self.wrong[codes]]]
        # A column of positive numbers may have lost its minus signs, so it is not passed over.
        level = -values if others_say_rssi else np.abs(values)
        return bool(np.mean((level >= 10) & (level <= 130)) >= 0.5)

    def values(self, columns: list[int]) -> Array:
        """The columns' readings in dBm, with NaN for "not heard"."""
        codes = self.table.codes[:, columns]
        used = np.zeros(len(self.dbm), bool)
        used[codes] = True
        if (used & self.wrong).any():
            self._refuse(self.wrong, columns, self._why_wrong)
        if not self.options.not_heard:
            self._refuse_stand_in(codes, used, columns)
        if markers := sorted(set(self.written[used & self.marker])):
            shown = " and ".join(f"{marker:g}" for marker in markers)
            log.warning("%s: %s taken as not heard.", self.table.path.name, shown)
        return np.where(self.heard, self.dbm, np.nan).astype(np.float32)[codes]

    def not_asked(self, columns: list[int]) -> Array:
        """Whether each cell of the columns says that its AP was not listened for."""
        return self.unasked[self.table.codes[:, columns]]

    def _why_wrong(self, value: float) -> str:
        if np.isnan(value):
            return "is not a number. Correct that cell, or leave the column out with --ignore."
        signs = "If minus signs were dropped, add --unsigned. " if 0 < value <= 130 else ""
        return (
            f"is not a level in dBm. {signs}If it means not heard, add --not-heard {value:g}. "
            "If the column is not an AP, leave it out with --ignore."
        )

    def _refuse_stand_in(self, codes: Array, used: Array, columns: list[int]) -> None:
        """Some files write -100 or -110 for "not heard", which would pass for a reading."""
        levels = np.unique(self.dbm[used & self.heard])
        if len(levels) < 2 or levels[0] > -100 or (self.marker & used).any():
            return
        suspect = self.dbm == levels[0]
        weakest = suspect[codes].sum()
        next_weakest = (self.dbm == levels[1])[codes].sum()
        if (levels[1] - levels[0] >= 5 and weakest >= 3) or weakest >= 20 * next_weakest:
            self._refuse(
                suspect,
                columns,
                lambda value: (
                    f"is far more common than the levels just above it. If it means not "
                    f"heard, add --not-heard {value:g}; if it is a reading, add --not-heard 0."
                ),
            )

    def _refuse(self, words: Array, columns: list[int], why: Callable[[float], str]) -> None:
        flagged = words[self.table.codes[:, columns]]
        row, index = np.unravel_index(flagged.argmax(), flagged.shape)
        value = self.written[self.table.codes[row, columns[index]]]
        raise self.table.error(int(row), columns[index], why(value))
