"""What a column's heading says that the column holds."""

import re
from dataclasses import dataclass
from functools import lru_cache

from qaknn.core.names import bssid, plain
from qaknn.exchange.cells import number

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}
SECONDS_PER_UNIT["days"] = 86_400.0

LEVEL = "level"  # the role of a column that holds one AP's readings
OTHER = "other"
ODOMETRY = ("odom_x", "odom_y", "odom_heading")

# No AP may have one of these names, so a word that is added here would shut some sites.
_RESERVED = {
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
    "rssi": "rssi rss dbm signal signalstrength signallevel",
}
# These give way to a reserved word, to an earlier word, and to cells that say otherwise.
_LIKELY = {
    "ap": "ap apname apid accesspoint beacon transmitter entityid",
    "receiver": "receiver receiverid receivername",
    "bssid": "bssid mac macaddress apmac macaddr",
    "ssid": "ssid essid",
    "channel": "channel",
    "distance": "distance dist",
    "rssi": "strength level rssivalue rssiavg avgrssi rssimean meanrssi rxpower power quality",
    "time": "scantime unixtime unixtimestamp epoch ts t elapsed elapsedtime millis micros seconds "
    "lastchanged lastupdated minutes timemin",
    "wsta": "tag tagid tagname",
    "date": "date day",
    "floor": "floornumber floorno floorlevel etage étage stockwerk andar piso planta verdieping",
    "x": "coordx locx locationx easting",
    "y": "coordy locy locationy northing",
    "odom_x": "odomx odometryx xodom",
    "odom_y": "odomy odometryy yodom",
    "odom_heading": "odomheading odometryheading odomyaw odomtheta",
    "heading": "heading",
    "delay": "delay",
}
ROLES = tuple(dict.fromkeys([*_RESERVED, *_LIKELY, LEVEL]))
_ROLE_OF = {
    word: (role, rank * (words_of is _LIKELY))
    for words_of in (_LIKELY, _RESERVED)
    for role, words in words_of.items()
    for rank, word in enumerate(words.split(), 1)
}
# What else scanners and phones log. Many of these would pass for levels.
_OTHER_NAMES = re.compile(r"name|id|index|notes?|comments?|offset|mean|average|total")
_SUMMARY = re.compile(r"(?i)avg|mean|average|median|strongest|weakest")
_OTHER_WORD = re.compile(
    r"(?:noise|noisefloor|snr|sinr|rsrq|rtt|txpower|std|stdev|stddev|variance|min|minimum|maximum"
    r"|temperature|altitude|unnamed|lat|latitude|lon|lng|longitude|elevation|rotation|gravity|gps"
    r"|odom|odometry"
    r"|heading|azimuth|orientation|angle|theta|yaw|pitch|roll"
    r"|mag|magn|magnetic|magnetometer|acc|accel|acceleration|accelerometer|gyro|gyroscope)[xyz]?"
    r"|(?:user|phone|device|building|space)id"
)
# Within a longer name, such as "My Router" or "Long Hall", these give way to cells that are levels.
_EVERYDAY_WORD = re.compile(
    r"(?:tx|freq|frequency|sd|var|count|max|temp|humidity|pressure|battery|speed|long|direction"
    r"|bearing|compass)[xyz]?|[bm][xyz]"
)
_OTHER_UNITS = {*METRES_PER_UNIT, *SECONDS_PER_UNIT, "ut", "deg", "°", "°c", "rad", "mhz", "hpa"}
_OTHER_UNITS |= {"nt", "gauss", "°f", "m/s2", "m/s^2", "deg/s", "rad/s"}
_UNIT_NAMES = {"sec": "s", "seconds": "s", "msec": "ms", "millis": "ms", "milliseconds": "ms"}
_UNIT_NAMES |= {"usec": "us", "micros": "us", "microseconds": "us", "nanos": "ns", "minutes": "min"}
_UNIT_NAMES |= {"nanoseconds": "ns", "meters": "m", "metres": "m", "feet": "ft", "percent": "%"}
_UNIT_NAMES |= {"secs": "s", "msecs": "ms", "usecs": "us", "nsec": "ns", "pixels": "px"}
_UNIT_NAMES |= {"mins": "min", "timemin": "min", "hours": "h"}
_UNITS_BY_THEMSELVES = ("millis", "micros", "minutes", "timemin")
_OF_A_LEVEL = {"", "dbm", "db", "%", "avg", "average", "mean", "median", "raw"}

