import re

import pytest

from tests.fakes.terminal import run


@pytest.mark.parametrize("options", [(), ("--room", "5x4", "--aps", 6), ("--room", "20x3")])
def test_every_ap_is_named_on_the_map_and_listed_with_its_height(tmp_path, options):
    text = run("init", tmp_path / "site", *options).stderr
    inside = "\n".join(line for line in text.splitlines() if line.startswith("|"))
    listed = re.findall(r"^AP(\d+) at x .* m high$", text, re.MULTILINE)
    assert len(listed) == (6 if "--aps" in options else 8)
    assert sorted(re.findall(r"\d+", inside)) == listed
