"""Penalized logistic regression by Newton's method.

scikit-learn has one penalty for all columns, where clinical variables and image features need
their own, and it takes seconds for each fit to a thousand collinear columns.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg

from nodulekit.imaging.volume import Floats
from nodulekit.models.linear import probability

MOST_STEPS, TOLERANCE = 50, 1e-9
COLUMNS_AT_ONCE = 10


def fit_logistic(
    columns: Floats,
    labels: NDArray[np.int64],
    ridges: ArrayLike,
    *,
    centres: ArrayLike = 0,
    bounded: int = 0,
    lasso: float = 0,
    start: Floats | None = None,
    offset: Floats | float = 0,
) -> Floats:
    """The weights with the least log loss plus `ridges * (weights - centres) ** 2 / 2`.

    The last `bounded` weights cannot be negative, and cost `lasso` times their sum.
    """
    free = columns.shape[1] - bounded
    pulls, prior = (np.broadcast_to(each, columns.shape[1]) for each in (ridges, centres))
    costs = np.repeat([0, lasso], [free, bounded])

    def loss(weights: Floats) -> float:
        penalty = pulls @ (weights - prior) ** 2 / 2 + costs @ weights
        return float(log_losses(columns @ weights + offset, labels).sum() + penalty)

    weights = np.zeros(columns.shape[1]) if start is None else start
    lowest = loss(weights)
    for _ in range(MOST_STEPS):
        risks = probability(columns @ weights + offset)
        gradient = (risks - labels) @ columns + pulls * (weights - prior) + costs
        hessian = (columns.T * (risks * (1 - risks))) @ columns + np.diag(pulls + TOLERANCE)
        step = _newton_point(hessian, hessian @ weights - gradient, free) - weights
        if -gradient @ step < TOLERANCE * len(labels):
            return np.asarray(weights + step)
        while (lower := loss(weights + step)) > lowest:
            step /= 2
        weights, lowest = weights + step, lower
    return weights


def fit_lasso(
    columns: Floats,
    labels: NDArray[np.int64],
    ridges: Floats,
    free: int,
    lasso: float,
    start: Floats,
) -> Floats:
    """The same with `lasso * abs(weights)` for all but the first `free` columns.

    Only the columns in use are fitted. Those whose slope exceeds the penalty join them, with the
    sign of that slope, until none is left.
    """
    weights, is_fitted = start.copy(), False
    for _ in range(MOST_STEPS):
        used = np.r_[np.arange(free), free + np.flatnonzero(weights[free:])]
        slopes = (labels - probability(columns[:, used] @ weights[used])) @ columns
        slopes[used] = 0
        steepest = np.argsort(-np.abs(slopes), kind="stable")[:COLUMNS_AT_ONCE]
        joining = steepest[np.abs(slopes[steepest]) > lasso * (1 + 1e-6)]
        if is_fitted and not len(joining):
            break
        signs = np.r_[np.ones(free), np.sign(weights[used[free:]]), np.sign(slopes[joining])]
        used = np.r_[used, joining]
        own = {"bounded": len(used) - free, "lasso": lasso, "start": weights[used] * signs}
        weights[used] = signs * fit_logistic(columns[:, used] * signs, labels, ridges[used], **own)
        is_fitted = True
    return weights


def log_losses(log_odds: Floats, labels: NDArray[np.int64]) -> Floats:
    return np.asarray(np.logaddexp(0, log_odds) - labels * log_odds)


def _newton_point(hessian: Floats, target: Floats, free: int) -> Floats:
    """The free weights can zero their rows of the triangular factor, so they are solved last."""
    factor = np.linalg.cholesky(hessian).T
    right = linalg.solve_triangular(factor, target, trans="T", check_finite=False)
    bounded = np.maximum(right[free:] / np.diag(factor)[free:], 0)
    if len(bounded) > 1:
        from scipy.optimize import nnls  # The default model has one, and is spared this import.

        bounded = nnls(factor[free:, free:], right[free:], maxiter=100 * len(bounded))[0]
    rest = right[:free] - factor[:free, free:] @ bounded
    return np.concatenate([np.linalg.solve(factor[:free, :free], rest), bounded])
