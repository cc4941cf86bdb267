import time

import pytest

import qaknn
from qaknn.core.history import Span, Visit
from qaknn.exchange.spoken_times import Clock
from qaknn.store.history import History
from qaknn.web import history as routes
from tests.helpers import PUSH_TOKEN, holder, owner

T = time.time() // 3600 * 3600 - 7200


@pytest.fixture
def url(small, serve):
    stays = [("cat", "hall", 0, 60), ("cat", "desk", 60, 70), ("cat", "hall", 100, 130)]
    stays += [("keys", "desk", 0, 10)]
    History(small).write(
        [Span(wsta, T + a, T + b, 1, 2, 0.5, None, zone, "ok") for wsta, zone, a, b in stays],
        [Visit(wsta, zone, T + a, T + b) for wsta, zone, a, b in stays],
    )
    return serve(small) + "api/history"


def test_the_history_is_asked_and_forgotten_with_the_servers_own_token(url, monkeypatch):
    def get(path, *keys, **query):
        rows = owner.get(url + path, params=query).json()
        return [tuple(row[key] for key in keys) for row in rows]

    monkeypatch.setattr(routes, "_ROWS_AT_ONCE", 2)
    pusher = holder(PUSH_TOKEN)
    for path in ("", "/at", "/last", "/trail", "/visits", "/zones"):
        assert pusher.get(url + path).status_code == 403
    assert pusher.post(url + "/forget", json={"wsta": "cat"}).status_code == 403

    summary = {"wstas": ["cat", "keys"], "start": T, "end": T + 130, "days": 30}
    assert owner.get(url).json() == summary
    assert get("/at", "zone", "status", time=T + 65) == [("desk", "ok"), (None, "lost")]
    assert get("/last", "zone", "end") == [("hall", T + 130), ("desk", T + 10)]
    assert get("/trail", "start", **{"from": T + 60, "to": "now"}) == [(T + 60,), (T + 100,)]
    assert get("/trail", "start", to="1 week ago", tz="Asia/Tokyo") == []
    assert get("/visits", "seconds") == [(60,), (10,), (30,), (10,)]
    assert get("/zones", "seconds", "visits", wsta="CAT") == [(90, 2), (10, 1)]

    for query in ("?from=soon", "?form=today", "?wsta=dog", "?tz=Mars", "?wsta=cat&wsta=keys"):
        assert owner.get(f"{url}/visits{query}").status_code == 400
    for body in ({}, {"start": T}, {"wsta": ""}):
        assert owner.post(url + "/forget", json=body).status_code == 400
    assert owner.post(url + "/forget", json={"wsta": "cat", "from": T + 80}).json()["forgotten"]
    assert get("/visits", "seconds") == [(60,), (10,), (10,)]


def test_a_wsta_is_not_lost_between_two_of_its_reports(url, small, monkeypatch):
    scans = {"wsta": "keys", "scans": [{"A": -41, "B": -60}]}
    assert owner.post(url.replace("history", "scans"), json=scans).ok
    later = time.time() + 10
    monkeypatch.setattr(qaknn.History, "clock", lambda self: Clock(later))
    by_api = [fix["status"] == "lost" for fix in owner.get(url + "/at").json()]
    by_library = [fix.status == "lost" for fix in qaknn.History(small).at("now")]
    assert by_api == by_library == [True, False]
    assert qaknn.History(small).at("1 min ago", "keys")[0].status == "lost"
