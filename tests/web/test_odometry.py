import json
import math

from tests.helpers import PUSH_TOKEN, holder, owner

SOFA = {"A": -67, "B": -64, "C": -40}


def move(url, *times, wsta="robot", sender=owner):
    poses = [{"time": time, "x": time / 10, "y": 0, "heading": 0} for time in times]
    return sender.post(url + "api/odometry", json={"wsta": wsta, "poses": poses})


def test_poses_are_answered_with_the_fix_but_not_to_the_push_token(small, serve):
    url = serve(small)
    early = move(url, 0).json()
    assert (early["accepted"], early["fix"]) == (0, None)
    assert "No scan has come from robot" in early["problem"]
    assert owner.get(url + "api/fixes").json() == []

    owner.post(url + "api/scans", json={"wsta": "robot", "scans": [SOFA]})
    reply = move(url, 0.2, 0.1, wsta="Robot").json()
    assert reply["accepted"] == 2
    assert reply["fix"]["pose_time"] == 0.2
    assert reply["fix"]["y"] > 1.5
    assert move(url, 0.2, 0.3, sender=holder(PUSH_TOKEN)).json() == {"accepted": 1, "fix": None}


def test_bad_poses_are_refused_and_a_method_that_takes_none_says_so(small, serve):
    url = serve(small, method="mean-knn")
    owner.post(url + "api/scans", json={"wsta": "robot", "scans": [SOFA]})
    assert "mean-knn takes no odometry" in move(url, 0).json()["problem"]
    pose = {"time": 0, "x": 0, "y": 0, "heading": 0}
    for poses, words in [
        ([pose | {"heading": math.nan}], "heading of item 1"),
        ([pose | {"time": 1.8e12}], "in seconds"),
        ([pose | {"x": 1e300}], "x of item 1"),
        ([pose] * 5001, "5,000"),
    ]:
        reply = owner.post(url + "api/odometry", json.dumps({"wsta": "robot", "poses": poses}))
        assert reply.status_code == 400
        assert words in reply.json()["error"]
