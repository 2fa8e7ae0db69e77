"""The axial slices of a nodule, with a margin of their surroundings."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.planes import blur
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume

HU_RANGE = (-1100.0, 2000.0)
MARGIN_MM = 10.0
MOST_SLICES = 16
FINE_MM = 1.0


@dataclass(frozen=True, eq=False)
class Sections:
    """In LPS order, and only slices that hold the outline, so that storage changes nothing.

    Of a large nodule every second or third slice is enough, and `spacing_mm` allows for that.
    """

    hu: Floats
    mask: NDArray[np.bool_]
    spacing_mm: Floats
    areas_mm2: Floats

    @classmethod
    def of(cls, scan: Volume, outline: Outline) -> Self:
        scan, outline = scan.in_lps_order(), outline.in_lps_order()
        # Rounded, so that the last bit of a flipped matrix cannot move a margin by a voxel.
        spacing = scan.spacing_mm.round(6)
        margin = np.r_[np.ceil(MARGIN_MM / spacing[:2]) + 1, 0].astype(np.int64)
        part, outline = outline.with_scan(scan, margin)
        areas = outline.array.sum(axis=(1, 2)) * spacing[0] * spacing[1]
        step = math.ceil(len(areas) / MOST_SLICES)
        kept = slice(areas.argmax() % step, None, step)
        hu, mask = np.clip(part.array[kept].astype(np.float64), *HU_RANGE), outline.array[kept]
        if min(mask.shape[1:]) < 2:
            hu, mask = (np.pad(each, ((0, 0), (0, 1), (0, 1)), "edge") for each in (hu, mask))
        return cls(hu, mask, spacing * (1, 1, step), areas[kept])

    @functools.cached_property
    def inside(self) -> Floats:
        """The mask with a soft edge."""
        return self.blurred(self.mask, FINE_MM)

    @functools.cached_property
    def axial_diameter_mm(self) -> float:
        """Of a circle as large as the largest sections."""
        areas = self.areas_mm2
        return float(2 * np.sqrt((areas**3).sum() / (areas**2).sum() / np.pi))

    def blurred(self, values: NDArray[Any], sigma_mm: float) -> Floats:
        return blur(values, sigma_mm, self.spacing_mm)


def core_of(mask: NDArray[np.bool_], inside: Floats) -> Floats:
    """Weights that are greatest where the mask is deepest."""
    weights = np.zeros(mask.shape)
    weights[mask] = (inside[mask] / inside.max()) ** 6
    return weights
