"""A walked survey as the map takes it: pooled by where each scan was, and not by when."""

from dataclasses import replace

import numpy as np

from qaknn.core.survey import Place, Stay, Survey
from qaknn.methods.radio_map import settings


def with_walks_pooled(survey: Survey) -> Survey:
    """One stay for each small cell that the walks went through, however often they did."""
    stays = [stay for stay in survey.stays if stay.xy is None]
    alike: dict[tuple[object, bytes], list[Stay]] = {}
    for stay in survey.stays:
        if stay.xy is not None:
            alike.setdefault((stay.place.floor, stay.listened.tobytes()), []).append(stay)
    for pieces in alike.values():
        xy = np.concatenate([piece.xy for piece in pieces if piece.xy is not None])
        rssi_dbm = np.concatenate([piece.rssi_dbm for piece in pieces])
        _, cell = np.unique(xy // settings.WALK_CELL_M, axis=0, return_inverse=True)
        for rows in np.split(cell.argsort(kind="stable"), np.bincount(cell).cumsum()[:-1]):
            x, y = xy[rows].mean(axis=0).tolist()
            place = Place(f"cell {len(stays)}", x, y, pieces[0].place.floor, is_rp=False)
            stays.append(replace(pieces[0], place=place, rssi_dbm=rssi_dbm[rows], xy=xy[rows]))
    return survey.with_stays(stays) if alike else survey
