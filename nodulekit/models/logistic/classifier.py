"""A penalized logistic regression once trained: its log odds are a sum of one term per column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier, stored_numbers
from nodulekit.models.inner import INNER_FOLDS, MAX_MISSING_SHARE, threshold_sentence
from nodulekit.models.linear import LinearTerms, probability

if TYPE_CHECKING:
    from nodulekit.models.settings import TrainingSettings

MOST_FEATURES = 30
"""The penalty falls no further once this many are in use. A longer nomogram cannot be read."""


@final
@dataclass(frozen=True, eq=False)
class LogisticClassifier(Classifier):
    """`penalty` is the LASSO's, for the mean log loss, as glmnet has it. It is 0 with no image.

    The first `clinical_terms` of the terms are clinical.
    """

    family, title, settings_field = "logistic", "logistic regression", "logistic"
    prefers_anchored_features = is_calibrated = True

    terms: LinearTerms
    clinical_terms: int
    intercept: float
    penalty: float
    threshold: float
    balanced_threshold: float | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.terms.names

    @classmethod
    def fit(cls, tables: Sequence[FeatureTable], settings: "TrainingSettings") -> list[Self]:
        from nodulekit.models.logistic.fitting import fit_regression

        own = settings.logistic, settings.clinical, settings.seed
        return [fit_regression(table, *own) for table in tables]

    def scores(self, table: FeatureTable) -> Floats:
        scores = probability(self.contributions(table).sum(axis=1) + self.intercept)
        missing = np.isnan(table.matrix(self.feature_names[self.clinical_terms :]))
        return np.where(missing.sum(axis=1) > MAX_MISSING_SHARE * missing.shape[1], np.nan, scores)

    def contributions(self, table: FeatureTable) -> Floats:
        return self.terms.contributions(table)

    def typical(self, medians: Floats) -> Floats:
        return self.terms.typical

    def lasso_coefficients(self) -> dict[str, float]:
        return dict(zip(self.feature_names, self.terms.weights.tolist(), strict=True))

    def log_odds(self) -> tuple[LinearTerms, float]:
        return self.terms, self.intercept

    def describe(self, settings: "TrainingSettings") -> str:
        kept = len(self.feature_names) - self.clinical_terms
        return (
            "Logistic regression learned the label from standardized features, after a logarithm "
            "of those that were positive and skewed. A missing value took the mean. A LASSO kept "
            f"{kept} image features, with the penalty ({self.penalty:.3g}) that had the lowest "
            f"deviance in {INNER_FOLDS} inner folds by patient. "
            + "Clinical variables were always kept. " * bool(settings.clinical)
            + "Every coefficient also had a light ridge penalty (a standard normal prior). "
            + threshold_sentence(self, settings.logistic)
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"terms": self.terms.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        keys = ("intercept", "penalty", "threshold", "balanced_threshold")
        numbers = (float(stored_numbers(stored, key)) for key in keys)
        return cls(LinearTerms.from_dict(stored["terms"]), int(stored["clinical_terms"]), *numbers)
