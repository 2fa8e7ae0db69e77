"""Fit the default model: kernel ridge regression, then calibration and threshold out of fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from nodulekit.features.anchored_names import STEADY_DIAMETER
from nodulekit.features.regression import KernelRegression, centred_ranks, quantiles_of, similarity
from nodulekit.features.roles import numbers_of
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
from nodulekit.models.training_range import SIZE_COLUMNS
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
# Among a thousand columns the few that matter would drown, and the file would take 10 MB.
MOST_FEATURES = 160
MIN_SLOPE = 0.05
# Normal priors of the calibration's weights, as (mean, standard deviation), for standardized
# inputs. A small cohort stays near them, and so near size alone. A large one leaves them.
SIZE_PRIOR, REGRESSION_PRIOR, CLINICAL_PRIOR = (1, 1), (1, 1.5), (0, 1)
# The best first. The first two are the reports' "size alone".
SIZES = (
    *SIZE_COLUMNS,
    *(STEADY_DIAMETER, "nodule_axial_long_axis_mm", "nodule_diameter_mm"),
    *("original_shape_MeshVolume", "original_shape_VoxelVolume", "volume_mm3", "diameter_mm"),
    *("original_shape_Maximum3DDiameter", "original_shape_MajorAxisLength"),
)


def fit_kernel(
    table: FeatureTable,
    settings: ThresholdSettings | None = None,
    target: str | None = None,
    seed: int = DEFAULT_SEED,
    clinical: Sequence[str] = (),
    may_add_size: bool = False,
) -> KernelClassifier:
    """Regress on the `target` column, or on the labels. Labels set calibration and thresholds.

    The calibration joins the regression's out-of-fold values with size and the `clinical` terms.
    Size is one of the features, or with `may_add_size` a study's measured long axis.
    """
    table, wanted = rows_to_learn(table, clinical, target)
    labelled = table.labels >= 0
    labels = table.labels[labelled]
    if np.cov(wanted[labelled], labels)[0, 1] < 0:
        wanted = -wanted
    wanted = (wanted - wanted.mean()) / wanted.std()
    terms = [name for name in table.names if is_term(name, clinical)]
    names = usable_features(table, without=terms)
    values = table.matrix(names)
    quantiles = quantiles_of(values, np.linspace(0, 1, QUANTILES))
    ranks = centred_ranks(values, quantiles)
    ridge, unseen = _best_ridge(ranks, quantiles, wanted, inner_folds(table, seed), seed)
    kept, [regression] = _regressions(ranks, quantiles, wanted, [ridge], seed)

    size = _size_column(table, names, may_add_size)
    terms = [name for name in terms if name not in size]
    direct = LinearTerms.of(table, [*size, *terms], logged=size)
    columns = np.column_stack([np.ones(len(table)), direct.standardized(table), unseen])[labelled]
    priors = [(0, np.inf), *[SIZE_PRIOR] * len(size), *[CLINICAL_PRIOR] * len(terms)]
    centres, spreads = np.array([*priors, REGRESSION_PRIOR]).T
    weights = fit_logistic(columns, labels, spreads**-2, centres=centres, bounded=1)
    weights[-1] = max(weights[-1], MIN_SLOPE)
    direct = direct.weighted(weights[1:-1])
    return KernelClassifier(
        tuple(dict.fromkeys((*(names[index] for index in kept), *direct.names))),
        without_training_rows(regression, values[:, kept], seed),
        ridge,
        float(weights[-1]),
        float(weights[0]),
        *thresholds(probability(columns @ weights), labels, settings or ThresholdSettings()),
        direct,
    )


def _size_column(table: FeatureTable, names: Sequence[str], may_add_size: bool) -> list[str]:
    """One or none. The steady diameter is by volume, and ranks nodules worse than the long axis."""
    if may_add_size and STEADY_DIAMETER in names:
        lengths = numbers_of(table, SIZES[0])
        if lengths is not None and np.all(lengths > 0) and np.ptp(lengths) > 0:
            return [SIZES[0]]
    return [name for name in SIZES if name in names][:1]


def _best_ridge(
    ranks: Floats, quantiles: Floats, wanted: Floats, folds: NDArray[np.int64], seed: int
) -> tuple[float, Floats]:
    """The ridge with the least squared error on unseen patients, and its values for them."""
    unseen = np.empty((len(RIDGES), len(ranks)))
    for fold in np.unique(folds):
        out = folds == fold
        kept, fits = _regressions(ranks[~out], quantiles, wanted[~out], RIDGES, seed)
        bumps = similarity(ranks[out][:, kept] * fits[0].relevance, fits[0].centres)
        unseen[:, out] = [bumps @ fit.weights for fit in fits]
    best = ((unseen - wanted) ** 2).sum(axis=1).argmin()
    return RIDGES[best], unseen[best]


def _regressions(
    ranks: Floats, quantiles: Floats, wanted: Floats, ridges: Sequence[float], seed: int
) -> tuple[NDArray[np.int64], list[KernelRegression]]:
    """The columns that they read, and one for each ridge.

    A first fit's slopes tell them how much each feature matters.
    """
    wanted = wanted - wanted.mean()
    kept = _most_related(ranks, wanted)
    ranks, quantiles = ranks[:, kept], quantiles[:, kept]
    chosen = np.sort(np.random.default_rng(seed).permutation(len(ranks))[:MAX_CENTRES])

    def fits(relevance: Floats, ridges: Sequence[float]) -> list[KernelRegression]:
        relevance = relevance / np.linalg.norm(relevance) / KERNEL_LENGTH
        positions = ranks * relevance
        return [
            KernelRegression(quantiles, relevance, positions[chosen], weights)
            for weights in _ridge_weights(positions, chosen, wanted, ridges)
        ]

    [even] = fits(np.ones(len(kept)), [RELEVANCE_RIDGE])
    steepness = np.sqrt((even.slopes(even.centres) ** 2).mean(axis=0))
    return kept, fits(steepness + 1e-12, ridges)


def _most_related(ranks: Floats, wanted: Floats) -> NDArray[np.int64]:
    """By a straight or a U-shaped relation. The square of a rank has the variance 0.8."""
    if ranks.shape[1] <= MOST_FEATURES:
        return np.arange(ranks.shape[1])
    straight, curved = wanted @ ranks, np.einsum("i,ij,ij->j", wanted, ranks, ranks)
    explained = straight**2 + curved**2 / 0.8
    return np.sort(np.argsort(-explained, kind="stable")[:MOST_FEATURES])


def without_training_rows(
    regression: KernelRegression, values: Floats, seed: int
) -> KernelRegression:
    """The same function from bumps on made-up points, as the fit's own sit on real nodules.

    The points are drawn from the cohort's mean, spread and few main directions. The seed is in the
    model file, so they must not be mixtures of rows, or those could be solved for. On 369 LIDC
    nodules this moves a score by 0.001 on average.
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
    if len(chosen) == len(positions):
        gram, penalty, target = bumps, np.eye(len(chosen)), wanted
    else:
        gram = bumps.T @ bumps + JITTER * len(positions) * np.eye(len(chosen))
        penalty, target = bumps[chosen], bumps.T @ wanted
    factors = (linalg.cho_factor(gram + ridge * penalty, check_finite=False) for ridge in ridges)
    return [linalg.cho_solve(factor, target, check_finite=False) for factor in factors]
