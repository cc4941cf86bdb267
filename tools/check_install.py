"""Install qaknn into a clean environment outside the checkout, and see that it finds its files."""

import re
import signal
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from tests.fakes.images import image_bytes
from tests.fakes.nodemcu import NodeMcu
from tests.helpers import ROOT


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        venv.create(folder / "env", with_pip=True)
        pip = folder / "env/bin/pip"
        run(folder, pip, "wheel", "--no-deps", ROOT)
        sources = {"a wheel": next(folder.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
        for name, source in sources.items():
            run(folder, pip, "install", "--no-compile", source)
            (folder / name).mkdir()
            for check in (check_demo, check_page, check_flash):
                check(folder / "env/bin/qaknn", folder / name)
            run(folder, pip, "uninstall", "--yes", "qaknn")
            print(f"Installed from {name}, the demo, the page and flashing all work.")


def run(folder: Path, *command: object) -> str:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def check_demo(qaknn: Path, folder: Path) -> None:
    if '"radius_m"' not in run(folder, qaknn, "demo", "--json", "--seconds", 1):
        sys.exit("The demo gave no fix.")


def check_page(qaknn: Path, folder: Path) -> None:
    command = [str(qaknn), "demo", "--web", "--empty", "--port", "0"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as demo:
        try:
            url = demo.stdout.readline().strip() if demo.stdout else ""
            names = {""}
            fetched: set[str] = set()
            while names - fetched:  # the page, and all that it and its scripts load
                name = min(names - fetched)
                answer = requests.get(url + name, timeout=30)
                answer.raise_for_status()
                names |= set(re.findall(r'"(?:\./)?(\w+\.(?:js|css|svg))"', answer.text))
                fetched.add(name)
        finally:
            demo.send_signal(signal.SIGINT)


def check_flash(qaknn: Path, folder: Path) -> None:
    run(folder, qaknn, "init", "site")
    roles = {"esp32": ["ap", "1"], "esp8266": ["wsta", "--no-router"]}  # one of each port
    for number, (chip, role) in enumerate(roles.items()):
        (folder / "image.bin").write_bytes(image_bytes(chip))
        board = NodeMcu(folder / role[0], f"5c:cf:7f:00:00:0{number}", chip)
        try:
            options = ["--port", board.port, "--image", "image.bin", "--yes"]
            run(folder, qaknn, "flash", "site", *role, *options)
        finally:
            board.close()


if __name__ == "__main__":
    main()
