"""Fit a logistic regression, with a LASSO for image features whose penalty inner folds choose."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.table import FeatureTable
from nodulekit.imaging.volume import Floats
from nodulekit.models.facts import is_term
from nodulekit.models.inner import (
    ThresholdSettings,
    inner_folds,
    rows_to_learn,
    thresholds,
    usable_features,
)
from nodulekit.models.linear import LinearTerms, probability
from nodulekit.models.logistic.classifier import MOST_FEATURES, LogisticClassifier
from nodulekit.models.penalized import fit_lasso, log_losses
from nodulekit.settings import DEFAULT_SEED

# Shares of the least penalty that keeps no feature. The first keeps one, so there is a model.
PENALTY_SHARES = 0.9 * 0.7 ** np.arange(16)
# The search ends when this many lower penalties in a row did worse than the best.
PATIENCE = 2
RIDGE = 1.0
SKEWED_FROM = 1.0


def fit_regression(
    table: FeatureTable,
    settings: ThresholdSettings | None = None,
    clinical: Sequence[str] = (),
    seed: int = DEFAULT_SEED,
) -> LogisticClassifier:
    """The terms of the `clinical` variables are all kept, and the LASSO chooses among the rest."""
    table, _ = rows_to_learn(table, clinical)
    usable, labels = usable_features(table), table.labels
    kept = [name for name in usable if is_term(name, clinical)]
    others = [name for name in usable if name not in kept]
    terms = LinearTerms.of(table, [*kept, *others], _skewed(table, others))
    columns = np.column_stack([np.ones(len(table)), terms.standardized(table)])
    penalty, weights, unseen = _best_fit(columns, labels, 1 + len(kept), inner_folds(table, seed))
    chosen = thresholds(probability(unseen), labels, settings or ThresholdSettings())
    terms = terms.weighted(weights[1:])
    clinical_terms = sum(name in kept for name in terms.names)
    return LogisticClassifier(terms, clinical_terms, float(weights[0]), penalty, *chosen)


def _skewed(table: FeatureTable, names: Sequence[str]) -> list[str]:
    """A few huge volumes would otherwise decide the slope for all the small nodules."""
    plain, logged = (
        np.einsum("ij,ij,ij->j", values, values, values) / len(values)
        for values in (LinearTerms.of(table, names, of).standardized(table) for of in ((), names))
    )
    return list(itertools.compress(names, plain > np.maximum(SKEWED_FROM, np.abs(logged))))


def _best_fit(
    columns: Floats, labels: NDArray[np.int64], free: int, folds: NDArray[np.int64]
) -> tuple[float, Floats, Floats]:
    """The penalty with the least deviance on unseen patients, its weights, and their log odds."""
    # The intercept's slight ridge keeps it finite in an inner fold that has one class.
    ridges = np.r_[1e-4, np.full(columns.shape[1] - 1, RIDGE)]
    weights = fit_lasso(columns, labels, ridges, free, np.inf, np.zeros(len(ridges)))
    slopes = (labels - probability(columns @ weights)) @ columns[:, free:] / len(labels)
    outs = [folds == fold for fold in np.unique(folds)]
    parts = [(columns[~out], labels[~out], weights) for out in outs]
    fits, losses = list[tuple[float, Floats, Floats]](), list[float]()
    for penalty in np.abs(slopes).max(initial=0) * PENALTY_SHARES:
        weights = fit_lasso(columns, labels, ridges, free, penalty * len(labels), weights)
        if fits and np.count_nonzero(weights[free:]) > MOST_FEATURES:
            break
        parts = [(x, y, fit_lasso(x, y, ridges, free, penalty * len(y), w)) for x, y, w in parts]
        unseen = np.empty(len(labels))
        for out, (_, _, own) in zip(outs, parts, strict=True):
            unseen[out] = columns[np.ix_(out, own != 0)] @ own[own != 0]
        fits.append((float(penalty), weights, unseen))
        losses.append(float(log_losses(unseen, labels).sum()))
        if not penalty or len(losses) - np.argmin(losses) > PATIENCE:
            break
    return fits[np.argmin(losses)]
