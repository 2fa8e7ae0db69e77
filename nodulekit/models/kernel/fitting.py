"""Fit the default model: kernel ridge regression, then calibration and threshold out of fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from nodulekit.features.regression import KernelRegression, centred_ranks, similarity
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
from nodulekit.models.kernel.classifier import KERNEL_LENGTH, KernelClassifier
from nodulekit.models.linear import LinearTerms, probability
from nodulekit.models.penalized import fit_logistic
from nodulekit.settings import DEFAULT_SEED

QUANTILES = 21
# Noisy labels and small cohorts call for the larger ridges, which give smoother models.
RIDGES = (0.3, 1.0, 3.0, 10.0)
RELEVANCE_RIDGE = 3.0
# Beyond this many rows the bumps sit on a sample of them, so time grows in proportion to the rows.
MAX_CENTRES = 400
JITTER = 1e-7
# Made-up centres follow one main direction of the cohort for this many of its rows.
ROWS_A_DIRECTION = 10
MIN_SLOPE = 0.05
# Weak enough to leave a cohort's curve alone, and still finite for a small, separable one.
CALIBRATION_C = 10.0


def fit_kernel(
    table: FeatureTable,
    settings: ThresholdSettings | None = None,
    target: str | None = None,
    seed: int = DEFAULT_SEED,
    clinical: Sequence[str] = (),
) -> KernelClassifier:
    """Regress on the `target` column, or on the labels. Labels set calibration and threshold."""
    table, wanted = rows_to_learn(table, clinical, target)
    labelled = table.labels >= 0
    labels = table.labels[labelled]
    if np.cov(wanted[labelled], labels)[0, 1] < 0:
        wanted = -wanted
    wanted = (wanted - wanted.mean()) / wanted.std()
    terms = [name for name in table.names if is_term(name, clinical)]
    image = table.with_features([name for name in table.names if name not in terms])
    image = image.with_features(usable_features(image))

    ridge, unseen = _best_ridge(image, wanted, seed)
    direct = LinearTerms.of(table, terms)
    columns = np.column_stack([np.ones(len(table)), direct.standardized(table), unseen])[labelled]
    ridges = np.r_[0, np.ones(len(terms)), 1 / CALIBRATION_C]
    weights = fit_logistic(columns, labels, ridges, bounded=1)
    weights[-1] = max(weights[-1], MIN_SLOPE)
    [regression] = _regressions(image.values, wanted, [ridge], seed)
    direct = direct.weighted(weights[1:-1])
    return KernelClassifier(
        (*image.names, *direct.names),
        without_training_rows(regression, image.values, seed),
        ridge,
        float(weights[-1]),
        float(weights[0]),
        *thresholds(probability(columns @ weights), labels, settings or ThresholdSettings()),
        direct,
    )


def _best_ridge(table: FeatureTable, wanted: Floats, seed: int) -> tuple[float, Floats]:
    """The ridge with the least squared error on unseen patients, and its values for them."""
    folds, unseen = inner_folds(table, seed), np.empty((len(RIDGES), len(table)))
    for fold in np.unique(folds):
        out = folds == fold
        fits = _regressions(table.values[~out], wanted[~out], RIDGES, seed)
        positions = fits[0].positions(table.values[out])
        unseen[:, out] = [fit.at(positions) for fit in fits]
    best = ((unseen - wanted) ** 2).sum(axis=1).argmin()
    return RIDGES[best], unseen[best]


def _regressions(
    values: Floats, wanted: Floats, ridges: Sequence[float], seed: int
) -> list[KernelRegression]:
    """One for each ridge. A first fit's slopes tell them how much each feature matters."""
    known = np.where(np.isnan(values).all(axis=0), 0.0, values)
    quantile = np.nanquantile if np.isnan(known).any() else np.quantile
    quantiles = quantile(known, np.linspace(0, 1, QUANTILES), axis=0)
    ranks, wanted = centred_ranks(values, quantiles), wanted - wanted.mean()
    chosen = np.random.default_rng(seed).permutation(len(values))[:MAX_CENTRES]

    def fits(relevance: Floats, ridges: Sequence[float]) -> list[KernelRegression]:
        relevance = relevance / np.linalg.norm(relevance) / KERNEL_LENGTH
        positions = ranks * relevance
        return [
            KernelRegression(quantiles, relevance, positions[chosen], weights)
            for weights in _ridge_weights(positions, chosen, wanted, ridges)
        ]

    [even] = fits(np.ones(values.shape[1]), [RELEVANCE_RIDGE])
    steepness = np.sqrt((even.slopes(ranks * even.relevance) ** 2).mean(axis=0))
    return fits(steepness + 1e-12, ridges)


def without_training_rows(
    regression: KernelRegression, values: Floats, seed: int
) -> KernelRegression:
    """The same function from bumps on made-up points, as the fit's own sit on real nodules.

    The points are drawn from the cohort's mean, spread and few main directions. The seed is in the
    model file, so they must not be mixtures of rows, or those could be solved for.
    """
    positions = regression.positions(values)
    mean = positions.mean(axis=0)
    _, spreads, directions = np.linalg.svd(positions - mean, full_matrices=False)
    kept = slice(len(positions) // ROWS_A_DIRECTION)
    main = directions[kept] * spreads[kept, None] / np.sqrt(len(positions))
    rest = np.sqrt(np.maximum(positions.var(axis=0) - (main**2).sum(axis=0), 0))
    along, across = np.random.default_rng(seed).normal(size=(2, MAX_CENTRES, len(mean)))
    # Through the directions and back, so that their arbitrary signs cancel.
    centres = mean + along @ directions[kept].T @ main + across * rest
    points = np.vstack([centres, positions])
    [weights] = _ridge_weights(points, np.arange(MAX_CENTRES), regression.at(points), [0])
    return replace(regression, centres=centres, weights=weights)


def _ridge_weights(
    positions: Floats, chosen: NDArray[np.int64], wanted: Floats, ridges: Sequence[float]
) -> list[Floats]:
    """Nystrom's form of kernel ridge regression, which is exact when every row is a centre."""
    bumps = similarity(positions, positions[chosen])
    gram = bumps.T @ bumps + JITTER * len(positions) * np.eye(len(chosen))
    return [
        linalg.cho_solve(linalg.cho_factor(gram + ridge * bumps[chosen]), bumps.T @ wanted)
        for ridge in ridges
    ]
