"""Shape features of a mask in one plane, from its marching-squares contour."""

import math

import numpy as np
from numpy.typing import NDArray

from nodulekit.features.standard.mesh import longest_chord, vertices
from nodulekit.features.standard.shape import axis_lengths_mm
from nodulekit.imaging.volume import Floats

# Of a square between four pixels, by how many are in the mask. Two diagonal pixels stay apart.
_AREA_BY_CORNERS = np.array([0, 1 / 8, 1 / 2, 7 / 8, 1])


def shape_2d_features(
    mask: NDArray[np.bool_], spacing_mm: Floats, flat_axis: int
) -> dict[str, float]:
    """`mask` is one voxel thick along `flat_axis` (0 is k). `spacing_mm` is in i, j, k order."""
    height_mm, width_mm = np.delete(spacing_mm[::-1], flat_axis).tolist()
    padded = np.pad(mask.squeeze(flat_axis), 1).astype(np.uint8)
    a, b, c, d = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    corners = a + b + c + d
    diagonals = int(((corners == 2) & (a == d)).sum())
    area = float(_AREA_BY_CORNERS[corners].sum() - diagonals / 4) * height_mm * width_mm
    perimeter = float(
        ((corners % 2).sum() + 2 * diagonals) * math.hypot(height_mm, width_mm) / 2
        + ((corners == 2) & (a == b)).sum() * width_mm
        + ((corners == 2) & (a == c)).sum() * height_mm
    )

    edges_mm = np.array([0.0, height_mm, width_mm])
    points_mm = vertices(padded[None]) * edges_mm[:, None] / 2
    _, minor, major = axis_lengths_mm(padded[None], edges_mm)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    return {
        "Elongation": minor / major if major else math.nan,
        "MajorAxisLength": major,
        "MaximumDiameter": longest_chord(points_mm, np.zeros(points_mm.shape[1], np.int64)),
        "MeshSurface": area,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": int(mask.sum()) * height_mm * width_mm,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
    }
