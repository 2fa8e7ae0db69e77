"""The clinical and the radiomic model beside the combined one, on the same nodules and folds."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from nodulekit.evaluation.auc import Difference, auc_difference
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.performance import Performance, performance
from nodulekit.features.table import FeatureTable
from nodulekit.models.inner import ThresholdSettings
from nodulekit.models.settings import TrainingSettings

CLINICAL, RADIOMIC = "clinical", "radiomic"


@dataclass(frozen=True, eq=False)
class Part:
    """`gain` is the combined model's AUC minus this one's. For CLINICAL, the image adds that."""

    outcomes: Outcomes
    performance: Performance
    gain: Difference | None

    @classmethod
    def of(cls, outcomes: Outcomes, combined: Outcomes, seed: int) -> Self:
        """A nodule that the combined model could not score counts for neither part."""
        scores = np.where(np.isnan(combined.scores), np.nan, outcomes.scores)
        outcomes = replace(outcomes, table=combined.table, scores=scores)
        both, table = ~np.isnan(scores), combined.table
        paired = table.labels[both], combined.scores[both], scores[both], table.patient_ids[both]
        gain = auc_difference(*paired, seed, (combined.is_out_of_fold, outcomes.is_out_of_fold))
        return cls(outcomes, performance(outcomes, seed), gain)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.performance) | {"gain": self.gain and asdict(self.gain)}


def part_recipes(
    table: FeatureTable, settings: TrainingSettings
) -> dict[str, tuple[FeatureTable, TrainingSettings]]:
    """What each part learns from, and how. Folds depend only on what the parts have in common.

    The clinical model is a logistic regression whatever the family, as in the clinical literature.
    """
    if not settings.clinical:
        return {}
    own = getattr(settings, settings.family.settings_field)
    clinical = TrainingSettings(
        "logistic",
        logistic=own if isinstance(own, ThresholdSettings) else ThresholdSettings(),
        clinical=settings.clinical,
        folds=settings.folds,
        seed=settings.seed,
    )
    return {
        CLINICAL: (replace(table.with_features([]), slices=None), clinical),
        RADIOMIC: (table, replace(settings, clinical=())),
    }
