"""What scores mean for a patient: calibration, net benefit and predictive values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from nodulekit.evaluation.statistics import Z_95, Estimate, proportion
from nodulekit.imaging.volume import Floats
from nodulekit.models.linear import log_odds_of
from nodulekit.models.penalized import fit_logistic

MOST_BINS, FEWEST_NODULES_A_BIN = 8, 10
# A score of exactly 0 or 1 has no log odds.
SUREST = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Perfect at 1 and 0. The intercept is fitted with the slope held at 1 (Van Calster 2016)."""

    slope: Estimate | None
    intercept: Estimate | None


def calibration_line(labels: ArrayLike, scores: ArrayLike, patient_ids: ArrayLike) -> Calibration:
    """Logistic regression of the label on the score's log odds. Separated classes have no slope."""
    truth = np.asarray(labels) == 1
    log_odds = log_odds_of(np.asarray(scores, dtype=np.float64), SUREST)
    owner, ones = np.unique(patient_ids, return_inverse=True)[1], np.ones((len(truth), 1))
    if truth.all() or not truth.any() or owner.max() < 1:
        return Calibration(None, None)
    one, other = log_odds[truth], log_odds[~truth]
    overlap = one.min() < other.max() and other.min() < one.max()
    slope = _last_coefficient(truth, np.c_[ones, log_odds], 0.0, owner) if overlap else None
    return Calibration(slope, _last_coefficient(truth, ones, log_odds, owner))


def calibration_bins(
    labels: ArrayLike, scores: ArrayLike, patient_ids: ArrayLike
) -> list[tuple[float, int, Estimate]]:
    """(mean score, nodules, share that is malignant) for bins of about equal counts."""
    truth, values, patients = np.asarray(labels) == 1, np.asarray(scores), np.asarray(patient_ids)
    count = min(MOST_BINS, max(2, len(values) // FEWEST_NODULES_A_BIN))
    bins = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [
        (float(values[rows].mean()), int(rows.sum()), share)
        for rows in (bins == each for each in np.unique(bins))
        if (share := proportion(truth[rows], patients[rows]))
    ]


def net_benefit(labels: ArrayLike, risks: ArrayLike, thresholds: Floats) -> Floats:
    """Vickers and Elkin's (2006), if nodules at or above each threshold are acted on."""
    truth, acted = np.asarray(labels) == 1, np.asarray(risks) >= thresholds[:, None]
    found, alarms = (acted & truth).mean(axis=1), (acted & ~truth).mean(axis=1)
    return np.asarray(found - alarms * thresholds / (1 - thresholds))


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> tuple[Estimate | None, Estimate | None]:
    """PPV and NPV by Bayes' rule. One is None if no nodule got that prediction."""
    odds = prevalence / (1 - prevalence)
    return (
        _share_that_is_right(sensitivity, _complement(specificity), odds),
        _share_that_is_right(specificity, _complement(sensitivity), 1 / odds),
    )


def _share_that_is_right(right: Estimate, wrong: Estimate, odds: float) -> Estimate | None:
    if right.value == wrong.value == 0:
        return None
    value = odds * right.value / (odds * right.value + wrong.value)
    least, least_inverse = _lowest_ratio(right, wrong), _lowest_ratio(wrong, right)
    return Estimate(value, odds * least / (odds * least + 1), odds / (odds + least_inverse))


def _lowest_ratio(over: Estimate, under: Estimate) -> float:
    """From the two intervals, by Donner and Zou's (2012) method, which also takes a share of 0."""
    if over.value == 0:
        return 0.0
    product, lower = over.value * under.value, over.low * (2 * over.value - over.low)
    upper = under.high * (2 * under.value - under.high)
    return float(lower / (product + np.sqrt(max(product**2 - lower * upper, 0))))


def _complement(share: Estimate) -> Estimate:
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low)


def _last_coefficient(
    truth: np.ndarray, inputs: Floats, offset: Floats | float, owner: np.ndarray
) -> Estimate:
    """With the sandwich variance over patients."""
    coefficients = fit_logistic(inputs, truth.astype(np.int64), 0, offset=offset)
    fitted = special.expit(inputs @ coefficients + offset)
    inverse = np.linalg.pinv(inputs.T * (fitted * (1 - fitted)) @ inputs)
    pulls = np.bincount(owner, inputs @ inverse[-1] * (truth - fitted))
    # Where scores are sure and right, the residuals show less variance than chance alone brings.
    variance = max(len(pulls) / (len(pulls) - 1) * (pulls**2).sum(), inverse[-1, -1])
    value, margin = float(coefficients[-1]), Z_95 * float(np.sqrt(variance))
    return Estimate(value, value - margin, value + margin)
