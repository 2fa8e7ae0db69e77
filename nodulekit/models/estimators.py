"""Every model family as a scikit-learn classifier, for a user's own `Pipeline` or search."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from nodulekit.errors import InputError
from nodulekit.features.frames import texts
from nodulekit.features.table import LABELS, FeatureTable, SliceTable
from nodulekit.harmonization.frames import (
    Column,
    as_frame,
    as_table,
    column_name,
    feature_columns,
)
from nodulekit.imaging.volume import Floats
from nodulekit.models.fitting import fit_models
from nodulekit.models.inner import ThresholdSettings
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings
from nodulekit.models.linear import log_odds_of
from nodulekit.models.network.classifier import vote
from nodulekit.models.network.inputs import CANDIDATES
from nodulekit.models.network.settings import NetworkSettings
from nodulekit.models.settings import TrainingSettings
from nodulekit.settings import DEFAULT_SEED


@dataclass(kw_only=True, repr=False, eq=False)
class _FamilyClassifier(ClassifierMixin, BaseEstimator, ABC):
    features: Sequence[Column] | None = None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to two classes, of which the later in sorted order (1, "malignant") is positive.

        X is an array or a data frame. `groups` gives each row's patient, so that inner folds never
        split one. By default it is X's column patient_id, or else each row is a different patient.
        """
        frame, labels = self._checked(X, reset=True), self._labels(y)
        if groups is None:
            groups = frame.get("patient_id", np.arange(len(frame)))
        check_consistent_length(frame, labels, groups)
        settings = self._settings()
        target = (settings.target,) if settings.target else ()
        table = self._table(frame, feature_columns(frame, self.features, target), target)
        if self.features is not None or not self._has_own_features(table):
            settings = replace(settings, features=table.names)
        table = table.with_columns({"label": labels, "patient_id": texts(pd.Series(groups))})
        self.model_ = fit_models([table], settings)[0].model
        self.selected_features_ = self.model_.classifier.feature_names
        return self

    @abstractmethod
    def decision_function(self, X: Any) -> Floats:
        """At or above 0 for a positive prediction; NaN for a row that lacks too many features."""

    def predict(self, X: Any) -> Any:
        margins = self.decision_function(X)
        if len(unscored := np.flatnonzero(np.isnan(margins))):
            raise InputError(
                f"{len(unscored)} of the rows of X, such as row {unscored[0]}, have NaN for "
                "features that the model needs; leave them out, or put an imputer before the model"
            )
        return self.classes_[(margins >= 0).astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _settings(self) -> TrainingSettings: ...

    def _has_own_features(self, table: FeatureTable) -> bool:
        """Whether the family can choose among these features, as it does in `train`."""
        return True

    def _checked(self, X: Any, reset: bool) -> pd.DataFrame:
        """A data frame's columns go by name, so a new one needs only those that the model reads."""
        if isinstance(X, pd.DataFrame):
            if reset:
                validate_data(self, X, skip_check_array=True)
            if hasattr(self, "feature_names_in_"):
                return as_frame(X)
        values = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        return as_frame(pd.DataFrame(values, columns=getattr(self, "feature_names_in_", None)))

    def _labels(self, y: Any) -> Any:
        y = column_or_1d(y, warn=True)
        if unlabelled := (pd.isna(y) | (y.astype(object) == "")).sum():
            raise InputError(f"y is empty or NaN in {unlabelled} rows; leave those rows out")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != len(LABELS):
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                "class(es); give benign and malignant rows"
            )
        return np.array(LABELS)[codes]

    def _table(
        self, frame: pd.DataFrame, features: Sequence[str], described: Sequence[str] = ()
    ) -> FeatureTable:
        table = as_table(frame, features, described)
        if np.isinf(table.values).any():
            raise InputError("X holds an infinite value; make it NaN, which means missing")
        return table

    def _new_cases(self, X: Any) -> FeatureTable:
        check_is_fitted(self, "model_")
        return self._table(self._checked(X, reset=False), self.selected_features_)


