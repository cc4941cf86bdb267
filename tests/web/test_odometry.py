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
