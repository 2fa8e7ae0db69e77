"""The one interface of a model family. No code outside a family's folder asks which it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats

if TYPE_CHECKING:
    from nodulekit.models.linear import LinearTerms
    from nodulekit.models.settings import TrainingSettings


class NoFeatureSelectedError(InputError):
    """Selection kept nothing, so there is no model."""


class Classifier(ABC):
    """The class is a family, and an instance is a trained member of it.

    An instance scores with numpy alone, from harmonized features, and never reads a label. A score
    at or above `threshold` is a positive prediction.
    """

    family: ClassVar[str]
    """Its name in settings and model files."""
    title: ClassVar[str]
    settings_field: ClassVar[str]
    """The field of `TrainingSettings` that holds its own settings."""
    reads_slices: ClassVar[bool] = False
    """Whether `feature_names` are columns of the slice table."""
    prefers_anchored_features: ClassVar[bool] = False
    """Whether it learns from our `nodule_*` features, where a table also has PyRadiomics'."""
    learns_numbers: ClassVar[bool] = False
    """Whether it can learn a numeric target in place of the labels."""
    is_calibrated: ClassVar[bool] = False
    libraries: ClassVar[tuple[str, ...]] = ()
    """What its training imports beside numpy and SciPy."""
    fits_at_once: ClassVar[int] = 1
    """How many tables `fit` should be given together."""
    seconds_a_row: ClassVar[float] = 0.0003

    feature_names: tuple[str, ...]
    threshold: float
    balanced_threshold: float | None = None
    """Where sensitivity and specificity count alike, if `threshold` is set for sensitivity."""

    @classmethod
    @abstractmethod
    def fit(cls, tables: Sequence[FeatureTable], settings: "TrainingSettings") -> Sequence[Self]:
        """One for each table. It imports what training needs, so that scoring does not."""

    @abstractmethod
    def scores(self, table: FeatureTable) -> Floats:
        """One a nodule, higher for more suspicious; NaN where its features are missing."""

    def slice_probabilities(self, table: FeatureTable) -> Floats | None:
        """One for each row of `table.slices`, if the family scores slices."""
        return None

    def slice_shares(self, table: FeatureTable) -> Floats | None:
        """Each nodule's share of slices called malignant, if the family scores slices."""
        return None

    @abstractmethod
    def contributions(self, table: FeatureTable) -> Floats:
        """Nodules by `feature_names`: how far each feature pushed the score from a typical case."""

    def typical(self, medians: Floats) -> Floats:
        """The case that contributions are measured from, given the training data's raw medians."""
        return medians

    def lasso_coefficients(self) -> dict[str, float]:
        """For standardized features, if a LASSO chose them."""
        return {}

    def log_odds(self) -> "tuple[LinearTerms, float] | None":
        """The terms and the intercept, if the score's log odds are just their sum."""
        return None

    @abstractmethod
    def describe(self, settings: "TrainingSettings") -> str:
        """Its sentences in a report's Methods."""

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    @abstractmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self: ...


def nodule_means(by_slice: Floats, owner: NDArray[np.int64], nodules: int) -> Floats:
    """The mean over each nodule's slices that have a value; NaN for a nodule with none."""
    known = ~np.isnan(by_slice)
    counts = np.bincount(owner[known], minlength=nodules)
    sums = np.bincount(owner[known], by_slice[known], minlength=nodules)
    return sums / np.where(counts > 0, counts, np.nan)


def stored_numbers(
    stored: dict[str, Any], name: str, *shape: int, positive: bool = False
) -> Floats:
    """An array from a model file, refused unless it is finite and has that shape."""
    values = np.array(stored[name], dtype=np.float64)
    if values.shape != shape or not np.isfinite(values).all() or (positive and (values <= 0).any()):
        raise InputError(f"its {name} should be {' x '.join(map(str, shape))} valid numbers")
    return values
