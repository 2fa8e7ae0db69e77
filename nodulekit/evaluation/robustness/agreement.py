"""Intervals for the ICC, and Bland and Altman's limits of agreement."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from nodulekit.evaluation.statistics import TAILS, Estimate, bootstrap_interval
from nodulekit.features.repeats import LEAST_NODULES, ROUNDING, MeanSquares, Repeats
from nodulekit.imaging.volume import Floats

# Koo and Li 2016, by the least ICC of each.
GRADES = {"excellent": 0.9, "good": 0.75, "moderate": 0.5, "poor": -np.inf}
LIMIT_IN_SD = 1.96


@dataclass(frozen=True, eq=False)
class Measured:
    """`dice` has the overlap of each nodule's outlines, by pair of repeats.

    `left_out` says by case id why a nodule has no repeats, and names no path.
    """

    repeats: Repeats
    dice: dict[tuple[int, int], Floats]
    left_out: dict[str, str]
    is_perturbed: bool

    @property
    def labels(self) -> list[str]:
        """Readers go by their number, as their folders often have their names."""
        count = self.repeats.values.shape[1]
        if self.is_perturbed:
            return ["Original", *(f"Copy {number}" for number in range(1, count))]
        return [f"Reader {number}" for number in range(1, count + 1)]

    def mean_dice(self, patient_ids: NDArray[np.str_]) -> Estimate | None:
        """Over the nodules and all pairs, with an interval from a bootstrap of patients."""
        each = np.ma.masked_invalid(list(self.dice.values())).mean(axis=0).filled(np.nan)
        known = each[~np.isnan(each)]
        return bootstrap_interval(lambda w: w @ known / w.sum(axis=1), patient_ids[~np.isnan(each)])


@dataclass(frozen=True, eq=False)
class Icc:
    """One value per feature. Where it is NaN, `reasons` says why."""

    value: Floats
    low: Floats
    high: Floats
    nodules: NDArray[np.int64]

    @property
    def reasons(self) -> list[str]:
        too_few = f"fewer than {LEAST_NODULES} nodules have all its values"
        why = np.where(self.nodules < LEAST_NODULES, too_few, "it is the same for every nodule")
        return list(np.where(np.isnan(self.value), why, "").tolist())

    @property
    def grades(self) -> list[str]:
        reached = [self.value >= least for least in GRADES.values()]
        return list(np.select(reached, list(GRADES), "").tolist())


def icc_of(values: Floats) -> Icc:
    """ICC(2,1) of `values[nodule, repeat, feature]`, with McGraw and Wong's 95% interval."""
    squares = MeanSquares.of(values)
    icc, n, k = squares.icc, squares.nodules, squares.repeats
    nodules, repeats, error = squares.of_nodules, squares.of_repeats, squares.of_error
    with np.errstate(divide="ignore", invalid="ignore"):
        # Satterthwaite's degrees of freedom.
        a, b = k * icc * repeats, (n * (1 + (k - 1) * icc) - k * icc) * error
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
        # They fall below 1 only for a negative ICC, and then the error's own are used.
        freedom = np.where(freedom >= 1, freedom, (n - 1) * (k - 1))
        spread = k * repeats + (k * n - k - n) * error
        low, high = (
            n * (nodules - f * error) / (f * spread + n * nodules)
            for f in (special.fdtri(n - 1, freedom, tail) for tail in TAILS[::-1])
        )
    is_exact = icc > 1 - ROUNDING
    return Icc(icc, np.where(is_exact, icc, low), np.where(is_exact, icc, high), n)


def limits_of_agreement(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """For each column, the mean of `second - first` with its lower and upper 95% limit."""
    differences = np.ma.masked_invalid(second - first)
    bias = differences.mean(axis=0).filled(np.nan)
    reach = LIMIT_IN_SD * differences.std(axis=0, ddof=1).filled(np.nan)
    return bias, bias - reach, bias + reach
