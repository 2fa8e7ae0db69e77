"""The default model once trained: a smooth function of each feature's rank in the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, final

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.regression import KernelRegression
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.classifier import Classifier, stored_numbers
from nodulekit.models.facts import is_term
from nodulekit.models.inner import INNER_FOLDS, MAX_MISSING_SHARE, threshold_sentence
from nodulekit.models.linear import NO_TERMS, LinearTerms, probability

if TYPE_CHECKING:
    from nodulekit.models.settings import TrainingSettings

KERNEL_LENGTH = 2.0
PATH_STEPS = 8


@final
@dataclass(frozen=True, eq=False)
class KernelClassifier(Classifier):
    """The log odds are the regression, scaled by out-of-fold values, plus the `direct` terms.

    Those are the size and the clinical variables. The regression reads the first `feature_names`.
    """

    family, title, settings_field = "kernel", "kernel model", "kernel"
    prefers_anchored_features = learns_numbers = is_calibrated = True

    feature_names: tuple[str, ...]
    regression: KernelRegression
    ridge: float
    slope: float
    intercept: float
    threshold: float
    balanced_threshold: float | None = None
    direct: LinearTerms = NO_TERMS

    @classmethod
    def fit(cls, tables: Sequence[FeatureTable], settings: "TrainingSettings") -> list[Self]:
        from nodulekit.models.kernel.fitting import fit_kernel

        own = settings.kernel, settings.target, settings.seed, settings.clinical
        # A user's own choice or filter of features is kept to.
        may_add_size = not (settings.features or settings.drop_dependent or settings.min_icc)
        return [fit_kernel(table, *own, may_add_size) for table in tables]

    @property
    def ranked_names(self) -> tuple[str, ...]:
        return self.feature_names[: len(self.regression.relevance)]

    def scores(self, table: FeatureTable) -> Floats:
        values = table.matrix(self.ranked_names)
        raw = self.regression.at(self.regression.positions(values))
        scores = self.calibrated(raw, self.direct.contributions(table).sum(axis=1))
        return np.where(np.isnan(values).mean(axis=1) > MAX_MISSING_SHARE, np.nan, scores)

    def calibrated(self, raw: Floats, direct: Floats | float = 0) -> Floats:
        return probability(self.slope * raw + self.intercept + direct)

    def contributions(self, table: FeatureTable) -> Floats:
        """Integrated gradients of the log odds, along the line from the median nodule."""
        regression, ranked = self.regression, self.ranked_names
        medians = np.median(regression.quantiles, axis=0, keepdims=True)
        typical = regression.positions(medians)
        way = regression.positions(table.matrix(ranked)) - typical
        shares = (np.arange(PATH_STEPS) + 0.5) / PATH_STEPS
        slopes = sum(regression.slopes(typical + way * share) for share in shares)
        pushes = np.zeros((len(table), len(self.feature_names)))
        pushes[:, : len(ranked)] = self.slope * way * slopes / PATH_STEPS
        direct = list(map(self.feature_names.index, self.direct.names))
        usual = np.r_[medians[0], np.full(pushes.shape[1] - len(ranked), np.nan)][None, direct]
        usual = np.nan_to_num(self.direct.transformed(usual) - self.direct.mean) / self.direct.scale
        pushes[:, direct] += self.direct.contributions(table) - usual * self.direct.weights
        return pushes

    def typical(self, medians: Floats) -> Floats:
        usual = dict(zip(self.direct.names, self.direct.typical.tolist(), strict=True))
        ranked = len(self.ranked_names)
        return np.r_[medians[:ranked], [usual[name] for name in self.feature_names[ranked:]]]

    def describe(self, settings: "TrainingSettings") -> str:
        ranked = self.ranked_names
        size = [
            f"size ({name})" for name in self.direct.names if not is_term(name, settings.clinical)
        ]
        joined = [*size, *["the clinical variables"] * bool(settings.clinical)]
        return (
            f"Kernel ridge regression (Gaussian kernel of length {KERNEL_LENGTH:g}) learned "
            f"{settings.target or 'the label'} from the ranks of {len(ranked)} features, each "
            "weighted by its mean slope in a first fit. A missing value took the middle rank. "
            f"Values from {INNER_FOLDS} inner folds by patient gave the ridge ({self.ridge:g}) and "
            "the logistic calibration"
            + f", which joined them with {' and '.join(joined)}" * bool(joined)
            + ". Its prior favoured size alone" * bool(size)
            + f". {threshold_sentence(self, settings.kernel)}"
        )

    def to_dict(self) -> dict[str, Any]:
        fields = vars(self) | vars(self.regression)
        del fields["regression"], fields["direct"]
        arrays = {name: np.asarray(value).tolist() for name, value in fields.items()}
        return arrays | {"direct": self.direct.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = tuple(map(str, stored["feature_names"]))
        direct = LinearTerms.from_dict(stored["direct"]) if "direct" in stored else NO_TERMS
        ranked = len(stored["relevance"])
        if ranked > len(names) or not set(names[ranked:]) <= set(direct.names) <= set(names):
            raise InputError("its feature_names do not match its relevance")
        regression = KernelRegression(
            stored_numbers(stored, "quantiles", len(stored["quantiles"]), ranked),
            stored_numbers(stored, "relevance", ranked),
            stored_numbers(stored, "centres", len(stored["weights"]), ranked),
            stored_numbers(stored, "weights", len(stored["centres"])),
        )
        if (np.diff(regression.quantiles, axis=0) < 0).any():
            raise InputError("its quantiles do not rise")
        ridge, slope, intercept, threshold = (
            float(stored_numbers(stored, key))
            for key in ("ridge", "slope", "intercept", "threshold")
        )
        balanced = stored.get("balanced_threshold")
        balanced = balanced and float(stored_numbers(stored, "balanced_threshold"))
        return cls(names, regression, ridge, slope, intercept, threshold, balanced, direct)
