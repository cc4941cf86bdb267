"""fitting radio-map to thousands of places with one scan each, against fitting a forest"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from qaknn.core.survey import Survey
from qaknn.core.templates import room
from qaknn.methods.radio_map.method import RadioMap
from qaknn.store.transfers import import_survey
from tests.helpers import DATASETS
from tools.bench.timing import Results, surveyed


def run() -> Results:
    name, survey = _site()
    start = time.process_time()
    RadioMap(survey)
    ours_s = time.process_time() - start
    forest = RandomForestRegressor(100, max_features="sqrt", random_state=0)
    start = time.process_time()
    forest.fit(np.nan_to_num(survey.means_dbm, nan=-104), survey.xy)
    forest_s = time.process_time() - start
    yield (
        f"Fitting {len(survey.places):,} places and {len(survey.aps)} APs, {name}",
        f"{ours_s:.1f} s, {ours_s / forest_s:.1f} of a forest's time",
    )


def _site() -> tuple[str, Survey]:
    published = DATASETS / "wifine/survey.csv"
    if not published.exists():
        return "simulated, as WiFine is absent", surveyed(room((60, 40), (60, 40), 100), 1)[1]
    with TemporaryDirectory() as scratch:
        return "of WiFine", import_survey(Path(scratch, "site"), published).site.survey()
