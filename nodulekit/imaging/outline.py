"""The voxels that belong to a nodule."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import NoNoduleError
from nodulekit.imaging.volume import Integers, Volume

EMPTY_OUTLINE = "the outline is empty; draw it, or give a box in its place"


@dataclass(frozen=True, eq=False)
class Outline(Volume):
    """A boolean volume with at least one voxel set, usually a small crop of its scan's grid."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "array", self.array.astype(bool, copy=False))
        super().__post_init__()
        if not self.array.any():
            raise NoNoduleError(EMPTY_OUTLINE)

    def bounds(self) -> tuple[Integers, Integers]:
        """Start and stop of the voxels that are set."""
        start, stop = self._bounds
        return start.copy(), stop.copy()

    @functools.cached_property
    def _bounds(self) -> tuple[Integers, Integers]:
        return used_bounds(self.array)

    def tight(self) -> "Outline":
        start, stop = self._bounds
        return self if tuple(stop - start) == self.array.shape[::-1] else self.crop(start, stop)

    def with_scan(self, scan: Volume, margin: int | Integers = 0) -> tuple[Volume, "Outline"]:
        """Scan and outline as equal crops, up to `margin` voxels wider than the outline."""
        tight = self.tight()
        start = tight.offset_in(scan)
        crop = scan.crop(start - margin, start + tight.size + margin)
        return crop, tight._placed_in(crop, np.minimum(start, margin))

    def on_grid_of(self, grid: Volume) -> "Outline":
        """The same voxels in an array the shape of `grid`, which must share this one's grid."""
        return self._placed_in(grid, self.offset_in(grid))

    def _placed_in(self, grid: Volume, offset: Integers) -> "Outline":
        if not offset.any() and self.array.shape == tuple(grid.size[::-1]):
            return Outline(self.array.copy(), grid.ijk_to_lps)
        overlap = self.crop(-offset, grid.size - offset)
        array = np.zeros(grid.size[::-1], dtype=bool)
        (i, j, k), (width, height, depth) = np.maximum(offset, 0), overlap.size
        array[k : k + depth, j : j + height, i : i + width] = overlap.array
        return Outline(array, grid.ijk_to_lps)

    def dice(self, other: "Outline") -> float:
        """Overlap with an outline on the same grid: 0 for none, 1 for identical."""
        offset = self.offset_in(other)
        own, others = (
            each.array[tuple(map(slice, start.clip(0)[::-1], (start + size).clip(0)[::-1]))]
            for each, start, size in ((self, -offset, other.size), (other, offset, self.size))
        )
        sizes = np.count_nonzero(self.array) + np.count_nonzero(other.array)
        return float(2 * np.count_nonzero(own & others) / sizes)


class BareOutline(Outline):
    """From a mask that had lost its place in the patient, and was laid on the scan's voxels."""


def used_bounds(array: NDArray[Any]) -> tuple[Integers, Integers]:
    """Start and stop, in i, j, k order, of the voxels that are not 0."""
    slices = np.flatnonzero(array.any(axis=(1, 2)))
    if not slices.size:
        raise NoNoduleError(EMPTY_OUTLINE)
    plane = np.asarray(array[slices[0] : slices[-1] + 1].any(axis=0))
    used = np.flatnonzero(plane.any(axis=0)), np.flatnonzero(plane.any(axis=1)), slices
    return np.array([axis[0] for axis in used]), np.array([axis[-1] + 1 for axis in used])
