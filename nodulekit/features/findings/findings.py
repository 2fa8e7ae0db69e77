"""A nodule's named findings, and the steady features that they come from."""

import math
from dataclasses import dataclass

import numpy as np

from nodulekit.features import anchored_names as names
from nodulekit.features.findings.appearance import appearance
from nodulekit.features.findings.calcium import calcification
from nodulekit.features.findings.pleura import touches_pleura
from nodulekit.features.findings.ratings import shipped_ratings
from nodulekit.features.findings.sections import Sections
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume

# Where the estimates call as many nodules so as the readers' median does.
SPICULATED_FROM, ILL_DEFINED_UNDER = 2.45, 3.3


@dataclass(frozen=True)
class Findings:
    """Estimates of what a radiologist would say. The field names are columns of features.csv.

    `margin` is smooth, spiculated or ill-defined, or empty if the outline leaves no surroundings.
    `calcification_pattern` is none, diffuse, central, eccentric or indeterminate.
    """

    margin: str
    calcification_pattern: str
    pleural_contact: bool


def find(scan: Volume, outline: Outline) -> tuple[Findings, dict[str, float]]:
    """The findings, and the steady features, which are NaN where they are undefined."""
    nodule = Sections.of(scan, outline)
    pattern, benign = calcification(nodule)
    values, margin = _steady(nodule, benign), ""
    if not math.isnan(values[names.SHARPNESS]):
        margin = "ill-defined" if values[names.SHARPNESS] < ILL_DEFINED_UNDER else "smooth"
        margin = "spiculated" if values[names.SPICULATION] >= SPICULATED_FROM else margin
    return Findings(margin, pattern, touches_pleura(nodule)), values


def steady_features(scan: Volume, outline: Outline) -> dict[str, float]:
    nodule = Sections.of(scan, outline)
    return _steady(nodule, calcification(nodule)[1])


def _steady(nodule: Sections, benign: float) -> dict[str, float]:
    values = dict.fromkeys(names.STEADY_FEATURES, math.nan) | {names.BENIGN_CALCIUM: benign}
    if seen := appearance(nodule):
        ratings = shipped_ratings()
        estimates = ratings.estimate(np.array([[seen[name] for name in ratings.names]]))
        values |= {name: float(each[0]) for name, each in estimates.items()}
        values |= {name: float(seen[source]) for name, source in names.FROM_APPEARANCE.items()}
    return values
