"""What a column's heading says that the column holds."""

import re
from dataclasses import dataclass
from functools import lru_cache

from qaknn.core.names import bssid
from qaknn.exchange.cells import number

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001}

_SYNONYMS = {
    "point": "point rp label referencepoint pointid pointname rpid location",
    "x": "x posx xpos positionx xcoord xcoordinate",
    "y": "y posy ypos positiony ycoord ycoordinate",
    "z": "z height posz zpos zcoord zcoordinate",
    "floor": "floor storey floorid",
    "zone": "zone room",
    "walk": "walk",
    "time": "time timestamp datetime",
    "wsta": "wsta",
    "scan": "scan scanid scannumber sample seq",
    "ap": "ap apname apid accesspoint beacon transmitter",
    "bssid": "bssid mac macaddress",
    "channel": "channel",
    "rssi": "rssi rss dbm signal signalstrength signallevel",
    "distance": "distance dist",
    "other": "name ssid id index date note notes comment comments heading noise snr frequency "
    "temp temperature humidity lat latitude lon lng longitude level txpower offset",
}
_ROLES = {word: role for role, words in _SYNONYMS.items() for word in words.split()}
_UNIT = re.compile(r"(.+?)(?: ?[(\[](\w+)[)\]]|[ _](m|cm|mm|ft|in|s|ms|dbm))", re.IGNORECASE)
_RSSI_WORD = re.compile(r"[ _]?[(\[]?(?<![^\W_])(?:rssi?|dbm)(?![^\W_])[)\]]?[ _]?", re.IGNORECASE)


@dataclass(frozen=True)
class Heading:
    text: str
    role: str | None  # None: possibly an AP
    unit: str
    ap: str  # the text without "RSSI" or "dBm"

    @property
    def says_rssi(self) -> bool:
        return self.ap != self.text and not bssid(self.text)


@lru_cache(maxsize=16384)
def heading(text: str) -> Heading:
    with_unit = _UNIT.fullmatch(text)
    stem = with_unit[1] if with_unit else text
    unit = (with_unit[2] or with_unit[3]) if with_unit else ""
    role = _ROLES.get(re.sub(r"[\s_.:*-]", "", stem.casefold()))
    ap = _RSSI_WORD.sub(" ", text).strip() or text
    return Heading(text, role, unit.lower(), bssid(ap) or ap)


def can_name_an_ap(name: str) -> bool:
    """Whether a column of this name is read as an AP's, as it must be in an export."""
    return heading(name).role in (None, "other") and not number(name, "dbm") < 0
