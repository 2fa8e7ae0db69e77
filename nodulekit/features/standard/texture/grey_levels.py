"""Grey levels, from 1 as in PyRadiomics: those of a region, and of each voxel's neighbours."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.limits import require_levels_within_limit
from nodulekit.features.standard.texture.matrices import Features, Matrices
from nodulekit.imaging.volume import Floats, Integers

_PAIRS_AT_ONCE = 2**18


@functools.lru_cache
def directions_at(distances: tuple[int, ...] = (1,), flat_axis: int | None = None) -> Integers:
    """One (k, j, i) step from each opposite pair: 13 at distance 1, or 4 within a plane."""
    reach = max(distances)
    steps = itertools.product(range(-reach, reach + 1), repeat=3)
    forward = np.array([s for s in steps if s > (0, 0, 0) and max(map(abs, s)) in distances])
    return forward if flat_axis is None else forward[forward[:, flat_axis] == 0]


class GreyLevels:
    """The voxels of a mask in several regions: one for each image, or for each slice along k.

    `levels` has a row for each image, in the order of `image[mask]`. Features are computed for all
    regions at once, so a formula serves every case. Here the images of a voxel lie side by side,
    so that one look-up fetches its neighbour in all of them.
    """

    def __init__(
        self,
        mask: NDArray[np.bool_],
        levels: NDArray[np.integer],
        directions: Integers,
        *,
        by_slice: bool = False,
    ) -> None:
        self.images = len(levels)
        self.level = levels.T.astype(np.int64, order="C").reshape(-1)
        self.span = int(self.level.max()) + 1
        self.own: NDArray[np.unsignedinteger] = self.level.astype(np.min_scalar_type(self.span))
        self.directions = directions

        # A rim lets every voxel look at its neighbours without leaving the array.
        rim = int(directions.max())
        self.padded = np.zeros([length + 2 * rim for length in mask.shape], bool)
        self.padded[rim:-rim, rim:-rim, rim:-rim] = mask
        self.position = np.flatnonzero(self.padded)
        _, height, width = self.padded.shape
        self.steps = directions @ (height * width, width, 1)
        voxels = len(self.position)
        self._voxel_at = np.full(self.padded.size, voxels, np.int32)
        self._voxel_at[self.position] = np.arange(voxels)

        self.regions = len(mask) if by_slice else self.images
        self.region = (
            self.position // (height * width) - rim
            if by_slice
            else np.tile(np.arange(self.images), voxels)
        )
        self.row = self.region * self.span + self.level

    @functools.cached_property
    def histogram(self) -> Integers:
        """Voxels at each level, a row for each region."""
        return np.bincount(self.row, minlength=self.regions * self.span).reshape(-1, self.span)

    @functools.cached_property
    def ahead(self) -> NDArray[np.unsignedinteger]:
        """The level one step along each direction (rows) from each voxel; 0 outside the mask."""
        return self._levels_at(self.steps)

    @functools.cached_property
    def behind(self) -> NDArray[np.unsignedinteger]:
        return self._levels_at(-self.steps)

    @functools.cached_property
    def same_ahead(self) -> NDArray[np.bool_]:
        return self.ahead == self.own

    @functools.cached_property
    def same_behind(self) -> NDArray[np.bool_]:
        return self.behind == self.own

    def hops(self, directions: slice) -> np.ndarray:
        """For each direction and voxel, how much further on in `level` the voxel ahead lies."""
        voxel = self._voxel_at.take(self.position + self.steps[directions, None])
        hop = (voxel - np.arange(len(self.position), dtype=np.int32)) * self.images
        return hop.repeat(self.images, axis=1)

    def count_neighbours(self, ahead: NDArray[np.bool_], behind: NDArray[np.bool_]) -> np.ndarray:
        """How many of each voxel's neighbours are marked."""
        marks = ahead.view(np.uint8) + behind.view(np.uint8)
        return marks.sum(axis=0, dtype=np.min_scalar_type(2 * len(marks) + 1))

    def direction_batches(self) -> list[slice]:
        """All directions at once for a nodule, and fewer for a mass, so that memory stays low."""
        size = max(1, _PAIRS_AT_ONCE // len(self.level))
        return [slice(start, start + size) for start in range(0, len(self.steps), size)]

    def over_directions(
        self,
        count: Callable[[slice], Matrices],
        formulas: Callable[[Matrices], Features],
        weights: Floats | None,
    ) -> Features:
        batches = self.direction_batches()
        by_batch = None if weights is None else [weights[batch] for batch in batches]
        return over_directions(map(count, batches), formulas, self.regions, by_batch)

    def _levels_at(self, steps: Integers) -> NDArray[np.unsignedinteger]:
        outside = np.zeros(self.images, self.own.dtype)
        by_voxel = np.concatenate([self.own, outside]).reshape(-1, self.images)
        levels = np.empty((len(steps), len(self.position), self.images), self.own.dtype)
        for batch in self.direction_batches():
            levels[batch] = by_voxel.take(
                self._voxel_at.take(self.position + steps[batch, None]), 0
            )
        return levels.reshape(len(steps), -1)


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
