"""Grey level run lengths: unbroken lines of one level along a direction."""

import functools

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.standard.texture.grey_levels import GreyLevels
from nodulekit.features.standard.texture.matrices import Features, Matrices, size_features, tally
from nodulekit.imaging.volume import Floats, Integers

_formulas = functools.partial(
    size_features, small="ShortRun", large="LongRun", thing="Run", size="RunLength"
)


def glrlm_features(grey: GreyLevels, weights: Floats | None = None) -> Features:
    """The mean over the directions along which two voxels lie in line. NaN where none do."""
    return grey.over_directions(functools.partial(_count, grey), _formulas, weights)


def _count(grey: GreyLevels, directions: slice) -> Matrices:
    row, length = _longer_runs(grey, directions)
    # Most runs are of one voxel. They are what the longer ones leave of the histogram.
    voxels = _has_voxels_in_line(grey, directions)[:, :, None] * grey.histogram
    single = voxels.reshape(-1) - np.bincount(row, length, voxels.size)
    single_row = np.flatnonzero(single != 0)

    width = int(length.max(initial=1)) + 1
    cell, count = tally(row * width + length)
    cell, count = np.append(single_row * width + 1, cell), np.append(single[single_row], count)
    order = cell.argsort(kind="stable")
    return Matrices(cell[order], count[order], grey.span, width)


def _longer_runs(grey: GreyLevels, directions: slice) -> tuple[Integers, Integers]:
    """For each run of two voxels or more, its row in the stack of matrices, and its length."""
    same_ahead, same_behind = grey.is_same.reshape(2, -1, len(grey.level))[:, directions]
    goes_on = same_ahead.reshape(-1)
    start = np.flatnonzero(same_ahead & ~same_behind)
    length = np.empty(len(start), np.int64)
    # All runs grow together, a voxel at a time, and drop out as they end.
    growing, end, reached = np.arange(len(start)), start, 1
    while len(growing):
        end, reached = grey.onward(directions, end), reached + 1
        length[growing] = reached
        longer = goes_on.take(end).nonzero()[0]
        growing, end = growing.take(longer), end.take(longer)
    direction = start // len(grey.level)
    row = grey.row.take(start - direction * len(grey.level))
    return direction * grey.histogram.size + row, length


def _has_voxels_in_line(grey: GreyLevels, directions: slice) -> NDArray[np.bool_]:
    """For each direction and region, whether a line meets two voxels, even across a gap."""
    # The images share one mask, so the first speaks for all.
    paired, region = grey.around[directions, :: grey.images] != 0, grey.region[:: grey.images]
    found = np.logical_or.reduceat(paired, region.searchsorted(np.arange(region[-1] + 1)), axis=1)
    if found.all():
        return found
    direction, voxel = np.nonzero(~found[:, region])
    step = grey.neighbours.directions[directions][direction].T
    index = np.array(np.unravel_index(grey.neighbours.position[voxel], grey.neighbours.shape))
    # A line is known by where it crosses the plane at which its first moving index is 0.
    along = index[(step != 0).argmax(axis=0), np.arange(len(voxel))]
    reach = max(grey.neighbours.shape)
    lines = (*found.shape, *[3 * reach] * 3)
    crossing = index - along * step + reach
    line, voxels = tally(np.ravel_multi_index((direction, region[voxel], *crossing), lines))
    found[np.unravel_index(line[voxels > 1], lines)[:2]] = True
    return found
