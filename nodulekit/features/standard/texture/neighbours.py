"""Which voxels of a mask lie next to which. All the images of a nodule share this."""

import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.volume import Integers

_PAIRS_AT_ONCE = 2**18


@functools.lru_cache
def directions_at(distances: tuple[int, ...] = (1,), flat_axis: int | None = None) -> Integers:
    """One (k, j, i) step from each opposite pair: 13 at distance 1, or 4 within a plane."""
    reach = max(distances)
    steps = itertools.product(range(-reach, reach + 1), repeat=3)
    forward = np.array([s for s in steps if s > (0, 0, 0) and max(map(abs, s)) in distances])
    return forward if flat_axis is None else forward[forward[:, flat_axis] == 0]


class Neighbours:
    """Voxels are numbered in the order of `image[mask]`, and the next number means outside."""

    def __init__(
        self, mask: NDArray[np.bool_], distances: tuple[int, ...], flat_axis: int | None
    ) -> None:
        self.directions, self.flat_axis = directions_at(distances, flat_axis), flat_axis
        # A rim lets every voxel look at its neighbours without leaving the array.
        rim = max(distances)
        padded = np.zeros([length + 2 * rim for length in mask.shape], bool)
        padded[rim:-rim, rim:-rim, rim:-rim] = mask
        self.shape, self.position = padded.shape, padded.reshape(-1).nonzero()[0]
        self.voxels, self.slices = len(self.position), len(mask)
        self._rim, self._strides = rim, (padded[0].size, padded.shape[2], 1)

    @property
    def slice_of_voxel(self) -> Integers:
        return self.position // self._strides[0] - self._rim

    @functools.cached_property
    def hops(self) -> NDArray[np.int32]:
        """What a step adds to each voxel's number: a row for each direction, then its opposite."""
        number = np.arange(self.voxels, dtype=np.int32)
        number_at = np.full(math.prod(self.shape), self.voxels, np.int32)
        number_at[self.position] = number
        forward = self.directions @ self._strides
        steps = np.concatenate([forward, -forward])[:, None]
        hops = np.empty((len(steps), self.voxels), np.int32)
        for rows in batches(len(steps), self.voxels):
            np.subtract(number_at.take(self.position + steps[rows]), number, out=hops[rows])
        return hops


def batches(rows: int, length: int) -> list[slice]:
    """All directions at once for a nodule, and fewer for a mass, so that memory stays low."""
    size = max(1, _PAIRS_AT_ONCE // length)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
