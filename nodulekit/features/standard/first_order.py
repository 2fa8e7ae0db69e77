"""First-order features: the spread of the intensities, whatever their arrangement."""

import numpy as np

from nodulekit.features.standard.texture.matrices import Features, entropy, ratio, row_products
from nodulekit.imaging.volume import Floats, Integers

_QUANTILES = np.array([0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0])


def histogram_features(histogram: Integers) -> Features:
    p = histogram / histogram.sum(axis=1, keepdims=True)
    return {"Entropy": entropy(p), "Uniformity": row_products(p, p)}


def energy_features(energy: np.ndarray, voxel_size: float) -> Features:
    """`voxel_size` is a volume in 3D and an area in 2D."""
    return {"Energy": energy, "TotalEnergy": energy * voxel_size}


def distribution_features(values: Floats, voxel_mm3: float, shift: float = 0.0) -> Features:
    """Of each row of values, in which infinity stands for a voxel outside the mask.

    Skewness and kurtosis (not the excess) of equal values are 0, as in PyRadiomics.
    """
    ordered = np.sort(values, axis=1)
    inside = ordered < np.inf
    count = inside.sum(axis=1)
    lowest, p10, p25, median, p75, p90, highest = _quantiles(ordered, count)
    middle = (ordered >= p10[:, None]) & (ordered <= p90[:, None])
    ordered[~inside] = 0.0

    mean = np.where(lowest < highest, ordered.sum(axis=1) / count, lowest)
    deviation = (ordered - mean[:, None]) * inside
    squared = deviation * deviation
    variance = squared.sum(axis=1) / count
    shifted = (ordered + shift) * inside
    energy = row_products(shifted, shifted)

    middle_count = middle.sum(axis=1)
    middle_mean = ratio((ordered * middle).sum(axis=1), middle_count, otherwise=0.0)
    middle_deviation = np.abs(ordered - middle_mean[:, None]) * middle
    return energy_features(energy, voxel_mm3) | {
        "10Percentile": p10,
        "90Percentile": p90,
        "InterquartileRange": p75 - p25,
        "Kurtosis": ratio(row_products(squared, squared) / count, variance**2, otherwise=0.0),
        "Maximum": highest,
        "MeanAbsoluteDeviation": np.abs(deviation).sum(axis=1) / count,
        "Mean": mean,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        "RobustMeanAbsoluteDeviation": ratio(middle_deviation.sum(axis=1), middle_count, np.nan),
        "RootMeanSquared": np.sqrt(energy / count),
        "Skewness": ratio(row_products(squared, deviation) / count, variance**1.5, otherwise=0.0),
        "StandardDeviation": np.sqrt(variance),
        "Variance": variance,
    }


def _quantiles(ordered: Floats, count: Integers) -> Floats:
    """As numpy.nanquantile, which takes a hundred times as long."""
    place = _QUANTILES[:, None] * (count - 1)
    before, rows = place.astype(np.int64), np.arange(len(count))
    low, high = ordered[rows, before], ordered[rows, np.minimum(before + 1, count - 1)]
    return low + (high - low) * (place - before)
