"""The QA-kNN paper's room, in the first two tests of `qaknn evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from qaknn.core import templates
from qaknn.evaluation.scores import score
from qaknn.evaluation.trials import at_rps, between_rps
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tools.blocks import Cells

_METHODS = {
    "radio-map": "",
    "quartile-centroid": " (QA-kNN II)",
    "quartile-majority": " (QA-kNN I)",
}


def table(datasets: Path) -> Iterator[Cells]:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "paper"), templates.room())
        import_survey(site, datasets / "ferreira/as_published/Wi-FiPowerInOfficeDataset.csv")
        survey = site.survey()
    yield "Method", "At the RPs", "Between the RPs", "Its 95% confidence interval"
    for method, alias in _METHODS.items():
        between = score(method, between_rps(survey))
        assert between.interval_m
        yield (
            f"`{method}`{alias}",
            f"{score(method, at_rps(survey)).mean_m:.2f}",
            f"{between.mean_m:.2f}",
            "{:.2f} to {:.2f}".format(*between.interval_m),
        )
