"""`POST /api/odometry` of `qaknn serve`, and the ways in which it gives no pose."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import requests

from qaknn_ros.poses import Estimate, Odometry, Pose

_TIMEOUT_S = 2.0
_OLDEST_SCAN_S = 3.0  # a plain scan comes every 2 s
_ADDRESS = re.compile(r"https?://(?!.*/push/)[^\s/?#@]+(/[^\s?#]*)?")  # with no secret in it
_WRITE_TOKEN = "Write what `qaknn token SITE` prints to a file, and give its path as token_file."
SLOW = "The server answers too slowly for its poses to be current. Check its load and the network."
_ADVICE = {
    "no-match": "The scans match nowhere in the survey. Drive into the surveyed area.",
    "no-signal": "No surveyed AP is heard. Check the APs with `qaknn doctor SITE`.",
}


class Trouble(Exception):
    """Why there is no pose, and what to do. It repeats no setting, as one may hold the token."""


class Server:
    def __init__(self, url: str, token_file: str, wsta: str) -> None:
        if not _ADDRESS.fullmatch(url):
            raise Trouble(
                "Set the parameter server to the address of `qaknn serve`, as http://HOST:PORT. "
                "Leave the token out, since every node can read a parameter."
            )
        if not wsta:
            raise Trouble("Set the parameter wsta to the name of the WSTA that the robot carries.")
        self._url = url.rstrip("/")
        self._token_file = token_file
        self._wsta = wsta
        self._session = requests.Session()
        self._session.trust_env = False  # no proxy is shown the token
        self._token()

    def locate(self, batch: Sequence[Odometry]) -> Estimate:
        reply = self._post({"wsta": self._wsta, "poses": list(map(_as_json, batch))})
        fix = reply["fix"]
        if fix is None:
            raise Trouble(reply.get("problem") or f"The push token reads no poses. {_WRITE_TOKEN}")
        if (status := fix["status"]) != "ok":
            advice = fix.get("trouble") or _ADVICE.get(status, "Look at the server's page.")
            raise Trouble(f"The status is {status}. {advice}")
        if fix["covariance_m2"] is None:
            raise Trouble("The fix has no position. Survey the site with coordinates.")
        # With no heading, odometry may not have carried the fix on from its scan.
        if fix["heading"] is None and fix["age_s"] > _OLDEST_SCAN_S:
            raise Trouble("The last scan is old, and there is no heading yet. Scan more often.")
        odometry = {each.time: each for each in batch}.get(fix["pose_time"])
        if odometry is None or not reply["accepted"]:
            raise Trouble(
                "The server takes this odometry for old. Check that its stamps advance, and that "
                "nothing else sends odometry for this WSTA."
            )
        # rclpy would take the bits of an int for those of a float.
        return Estimate(
            odometry,
            Pose(complex(fix["x"], fix["y"]), float(fix["heading"] or 0)),
            float(fix["radius_m"]),
            [list(map(float, row)) for row in fix["covariance_m2"]],
            None if fix["heading"] is None else float(fix["heading_sd"]),
        )

    def _token(self) -> str:
        """Read each time, so that a new token needs no restart."""
        try:
            token = Path(self._token_file).expanduser().read_bytes().strip()
        except (OSError, RuntimeError):  # the latter for an unknown ~user
            raise Trouble(f"The token file cannot be read. {_WRITE_TOKEN}") from None
        if not token.isalnum():
            raise Trouble(f"The token file holds no token, or more than one. {_WRITE_TOKEN}")
        return token.decode()

    def _post(self, body: dict[str, Any]) -> dict[str, Any]:
        try:
            response = self._session.post(
                f"{self._url}/api/odometry",
                json=body,
                headers={"Authorization": f"Bearer {self._token()}"},
                timeout=_TIMEOUT_S,
                allow_redirects=False,
            )
        except requests.ReadTimeout:
            raise Trouble(SLOW) from None
        except requests.exceptions.SSLError:
            raise Trouble("HTTPS failed. Check the address and the server's certificate.") from None
        except (requests.RequestException, ValueError):
            raise Trouble(
                "The server cannot be reached. Check the parameter server, and that `qaknn serve` "
                "runs, with --share if it is on another computer."
            ) from None
        if response.status_code == 401:
            raise Trouble(f"The server refuses the token. {_WRITE_TOKEN}")
        try:
            reply = response.json()
        except ValueError:
            reply = None
        match reply:
            case {"accepted": _, "fix": _}:
                return reply
            case {"error": reason} if response.status_code not in (404, 405):
                raise Trouble(f"The server refuses the odometry. {reason}")
        raise Trouble(
            f"The answer (HTTP {response.status_code}) is not that of a qaknn that takes odometry. "
            "Check the parameter server, and update qaknn there."
        )


def _as_json(odometry: Odometry) -> dict[str, float]:
    position, yaw = odometry.pose
    return {"time": odometry.time, "x": position.real, "y": position.imag, "heading": yaw}
