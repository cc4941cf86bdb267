"""Times as people type them, such as "yesterday 14:00". docs/watching.md lists the forms."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from qaknn.core.errors import QaknnError
from qaknn.core.names import plain
from qaknn.core.scan import LATEST_DATE_S

When = float | str | date  # a datetime is a date too

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_UNITS_S = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_SHORT_UNITS = {unit[0]: unit for unit in _UNITS_S} | {"hr": "hour", "hrs": "hour"}
_NAMED_CLOCKS = {"noon": time(12), "midday": time(12), "midnight": time(0)}
_LONGEST = 80

_SECONDS = re.compile(r"0|\d{9,11}(\.\d*)?")
_AMOUNT = re.compile(r"(half an?|an?(?= )|\d+(?:\.\d+)?) ?([a-z]+) (?:and )?")
_CLOCK = re.compile(
    r"(?:^| )(?:at )?(?:(noon|midday|midnight)"
    r"|(\d\d?)(?=[:.]\d| ?[ap]\.?m)(?:[:.](\d\d)(?::(\d\d))?)?(?: ?([ap])\.?m\.?)?)(?: |$)"
)
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[t ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(z|[+-]\d\d(:?\d\d)?)?")
_PLUS_LOST_IN_A_URL = re.compile(r"(t\d\d:[\d:.]+) (?=\d\d:?\d\d$)")
_DATE = re.compile(r"(\d\d?)(?:st|nd|rd|th)? ([a-z]+)(?: (\d{4}))?")
_MONTH_FIRST = re.compile(r"^([a-z]+) (\d\d?(?:st|nd|rd|th)?)\b")


class Clock:
    """Reads and writes times in one time zone, by default this computer's, as of one moment."""

    def __init__(self, now: float, time_zone: str | None = None) -> None:
        self.now = now
        try:
            self._zone: tzinfo | None = ZoneInfo(time_zone) if time_zone else None
        except (KeyError, ValueError, OSError):
            raise QaknnError(
                f"This computer knows no time zone {time_zone!r}. Give one such as Europe/Lisbon."
            ) from None
        self._today = self._local(now).date()

    def moment(self, when: When) -> float:
        start, end = self._extent(when)
        if start != end:
            raise QaknnError(f'"{when}" is a whole day. Add a time, as in "{when} 14:00".')
        return start

    def period(self, start: When | None, end: When | None) -> tuple[float, float]:
        """A day counts whole at either end, and an end that is left out is open."""
        start_s = -math.inf if start is None else self._extent(start)[0]
        # In "monday 9am" to "5pm", the second is on Monday too.
        words = _words(str(start))
        has_clock = (_CLOCK.search(words) or _ISO.fullmatch(words)) and not words.endswith(" ago")
        end_s = math.inf if end is None else self._extent(end, start_s if has_clock else None)[1]
        if end_s < start_s:
            raise QaknnError(
                f"The period would end at {self.text(end_s)}, before it starts at "
                f"{self.text(start_s)}. Swap the two, or give their dates."
            )
        return start_s, end_s

    def text(self, seconds: float) -> str:
        """It can be typed back, so a time that the clocks showed twice has its offset."""
        whole = math.floor(seconds)
        local = datetime.fromtimestamp(whole, self._zone)
        if local.replace(fold=1 - local.fold).timestamp() != whole:
            return datetime.fromtimestamp(whole, UTC).astimezone(self._zone).isoformat(" ")
        return local.isoformat(" ")[: len("2026-12-31 14:00:00")]

    def _extent(self, when: When, after: float | None = None) -> tuple[float, float]:
        """Its start and its end, which differ only for a day."""
        with suppress(ValueError, OverflowError, OSError):
            if not isinstance(when, str | date):
                if abs(when) < LATEST_DATE_S or math.isinf(when):
                    return float(when), float(when)
            elif 0 < len(text := _words(str(when))) <= _LONGEST:
                found = self._read(text, after)
                start, end = self._whole(found) if isinstance(found, date) else (found, found)
                self.text(start)  # fails beyond the calendar
                return start, end
        raise QaknnError(
            f'{str(when)[:_LONGEST]!r} is not a time that qaknn can read. Write it as "yesterday '
            '14:00", "monday 9am", "2 hours ago", "2026-12-31 14:00" or in seconds since 1970.'
        )

    def _read(self, text: str, after: float | None) -> float | date:
        if text == "now":
            return self.now
        if _SECONDS.fullmatch(text):
            return float(text)
        if _ISO.fullmatch(iso := _PLUS_LOST_IN_A_URL.sub(r"\1+", text)):
            given = datetime.fromisoformat(re.sub(" (?=[z+-])", "", iso).upper())
            return given.timestamp() if given.tzinfo else self._only_reading(given)
        if text.endswith(" ago"):
            return self.now - _length_s(text)
        clock = _CLOCK.search(text)
        if clock is None:
            return self._days(text)[0]
        day = f"{text[: clock.start()]} {text[clock.end() :]}".strip()
        time_of_day = _time_of_day(*clock.groups())
        if not day and after is not None:
            local = datetime.combine(self._local(after).date(), time_of_day)
            return self._only_reading(local + timedelta(days=local < self._local(after)))
        *recent, earliest = (datetime.combine(each, time_of_day) for each in self._days(day))
        past = (local for local in recent if self._seconds(local) <= self.now)
        return self._only_reading(next(past, earliest))

    def _days(self, text: str) -> list[date]:
        """The day that is meant, and then the one to take if the time is yet to come on that."""
        today = self._today
        text = text.removeprefix("on ")
        if not text:
            return [today, today - timedelta(days=1)]
        if text in ("today", "yesterday"):
            return [today - timedelta(days=text == "yesterday")]
        if text.endswith(" ago") and not _length_s(text) % _UNITS_S["day"]:
            return [today - timedelta(seconds=_length_s(text))]
        if weekday := _completed(text.removeprefix("last "), _WEEKDAYS):
            days_back = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
            if text.startswith("last "):
                return [today - timedelta(days=days_back or 7)]
            return [today - timedelta(days=days_back), today - timedelta(days=days_back + 7)]
        if named := _DATE.fullmatch(_MONTH_FIRST.sub(r"\2 \1", text)):
            month = _MONTHS.index(_completed(named[2], _MONTHS)) + 1
            is_to_come = (month, int(named[1])) > (today.month, today.day)
            return [date(int(named[3] or today.year - is_to_come), month, int(named[1]))]
        return [date.fromisoformat(text)]

    def _whole(self, day: date) -> tuple[float, float]:
        midnight = datetime.combine(day, time(0))
        return self._seconds(midnight), self._seconds(midnight + timedelta(days=1))

    def _only_reading(self, local: datetime) -> float:
        readings = self._readings(local)
        if not readings:
            raise QaknnError(
                f"There was no {local:%H:%M} on {local:%Y-%m-%d}, as the clocks went forward. "
                "Give a time before or after the change."
            )
        if len(readings) > 1:
            first, second = map(self.text, readings)
            raise QaknnError(
                f"It was {local:%H:%M} twice on {local:%Y-%m-%d}, as the clocks went back. "
                f'Give "{first}" for the first, or "{second}" for the second.'
            )
        return readings[0]

    def _readings(self, local: datetime) -> list[float]:
        """Each time at which the clocks showed it."""
        candidates = {self._seconds(local.replace(fold=fold)) for fold in (0, 1)}
        return sorted(each for each in candidates if self._local(each) == local)

    def _seconds(self, local: datetime) -> float:
        return local.replace(tzinfo=self._zone).timestamp()

    def _local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._zone).replace(tzinfo=None)


