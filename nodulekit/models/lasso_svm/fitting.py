"""Standardize, let the LASSO choose features, and fit a linear SVM to those."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nodulekit.errors import InputError
from nodulekit.features.table import FeatureTable
from nodulekit.models.classifier import NoFeatureSelectedError
from nodulekit.models.lasso_svm.classifier import LassoSvmSettings, LinearClassifier

# Radiomic features are nearly collinear, so scikit-learn's 1,000 passes often stop short.
LASSO_PASSES = 100_000
MAX_MISSING_SHARE = 0.1


def fit_lasso_svm(
    table: FeatureTable, settings: LassoSvmSettings | None = None
) -> LinearClassifier:
    """Fit to the labelled rows. Often-missing features are left out.

    The LASSO takes a missing value for the mean, so a row is lost only if it lacks a chosen one.
    """
    settings = settings or LassoSvmSettings()
    table = table.rows((table.labels >= 0) & ~np.isnan(table.values).all(axis=1))
    _require_both_classes(table.labels, table.source)
    usable = np.isnan(table.values).sum(axis=0) <= MAX_MISSING_SHARE * len(table)
    if not usable.any():
        raise NoFeatureSelectedError(f"{table.source} has no feature left for the LASSO to choose")
    values, labels = table.values[:, usable], table.labels

    scaler = StandardScaler().fit(values)
    standardized = scaler.transform(values)
    lasso = Lasso(settings.alpha, max_iter=LASSO_PASSES).fit(np.nan_to_num(standardized), labels)
    chosen = lasso.coef_ != 0
    if not chosen.any():
        raise NoFeatureSelectedError(
            f"the LASSO selected no feature of {table.source}: none is related to the label "
            f"strongly enough at alpha {settings.alpha:g}. Lower `alpha=`, or use another model."
        )
    inputs = standardized[:, chosen]
    complete = ~np.isnan(inputs).any(axis=1)
    _require_both_classes(labels[complete], table.source)
    svm = SVC(kernel="linear", C=settings.svm_c).fit(inputs[complete], labels[complete])
    return LinearClassifier(
        feature_names=tuple(np.array(table.names)[usable][chosen].tolist()),
        mean=scaler.mean_[chosen],
        scale=scaler.scale_[chosen],
        weights=np.array(svm.coef_[0]),
        intercept=float(svm.intercept_[0]),
        lasso=tuple(lasso.coef_[chosen].tolist()),
    )


def _require_both_classes(labels: NDArray[np.int64], source: str) -> None:
    if len(set(labels)) < 2:
        raise InputError(
            f"{source} needs benign and malignant rows that have their features; fill them in, "
            "or use the kernel model, which allows for missing values"
        )
