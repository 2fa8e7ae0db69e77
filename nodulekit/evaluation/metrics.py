"""How well scores and predictions match labels. Malignant is 1, the positive class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.imaging.volume import Floats


def auc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """Area under the ROC curve, or None without both classes."""
    positive = np.asarray(labels) == 1
    if positive.all() or not positive.any():
        return None
    return float(weighted_aucs(positive, scores, np.ones((1, len(positive))))[0])


def weighted_aucs(labels: ArrayLike, scores: ArrayLike, weights: Floats) -> Floats:
    """An AUC for each row of case weights; NaN where a class has no weight. A tie counts half."""
    positive, values = np.asarray(labels) == 1, np.asarray(scores, dtype=np.float64)
    negatives = np.flatnonzero(~positive)[np.argsort(values[~positive])]
    by_case = weights.T
    below = np.zeros((len(negatives) + 1, len(weights)))
    np.cumsum(by_case[negatives], axis=0, out=below[1:])
    left, right = (values[negatives].searchsorted(values[positive], s) for s in ("left", "right"))
    own = by_case[positive]
    pairs = own.sum(axis=0) * below[-1]
    beaten = np.einsum("ij,ij->j", own, below[left] + below[right]) / 2
    return np.asarray(beaten / np.where(pairs > 0, pairs, np.nan))


def roc_points(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """The ROC curve's corners, as false and true positive rates. Both classes must be there."""
    false, true = _weighted_roc(labels, scores, np.ones((1, np.size(labels))))
    return false[0], true[0]


def weighted_sensitivities(
    labels: ArrayLike, scores: ArrayLike, weights: Floats, false_rates: Floats
) -> Floats:
    """For each row of case weights, the ROC curve's height at those false positive rates."""
    curves = zip(*_weighted_roc(labels, scores, weights), strict=True)
    return np.array([np.interp(false_rates, false, true) for false, true in curves])


def _weighted_roc(labels: ArrayLike, scores: ArrayLike, weights: Floats) -> list[Floats]:
    """scikit-learn's `roc_curve` takes one row of weights, and 50 times as long for a bootstrap."""
    falling = np.argsort(-np.asarray(scores, dtype=np.float64))
    positive, ordered = np.asarray(labels)[falling] == 1, np.asarray(scores)[falling]
    last_of_ties = np.r_[ordered[1:] != ordered[:-1], True]
    rates = []
    for side in (~positive, positive):
        counts = np.cumsum(weights[:, falling] * side, axis=1)[:, last_of_ties]
        totals = np.where(counts[:, -1:] > 0, counts[:, -1:], np.nan)
        rates.append(np.pad(counts, ((0, 0), (1, 0))) / totals)
    return rates


@dataclass(frozen=True)
class Confusion:
    """Counts of nodules. A rate whose denominator is zero is None."""

    true_positive: int
    false_negative: int
    true_negative: int
    false_positive: int

    @classmethod
    def of(cls, labels: ArrayLike, predicted: ArrayLike) -> Self:
        truth, said = np.asarray(labels) == 1, np.asarray(predicted) == 1
        cells = (truth & said, truth & ~said, ~truth & ~said, ~truth & said)
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def positives(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def negatives(self) -> int:
        return self.true_negative + self.false_positive

    @property
    def sensitivity(self) -> float | None:
        return self.true_positive / self.positives if self.positives else None

    @property
    def specificity(self) -> float | None:
        return self.true_negative / self.negatives if self.negatives else None


def slice_index(
    labels: ArrayLike, malignant_share: ArrayLike, weights: Floats | None = None
) -> Floats:
    """The screening paper's Eq. 9-11, from each nodule's share of slices called malignant.

    Nodules run along the last axis. As printed, Eq. 9 could not pass 0.5: it lacks the 2 of a
    harmonic mean. With rows of case `weights`, there is an index for each.
    """
    positive, share = np.asarray(labels) == 1, np.asarray(malignant_share)
    weights = np.ones(len(positive)) if weights is None else weights
    right = weights * np.where(positive, share, 1 - share)
    with np.errstate(invalid="ignore"):
        sensitivity, specificity = (
            right[..., side].sum(axis=-1) / weights[..., side].sum(axis=-1)
            for side in (positive, ~positive)
        )
    return 2 * sensitivity * specificity / np.maximum(sensitivity + specificity, 1e-300)
