"""Grey level dependence: how many voxels around each voxel share its level."""

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels, count_marks
from nodulekit.features.standard.texture.matrices import Features, Matrices, size_features


def gldm_features(grey: GreyLevels, alpha: int = 0) -> Features:
    """Levels that differ by up to `alpha` count as the same. Every region must hold a voxel."""
    is_alike, around, own = grey.is_same, grey.around, grey.own
    if alpha:
        is_alike = (around != 0) & (np.maximum(around, own) - np.minimum(around, own) <= alpha)
    # As in PyRadiomics, a voxel depends on itself too.
    dependence = 1 + count_marks(is_alike)
    return size_features(
        Matrices.counting(grey.row, dependence, grey.span),
        small="SmallDependence",
        large="LargeDependence",
        thing="Dependence",
        size="Dependence",
    )
