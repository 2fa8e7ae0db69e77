"""How much of a measured difference between protocols is real, judged over all features at once.

Two samples of nodules differ by chance along the few axes on which nodules vary. A protocol also
moves features off those axes, where chance is small. So a difference is taken as the sum of known
patterns of protocol effects, an unknown effect, and chance, and the data weigh the three.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nodulekit.imaging.volume import Floats
from nodulekit.threads import one_blas_thread

MAX_AXES, SCANS_PER_AXIS = 30, 5
LEAST_SPREAD, LEAST_VARIANCE = 0.02, 0.005
# Candidate variances: of an effect on single features, of one along the axes, and of the patterns.
SINGLE = np.r_[0, np.logspace(-4, 1, 7)]
SHARED = np.r_[0, np.logspace(-3, 1, 9)]
PATTERNED = np.r_[0, np.logspace(-2, 1, 10)]
SHARED_POWER = 1.25
ROUNDS = 3
# A log Bayes factor. It is high since the scans of one protocol differ in those patterns too.
LEAST_PATTERN_EVIDENCE = 10.0
# With few scans for so many features, the axes are uncertain and chance is underrated.
FEW_SCANS = 80
LEAST_SIZE_VARIANCE = 3.0
MANY_FEATURES = 400


@dataclass(frozen=True, eq=False)
class Variation:
    """How nodules of one size and protocol vary: in units of `spread`, along `axes` and off them.

    `variances` has one for each axis, and a last for any direction off them.
    """

    spread: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, residuals: Floats, degrees: int) -> Self:
        spread = np.maximum(np.sqrt(np.square(residuals).sum(axis=0) / degrees), LEAST_SPREAD)
        scaled, features = residuals / (spread * degrees**0.5), len(spread)
        count = min(MAX_AXES, degrees // SCANS_PER_AXIS, features // 2)
        is_wide = features > len(scaled)
        products = scaled @ scaled.T if is_wide else scaled.T @ scaled
        variances, vectors = _largest_eigenpairs(products, count)
        count = min(count, int((variances > 1e-9).sum()))
        along, axes = variances[::-1][:count], vectors.T[::-1][:count]
        if is_wide:
            axes = axes @ scaled / np.sqrt(along)[:, None]
        # The axes were fitted to these scans, so other scans have more left over.
        off = (products.trace() - along.sum()) / (features - count) / (1 - count / degrees) ** 2
        caution = 1 + (min(features, FEW_SCANS) / degrees) ** 2
        return cls(spread, axes, caution * (np.maximum(np.r_[along, 0], off) + LEAST_VARIANCE))

    def split(self, values: Floats) -> Floats:
        """The coordinates along the axes, followed by what is left of each feature."""
        along = (scaled := values / self.spread) @ self.axes.T
        return np.concatenate([along, scaled - along @ self.axes], axis=-1)

    def joined(self, parts: Floats) -> Floats:
        return (parts[: len(self.axes)] @ self.axes + parts[len(self.axes) :]) * self.spread

    @cached_property
    def effect_variances(self) -> Floats:
        """Candidates by axes. The first candidate is no effect."""
        shared = SHARED[:, None] * self.variances**SHARED_POWER
        return (SINGLE[:, None, None] + shared).reshape(-1, len(self.variances))


class Difference:
    """A measured difference in each feature. `chance` is its variance over that of one nodule.

    `patterns` has a row for each known pattern. Where sizes are not known, a strong first axis is
    taken for size, in which the two samples may differ as much as two nodules do.
    """

    def __init__(
        self,
        measured: Floats,
        variation: Variation,
        chance: float,
        patterns: Floats,
        lacks_size: bool = False,
    ) -> None:
        self.variation, axes = variation, len(variation.axes)
        self.measured, self.patterns = variation.split(measured), variation.split(patterns)
        self.axis_of = np.minimum(np.arange(len(self.measured)), axes)
        self.noise = max(chance, 1e-9) * variation.variances
        if lacks_size and axes:
            self.noise[0] += max(variation.variances[0] - LEAST_SIZE_VARIANCE, 0)
        totals = variation.effect_variances + self.noise
        self.precisions = 1 / totals
        self.log_volumes = np.log(totals) @ np.r_[np.ones(axes), len(measured) - axes]

    def weigh(self, unexplained_squares: Floats) -> float:
        """Weigh the candidates for the unknown effect. Returns the log evidence that it is real."""
        squares = np.bincount(self.axis_of, unexplained_squares)
        weights, evidence = _posterior(-(self.log_volumes + self.precisions @ squares) / 2)
        self.precision = weights @ self.precisions
        return evidence

    def real_part(self, amounts: Floats, caution: float) -> Floats:
        """Given the amount of each pattern. A feature's effect fades where it is in doubt.

        Half is left of one whose square is `caution` times its variance.
        """
        known, kept = amounts @ self.patterns, 1 - self.noise * self.precision
        effect = self.variation.joined(known + kept[self.axis_of] * (self.measured - known))
        *along, off = kept * self.noise
        doubt = off + (np.array(along) - off) @ np.square(self.variation.axes)
        doubt = np.maximum(doubt, 1e-12) * np.square(self.variation.spread)
        return effect**5 / (effect**4 + (caution * doubt) ** 2)


def real_effects(differences: Sequence[Difference], cautions: Sequence[float]) -> Floats:
    """The differences are of one protocol, and share the amounts of the patterns.

    The first is the shift. Unless it is clearly more than chance, there is no effect at all.
    """
    for_shift, *_ = [each.weigh(np.square(each.measured)) for each in differences]
    patterns = np.hstack([each.patterns for each in differences])
    measured = np.concatenate([each.measured for each in differences])
    amounts, for_patterns = np.zeros(len(patterns)), 0.0
    for _ in range(ROUNDS if patterns.any() else 0):
        weighted = patterns * np.concatenate([each.precision[each.axis_of] for each in differences])
        information, turn = np.linalg.eigh(weighted @ patterns.T)
        pull, gain = turn.T @ (weighted @ measured), PATTERNED[:, None] * information
        variances = PATTERNED[:, None] / (1 + gain)
        weights, for_patterns = _posterior((pull**2 * variances - np.log1p(gain)).sum(axis=1) / 2)
        variance = weights @ variances
        amounts = turn @ (variance * pull)
        for each in differences:
            unsure = variance @ np.square(turn.T @ each.patterns)
            each.weigh(np.square(each.measured - amounts @ each.patterns) + unsure)
    pairs = zip(differences, cautions, strict=True)
    effects = np.array([each.real_part(amounts, caution) for each, caution in pairs])
    return effects * (for_shift > 0 or for_patterns > LEAST_PATTERN_EVIDENCE)


def _largest_eigenpairs(products: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count`, in rising order. Of a thousand features', all would take twice as long."""
    if (size := len(products)) < MANY_FEATURES:
        return np.linalg.eigh(products)
    from scipy.linalg import eigh

    with one_blas_thread("scipy"):
        return eigh(products, subset_by_index=(size - max(count, 1), size - 1))


def _posterior(log_likelihoods: Floats) -> tuple[Floats, float]:
    """Each candidate's weight, and the log Bayes factor of all of them against the first."""
    weights = np.exp(log_likelihoods - (highest := log_likelihoods.max()))
    return weights / weights.sum(), float(highest + np.log(weights.mean()) - log_likelihoods[0])
