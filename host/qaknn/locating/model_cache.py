"""Fitting a method to a site."""

from collections.abc import Sequence

from qaknn.methods.method import Method
from qaknn.site.store import Site


def fitted(site: Site, kind: type[Method], k: int | None, aps: Sequence[str] | None) -> Method:
    survey = site.survey()
    return kind(survey if aps is None else survey.with_aps(aps), k)
