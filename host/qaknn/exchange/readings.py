"""Which columns hold RSSI, and which of their cells are readings."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from qaknn.core.errors import MOST_SHOWN, Problems, TableError, first_few
from qaknn.core.names import bssid, listing, name_key
from qaknn.core.scan import Array, is_reading
from qaknn.exchange import cells
from qaknn.exchange.headings import LEVEL
from qaknn.exchange.markers import suspects
from qaknn.exchange.other_sensors import OtherSensors
from qaknn.exchange.roles import IGNORE, column_option, is_by_number
from qaknn.exchange.rows import TableSource
from qaknn.exchange.table import MOST_COLUMNS_LISTED, Table
from qaknn.exchange.table_reading import read_table

log = logging.getLogger(__name__)

# What radios and published datasets write for "not heard". None can be a level in dBm.
_MARKERS = (0, 31, 99, 100, 127, 255, 999)
_FAR_BELOW_DBM = -150
_OF_A_POSE = ("time", "x", "y", "z", "heading", "floor", "wsta")
_OTHER_SCALES = "Levels that are normalised, or in mW or tenths, must be converted to dBm first."
_PERCENT = (
    "Percent must be converted to dBm first, by the scanner's own rule. "
    "On Windows that is dBm = percent / 2 - 100."
)


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Each field is the command-line option of that name."""

    sheet: str | None = None
    ignore: tuple[str, ...] = ()
    unsigned: bool = False
    not_heard: tuple[float, ...] = ()
    unit_m: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # a role for a column's name
    tags: tuple[str, ...] = ()  # whose readings are wanted, by name or identity
    topic: str | None = None  # of the poses in a ROS bag

    def read(self, source: TableSource, has_poses: bool = False) -> Table:
        """If it `has_poses` in another file, some of `columns` may be that file's."""
        roles = self._roles()
        of_poses = self.roles_of_poses() if has_poses else {}
        numbered = [name for name in roles if is_by_number(name)]
        # If both files are given by number, they share the number of the time.
        has_own_numbers = any(name not in of_poses for name in numbered)
        for name in of_poses.keys() & numbered:
            if not (has_own_numbers and _role(roles[name]) == "time"):
                del roles[name]
        table = read_table(source, self.sheet, roles)
        absent = [n for n in table.absent if n not in of_poses or _role(roles[n]) not in _OF_A_POSE]
        if absent:
            log.warning(
                "%s has no column %s, only %s.", table.path, listing(absent), table.listed_columns()
            )
        return table

    def read_companion(self, source: TableSource) -> Table:
        """A file of APs or points. Numbers of columns, and the sheet, are the survey's."""
        named = {name: role for name, role in self._roles().items() if not is_by_number(name)}
        return read_table(source, declared=named)

    def roles_of_poses(self) -> dict[str, str]:
        """Once x is given by number, the numbers of what a pose has are those of the poses."""
        roles = self._roles()
        has_numbers = any(is_by_number(name) and _role(roles[name]) == "x" for name in roles)
        return {
            name: role
            for name, role in roles.items()
            if not is_by_number(name) or (has_numbers and _role(role) in _OF_A_POSE)
        }

    def _roles(self) -> dict[str, str]:
        ignored = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        return {
            str(n): role for n, role in [*self.columns.items(), *((n, IGNORE) for n in ignored)]
        }


def _role(declared: str) -> str:
    """Without its unit."""
    return declared.partition(":")[0].strip().lower()


