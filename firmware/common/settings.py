"""The small file that flashing leaves on every board."""

import json

with open("config.json") as file:
    config: dict = json.load(file)
