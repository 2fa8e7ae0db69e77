"""The harmonization paper's model once trained: a linear function of standardized features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier, stored_numbers
from nodulekit.settings import Settings

if TYPE_CHECKING:
    from nodulekit.models.settings import TrainingSettings


@dataclass(frozen=True)
class LassoSvmSettings(Settings):
    alpha: float = 0.05
    svm_c: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.alpha < np.inf and 0 < self.svm_c < np.inf):
            raise InputError("the LASSO's alpha and the SVM's C must be finite and above 0")


@final
@dataclass(frozen=True, eq=False)
class LinearClassifier(Classifier):
    """`feature_names` are those that the LASSO kept. The score is the SVM's decision function."""

    family, title, settings_field = "lasso-svm", "LASSO-SVM", "lasso"
    libraries = ("sklearn",)

    feature_names: tuple[str, ...]
    mean: Floats
    scale: Floats
    weights: Floats
    intercept: float
    threshold: float = 0.0
    lasso: tuple[float, ...] = ()
    """The LASSO's own coefficients, which files of format 1 lack."""

    @classmethod
    def fit(cls, tables: Sequence[FeatureTable], settings: "TrainingSettings") -> list[Self]:
        from nodulekit.models.lasso_svm.fitting import fit_lasso_svm

        return [fit_lasso_svm(table, settings.lasso) for table in tables]

    def scores(self, table: FeatureTable) -> Floats:
        return self.contributions(table).sum(axis=1) + self.intercept

    def contributions(self, table: FeatureTable) -> Floats:
        return (table.matrix(self.feature_names) - self.mean) / self.scale * self.weights

    def typical(self, medians: Floats) -> Floats:
        return self.mean

    def lasso_coefficients(self) -> dict[str, float]:
        return dict(zip(self.feature_names, self.lasso, strict=False))

    def describe(self, settings: "TrainingSettings") -> str:
        return (
            f"Features were standardized. A LASSO (alpha {settings.lasso.alpha:g}) selected "
            f"{len(self.feature_names)} of them for a linear SVM (C {settings.lasso.svm_c:g}), "
            "whose decision function is the score, with a threshold of 0. Nodules that lacked a "
            "selected feature got no score."
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = tuple(map(str, stored["feature_names"]))
        return cls(
            names,
            stored_numbers(stored, "mean", len(names)),
            stored_numbers(stored, "scale", len(names), positive=True),
            stored_numbers(stored, "weights", len(names)),
            float(stored["intercept"]),
            float(stored["threshold"]),
            tuple(map(float, stored.get("lasso", ()))),
        )
