from tests.helpers import owner, running, until


def test_the_demos_tags_are_found_and_the_loudest_device_can_be_named():
    with running("demo", "--web", "--tags", "--port", 0) as demo:
        url = demo.stdout.readline().strip()

        def zones():
            return {fix["wsta"]: fix["zone"] for fix in owner.get(url + "api/fixes").json()}

        until(lambda: zones().items() >= {("keys", "kitchen"), ("watch", "dining room")})
        until(lambda: zones()["cat"])
        loudest, _ = owner.get(url + "api/nearby").json()["devices"]
        assert loudest["receiver"] == "television"
        naming = {"name": "wallet", "identity": loudest["identity"]}
        owner.post(url + "api/tags", json=naming).raise_for_status()
        owner.post(url + "page/move", json={"x": 1, "y": 7}).raise_for_status()
        until(lambda: zones().items() >= {("wallet", "living room"), ("keys", "dining room")})
