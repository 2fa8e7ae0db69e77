"""Grey level size zones: patches of one level that touch by a face, an edge or a corner."""

import functools

import numpy as np

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import Features, Matrices, size_features
from nodulekit.features.standard.texture.neighbours import batches, directions_at
from nodulekit.imaging.volume import Integers


def glszm_features(grey: GreyLevels) -> Features:
    """Every region must hold a voxel."""
    voxels = np.bincount(_first_voxel_of_zone(grey))
    first = np.flatnonzero(voxels != 0)
    zones = Matrices.counting(grey.row[first], voxels[first], grey.span)
    return size_features(zones, small="SmallArea", large="LargeArea", thing="Zone", size="SizeZone")


def _first_voxel_of_zone(grey: GreyLevels) -> Integers:
    """Labels all levels in one pass, where scipy.ndimage.label would need a pass for each."""
    first, entries = np.arange(len(grey.level)), len(grey.level)
    on_the_way, is_diagonal = _steps_on_the_way(grey.neighbours.flat_axis)
    # Few links are left in each direction, so more directions fit in a batch.
    for directions in batches(len(on_the_way), 1 + entries // 4):
        # A diagonal link adds nothing where a voxel of the same level lies on the way.
        is_needless = grey.is_same[on_the_way[directions]].any(axis=1) & is_diagonal[directions]
        links = np.flatnonzero(grey.is_same[directions] & ~is_needless)
        row_start = links // entries * entries
        first = _merged(first, links - row_start, grey.onward(directions, links) - row_start)
    return first


@functools.cache
def _steps_on_the_way(flat_axis: int | None) -> tuple[Integers, np.ndarray]:
    """For each direction, the rows of `hops` that take it along one of its axes alone."""
    directions = directions_at((1,), flat_axis)
    steps = np.concatenate([directions, -directions]).tolist()
    rows = [[steps.index(s) for s in np.diag(step).tolist() if any(s)] for step in directions]
    is_diagonal = np.array([[len(each) > 1] for each in rows])
    return np.array([np.resize(each, 3) for each in rows]), is_diagonal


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
