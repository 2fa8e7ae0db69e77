"""Neighbouring grey tone difference: how far each voxel lies from the mean of its neighbours."""

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels, count_marks
from nodulekit.features.standard.texture.matrices import Features, ratio, row_products
from nodulekit.imaging.volume import Floats, Integers

FLAT_COARSENESS = 1e6
"""What PyRadiomics and IBSI give a region without differences, in place of infinity."""


def ngtdm_features(grey: GreyLevels) -> Features:
    """Every region must hold a voxel."""
    neighbours, their_levels = count_marks(grey.around != 0), grey.around.sum(0, dtype=np.int32)
    difference = np.abs(grey.level * neighbours - their_levels) / np.maximum(neighbours, 1)
    summed = np.bincount(grey.row, difference, grey.histogram.size).reshape(-1, grey.span)
    return _formulas(grey.histogram, summed)


def _formulas(histogram: Integers, s: np.ndarray) -> Features:
    i, present, voxels = np.arange(histogram.shape[1]), histogram > 0, histogram.sum(axis=1)
    p, levels = histogram / voxels[:, None], present.sum(axis=1)
    weighted, total = row_products(p, s), s.sum(axis=1)
    # Sums over all pairs of levels, of (i - j) squared, follow from the moments about the mean.
    squared = (i - (p @ i)[:, None]) ** 2
    variance = row_products(p, squared)
    spread = 2 * (levels * variance + row_products(present, squared))
    imbalance, complexity = np.transpose(list(map(_sums_over_pairs, histogram, s)))
    return {
        "Busyness": ratio(weighted, imbalance / voxels, otherwise=0.0),
        "Coarseness": ratio(np.ones(len(p)), weighted, otherwise=FLAT_COARSENESS),
        "Complexity": complexity / voxels,
        "Contrast": ratio(2 * variance * total / voxels, levels * (levels - 1), otherwise=0.0),
        "Strength": ratio(spread, total, otherwise=0.0),
    }


def _sums_over_pairs(histogram: Integers, s: Floats) -> tuple[float, float]:
    i = histogram.nonzero()[0]
    n = histogram[i]
    # Among sorted values, each is larger than all before it and smaller than all after it.
    imbalance = 2 * np.sort(i * n) @ np.arange(1 - len(i), len(i), 2)
    return imbalance, 2 * (n * s[i] @ (np.abs(i[:, None] - i) / (n[:, None] + n))).sum()
