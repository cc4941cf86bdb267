"""No option is dropped in silence."""

import os
import shlex
import subprocess

import pytest

from tests.fakes.terminal import run
from tests.helpers import ROOT, SURVEY, program, write

FILES = {
    "scans.csv": SURVEY,
    "zones.csv": "zone,A,B\nhall,-40,-60\nhall,-41,-62\n",
    "walk.csv": "time,x,y,A,B\n" + "".join(f"{t},{t},1,-4{t},-6{t}\n" for t in range(5)),
    "poses.csv": "time,x,y\n" + "".join(f"{t},{t},1\n" for t in range(5)),
    "points.csv": "point,x,y\ndesk,1,1\n",
}
REFUSED = """\
locate lab f -k 1 -k3 | -k takes one value
embed lab --print --no-print | --print/--no-print takes one value
edit lab move ap A -1,2 --floor 1 --floor=2 | --floor takes one value
survey lab --redo '' | --redo is empty
init '' | SITE is empty
export lab '' | FOLDER is empty
demo --port 8266 | --port needs --web
import lab --receivers r --prefix a | --prefix needs SURVEY.csv
import lab --receivers r --test | --test needs SURVEY.csv
import lab --receivers r --sheet a | --sheet needs SURVEY.csv
import lab --receivers r --floor 1 | --floor needs --map
import lab --map m --unit cm | --unit needs --receivers
import lab --map m --ignore a | --ignore needs --receivers or --tags
import lab f --column a=x --column a=y | a is given two roles
import lab f --column a=x --ignore a | a is given two roles
import lab walk.csv --points points.csv | Leave out --points
locate lab f --json --csv | --csv or --json, not both
track lab f --json --csv | --csv or --json, not both
doctor lab --minutes 1 | --minutes needs --checklist
doctor lab --mqtt-ca f | --mqtt-ca needs --mqtt
path-loss . --unit cm | --unit is for a file
live lab --grace 0 | --grace needs --mqtt
serve lab --discovery homeassistant | --discovery needs --mqtt
service lab --mqtt-ca f | --mqtt-ca needs --mqtt
embed lab --remove --no-print | --remove or --print, not both
token lab --new-mqtt-id --rotate | --new-mqtt-id or --rotate, not both
history lab --at now --to now | --at or --to, not both
history lab --visits --zones | --visits or --zones, not both
history lab --json --csv | --csv or --json, not both
history lab --forget --at now | --forget or --at, not both
history lab -y | --yes needs --forget
flash lab ap 1 --router a | --router is for a WSTA or a receiver
flash lab tag --no-router | --no-router is for a WSTA or a receiver
survey lab --again --redo-all | --again or --redo-all, not both
survey lab --add a | --add needs --at
survey lab --zone a --floor 1 | --floor needs --at or --redo-zone
survey lab --zone a --scans 3 | --zone or --scans, not both
survey lab --at 1,1 --seconds 60 | --at or --seconds, not both
survey lab --drop a --wsta usb | --drop or --wsta, not both
edit lab rename ap A B --floor 1 | --floor is only for a zone
edit lab remove rp a --floor 1 | --floor is only for a zone
edit lab move rp a --zone b --survey-anew | --survey-anew needs X,Y
edit lab redo --floor 1 | --floor needs --zone
"""
NOTED = """\
import lab scans.csv --sheet a | --sheet has no effect
import lab scans.csv --tag keys | --tag has no effect
import lab zones.csv --unit cm | --unit has no effect
import lab walk.csv --poses poses.csv --topic /odom | the topic /odom has no effect
"""


def cases(table):
    rows = [line.split(" | ") for line in table.splitlines()]
    return pytest.mark.parametrize(("line", "said"), rows, ids=[line for line, _ in rows])


@pytest.fixture(autouse=True)
def _among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(tmp_path / name, text)


@cases(REFUSED)
def test_an_option_that_would_be_dropped_is_refused(tmp_path, line, said):
    assert said in run(*shlex.split(line), ok=False).stderr
    assert not (tmp_path / "lab").exists()


@cases(NOTED)
def test_a_harmless_one_gets_a_note(line, said):
    assert said in run(*shlex.split(line)).stderr


def test_the_same_value_twice_is_no_mistake(small):
    said = run("locate", small.path, "scans.csv", "--method=mean-knn", "-k1", "-k", 1)
    assert "desk  x 0.50  y 0.50" in said.stdout


@cases("""\
serve PORT=9000 | make serve would ignore PORT. It takes ARGS SITE WSTA
live METHOD=pca | would ignore METHOD
lint ARGS=-v | It takes no variables
flash SITE={folder} ROOM=5x4 | would ignore ROOM
flash SITE={folder}/new ROOM=5x4 | --room "5x4"
flash YES=true | Give YES=1 or YES=0
init ARGS=--help | --help
flash-tag SITE= | SITE is empty
lvie SITE=home | No rule to make target
live QAKNN_TOKEN=a WSTA=usb | --wsta "usb"
""")
def test_make_passes_a_variable_on_or_refuses_it(tmp_path, line, said):
    write(tmp_path / "site.toml", "")
    words = [word.format(folder=tmp_path) for word in line.split()]
    command = [program("make"), "-C", ROOT, "--dry-run", "--old-file=.venv/ready", *words]
    environment = os.environ | {"MAKEFLAGS": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert said in done.stdout + done.stderr
