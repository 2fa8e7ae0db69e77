"""Grey level co-occurrence: how often two levels are neighbours along a direction."""

from collections.abc import Callable, Container, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import (
    Features,
    Matrices,
    entropy,
    ratio,
    row_products,
    tally_rows,
)
from nodulekit.features.standard.texture.maximal_correlation import maximal_correlation
from nodulekit.imaging.volume import Floats, Integers

_ROUNDING_BITS = 1e-13


def glcm_features(
    grey: GreyLevels,
    *,
    symmetric: bool = True,
    weights: Floats | None = None,
    skipped: Container[str] = (),
) -> Features:
    """The mean over the directions that have a pair of voxels. NaN where none has."""
    names = [name for name in FORMULAS if name not in skipped]
    return grey.over_directions(
        lambda directions: _count(grey, directions, symmetric),
        lambda pairs: pair_features(pairs, grey.histogram, symmetric, names),
        weights,
    )


def _count(grey: GreyLevels, directions: slice, symmetric: bool) -> Matrices:
    ahead, span = grey.around[directions], grey.span
    keys = grey.region * span**2 + pair_cells(grey.own, ahead, span, symmetric)
    cell, count = tally_rows(keys, grey.regions * span**2)
    # Level 0 lies outside the mask. It is quicker to drop its few cells than its many pairs.
    stack_row = cell // span
    inside = (cell != stack_row * span) & (stack_row != stack_row // span * span)
    return Matrices(cell[inside], count[inside], span, span)


def pair_cells(i: np.ndarray, j: np.ndarray, span: int, symmetric: bool) -> NDArray[np.int32]:
    """A symmetric matrix counts a pair once, in the row of its lower level."""
    if symmetric:
        i, j = np.minimum(i, j), np.maximum(i, j)
    return np.multiply(i, span, dtype=np.int32) + j


def pair_features(
    pairs: Matrices, histogram: Integers, symmetric: bool, names: Iterable[str]
) -> Features:
    """`histogram` has a row for each region, as some features depend on all the levels in it."""
    glcm = _Glcm(pairs, histogram, symmetric)
    return {name: FORMULAS[name](glcm) for name in names}


class _Margin:
    """The distribution of a whole number `k`, such as a pair's first level, for each matrix."""

    def __init__(self, counts: Floats, total: Floats) -> None:
        self.k = np.arange(counts.shape[1], dtype=np.float64)
        self.p = counts / total[:, None]
        self.mean = self.p @ self.k

    @cached_property
    def variance(self) -> Floats:
        squared = self.k - self.mean[:, None]
        return row_products(self.p, np.square(squared, out=squared))

    @cached_property
    def entropy(self) -> Floats:
        return entropy(self.p)


class _Glcm:
    """What the formulas share. Each part is computed only if a wanted feature needs it."""

    def __init__(self, pairs: Matrices, histogram: Integers, symmetric: bool) -> None:
        self.pairs, self._symmetric = pairs, symmetric
        self._present, self._region = histogram > 0, pairs.numbers % len(histogram)

    @cached_property
    def p(self) -> Floats:
        """A symmetric matrix holds every pair twice: on both sides of its diagonal, or on it."""
        share, is_off_diagonal = self.pairs.share, self.pairs.level != self.pairs.column
        return share / (1 + is_off_diagonal.view(np.uint8)) if self._symmetric else share

    @cached_property
    def i(self) -> _Margin:
        pairs = self.pairs
        counts = pairs.counts_by(pairs.level, pairs.span)
        if self._symmetric:
            counts += pairs.counts_by(pairs.column, pairs.span)
        return _Margin(counts, counts.sum(axis=1))

    @cached_property
    def j(self) -> _Margin:
        if self._symmetric:
            return self.i
        counts = self.pairs.counts_by(self.pairs.column, self.pairs.span)
        return _Margin(counts, counts.sum(axis=1))

    @cached_property
    def difference(self) -> _Margin:
        pairs = self.pairs
        return _Margin(pairs.counts_by(np.abs(pairs.column - pairs.level)), pairs.total)

    @cached_property
    def sums(self) -> Integers:
        return self.pairs.level + self.pairs.column

    @cached_property
    def cluster(self) -> list[Floats]:
        """The second, third and fourth moments of i + j about its mean."""
        deviation = self.sums - self.pairs.per_cell(self.i.mean + self.j.mean)
        term = self.pairs.share * deviation
        return [self.pairs.sum(np.multiply(term, deviation, out=term)) for _ in range(3)]

    @cached_property
    def covariance(self) -> Floats:
        """The variance of i + j is that of i, that of j, and twice their covariance."""
        return (self.cluster[0] - self.i.variance - self.j.variance) / 2

    @cached_property
    def joint_entropy(self) -> Floats:
        return 0.0 - self.pairs.mean(np.log2(self.p))

    @cached_property
    def information(self) -> Floats:
        """Imc2 takes a root of it, which would make a rounding error visible."""
        bits = self.i.entropy + self.j.entropy - self.joint_entropy
        return np.where(bits < _ROUNDING_BITS, 0.0, bits)

    def inverse_difference(self, power: int, *, normalized: bool = False) -> Floats:
        p, k = self.difference.p, self.difference.k
        if not normalized:
            return p @ (1 / (1 + k**power))
        highest_level = self.pairs.span - 1 - self._present[:, ::-1].argmax(axis=1)
        by_region = p @ (1 / (1 + (k[:, None] / highest_level) ** power))
        return np.asarray(by_region[np.arange(len(p)), self._region])

    def maximal_correlation(self) -> Floats:
        """As in PyRadiomics, it is 1 for a region of one level."""
        found = maximal_correlation(self.pairs, self.p, self.i.p, self.j.p, self._symmetric)
        return np.where(self._present.sum(axis=1)[self._region] == 1, 1.0, found)


FORMULAS: dict[str, Callable[[_Glcm], Floats]] = {
    "Autocorrelation": lambda m: m.covariance + m.i.mean * m.j.mean,
    "ClusterProminence": lambda m: m.cluster[2],
    "ClusterShade": lambda m: m.cluster[1],
    "ClusterTendency": lambda m: m.cluster[0],
    "Contrast": lambda m: m.difference.p @ m.difference.k**2,
    "Correlation": lambda m: ratio(m.covariance, np.sqrt(m.i.variance * m.j.variance), 1.0),
    "DifferenceAverage": lambda m: m.difference.mean,
    "DifferenceEntropy": lambda m: m.difference.entropy,
    "DifferenceVariance": lambda m: m.difference.variance,
    "Id": lambda m: m.inverse_difference(1),
    "Idm": lambda m: m.inverse_difference(2),
    "Idmn": lambda m: m.inverse_difference(2, normalized=True),
    "Idn": lambda m: m.inverse_difference(1, normalized=True),
    "Imc1": lambda m: ratio(0.0 - m.information, np.maximum(m.i.entropy, m.j.entropy), 0.0),
    "Imc2": lambda m: np.sqrt(1 - np.exp(-2 * m.information)),
    "InverseVariance": lambda m: m.difference.p[:, 1:] @ (1 / m.difference.k[1:] ** 2),
    "JointAverage": lambda m: m.i.mean,
    "JointEnergy": lambda m: m.pairs.mean(m.p),
    "JointEntropy": lambda m: m.joint_entropy,
    "MCC": lambda m: m.maximal_correlation(),
    "MaximumProbability": lambda m: np.maximum.reduceat(m.p, m.pairs.starts),
    "SumAverage": lambda m: m.i.mean + m.j.mean,
    "SumEntropy": lambda m: entropy(m.pairs.counts_by(m.sums) / m.pairs.total[:, None]),
    "SumSquares": lambda m: m.i.variance,
}
