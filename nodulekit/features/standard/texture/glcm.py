"""Grey level co-occurrence: how often two levels are neighbours along a direction."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import (
    Features,
    Matrices,
    entropy,
    key_type,
    ratio,
    row_products,
    tally,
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
    formulas = PairFormulas(grey.histogram, symmetric, skipped)
    return grey.over_directions(lambda batch: _count(grey, batch, symmetric), formulas, weights)


def _count(grey: GreyLevels, directions: slice, symmetric: bool) -> Matrices:
    """A symmetric matrix counts a pair once, in the row of its lower level."""
    i, j, span = grey.own, grey.ahead[directions], grey.span
    if symmetric:
        i, j = np.minimum(i, j), np.maximum(i, j)
    size = grey.regions * span * span
    short = key_type((len(j) + 1) * size)
    keys = np.multiply(i, span, dtype=short) + j
    keys += (grey.region * (span * span)).astype(short)
    keys += np.arange(len(j), dtype=short)[:, None] * size
    return Matrices(*tally(keys[grey.ahead[directions] != 0]), span, span)


@dataclass(frozen=True, eq=False)
class PairFormulas:
    """`histogram` has a row for each region: some features depend on all the levels in it."""

    histogram: Integers
    symmetric: bool = True
    skipped: Container[str] = ()

    def __call__(self, pairs: Matrices) -> Features:
        present, region = self.histogram > 0, pairs.numbers % len(self.histogram)
        highest_level = pairs.span - 1 - present[:, ::-1].argmax(axis=1)
        rows, columns = (pairs.counts_by(side, pairs.span) for side in (pairs.level, pairs.column))
        if self.symmetric:
            # The full matrix holds every pair twice: on both sides of its diagonal, or on it.
            p = pairs.share * (0.5 + 0.5 * (pairs.level == pairs.column))
            first = second = _Margin(rows + columns, 2 * pairs.total)
        else:
            p = pairs.share
            first, second = _Margin(rows, rows.sum(axis=1)), _Margin(columns, columns.sum(axis=1))
        features = (
            _sums(pairs, first, second)
            | _differences(pairs, highest_level, region)
            | _dependence(pairs, p, first, second)
        )
        if "MCC" not in self.skipped:
            features["MCC"] = maximal_correlation(pairs, p, first.p, second.p, self.symmetric)
            features["MCC"][present.sum(axis=1)[region] == 1] = 1.0
        return features


class _Margin:
    """The distribution of a whole number, such as a pair's first level, a row for each matrix."""

    def __init__(self, counts: Floats, total: Floats) -> None:
        values = np.arange(counts.shape[1], dtype=np.float64)
        self.p = counts / total[:, None]
        self.mean = self.p @ values
        deviation = values - self.mean[:, None]
        self.variance = row_products(self.p * deviation, deviation)
        self.entropy = entropy(self.p)


def _sums(pairs: Matrices, first: _Margin, second: _Margin) -> Features:
    sums = pairs.level + pairs.column
    average = pairs.sum(pairs.count * sums) / pairs.total
    deviation = sums - pairs.per_cell(average)
    squared = deviation * deviation
    weighted = pairs.share * squared
    tendency = pairs.sum(weighted)
    # The variance of i + j is that of i, that of j, and twice their covariance.
    covariance = (tendency - first.variance - second.variance) / 2
    return {
        "Autocorrelation": covariance + first.mean * second.mean,
        "ClusterProminence": pairs.sum(weighted * squared),
        "ClusterShade": pairs.sum(weighted * deviation),
        "ClusterTendency": tendency,
        "Correlation": ratio(covariance, np.sqrt(first.variance * second.variance), otherwise=1.0),
        "JointAverage": first.mean,
        "SumAverage": average,
        "SumEntropy": entropy(pairs.counts_by(sums) / pairs.total[:, None]),
        "SumSquares": first.variance,
    }


def _differences(pairs: Matrices, highest_level: Integers, region: Integers) -> Features:
    difference = _Margin(pairs.counts_by(np.abs(pairs.column - pairs.level)), pairs.total)
    p = difference.p
    k = np.arange(p.shape[1], dtype=np.float64)
    relative, matrix = k[:, None] / highest_level, np.arange(len(p))
    return {
        "Contrast": p @ k**2,
        "DifferenceAverage": difference.mean,
        "DifferenceEntropy": difference.entropy,
        "DifferenceVariance": difference.variance,
        "Id": p @ (1 / (1 + k)),
        "Idm": p @ (1 / (1 + k**2)),
        "Idmn": (p @ (1 / (1 + relative**2)))[matrix, region],
        "Idn": (p @ (1 / (1 + relative)))[matrix, region],
        "InverseVariance": p[:, 1:] @ (1 / k[1:] ** 2),
    }


def _dependence(pairs: Matrices, p: Floats, first: _Margin, second: _Margin) -> Features:
    joint_entropy = 0.0 - pairs.mean(np.log2(p))
    information = first.entropy + second.entropy - joint_entropy
    # Imc2 takes a root, which would make a rounding error visible.
    information[information < _ROUNDING_BITS] = 0.0
    return {
        "Imc1": ratio(0.0 - information, np.maximum(first.entropy, second.entropy), otherwise=0.0),
        "Imc2": np.sqrt(1 - np.exp(-2 * information)),
        "JointEnergy": pairs.mean(p),
        "JointEntropy": joint_entropy,
        "MaximumProbability": np.maximum.reduceat(p, pairs.starts),
    }
