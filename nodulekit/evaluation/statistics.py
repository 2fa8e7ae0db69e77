"""Intervals and tests. Every interval is two-sided at 95%."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from nodulekit.imaging.volume import Floats
from nodulekit.settings import DEFAULT_SEED

TAILS = (0.025, 0.975)
Z_95 = float(special.ndtri(TAILS[1]))
BOOTSTRAP_DRAWS = 2000
DRAWS_AT_ONCE = 100


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def three(self) -> tuple[float, float, float]:
        return self.value, self.low, self.high

    def __format__(self, layout: str) -> str:
        """A narrow interval gets more decimals, so that it never reads as no interval at all."""
        sign, _, rest = (layout or ".3f").partition(".")
        first, kind = int(rest[:-1]), rest[-1]
        for digits in range(first, first + 4):
            value, low, high = (f"{each:{sign}.{digits}{kind}}" for each in self.three)
            if low != high or self.low == self.high:
                break
        return f"{value} ({low} to {high})"


def exact_interval(successes: float, trials: float) -> Estimate | None:
    """A proportion with its Clopper-Pearson interval, or None without trials."""
    if trials == 0:
        return None
    failures = trials - successes
    low = special.betaincinv(successes, failures + 1, TAILS[0]) if successes else 0.0
    high = special.betaincinv(successes + 1, failures, TAILS[1]) if failures else 1.0
    return Estimate(successes / trials, float(low), float(high))


def proportion(is_met: ArrayLike, patient_ids: ArrayLike) -> Estimate | None:
    """A share of nodules with Korn and Graubard's (1998) interval, or None without nodules.

    That is Clopper and Pearson's for the number of independent nodules that would give the variance
    seen between patients. Where all nodules agree, so are each patient's taken to.
    """
    met = np.asarray(is_met, dtype=np.float64)
    if not len(met):
        return None
    share, count = float(met.mean()), independent_count(patient_ids)
    sums = np.bincount(np.unique(patient_ids, return_inverse=True)[1], met - share)
    if len(sums) > 1 and 0 < share < 1:
        variance = len(sums) / (len(sums) - 1) * (sums**2).sum() / len(met) ** 2
        design_effect = variance / (share * (1 - share) / (len(met) - 1))
        count = max(count, len(met) / max(float(design_effect), 1))
    exact = exact_interval(share * count, count)
    return exact and Estimate(share, exact.low, exact.high)


def independent_count(patient_ids: ArrayLike) -> float:
    """What the nodules are worth if those of one patient always agree (Kish's effective size)."""
    sizes = np.unique(patient_ids, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def root_of_squares(*margins: float) -> float:
    """The margin of a sum of independent estimates, from their own (Newcombe's square-and-add)."""
    return float(np.linalg.norm(margins))


def bootstrap_patients(
    statistic: Callable[[Floats], Floats], patient_ids: ArrayLike, seed: int = DEFAULT_SEED
) -> Floats:
    """`statistic` on the cohort itself (first row), then on each redraw of its patients.

    It is given rows of case weights, and returns a value or a vector for each. A patient's nodules
    are drawn together, as they are not independent.
    """
    patients, owner = np.unique(np.asarray(patient_ids), return_inverse=True)
    random, count = np.random.default_rng(seed), len(patients)
    results = [statistic(np.ones((1, len(owner))))]
    for _ in range(BOOTSTRAP_DRAWS // DRAWS_AT_ONCE):
        # Counting picks is five times faster than `multinomial`. A case's weights lie side by side.
        picks = random.integers(count, size=(count, DRAWS_AT_ONCE)) * DRAWS_AT_ONCE
        counts = np.bincount((picks + np.arange(DRAWS_AT_ONCE)).ravel(), minlength=picks.size)
        results.append(statistic(counts.reshape(picks.shape).astype(np.float64)[owner].T))
    return np.concatenate(results)


def bootstrap_interval(
    statistic: Callable[[Floats], Floats], patient_ids: ArrayLike, seed: int = DEFAULT_SEED
) -> Estimate | None:
    """The percentile interval over patients, or None where the statistic is undefined."""
    if not np.size(patient_ids):
        return None
    values = bootstrap_patients(statistic, patient_ids, seed)
    if np.isnan(values[0]):
        return None
    return Estimate(float(values[0]), *map(float, np.nanquantile(values[1:], TAILS)))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment, in the order given. None is a test that could not be made."""
    made = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted, highest = list(p_values), 0.0
    for rank, (p, at) in enumerate(made):
        adjusted[at] = highest = max(highest, min(p * (len(made) - rank), 1.0))
    return adjusted
