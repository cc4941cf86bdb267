"""The small file that flashing leaves on every board."""

import json


def load() -> dict:
    with open("config.json") as file:
        return json.load(file)
