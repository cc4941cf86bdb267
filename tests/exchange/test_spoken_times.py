import time
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qaknn.core.errors import QaknnError
from qaknn.exchange.spoken_times import Clock


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


# Monday noon in Berlin, the day after the clocks went back.
NOW = utc("2026-10-26 11:00")
BERLIN = Clock(NOW, "Europe/Berlin")


@pytest.mark.parametrize(
    ("typed", "meant"),
    {
        "now": "2026-10-26 11:00",
        " Yesterday,  14:00": "2026-10-25 13:00",
        "yesterday at 1:30 a.m.": "2026-10-24 23:30",
        "2pm yesterday": "2026-10-25 13:00",
        "yesterday noon": "2026-10-25 11:00",
        "12am": "2026-10-25 23:00",
        "9.15": "2026-10-26 08:15",
        "14:00": "2026-10-25 13:00",
        "today 14:00": "2026-10-26 13:00",
        "monday 9am": "2026-10-26 08:00",
        "mon 2pm": "2026-10-19 12:00",
        "last monday 9am": "2026-10-19 07:00",
        "2 hours ago": "2026-10-26 09:00",
        "1.5h ago": "2026-10-26 09:30",
        "half an hour ago": "2026-10-26 10:30",
        "an hour and 5 mins ago": "2026-10-26 09:55",
        "2 days ago 14:00": "2026-10-24 12:00",
        "Dec 31st 9pm": "2025-12-31 20:00",
        "3 october 2026 14:00:05": "2026-10-03 12:00:05",
        "2026-07-01 2pm": "2026-07-01 12:00",
        "2026-07-01T14:00": "2026-07-01 12:00",
        "20260701T140000Z": "2026-07-01 14:00",
        "2026-10-25 02:30:00.25+01:00": "2026-10-25 01:30:00.25",
        "2026-10-25T02:30:00 02:00": "2026-10-25 00:30",
        "1793012400.5": "2026-10-26 11:00:00.5",
    }.items(),
)
def test_a_time_is_read_as_it_was_meant(typed, meant):
    assert BERLIN.moment(typed) == utc(meant)


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("yesterday 2:30", r'twice.*"2026-10-25 02:30:00\+02:00".*"2026-10-25 02:30:00\+01:00"'),
        ("2026-03-29T02:30", "no 02:30 on 2026-03-29"),
        ("yesterday", "whole day"),
        *[
            (typed, "not a time")
            for typed in (
                *("", "14", "1400", "25:00", "13pm", "3/4/2026", "nan", "ago", "2 months ago"),
                *("5 ms ago", "1793012400000", "31 feb", "14:00 EST", "9" * 30 + " days ago"),
            )
        ],
    ],
)
def test_a_doubtful_time_is_refused(typed, told):
    with pytest.raises(QaknnError, match=told):
        BERLIN.moment(typed)


def test_a_day_counts_whole_however_long_it_was():
    whole = utc("2026-10-24 22:00"), utc("2026-10-25 23:00")
    assert BERLIN.period("yesterday", "yesterday") == whole
    assert BERLIN.period(date(2026, 10, 25), "sunday") == whole
    no_midnight = Clock(NOW, "America/Santiago").period("2026-09-06", "2026-09-06")
    assert no_midnight == (utc("2026-09-06 04:00"), utc("2026-09-07 03:00"))


def test_a_bare_time_ends_a_period_on_the_day_that_it_began():
    assert BERLIN.period("friday 9am", "5pm")[1] == utc("2026-10-23 15:00")
    assert BERLIN.period("2026-10-23T22:00", "6:00")[1] == utc("2026-10-24 04:00")
    with pytest.raises(QaknnError, match="before it starts"):
        BERLIN.period("today", "friday")


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows cannot change a process's zone")
def test_the_computers_own_zone_is_the_default(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        try:
            assert Clock(NOW).moment("saturday 14:00") == utc("2026-10-24 12:00")
            assert Clock(NOW).text(utc("2026-10-25 01:30")) == "2026-10-25 02:30:00+01:00"
            with pytest.raises(QaknnError, match="no 02:30"):
                Clock(NOW).moment("2026-03-29 02:30")
        finally:
            patch.undo()
            time.tzset()


@given(st.integers(-2 * 3600, 2 * 3600), st.sampled_from(["2026-10-25 01:00", "2026-03-29 01:00"]))
def test_a_printed_time_can_be_typed_back(offset_s, change):
    seconds = utc(change) + offset_s
    assert BERLIN.moment(BERLIN.text(seconds)) == seconds
