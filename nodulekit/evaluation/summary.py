"""All the figures of one evaluation, as the report shows them and metrics.json holds them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.performance import Performance, brier_score, performance, subgroups
from nodulekit.evaluation.shortcuts import shortcut_warnings
from nodulekit.evaluation.statistics import Estimate
from nodulekit.features.table import LABELS
from nodulekit.harmonization.harmonizer import counted_remarks
from nodulekit.models.facts import with_terms
from nodulekit.models.model import Model
from nodulekit.models.training_range import SIZE_COLUMNS

FEW_NODULES = 10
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
    """

    kind: str
    outcomes: Outcomes
    overall: Performance
    groups: dict[str, dict[str, Performance]]
    brier: Estimate | None
    shortcuts: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def early(self) -> Performance | None:
        """The scans that a screening model is for, if the table has stages and they differ."""
        early = self.groups.get("stage", {}).get("early")
        return early if early and early.auc and early.nodules < self.overall.nodules else None

    def cautions(self) -> list[str]:
        """Where the headline figures say less than they seem to."""
        overall, counts = self.overall, (self.early or self.overall).confusion
        whom = "early scans" if self.early else "nodules"
        cautions = [*self.shortcuts, *small_class_caution(counts.negatives, counts.positives, whom)]
        if self.kind in ("cross-validation", "nested") and overall.auc and overall.auc.high < 0.5:
            cautions.append(
                "An AUC below one half means no signal, not a reversed one: leaving a patient out "
                "tilts the training labels against that patient's."
            )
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
        if self.overall.unscored:
            lines.append(f"  Without a score, and not counted: {self.overall.unscored}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        by_group = {
            f"by_{kind}": {name: asdict(figures) for name, figures in each.items()}
            for kind, each in self.groups.items()
        }
        brier = asdict(self.brier) if self.brier else None
        figures = {"evaluation": self.kind, **asdict(self.overall), "brier": brier, **by_group}
        filters = [each.to_dict() for each in self.outcomes.table.filters]
        return figures | {"filters": filters, "warnings": self.cautions()}


def evaluate(kind: str, outcomes: Outcomes, model: Model) -> Evaluation:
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
    return Evaluation(kind, outcomes, performance(outcomes, seed), groups, brier, shortcuts)


def small_class_caution(benign: int, malignant: int, whom: str) -> list[str]:
    """A bootstrap cannot draw what it never saw: four nodules may give 1.000 (1.000 to 1.000)."""
    fewest, word = min(zip((benign, malignant), LABELS, strict=True))
    if not 0 < fewest < FEW_NODULES:
        return []
    return [
        f"Only {fewest} of the {benign + malignant} {whom} {'is' if fewest == 1 else 'are'} "
        f"{word}, so an AUC is less certain than its interval says."
    ]
