"""Captures at RPs and along walks, as examples of the zones that they lie in."""

import numpy as np

from qaknn.core.survey import Survey, Visit
from qaknn.core.zones import Zones

NO_ZONE = ""


def stays_as_visits(survey: Survey, zones: Zones) -> list[Visit]:
    """Those that lie in no zone are under NO_ZONE."""
    return [
        Visit(
            zone=zones.at(stay.place.x, stay.place.y, stay.place.floor) or NO_ZONE,
            rssi_dbm=stay.rssi_dbm,
            listened=stay.listened,
            times=np.full(len(stay.rssi_dbm), np.nan),
            day=stay.day,
            wsta=stay.wsta,
        )
        for stay in survey.stays
    ]


def labelled_visits(survey: Survey, zones: Zones) -> list[Visit]:
    """Everything that was captured in a zone, in whichever way."""
    return [*survey.visits, *(v for v in stays_as_visits(survey, zones) if v.zone != NO_ZONE)]
