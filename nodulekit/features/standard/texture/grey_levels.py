"""Grey levels, from 1 as in PyRadiomics: those of a region, and of each voxel's neighbours."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.limits import require_levels_within_limit
from nodulekit.features.standard.texture.matrices import Features, Matrices
from nodulekit.features.standard.texture.neighbours import Neighbours, batches
from nodulekit.imaging.volume import Floats, Integers


class GreyLevels:
    """The voxels of a mask in several regions: one for each image, or for each slice along k.

    `levels` has a row for each image, in the order of `image[mask]`. Features are computed for all
    regions at once, so a formula serves every case. Here the images of a voxel lie side by side,
    so that one look-up fetches its neighbour in all of them.
    """

    def __init__(
        self, neighbours: Neighbours, levels: NDArray[np.integer], *, by_slice: bool = False
    ) -> None:
        self.neighbours, self.images = neighbours, len(levels)
        self.level = levels.T.astype(np.int64, order="C").reshape(-1)
        self.span = int(self.level.max()) + 1
        self.own: NDArray[np.unsignedinteger] = self.level.astype(np.min_scalar_type(self.span))
        if by_slice:
            self.regions, self.region = neighbours.slices, neighbours.slice_of_voxel
        else:
            self.regions, self.region = self.images, np.arange(len(self.level)) % self.images
        self.row = self.region * self.span + self.level

    @functools.cached_property
    def histogram(self) -> Integers:
        """Voxels at each level, a row for each region."""
        return np.bincount(self.row, minlength=self.regions * self.span).reshape(-1, self.span)

    @functools.cached_property
    def around(self) -> NDArray[np.unsignedinteger]:
        """The level one step from each voxel, in the rows of `hops`; 0 outside the mask."""
        hops, number = self.neighbours.hops, np.arange(self.neighbours.voxels)
        outside = np.zeros(self.images, self.own.dtype)
        by_voxel = np.concatenate([self.own, outside]).reshape(-1, self.images)
        levels = np.empty((*hops.shape, self.images), self.own.dtype)
        for rows in batches(*hops.shape):
            levels[rows] = by_voxel.take(hops[rows] + number, axis=0)
        return levels.reshape(len(hops), -1)

    @functools.cached_property
    def is_same(self) -> NDArray[np.bool_]:
        return self.around == self.own

    def onward(self, directions: slice, places: Integers) -> Integers:
        """From places in `around[directions]`, taken as flat, to those of the voxels ahead."""
        hops = self.neighbours.hops[directions]
        if self.images == 1:
            return places + hops.take(places)
        return places + hops.take(places // self.images) * self.images

    def over_directions(
        self,
        count: Callable[[slice], Matrices],
        formulas: Callable[[Matrices], Features],
        weights: Floats | None,
    ) -> Features:
        directions = batches(len(self.neighbours.directions), len(self.level))
        by_batch = None if weights is None else [weights[batch] for batch in directions]
        return over_directions(map(count, directions), formulas, self.regions, by_batch)


def count_marks(marks: NDArray[np.bool_]) -> np.ndarray:
    """In each column, in a type that has room for one more."""
    return marks.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(marks) + 1))


def over_directions(
    stacks: Iterable[Matrices],
    formulas: Callable[[Matrices], Features],
    regions: int,
    weights: Iterable[Floats] | None = None,
) -> Features:
    """The mean over directions or, with `weights`, the features of the summed matrices.

    Each stack has a matrix for some directions and each region, regions running fastest. A region
    without any gets NaN.
    """
    if weights is not None:
        stacks = [_summed(stacks, weights, regions)]
    total, matrices = 0.0, np.zeros(regions)
    names: list[str] = []
    for stack in stacks:
        features = formulas(stack)
        names = list(features)
        directions = int(stack.numbers.max(initial=0)) // regions + 1
        table = np.zeros((len(names), directions * regions))
        table[:, stack.numbers] = list(features.values())
        total = total + table.reshape(len(names), -1, regions).sum(axis=1)
        matrices += np.bincount(stack.numbers % regions, minlength=regions)
    return dict(zip(names, total / np.where(matrices > 0, matrices, np.nan), strict=True))


def _summed(stacks: Iterable[Matrices], weights: Iterable[Floats], regions: int) -> Matrices:
    cells = []
    for stack, weight in zip(stacks, weights, strict=True):
        direction, region = np.divmod(stack.per_cell(stack.numbers), regions)
        row = region * stack.span + stack.level
        cells.append((row, stack.column, stack.count * weight[direction]))
    row, column, weighted = map(np.concatenate, zip(*cells, strict=True))
    return Matrices.counting(row, column, stack.span, weighted)


def levels_by_width(values: NDArray[Any], width: float, lowest: Floats | float) -> Integers:
    """Bin edges lie at multiples of `width`, and level 1 is the bin that holds `lowest`."""
    first_edge = lowest - lowest % width
    bins = np.floor((values - first_edge) / width)
    require_levels_within_limit(bins.max() + 1, width)
    # With a width such as 3.3, a value on an edge falls where numpy.arange's rounding puts it.
    step = (first_edge + width) - first_edge
    bins -= values < first_edge + bins * step
    bins += values >= first_edge + (bins + 1) * step
    return bins.astype(np.int64) + 1


def levels_by_count(values: NDArray[Any], count: int) -> Integers:
    """`count` equal bins from the lowest value to the highest, which falls in the last."""
    lower_edges = np.histogram_bin_edges(values, count)[:-1]
    return np.searchsorted(lower_edges, values, side="right")
