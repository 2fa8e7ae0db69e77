"""The risk of lung cancer within two years, learned from the National Lung Screening Trial.

The logit is a rising curve of size plus one term for each trait. Each kind of change has its own
curve and terms. Docs/risk-card.md describes the model, and Tools/risk_model makes it.
"""

import functools
import math
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodulekit.screening.calculators import Estimate, out_of_scope
from nodulekit.screening.description import LARGEST_NODULE_MM, UNCERTAIN, Description, rounded
from nodulekit.screening.lung_rads import has_grown, solid_part_has_grown
from nodulekit.storage import read_document

RISK_FORMAT = 1
SHIPPED_MODEL = Path(__file__).with_name("risk_model.json")
MOST_NODULES = 6
SMALLEST_IN_TRIAL_MM = 4.0
# The trial's stable nodules had not grown for a year. A few months say much less.
LEAST_STABLE_DAYS = 270


@dataclass(frozen=True)
class RiskModel:
    """
    sizes_mm: where the curves and the shares are given. They are level beyond the ends.
    short_axis_weight: size is the geometric mean of the two axes, with this weight on the short.
    usual_axis_ratio: stands in for an unknown short axis.
    curves: the logit, by state and size.
    terms: what is added to it, by state, trait and value.
    shares: how common each value is, by trait, value and size.
    """

    sizes_mm: list[float]
    short_axis_weight: float
    usual_axis_ratio: float
    curves: dict[str, list[float]]
    terms: dict[str, dict[str, dict[str, float]]]
    shares: dict[str, dict[str, list[float]]]

    @classmethod
    def load(cls, path: Path) -> "RiskModel":
        def parse(document: dict[str, Any]) -> RiskModel:
            return cls(**{name: document[name] for name in cls.__dataclass_fields__})

        return read_document(path, "risk-model", RISK_FORMAT, parse)

    def logit(self, nodule: Description) -> float:
        """An unknown trait gives the mean odds of its values among nodules of this size."""
        below, part = self.place(nodule)
        state = state_of(nodule)
        curve = self.curves[state]
        logit = curve[below] + part * (curve[below + 1] - curve[below])
        for trait, value in traits_of(nodule).items():
            terms = self.terms[state][trait]
            if value:
                logit += terms[value]
                continue
            odds = 0.0
            for each, shares in self.shares[trait].items():
                share = shares[below] + part * (shares[below + 1] - shares[below])
                odds += share * math.exp(terms[each])
            logit += math.log(odds)
        return logit

    def place(self, nodule: Description) -> tuple[int, float]:
        """Which of `sizes_mm` lies below the nodule's size, and how far it is on to the next."""
        long_mm, sizes_mm = nodule.longest_mm, self.sizes_mm
        assert long_mm is not None
        ratio = self.usual_axis_ratio
        if nodule.short_axis_mm and nodule.long_axis_mm:
            ratio = min(nodule.short_axis_mm, nodule.long_axis_mm) / long_mm
        size_mm = min(max(long_mm * ratio**self.short_axis_weight, sizes_mm[0]), sizes_mm[-1])
        below = min(bisect_right(sizes_mm, size_mm), len(sizes_mm) - 1) - 1
        lower_mm, upper_mm = sizes_mm[below : below + 2]
        return below, math.log(size_mm / lower_mm) / math.log(upper_mm / lower_mm)


@functools.cache
def shipped_model() -> RiskModel:
    return RiskModel.load(SHIPPED_MODEL)


def cancer_risk(nodule: Description) -> Estimate:
    """For a screened smoker whose most suspicious nodule is this one."""
    if refusal := out_of_scope(nodule):
        return refusal
    if nodule.longest_mm is None:
        return Estimate(None, "The model needs long_axis_mm.")
    if nodule.change == UNCERTAIN:
        return Estimate(None, "The risk depends on whether it is on the earlier scan.")
    notes = []
    if rounded(nodule.longest_mm) > LARGEST_NODULE_MM:
        notes.append("The trial had few masses, and a mass's true risk may be much higher.")
    elif rounded(nodule.longest_mm, 0) < SMALLEST_IN_TRIAL_MM:
        notes.append("The trial had no nodules under 4 mm, and the true risk may be lower.")
    if nodule.change in ("stable", "shrinking") and state_of(nodule) == "first":
        notes.append("It has been followed too briefly for that to lower the risk.")
    if unknown := [trait for trait, value in traits_of(nodule).items() if not value]:
        notes.append(f"This is an average over the unknown {', '.join(unknown)}.")
    return Estimate.from_logit(shipped_model().logit(nodule), " ".join(notes))


def state_of(nodule: Description) -> str:
    """The trial asked only whether a nodule had grown, so one that shrinks counts as stable."""
    if nodule.change in ("new", "growing"):
        return nodule.change
    if nodule.slow_growth or has_grown(nodule) or solid_part_has_grown(nodule):
        return "growing"
    days = nodule.days_since_earlier if nodule.days_stable is None else nodule.days_stable
    return "stable" if nodule.change and (days is None or days >= LEAST_STABLE_DAYS) else "first"


def traits_of(nodule: Description) -> dict[str, str]:
    """An unknown value is empty. The trial had no word for a lobulated margin."""
    count = nodule.nodule_count
    return {
        "nodule_type": nodule.nodule_type,
        "margin": "" if nodule.margin == "lobulated" else nodule.margin,
        "lobe": nodule.lobe and ("upper" if nodule.in_upper_lobe else "other"),
        "nodule_count": "" if count is None else str(min(max(count, 1), MOST_NODULES)),
    }
