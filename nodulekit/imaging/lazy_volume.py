"""A large volume whose voxels are read only where somebody looks."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulekit.imaging.volume import Floats, Integers, Region, Volume

Reader = Callable[[Region], NDArray[Any]]


class LazyVolume(Volume):
    """Behaves as a `Volume` does: `crop` reads the voxels it returns, and `array` reads them all.

    So no caller can meet an unread voxel, and one that crops first pays for the crop alone.
    """

    def __init__(self, size: ArrayLike, ijk_to_lps: Floats, read: Reader) -> None:
        self._grid = empty_grid(size, ijk_to_lps)
        self._read = read
        object.__setattr__(self, "ijk_to_lps", self._grid.ijk_to_lps)

    @functools.cached_property
    def array(self) -> NDArray[Any]:
        return self._read(_region(np.zeros(3, dtype=np.int64), self.size))

    def voxels(self, region: Region) -> NDArray[Any]:
        return self._read(region)

    @property
    def size(self) -> Integers:
        return self._grid.size

    def crop(self, start: ArrayLike, stop: ArrayLike) -> Volume:  # type: ignore[override]
        part, low = self._grid.crop(start, stop), np.maximum(start, 0)
        return Volume(self._read(_region(low, low + part.size)), part.ijk_to_lps)

    def in_lps_order(self) -> Volume:  # type: ignore[override]
        turned = self._grid.in_lps_order()
        if np.array_equal(turned.ijk_to_lps, self.ijk_to_lps):
            return self

        def read(region: Region) -> NDArray[Any]:
            ends = np.array([(axis.start, axis.stop - 1) for axis in region[::-1]]).T
            own = np.rint(self.to_ijk(turned.to_lps(ends))).astype(np.int64)
            return self.crop(own.min(axis=0), own.max(axis=0) + 1).in_lps_order().array

        return LazyVolume(turned.size, turned.ijk_to_lps, read)

    def __reduce__(self) -> tuple[type[Volume], tuple[Any, ...]]:
        return Volume, (self.array, self.ijk_to_lps)

    def __repr__(self) -> str:
        return f"LazyVolume(size={self.size.tolist()}, ijk_to_lps={self.ijk_to_lps.tolist()})"


def empty_grid(size: ArrayLike, ijk_to_lps: Floats) -> Volume:
    """Geometry alone: a volume of zeros that takes no memory."""
    return Volume(np.broadcast_to(np.int8(0), tuple(np.asarray(size)[::-1])), ijk_to_lps)


def _region(start: Integers, stop: Integers) -> Region:
    return slice(start[2], stop[2]), slice(start[1], stop[1]), slice(start[0], stop[0])
