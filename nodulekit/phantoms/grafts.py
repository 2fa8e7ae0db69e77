"""Nodules that can be cut out of one scan and put into another, at any size."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.phantoms.anatomy import LUNG_HU, TISSUE_HU, NoduleShape, filled
from nodulekit.screening.sampling import cube_of_points, sample, voxel_indices
from nodulekit.segmentation.regions import center_and_radius_mm

# A nodule's blurred edge reaches this far past its outline, and fades out over as much again.
EDGE_MM = 1.0


@dataclass(frozen=True, eq=False)
class Graft:
    """`tissue` is the share of each voxel that the nodule fills, with its centre at the origin."""

    tissue: Volume
    diameter_mm: float
    center_mm: Floats

    @classmethod
    def cut_from(cls, scan: Volume, outline: Outline) -> Self:
        part, share, lung_hu = _with_edge(scan, outline)
        # Outside the outline, what is denser than its edge is a vessel or the wall.
        edge_hu = np.percentile(part.array[share == 1], 10)
        hu = np.where((share < 1) & (part.array > edge_hu + 100), lung_hu, part.array)
        tissue = np.minimum(2 * share, 1) * (hu - lung_hu) / (TISSUE_HU - lung_hu)
        center_mm, radius_mm = center_and_radius_mm(outline)
        matrix = part.matrix_from((-1, -1, -1))
        matrix[:3, 3] -= center_mm
        return cls(Volume(np.pad(tissue, 1), matrix), 2 * radius_mm, center_mm)

    @classmethod
    def drawn(cls, shape: NoduleShape, density: float = 1.0) -> Self:
        """A synthetic nodule. Ground glass has a `density` of about 0.35."""
        points_mm = cube_of_points(int(3.2 * shape.radius_mm) + 3, 0.5)
        tissue = density * filled(shape.distance(points_mm + shape.center_mm))
        grid = Volume.axial(tissue, 0.5, points_mm[0, 0, 0])
        return cls(grid, 2 * shape.radius_mm, shape.center_mm)

    def at(self, center_mm: ArrayLike) -> Self:
        return replace(self, center_mm=np.asarray(center_mm, dtype=float))

    def grown(self, volume_ratio: float) -> Self:
        scale = float(np.cbrt(volume_ratio))
        return replace(self.turned(scale * np.eye(3)), diameter_mm=scale * self.diameter_mm)

    def turned(self, rotation: Floats) -> Self:
        matrix = self.tissue.ijk_to_lps.copy()
        matrix[:3] = rotation @ matrix[:3]
        return replace(self, tissue=Volume(self.tissue.array, matrix))

    def paint(self, scan: Volume) -> None:
        """Changes the scan's own voxels. Nothing is painted beyond its edge."""
        ijk = scan.to_ijk(self.center_mm + self.tissue.corners_mm())
        start, stop = (
            np.floor(ijk.min(axis=0)).astype(int),
            np.ceil(ijk.max(axis=0)).astype(int) + 1,
        )
        if (stop <= 0).any() or (start >= scan.size).any():
            return
        part = scan.crop(start, stop)
        # Samples across each slice give it its partial volume.
        depths = np.outer([-0.375, -0.125, 0.125, 0.375], [0, 0, 1])[:, None, None, None]
        points_mm = part.to_lps(voxel_indices(part.size) + depths) - self.center_mm
        share = np.nan_to_num(sample(self.tissue, points_mm)).mean(axis=0)
        part.array[...] = part.array + share * np.maximum(TISSUE_HU - part.array, 0)


def erase(scan: Volume, outline: Outline) -> None:
    """Put lung in a nodule's place, in the scan's own voxels."""
    part, share, lung_hu = _with_edge(scan, outline)
    part.array[...] = part.array + np.minimum(2 * share, 1) * (lung_hu - part.array)


def _with_edge(scan: Volume, outline: Outline) -> tuple[Volume, Floats, float]:
    """The crop, a share that falls from 1 in the outline to 0 past its edge, and the lung's HU."""
    part, inside = outline.with_scan(scan, np.ceil(4 * EDGE_MM / scan.spacing_mm).astype(int))
    # A step to the next slice counts as no more than the edge, since thick slices blur further.
    steps_mm = np.minimum(part.spacing_mm[::-1], EDGE_MM)
    gap_mm = ndimage.distance_transform_edt(~inside.array, steps_mm)
    lung = part.array[(gap_mm > EDGE_MM) & (part.array < -600)]
    lung_hu = float(np.median(lung)) if lung.size else LUNG_HU
    return part, np.clip(1 - gap_mm / (2 * EDGE_MM), 0, 1), lung_hu
