"""Intervals and tests over the trials of a repeated cross-validation. NaN trials are left out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from nodulekit.evaluation.statistics import TAILS, Estimate
from nodulekit.imaging.volume import Floats


def t_interval(values: ArrayLike, folds: int | None = None) -> Estimate | None:
    """The mean of a share. With `folds`, Nadeau and Bengio's correction for trials that overlap.

    Trials that all agree show no variance, and so give no interval.
    """
    known = _known(values)
    if len(known) < 2 or not np.ptp(known):
        return None
    mean = float(known.mean())
    reach = float(special.stdtrit(len(known) - 1, TAILS[1]) * _standard_error(known, folds))
    return Estimate(mean, max(mean - reach, 0.0), min(mean + reach, 1.0))


def poisson_interval(counts: ArrayLike) -> Estimate | None:
    """The mean of counts, with the exact interval."""
    known = _known(counts)
    if not len(known):
        return None
    total = known.sum()
    low = special.gammaincinv(total, TAILS[0]) if total else 0.0
    high = special.gammaincinv(total + 1, TAILS[1])
    return Estimate(*(float(each / len(known)) for each in (total, low, high)))


def wilcoxon_p_value(differences: ArrayLike) -> float | None:
    # Rounded, so that equal differences of shares tie whatever their last bits.
    known = _known(differences).round(12)
    if len(known) < 2:
        return None
    return float(stats.wilcoxon(known).pvalue) if known.any() else 1.0


def corrected_p_value(differences: ArrayLike, folds: int) -> float | None:
    """The paired t-test with Nadeau and Bengio's correction."""
    known = _known(differences)
    if len(known) < 2 or (known.any() and np.ptp(known) == 0):
        return None
    if not known.any():
        return 1.0
    statistic = known.mean() / _standard_error(known, folds)
    return float(2 * special.stdtr(len(known) - 1, -abs(statistic)))


@dataclass(frozen=True)
class LogFit:
    """value = intercept + slope x ln(percent)"""

    intercept: float
    slope: float
    r_squared: float


def log_fit(percents: ArrayLike, values: ArrayLike) -> LogFit | None:
    """None with under three points, which any line fits."""
    x, y = np.log(np.asarray(percents, dtype=np.float64)), np.asarray(values, dtype=np.float64)
    known = ~np.isnan(y)
    if known.sum() < 3 or np.ptp(y[known]) == 0:
        return None
    line = stats.linregress(x[known], y[known])
    return LogFit(float(line.intercept), float(line.slope), float(line.rvalue**2))


def mean_of_known(values: ArrayLike) -> Floats:
    """The mean along the first axis; NaN, without a warning, where nothing is known."""
    array = np.asarray(values, dtype=np.float64)
    count = (~np.isnan(array)).sum(axis=0)
    return np.asarray(np.nansum(array, axis=0) / np.where(count > 0, count, np.nan))


def _known(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    return array[~np.isnan(array)]


def _standard_error(known: Floats, folds: int | None) -> float:
    test_to_training = 1 / (folds - 1) if folds else 0
    return float(np.sqrt(known.var(ddof=1) * (1 / len(known) + test_to_training)))
