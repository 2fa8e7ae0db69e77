"""An array with its place in the patient."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulekit.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Region = tuple[slice, slice, slice]
"""Part of an array, in its k, j, i order."""

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse, so it also takes LPS to RAS."""

UNIT_CORNERS = np.array(list(itertools.product((0.0, 1.0), repeat=3)))


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels indexed `[k, j, i]`, and the 4x4 matrix that takes `(i, j, k, 1)` to LPS mm.

    As in ITK and Slicer, every vector (index, size, spacing) is in i, j, k order, only the array
    runs the other way, and a whole-number index is a voxel's centre.
    """

    array: NDArray[Any]
    ijk_to_lps: Floats

    def __post_init__(self) -> None:
        matrix = np.asarray(self.ijk_to_lps, dtype=np.float64)
        object.__setattr__(self, "ijk_to_lps", matrix)
        if self.array.ndim != 3 or self.array.size == 0:
            raise InputError(f"a volume needs voxels on three axes, not shape {self.array.shape}")
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or self.voxel_mm3 < 1e-12:
            raise InputError("the volume's spacing or directions are zero or not numbers")

    @classmethod
    def axial(
        cls, array: NDArray[Any], spacing_mm: ArrayLike = 1.0, origin_mm: ArrayLike = 0.0
    ) -> Self:
        """A volume whose i, j and k run along L, P and S."""
        matrix = np.eye(4)
        matrix[:3, :3] *= np.asarray(spacing_mm)
        matrix[:3, 3] = origin_mm
        return cls(array, matrix)

    @property
    def with_padding(self) -> "Volume":
        """A scan as its file has it, where the padding outside the field of view is read as air."""
        return self

    def voxels(self, region: Region) -> NDArray[Any]:
        return self.array[region]

    @property
    def size(self) -> Integers:
        return np.array(self.array.shape[::-1])

    @property
    def spacing_mm(self) -> Floats:
        return np.asarray(np.sqrt(np.square(self.ijk_to_lps[:3, :3]).sum(axis=0)))

    @property
    def origin_mm(self) -> Floats:
        return self.ijk_to_lps[:3, 3]

    @property
    def direction(self) -> Floats:
        """Unit vectors of i, j and k, as columns."""
        return self.ijk_to_lps[:3, :3] / self.spacing_mm

    @property
    def voxel_mm3(self) -> float:
        return spanned_volume(self.ijk_to_lps[:3, :3])

    def to_lps(self, ijk: ArrayLike) -> Floats:
        return np.asarray(ijk) @ self.ijk_to_lps[:3, :3].T + self.origin_mm

    def to_ijk(self, lps_mm: ArrayLike) -> Floats:
        return (np.asarray(lps_mm) - self.origin_mm) @ self._voxels_per_mm

    @functools.cached_property
    def _voxels_per_mm(self) -> Floats:
        return np.asarray(np.linalg.inv(self.ijk_to_lps[:3, :3]).T)

    def corners_mm(self) -> Floats:
        """The eight outer corners of the voxels."""
        return self.to_lps(UNIT_CORNERS * self.size - 0.5)

    def crop(self, start: ArrayLike, stop: ArrayLike) -> Self:
        """A view of the voxels from `start` up to `stop`, clipped to the volume."""
        low, high = np.maximum(start, 0), np.maximum(stop, 0)
        array = self.array[low[2] : high[2], low[1] : high[1], low[0] : high[0]]
        return type(self)(array, self.matrix_from(low))

    def matrix_from(self, start: ArrayLike) -> Floats:
        """The matrix of a volume on this grid whose first voxel is `start`."""
        matrix = self.ijk_to_lps.copy()
        matrix[:3, 3] = self.to_lps(start)
        return matrix

    def voxels_round(
        self, points_mm: Floats, what: str, reach_mm: Floats | None = None
    ) -> tuple[Integers, Integers]:
        """Start and stop of the voxels that the points span, or `reach_mm` if that is given.

        Points wholly to one side of the volume are refused, under the name `what`.
        """
        # Rounding first keeps a face on a voxel boundary from depending on the last bit.
        ijk, size = np.round(self.to_ijk(points_mm), 6), self.size
        if (ijk.max(axis=0) <= -0.5).any() or (ijk.min(axis=0) >= size - 0.5).any():
            raise InputError(
                f"the {what} lies outside the scan: it spans {describe_extent(points_mm)}, "
                f"and the scan {describe_extent(self.corners_mm())}. Check that it belongs to "
                "this scan, and that RAS coordinates were not given as LPS."
            )
        if reach_mm is not None:
            ijk = np.round(self.to_ijk(reach_mm), 6)
        start = np.clip(np.floor(ijk.min(axis=0) + 0.5), 0, size - 1)
        stop = np.clip(np.ceil(ijk.max(axis=0) + 0.5), start + 1, size)
        return start.astype(np.int64), stop.astype(np.int64)

    def offset_in(self, other: "Volume") -> Integers:
        """The index in `other` of this volume's first voxel. Both must lie on one grid."""
        own = UNIT_CORNERS * np.maximum(self.size - 1, 1)
        shifts = other.to_ijk(self.to_lps(own)) - own
        offset = np.rint(shifts[0])
        if np.abs(shifts - offset).max() > 0.01:
            raise InputError("the outline is not on the scan's grid; align it with the scan first")
        return offset.astype(np.int64)

    @property
    def _is_in_lps_order(self) -> bool:
        (a, b, c), (d, e, f), (g, h, i) = self.ijk_to_lps[:3, :3].tolist()
        return bool(a > abs(d) + abs(g) and e > abs(b) + abs(h) and i > abs(c) + abs(f))

    def in_lps_order(self) -> Self:
        """A view with axes swapped and flipped so that i, j and k run nearest to L, P and S."""
        if self._is_in_lps_order:
            return self
        x, y, z = np.abs(self.direction).tolist()
        order = max(itertools.permutations(range(3)), key=lambda o: x[o[0]] + y[o[1]] + z[o[2]])
        matrix = self.ijk_to_lps[:, [*order, 3]]
        array = self.array.transpose([2 - axis for axis in order[::-1]])
        for axis in range(3):
            if matrix[axis, axis] < 0:
                matrix[:, 3] += matrix[:, axis] * (array.shape[2 - axis] - 1)
                matrix[:, axis] *= -1
                array = np.flip(array, 2 - axis)
        return type(self)(array, matrix)


def spanned_volume(axes: Floats) -> float:
    """Written out, as every crop checks it, and numpy's determinant takes ten times as long."""
    (a, b, c), (d, e, f), (g, h, i) = axes.tolist()
    return float(abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)))


def shear_of(ijk_to_lps: Floats) -> float:
    """The largest cosine between two axes."""
    axes = ijk_to_lps[:3, :3] / np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    return float(np.abs(axes.T @ axes - np.eye(3)).max())


def describe_extent(points_mm: Floats) -> str:
    """Where points lie, for messages: "L -10 to 25, P 3 to 40, S -90 to -60 mm"."""
    ranges = zip("LPS", points_mm.min(axis=0), points_mm.max(axis=0), strict=True)
    return ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in ranges) + " mm"
