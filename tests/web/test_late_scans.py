"""Scans that carry their times, and the events of visits."""

import json
import time
from itertools import islice

import pytest

from qaknn.core.errors import SiteError
from qaknn.store.history import History
from tests.helpers import owner, until
from tests.web.test_pushing import find3, fixes, push

LEVELS = {"study": (-41, -60, -70), "lounge": (-67, -64, -40)}


def scan(zone, number=0):
    a, b, c = LEVELS[zone]
    return {"A": a, "B": b - number % 3, "C": c}


def send(url, timed, wsta="phone"):
    scans = [scan(zone, number) for _, zone, number in timed]
    return push(url, *scans, wsta=wsta, times=[each[0] for each in timed])


def stay(zone, start, seconds):
    return [(start + number, zone, number) for number in range(seconds + 1)]


def visits(site, since, wsta="phone"):
    return [(v.zone, v.start - since, v.end - since) for v in History(site).visits(wsta=wsta)]


@pytest.fixture
def flat(small):
    rps = {"desk": {"zone": "study"}, "sofa": {"zone": "lounge"}}
    small.edit({"rps": rps, "locating": {"method": "mean-knn", "k": 1, "window": 1}})
    return small


def test_a_buffer_gives_one_history_however_it_is_sent(flat, serve):
    url = serve(flat)
    start = round(time.time()) - 3600
    buffer = (
        stay("study", start, 19) + stay("lounge", start + 20, 10) + stay("study", start + 90, 9)
    )
    parts = [buffer[:1], buffer[1:13], buffer[13:31], buffer[31:]]
    push(url, scan("lounge"), wsta="whole")
    assert send(url, buffer, "whole").json()["accepted"] == len(buffer)
    again = send(url, buffer, "whole").json()
    assert (again["accepted"], again["late"]) == (0, len(buffer))
    for part in (parts[0], parts[1], parts[1], parts[0], parts[2], parts[3]):
        assert send(url, part, "parts").ok
    for part in (buffer[13:31], buffer[31:], buffer[:13]):
        assert send(url, part, "shuffled").ok
    expected = [("study", 0, 22), ("lounge", 22, 30), ("study", 90, 99)]  # a zone must settle
    assert visits(flat, start, "whole")[:3] == expected
    assert visits(flat, start, "parts") == visits(flat, start, "shuffled") == expected
    whole, in_parts = (
        [(s.start, s.end, s.x, s.y) for s in History(flat).trail(start, start + 100, wsta)]
        for wsta in ("whole", "parts")
    )
    assert whole == in_parts
    assert (fixes(url)["whole"]["zone"], fixes(url)["parts"]["status"]) == ("lounge", "lost")


@pytest.mark.parametrize("cut", [0, 150])
def test_a_buffer_that_reaches_the_present_is_one_stay(flat, serve, cut):
    url = serve(flat)
    start = round(time.time()) - 201
    buffer = stay("study", start, 200)
    for part in filter(None, (buffer[:cut], buffer[cut:])):
        assert send(url, part).json()["accepted"] == len(part)
    assert fixes(url)["phone"]["time"] == start + 200
    until(lambda: visits(flat, start)[-1][2] == 200)
    assert visits(flat, start) == [("study", 0, 200)]


def test_neither_a_stale_nor_an_overtaken_buffer_is_the_present(flat, serve):
    url = serve(flat)
    assert send(url, stay("study", time.time() - 70, 9)).json()["late"] == 10
    assert "clock" in fixes(url)["phone"]["trouble"]
    push(url, scan("lounge"))
    assert send(url, stay("study", time.time() - 15, 9)).json()["late"] == 10
    assert fixes(url)["phone"]["zone"] == "lounge"


def test_a_wrong_clock_is_refused(flat, serve):
    url = serve(flat)
    now = time.time()
    for words, times in {
        "future": [now, now + 3600],
        "milliseconds": [1000 * now] * 2,
        "boot": [12, now],
        "30 days": [now - 40 * 86_400] * 2,
        "backwards": [now, now - 1],
        "2 scans and 0 times": [],
    }.items():
        refused = push(url, scan("study"), scan("lounge"), times=times)
        assert refused.status_code == 400
        assert words in refused.json()["error"]
    assert fixes(url) == {}


def test_late_find3_reports_join_the_history(flat, serve):
    flat.edit({"aps": {ap: {"bssid": f"02:00:00:00:00:0{ap.lower()}"} for ap in "ABC"}})
    url = serve(flat)
    start = round(time.time()) - 3600
    for number in range(3):
        wifi = {f"02:00:00:00:00:0{ap}": dbm for ap, dbm in scan("lounge", number).items()}
        report = {"d": "phone", "t": 1000 * (start + 30 * number), "s": {"wifi": wifi}}
        assert "joined" in find3(url, report).json()["message"]
    assert visits(flat, start) == [("lounge", 0, 60)]
    assert fixes(url)["phone"]["status"] == "lost"


def test_a_buffer_that_cannot_be_stored_may_be_sent_again(flat, serve, monkeypatch):
    def full(*_):
        raise SiteError("The disk is full.")

    url = serve(flat)
    start = round(time.time()) - 3600
    with monkeypatch.context() as patch:
        patch.setattr(History, "fill", full)
        assert send(url, stay("study", start, 5)).status_code == 507
    assert send(url, stay("study", start, 5)).json()["accepted"] == 6
    assert visits(flat, start) == [("study", 0, 5)]


def test_late_scans_are_not_kept_where_no_history_is(flat, serve):
    flat.edit({"history": {"days": 0}})
    answer = send(serve(flat), stay("study", time.time() - 3600, 5)).json()
    assert (answer["accepted"], answer["late"]) == (0, 6)
    assert not History(flat).path.exists()


def test_zone_events_are_the_visits_and_come_only_if_asked_for(flat, serving):
    start = round(time.time()) - 9
    with (
        serving(flat) as url,
        owner.get(url + "api/stream", stream=True, timeout=20) as plain,
        owner.get(url + "api/stream?events=1", stream=True, timeout=20) as asked,
    ):
        streams = [filter(None, stream.iter_lines(1)) for stream in (plain, asked)]
        assert [next(lines) for lines in streams] == [b": alive"] * 2
        send(url, stay("study", start, 3) + stay("lounge", start + 4, 3))
        assert all(b'"status"' in line for line in islice(streams[0], 8))
        lines = list(islice(streams[1], 8 + 2 * 3))
    names = [line for line in lines if line.startswith(b"event:")]
    assert names == [b"event: enter", b"event: leave", b"event: enter"]
    events = [json.loads(line.removeprefix(b"data:")) for line in lines if b'"event"' in line]
    first, second = History(flat).visits()
    assert [(each["zone"], each["time"], each["seconds"]) for each in events] == [
        ("study", first.start, None),
        ("study", first.end, first.seconds),
        ("lounge", second.start, None),
    ]
