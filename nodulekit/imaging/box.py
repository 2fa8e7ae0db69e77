"""The box that a physician draws round a nodule."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.volume import UNIT_CORNERS, Floats, Integers, Volume, spanned_volume

MAX_BOX_EDGE_MM = 300.0
MAX_VOXELS_IN_BOX = 16_000_000
"""Outlining takes up to 100 bytes for each."""


@dataclass(frozen=True, eq=False)
class Box:
    """Centre and full edge lengths in LPS mm. The columns of `axes` are the edges' directions."""

    center_mm: Floats
    size_mm: Floats
    axes: Floats = field(default_factory=np.eye(3).copy)

    def __post_init__(self) -> None:
        for name, shape in (("center_mm", (3,)), ("size_mm", (3,)), ("axes", (3, 3))):
            value = np.array(getattr(self, name), dtype=np.float64)
            if value.shape != shape or not math.hypot(*value.ravel().tolist()) < 1e9:
                raise InputError(f"the box's {name} is not a full set of numbers; draw it again")
            object.__setattr__(self, name, value)
        # On three numbers Python is faster than numpy, and a case list has thousands of boxes.
        sizes = self.size_mm.tolist()
        if min(sizes) <= 0 or max(sizes) > MAX_BOX_EDGE_MM:
            edges = " x ".join(f"{edge:g}" for edge in sizes)
            if min(sizes) <= 0:
                raise NoNoduleError(f"the box is empty ({edges} mm); draw it round the nodule")
            raise InputError(
                f"the box is {edges} mm, and the limit is {MAX_BOX_EDGE_MM:g} mm an edge; "
                "draw it round one nodule, and give sizes in millimetres"
            )
        if spanned_volume(self.axes) < 1e-6:
            raise InputError("the box's edges lie in one plane; draw it again")

    @classmethod
    def from_matrix(cls, object_to_lps: ArrayLike, size: ArrayLike) -> Self:
        """A box centred on its own frame's origin. The frame may be rotated and scaled."""
        matrix = np.asarray(object_to_lps, dtype=np.float64)
        scale = np.linalg.norm(matrix[:3, :3], axis=0)
        axes = matrix[:3, :3] / np.where(scale > 0, scale, 1.0)
        return cls(matrix[:3, 3], np.asarray(size, dtype=np.float64) * scale, axes)

    def corners_mm(self, scale: float = 1.0) -> Floats:
        return self.center_mm + ((UNIT_CORNERS - 0.5) * self.size_mm * scale) @ self.axes.T

    def to_unit(self, lps_mm: ArrayLike) -> Floats:
        """Points in the box's own frame, where its faces lie at -1 and 1."""
        return (np.asarray(lps_mm) - self.center_mm) @ np.linalg.inv(self.axes * self.size_mm / 2).T

    def voxel_bounds(self, scan: Volume, scale: float = 1.0) -> tuple[Integers, Integers]:
        """Start and stop of the voxels that the box, enlarged by `scale`, touches in `scan`."""
        start, stop = scan.voxels_round(self.corners_mm(), "box", self.corners_mm(scale))
        if (voxels := np.prod(stop - start) / scale**3) > MAX_VOXELS_IN_BOX:
            raise InputError(
                f"the box spans {voxels:,.0f} voxels, and the limit is {MAX_VOXELS_IN_BOX:,}; "
                "draw it closely round one nodule"
            )
        return start, stop