# Between the words of posX and timeMs, but not within a unit such as dBm or (uT).
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])(?!(?<=d)Bm?\b|[A-Za-z]*[)\]])")
_UNIT = re.compile(
    rf"(.+?)(?: ?[(\[]([^()\[\]]+)[)\]]| ?(%)"
    rf"|[ _/]({'|'.join([*METRES_PER_UNIT, 's|ms|us|ns|dbm|px|deg|rad', *_UNIT_NAMES])}))"
)
_RSSI_WORD = re.compile(r"[ _]?[(\[]?(?<![^\W_])(?:rssi?|dbm)(?![^\W_])[)\]]?[ _]?", re.IGNORECASE)
_BSSID_WITHIN = re.compile(r"(?<![0-9a-f])(?:[0-9a-f]{2}([:_-]))(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}")


@dataclass(frozen=True)
class Heading:
    text: str
    role: str | None  # None: possibly an AP
    unit: str
    ap: str  # the BSSID in the text, or else the text without "RSSI" or "dBm"
    says_rssi: bool = False
    rank: int = 0  # of its claim to the role, which the lowest wins. 0 for a reserved word.
    is_declared: bool = False  # by the user


@lru_cache(maxsize=16384)
def heading(text: str) -> Heading:
    lower = plain(_HUMP.sub(" ", text)).replace("μ", "u")
    with_unit = _UNIT.fullmatch(lower)
    stem = with_unit[1] if with_unit else lower
    unit = (with_unit[2] or with_unit[3] or with_unit[4]) if with_unit else ""
    word = re.sub(r"[\s_.:*-]", "", stem)
    unit = _UNIT_NAMES.get(unit or (word if word in _UNITS_BY_THEMSELVES else ""), unit)
    role, rank = _ROLE_OF.get(word, (None, 0))
    if (role == "rssi" and unit not in _OF_A_LEVEL) or (role != "time" and re.search(r"\d", unit)):
        role = None  # the brackets name an AP, as in "RSSI (hall)" and "AP (1)"
    bare = _RSSI_WORD.sub(" ", text).strip(" :-") or text
    says_rssi = bool(_RSSI_WORD.search(text))
    if says_rssi:
        bare = re.sub(r"^[(\[]?([^()\[\]]+)[)\]]$", r"\1", bare)
    ap = ap_name(bare if says_rssi else text)
    if role is None and _says_other(lower, word, unit, ap):
        role = OTHER
    elif role is None and not bssid(ap) and any(map(_EVERYDAY_WORD.fullmatch, _words(lower))):
        role = OTHER
        rank = 1
    return Heading(text, role, unit, ap, says_rssi, rank)


def _words(lower: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", lower)


def _says_other(lower: str, word: str, unit: str, ap: str) -> bool:
    if bssid(ap):  # the rest is a network's name, which may be any word
        return False
    has_word = any(map(_OTHER_WORD.fullmatch, [word, *_words(lower)]))
    has_word |= any(map(_EVERYDAY_WORD.fullmatch, [word, plain(ap)]))
    has_unit = unit in _OTHER_UNITS and lower.endswith((")", "]"))
    return has_word or has_unit or bool(_OTHER_NAMES.fullmatch(word) or _SUMMARY.fullmatch(ap))


@lru_cache(maxsize=16384)
def ap_name(text: str) -> str:
    """The BSSID in a text such as "wifi-BSSID" or "BSSID;SSID", or else the text itself."""
    within = _BSSID_WITHIN.search(text.lower())
    return bssid(within[0] if within else text) or text


def can_name_an_ap(name: str) -> bool:
    """Whether a column of this name is read as an AP's, as it must be in an export."""
    title = heading(name)
    is_reserved = title.role in _RESERVED and not title.rank
    is_bare = not title.unit or title.unit in (*METRES_PER_UNIT, "s", "ms", "dbm")
    return not (is_reserved and is_bare) and not number(name, "dbm") < 0
