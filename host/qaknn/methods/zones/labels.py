"""Captures at RPs and along walks, as examples of the zones that they lie in."""

import numpy as np

from qaknn.core.survey import Survey, ZoneCapture
from qaknn.core.zones import Zones

NO_ZONE = ""


def stays_by_zone(survey: Survey, zones: Zones) -> list[ZoneCapture]:
    """Those that lie in no zone are under NO_ZONE."""
    return [
        ZoneCapture(
            zone=zones.at(stay.place.x, stay.place.y, stay.place.floor) or NO_ZONE,
            rssi_dbm=stay.rssi_dbm,
            listened=stay.listened,
            times=np.full(len(stay.rssi_dbm), np.nan),
            day=stay.day,
            wsta=stay.wsta,
        )
        for stay in survey.stays
    ]


def labelled_captures(survey: Survey, zones: Zones) -> list[ZoneCapture]:
    """Everything that was captured in a zone, in whichever way."""
    return [*survey.zone_captures, *(v for v in stays_by_zone(survey, zones) if v.zone != NO_ZONE)]