@dataclass(kw_only=True, repr=False, eq=False)
class _CalibratedClassifier(_FamilyClassifier):
    sensitivity: float | None = None
    random_state: int = DEFAULT_SEED

    def predict_proba(self, X: Any) -> Floats:
        table = self._new_cases(X)
        scores = self.model_.score(table).scores
        return np.column_stack([1 - scores, scores])

    def decision_function(self, X: Any) -> Floats:
        """The log odds above those of the threshold."""
        scores = self.predict_proba(X)[:, 1]
        threshold = 0.5 if self.sensitivity is None else self.model_.classifier.threshold
        return log_odds_of(scores) - log_odds_of(np.array(threshold))

    def _threshold(self) -> ThresholdSettings:
        return ThresholdSettings(*([] if self.sensitivity is None else [self.sensitivity]))


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRegressionClassifier(_CalibratedClassifier):
    """Logistic regression with a LASSO penalty, which inner folds choose.

    `features`, `sensitivity`, `model_` and `selected_features_` are as for the kernel classifier.
    """

    def _settings(self) -> TrainingSettings:
        return TrainingSettings("logistic", logistic=self._threshold(), seed=int(self.random_state))


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRegressionClassifier(_CalibratedClassifier):
    """The default model of `train`: kernel ridge regression on ranks, calibrated in inner folds.

    features: the columns to learn from. By default they are our `nodule_*` features, or those
        with PyRadiomics' names, or else all but ids, `label` and `stage`.
    sensitivity: `predict` finds this share of new positives; `train` uses 0.95. With None it
        gives the likelier class, as scikit-learn's classifiers do. Probabilities are the same.
    target: a numeric column of X to learn in place of y, such as a mean rating.

    `model_` is the fit, which can be saved, and `selected_features_` are the columns that it reads.
    """

    target: Column | None = None

    def _settings(self) -> TrainingSettings:
        target = None if self.target is None else column_name(self.target)
        return TrainingSettings(
            kernel=self._threshold(), target=target, seed=int(self.random_state)
        )


@dataclass(kw_only=True, repr=False, eq=False)
class LassoSvmClassifier(_FamilyClassifier):
    """The harmonization paper's model: a LASSO selects standardized features for a linear SVM.

    features: the columns to learn from. By default they are those with PyRadiomics' names, or our
        `nodule_*` features, or else all but ids, `label` and `stage`.
    alpha: the LASSO's penalty. `fit` fails if it leaves no feature.
    C: the SVM's.

    `model_` is the fit, which can be saved, and `selected_features_` are those that the LASSO kept.
    """

    alpha: float = LassoSvmSettings.alpha
    C: float = LassoSvmSettings.svm_c

    def decision_function(self, X: Any) -> Floats:
        table = self._new_cases(X)
        return self.model_.score(table).scores

    def _settings(self) -> TrainingSettings:
        lasso = LassoSvmSettings(float(self.alpha), float(self.C))
        return TrainingSettings("lasso-svm", lasso=lasso)


@dataclass(kw_only=True, repr=False, eq=False)
class SliceNetworkClassifier(_FamilyClassifier):
    """The screening paper's small network. Each row of X is an axial slice, as in slices.csv.

    y is the label of each slice's nodule. `predict` classifies slices, and `nodule_scores` lets
    them vote. Fitting needs torch.

    features: the columns to learn from. By default they are those of the `embedding`, or if X
        lacks them, any others. The "t-test" embedding selects among them.

    The rest is as in `NetworkSettings`. `model_` is the fit, which can be saved.
    """

    architecture: int = NetworkSettings.architecture
    width: int = NetworkSettings.width
    embedding: str = NetworkSettings.embedding
    initializer: str = NetworkSettings.initializer
    optimizer: str = NetworkSettings.optimizer
    learning_rate: float = NetworkSettings.learning_rate
    epochs: int = NetworkSettings.epochs
    device: str = NetworkSettings.device
    random_state: int = DEFAULT_SEED

    def predict_proba(self, X: Any) -> Floats:
        table = self._new_cases(X)
        malignant = np.asarray(self.model_.classifier.slice_probabilities(table))
        return np.column_stack([1 - malignant, malignant])

    def decision_function(self, X: Any) -> Floats:
        """Each slice's log odds."""
        return log_odds_of(self.predict_proba(X)[:, 1])

    def nodule_scores(self, X: Any, case_ids: Any = None) -> pd.Series:
        """Each nodule's share of slices called malignant, by `case_ids` or X's column case_id."""
        malignant = self.predict_proba(X)[:, 1]
        ids = as_frame(X).get("case_id") if case_ids is None else pd.Series(case_ids)
        if ids is None or len(ids) != len(malignant) or ids.isna().any():
            raise InputError(
                "each row of X needs its nodule's id; give case_ids, or a case_id column"
            )
        owner, nodules = pd.factorize(ids)
        return pd.Series(vote(malignant, owner, len(nodules)), nodules, name="score")

    def _settings(self) -> TrainingSettings:
        # A search's grid may hold numpy's numbers, which a model file cannot.
        own = {name: np.asarray(getattr(self, name)).item() for name in NetworkSettings().to_dict()}
        return TrainingSettings("ffn", network=NetworkSettings(**own), seed=int(self.random_state))

    def _has_own_features(self, table: FeatureTable) -> bool:
        return set(CANDIDATES[self.embedding]) <= set(table.names)

    def _table(
        self, frame: pd.DataFrame, features: Sequence[str], described: Sequence[str] = ()
    ) -> FeatureTable:
        table = super()._table(frame, features, described)
        slices = SliceTable(np.arange(len(table)), np.zeros(len(table)), table.names, table.values)
        return replace(table, slices=slices)
