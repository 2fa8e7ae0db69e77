"""Grey level dependence: how many voxels around each voxel share its level."""

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import Features, Matrices, size_features


def gldm_features(grey: GreyLevels, alpha: int = 0) -> Features:
    """Levels that differ by up to `alpha` count as the same. Every region must hold a voxel."""
    alike = [grey.same_ahead, grey.same_behind]
    if alpha:
        alike = [
            (side != 0) & (np.maximum(side, grey.own) - np.minimum(side, grey.own) <= alpha)
            for side in (grey.ahead, grey.behind)
        ]
    # As in PyRadiomics, a voxel depends on itself too.
    dependence = 1 + grey.count_neighbours(*alike)
    return size_features(
        Matrices.counting(grey.row, dependence, grey.span),
        small="SmallDependence",
        large="LargeDependence",
        thing="Dependence",
        size="Dependence",
    )
