"""All the figures of one evaluation, as the report shows them and metrics.json holds them."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.parts import CLINICAL, Part
from nodulekit.evaluation.performance import Performance, brier_score, performance, subgroups
from nodulekit.evaluation.probabilities import Calibration, calibration_line, predictive_values
from nodulekit.evaluation.shortcuts import shortcut_warnings
from nodulekit.evaluation.statistics import Estimate
from nodulekit.harmonization.harmonizer import counted_remarks
from nodulekit.models.facts import with_terms
from nodulekit.models.model import Model
from nodulekit.models.training_range import SIZE_COLUMNS

TITLES = {
    "cross-validation": "Cross-validation by patient",
    "nested": "Nested cross-validation by patient",
    "test": "Held-out test set",
    "external": "External validation",
    "overlapping": "Validation that includes training patients",
    "unchecked": "Validation, independence not checked",
}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`kind` is a key of TITLES. `groups` holds the figures by stage, size and scanner.

    `shortcuts` warn of a leaking column, or of a scanner that is confounded with the label.
    `calibration` is there if scores are probabilities. `ppv` and `npv` hold at `prevalence`.
    """

    kind: str
    outcomes: Outcomes
    overall: Performance
    groups: dict[str, dict[str, Performance]]
    brier: Estimate | None
    shortcuts: tuple[str, ...] = ()
    calibration: Calibration | None = None
    prevalence: float | None = None
    ppv: Estimate | None = None
    npv: Estimate | None = None
    parts: dict[str, Part] = field(default_factory=dict)
    """The clinical and the radiomic model, if this one combines them."""

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def early(self) -> Performance | None:
        """The scans that a screening model is for, if the table has stages and they differ."""
        early = self.groups.get("stage", {}).get("early")
        return early if early and early.auc and early.nodules < self.overall.nodules else None

    @property
    def image_adds(self) -> Estimate | None:
        """To the clinical model's AUC."""
        return self.parts[CLINICAL].gain if self.parts else None

    def cautions(self) -> list[str]:
        """Where the headline figures say less than they seem to."""
        overall, cautions = self.overall, list(self.shortcuts)
        if overall.without_size:
            cautions.append(
                f"Size alone cannot be compared for {overall.without_size} of {overall.nodules} "
                f"nodules, which have neither {' nor '.join(SIZE_COLUMNS)}."
            )
        return cautions + [
            f"{self.title}, {each}" for each in counted_remarks(self.outcomes.remarks)
        ]

    def lines(self) -> list[str]:
        """The headline figures as text, for a terminal or a panel."""
        lines = [f"{self.title}, with 95% intervals:"]
        for whom, figures in (("Early scans", self.early), ("All nodules", self.overall)):
            if figures:
                shown = {
                    "AUC": figures.auc,
                    "size alone": figures.size_auc,
                    "sensitivity": figures.sensitivity,
                    "specificity": figures.specificity,
                }
                lines.append(f"  {whom} ({figures.nodules}):")
                lines += [f"    {name:12} {value}" for name, value in shown.items() if value]
                if figures.balanced_sensitivity and figures.balanced_specificity:
                    lines += [
                        "    at the balanced threshold:",
                        f"      sensitivity {figures.balanced_sensitivity}",
                        f"      specificity {figures.balanced_specificity}",
                    ]
        for name, part in self.parts.items():
            if part.performance.auc:
                lines.append(f"  AUC of the {name} model: {part.performance.auc}")
        if gain := self.image_adds:
            lines.append(f"  The image adds {gain:+.3f} to the clinical model's AUC.")
        if self.overall.unscored:
            lines.append(f"  Without a score, and not counted: {self.overall.unscored}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        by_group = {
            f"by_{kind}": {name: asdict(figures) for name, figures in each.items()}
            for kind, each in self.groups.items()
        }
        figures = {"evaluation": self.kind, **asdict(self.overall), "prevalence": self.prevalence}
        for name in ("ppv", "npv", "brier", "calibration"):
            figures[name] = getattr(self, name) and asdict(getattr(self, name))
        figures |= by_group | {"parts": {name: part.to_dict() for name, part in self.parts.items()}}
        filters = [each.to_dict() for each in self.outcomes.table.filters]
        return figures | {"filters": filters, "warnings": self.cautions()}


def evaluate(
    kind: str, outcomes: Outcomes, model: Model, prevalence: float | None = None
) -> Evaluation:
    """Predictive values are stated at `prevalence`, or else at the cohort's own."""
    seed = model.settings.seed
    groups = {
        heading: {name: performance(outcomes.rows(rows), seed) for name, rows in each.items()}
        for heading, each in subgroups(outcomes).items()
    }
    calibrated = model.classifier.is_calibrated and not np.isnan(outcomes.scores).all()
    brier = brier_score(outcomes, seed) if calibrated else None
    inputs, by_slice = model.classifier.feature_names, model.classifier.reads_slices
    shortcuts = tuple(
        shortcut_warnings(with_terms(outcomes.table, model.clinical), inputs, by_slice)
    )
    overall, scored = performance(outcomes, seed), outcomes.scored()
    labels, line, ppv, npv = scored.table.labels, None, None, None
    if calibrated:
        line = calibration_line(labels, scored.scores, scored.table.patient_ids)
    if overall.sensitivity and overall.specificity:
        prevalence = prevalence or float(labels.mean())
        ppv, npv = predictive_values(overall.sensitivity, overall.specificity, prevalence)
    return Evaluation(kind, outcomes, overall, groups, brier, shortcuts, line, prevalence, ppv, npv)
