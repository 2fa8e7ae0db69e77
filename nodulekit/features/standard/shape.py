"""Shape features, from a marching-cubes mesh and from the principal axes of the voxels."""

import math

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.names import column
from nodulekit.features.standard.mesh import area_and_volume, longest_chord, vertices
from nodulekit.imaging.volume import Floats, Volume

_PLANE_DIAMETERS = ("Maximum2DDiameterRow", "Maximum2DDiameterColumn", "Maximum2DDiameterSlice")
"""In the planes of constant i, j and k."""


def shape_features(mask: NDArray[np.bool_], spacing_mm: Floats) -> dict[str, float]:
    """`spacing_mm` is in i, j, k order. Elongation and flatness of a single voxel are NaN."""
    edges_mm = spacing_mm[::-1]
    padded = np.zeros(np.add(mask.shape, 2), np.uint8)
    padded[1:-1, 1:-1, 1:-1] = mask
    area, volume = area_and_volume(padded, edges_mm)
    half_steps = vertices(padded)
    points_mm = half_steps * (edges_mm[:, None] / 2)

    least, minor, major = axis_lengths_mm(mask, edges_mm)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return {
        "Elongation": minor / major if major else math.nan,
        "Flatness": least / major if major else math.nan,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum3DDiameter": longest_chord(points_mm, np.zeros_like(half_steps[0])),
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume if volume else math.nan,
        "VoxelVolume": int(np.count_nonzero(mask)) * float(edges_mm.prod()),
        # Deprecated in PyRadiomics, which computes them only where a parameter file names them.
        "Compactness1": volume / (area**1.5 * math.sqrt(math.pi)),
        "Compactness2": sphericity**3,
        "SphericalDisproportion": 1 / sphericity if volume else math.nan,
    } | {
        name: longest_chord(points_mm, plane)
        for name, plane in zip(_PLANE_DIAMETERS, half_steps[::-1], strict=True)
    }


def axis_lengths_mm(mask: np.ndarray, edges_mm: Floats) -> list[float]:
    """Of the ellipsoid that has the voxels' spread, shortest first."""
    centres_mm = np.array(np.nonzero(mask)) * edges_mm[:, None]
    voxels = centres_mm.shape[1]
    centres_mm -= centres_mm.sum(axis=1, keepdims=True) / voxels
    variances = np.linalg.eigvalsh(centres_mm @ centres_mm.T / voxels)
    # Voxels in one plane have no thickness, and the root of a rounding error would show as one.
    variances[variances < 1e-14 * variances[-1]] = 0.0
    return list(map(float, 4 * np.sqrt(variances)))


def with_axial_slices(values: dict[str, float], scan: Volume) -> dict[str, float]:
    """Swap the three plane diameters of a coronal or sagittal scan, so that "Slice" is axial."""
    cosines = np.abs(scan.direction)
    axial = int(cosines[2].argmax())
    names = [column("shape", name) for name in _PLANE_DIAMETERS]
    if axial == 2 or not set(names) <= set(values):
        return values
    sagittal, coronal = sorted({0, 1, 2} - {axial}, key=lambda axis: -cosines[0, axis])
    stored = [values[names[axis]] for axis in (sagittal, coronal, axial)]
    return values | dict(zip(names, stored, strict=True))