class RssiCells:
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
        is_marker = np.isin(written, _MARKERS) | (written <= _FAR_BELOW_DBM)
        self.marker = is_marker & ~self.heard & ~declared
        self.unasked = np.array([cells.is_not_asked(word) for word in table.words], bool)
        self.wrong = ~(self.heard | self.marker | self.unasked | blank | declared)
        self.percent = np.array([bool(re.fullmatch(r"[\d.,]+ ?%", w)) for w in table.words], bool)

    def ap_columns(
        self, known: Collection[str], used: Collection[int], questions: Problems | None
    ) -> list[int]:
        """Those that are APs, of the columns not `used`. `known` has the keys of expected APs.

        Where the others would become APs of a site, `questions` gets those that are in doubt.
        """
        table = self.table
        heard = self.heard[table.codes].any(axis=0)
        filled = heard | self.wrong[table.codes].any(axis=0)
        unasked = np.asarray(self.unasked[table.codes].any(axis=0))
        tagged = sum(title.says_rssi and not title.role for title in table.headings)
        sure = []
        likely = []
        outvoted: list[int] = []  # like levels, but beside columns that say RSSI
        for column, title in enumerate(table.headings):
            is_known = name_key(title.text) in known or (
                not title.role and name_key(title.ap) in known
            )
            if column in used or (title.is_declared and title.role != LEVEL):
                continue
            if not title.text:
                if heard[column] and not self.options.unsigned:
                    raise table.error(0, column, "is in a column with no name. Give it one.")
            elif title.role == LEVEL or is_known or unasked[column]:
                sure.append(column)
            elif title.role:
                continue
            elif bssid(title.ap) and (heard[column] or title.says_rssi):
                sure.append(column)
            elif title.says_rssi:
                likely.append(column)
            elif filled[column] and self._is_like_levels(column, tagged > 0):
                (likely if tagged < 2 else outvoted).append(column)
        values = np.where(self.heard | self.wrong, self.dbm, np.nan)
        sensors = OtherSensors(table, values, [*sure, *likely, *outvoted])
        likely = [c for c in likely if table.headings[c].says_rssi or not sensors.is_certain(c)]
        if questions is not None:
            doubts = ((table.headings[column], sensors.suspicion(column)) for column in likely)
            asked = [
                f"{table.path}: the column {title.text!r} {why}, so it may not be an AP. Leave it "
                f"out with {column_option(title, IGNORE)}, or if it is an AP, add "
                f"{column_option(title, LEVEL)}."
                for title, why in doubts
                if why
            ]
            questions.add(first_few(asked))
        if not sure and not likely:
            raise TableError(
                f"{table.path} has no column of RSSI, only {table.listed_columns()}. Give each AP "
                "a column of levels in dBm, or say which it is with --column NAME=level. "
                f"{_OTHER_SCALES}"
            )
        return sorted([*sure, *likely])

    def _is_like_levels(self, column: int, others_say_rssi: bool) -> bool:
        codes = self.table.codes[:, column]
        codes = codes[self.heard[codes] | self.wrong[codes]]
        codes, counts = np.unique(codes, return_counts=True)
        # A column of positive numbers may have lost its minus signs, so it is not passed over.
        values = self.written[codes] if others_say_rssi else -np.abs(self.written[codes])
        is_level = cells.is_level(values) | self.percent[codes]
        # A weak AP's cells may mostly be some unknown word for "not heard".
        return bool(max(is_level.mean(), np.average(is_level, weights=counts)) >= 0.5)

    def note_left_out(self, used: Collection[int]) -> None:
        """Name each of the other columns, and say how to keep one that may matter."""
        table = self.table
        others = [c for c, title in enumerate(table.headings) if c not in used and title.text]
        is_filled = (self.heard | self.wrong)[table.codes[:, others]].any(axis=0)
        unheard: list[str] = []
        unused: list[str] = []
        for column, filled in zip(others, is_filled, strict=True):
            title = table.headings[column]
            (unused if filled or title.role else unheard).append(title.text)
        if unheard:
            log.warning("%s: left out, as never heard: %s.", table.path.name, listing(unheard))
        if unused:
            log.warning(
                "%s: left out, as not RSSI: %s. To use one, add --column NAME=ROLE, with a role "
                "such as level or time.",
                table.path.name,
                listing(unused, MOST_COLUMNS_LISTED),
            )

    def values(self, columns: list[int], problems: Problems, ap: Array | None = None) -> Array:
        """The columns' readings in dBm, with NaN for "not heard" and for what is wrong.

        In the long form, `ap` numbers the AP of each row.
        """
        codes = self.table.codes[:, columns]
        used = np.zeros(len(self.dbm), bool)
        used[codes] = True
        levels = self.dbm[used & self.heard]
        titles = [self.table.headings[column] for column in columns]
        in_percent = [t.text for t in titles if t.unit == "%" or "quality" in t.text.lower()]
        if (used & self.percent).any():
            problems.add(self._first(self.percent, columns, f"is not in dBm. {_PERCENT}"))
        elif in_percent and not (used & (self.written < 0)).any():
            problems.add(f"{self.table.path}: {listing(in_percent)} is not in dBm. {_PERCENT}")
        elif (used & self.wrong).any():
            self._note_wrong(used & self.wrong, columns, problems)
        elif (levels % 1).any() and levels.min() > cells.LOUDEST_USUAL_DBM:
            problems.add(self._first(self.heard, columns, f"is not in dBm. {_OTHER_SCALES}"))
        elif not np.isin(0, self.options.not_heard):
            self._note_stand_ins(columns, codes, ap, used, problems)
        if markers := sorted(set(self.written[used & self.marker])):
            shown = listing([f"{marker:g}" for marker in markers])
            log.warning("%s: %s taken as not heard.", self.table.path.name, shown)
        return np.where(self.heard, self.dbm, np.nan).astype(np.float32)[codes]

    def _note_wrong(self, wrong: Array, columns: list[int], problems: Problems) -> None:
        codes = self.table.codes[:, columns]
        # The long form cannot do without its one column of levels.
        is_long = self.table.find("rssi") is not None
        ignore = "" if is_long else " If a column is not an AP, leave it out with --ignore."
        is_text = wrong & np.isnan(self.written)
        if is_text.any():
            found = [(row, columns[index]) for row, index in np.argwhere(is_text[codes]).tolist()]
            problem = f"is not a number. Correct it, or empty it if it means not heard.{ignore}"
            problems.add(self.table.errors(found, problem))
        is_number = wrong & ~is_text
        if not is_number.any():
            return
        values = np.unique(self.written[is_number])
        has_them = is_number[codes].any(axis=0)
        names = [self.table.headings[column].text for column in np.compress(has_them, columns)]
        advice = ["is not a level in dBm."]
        if len(values) > 1 or len(names) > 1:
            shown = listing([f"{value:g}" for value in values], most=6)
            advice += [f"In all, {listing(names)} {'has' if len(names) == 1 else 'have'} {shown}."]
        if ((values > 0) & (values <= 130)).any():
            advice += ["If minus signs were dropped, so that 40 is louder than 80, add --unsigned."]
            advice += [f"If 80 is the louder, these are percent. {_PERCENT}"]
        if len(values) <= 3:
            options = " ".join(f"--not-heard {value:g}" for value in values)
            advice += [f"If it means not heard, add {options}."]
        problems.add(self._first(is_number, columns, " ".join(advice) + ignore))

    def _note_stand_ins(
        self, columns: list[int], codes: Array, ap: Array | None, used: Array, problems: Problems
    ) -> None:
        has_marker = bool(self.options.not_heard or (self.marker & used).any())
        indexes, rows = np.divmod(np.flatnonzero(self.heard[codes.T]), len(codes))
        levels_dbm = self.dbm[codes[rows, indexes]]
        aps = indexes if ap is None else ap[rows]
        found = dict(suspects(levels_dbm, aps, has_marker))
        for value, why in islice(found.items(), MOST_SHOWN):
            advice = f"If it means not heard, add --not-heard {value:g}; if it is a reading, add"
            problems.add(self._first(self.dbm == value, columns, f"{why}. {advice} --not-heard 0."))

    def _first(self, words: Array, columns: list[int], problem: str) -> TableError:
        flagged = words[self.table.codes[:, columns]]
        row, index = np.unravel_index(flagged.argmax(), flagged.shape)
        return self.table.error(int(row), columns[index], problem)