def _words(text: str) -> str:
    return " ".join(re.sub(r",(?!\d)", " ", plain(text)).split())


def _completed(word: str, names: tuple[str, ...]) -> str:
    """The name that it is short for, or nothing."""
    return next((name for name in names if len(word) >= 3 and name.startswith(word)), "")


def _length_s(text: str) -> float:
    """Of "1 hour 20 min ago" and the like."""
    if _AMOUNT.sub("", text) != "ago":
        raise ValueError(text)
    seconds = 0.0
    for count, word in _AMOUNT.findall(text):
        unit = _SHORT_UNITS.get(word) or _completed(word.removesuffix("s"), tuple(_UNITS_S))
        if not unit:
            raise ValueError(text)
        amount = 0.5 if count.startswith("half") else 1 if count.isalpha() else float(count)
        seconds += amount * _UNITS_S[unit]
    return seconds


def _time_of_day(name: str, hour: str, minute: str, second: str, am_or_pm: str) -> time:
    if name:
        return _NAMED_CLOCKS[name]
    hours = int(hour)
    if am_or_pm:
        if not 1 <= hours <= 12:
            raise ValueError(hour)
        hours = hours % 12 + (12 if am_or_pm == "p" else 0)
    return time(hours, int(minute or 0), int(second or 0))
