"""Grey level size zones: patches of one level that touch by a face, an edge or a corner."""

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import Features, Matrices, size_features
from nodulekit.imaging.volume import Integers


def glszm_features(grey: GreyLevels) -> Features:
    """Every region must hold a voxel."""
    voxels = np.bincount(_first_voxel_of_zone(grey))
    first = np.flatnonzero(voxels != 0)
    zones = Matrices.counting(grey.row[first], voxels[first], grey.span)
    return size_features(zones, small="SmallArea", large="LargeArea", thing="Zone", size="SizeZone")


def _first_voxel_of_zone(grey: GreyLevels) -> Integers:
    """Labels all levels in one pass, where scipy.ndimage.label would need a pass for each."""
    first = np.arange(len(grey.level))
    for directions in grey.direction_batches():
        links = np.flatnonzero(grey.same_ahead[directions])
        one = links - links // len(first) * len(first)
        first = _merged(first, one, one + grey.hops(directions).take(links))
    return first


def _merged(first: Integers, one: Integers, other: np.ndarray) -> Integers:
    """Join the zones of each `one` and its `other`, the later zone pointing to the earlier."""
    while True:
        one, other = first.take(one), first.take(other)
        apart = np.flatnonzero(one != other)
        if not len(apart):
            return first
        one, other = one.take(apart), other.take(apart)
        np.minimum.at(first, np.maximum(one, other), np.minimum(one, other))
        while ((further := first.take(first)) != first).any():
            first = further
