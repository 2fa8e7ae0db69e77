"""Scans whose axes are not square to one another, as from a tilted gantry.

They are read, outlined and measured on their own grid. Only the features need a square one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.imaging.hounsfield import PaddedScan
from nodulekit.imaging.lazy_volume import LazyVolume
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import UNIT_CORNERS, Floats, Integers, Region, Volume, shear_of

SQUARE_WITHIN = 0.01
"""About half a degree, which changes no length by more than half a percent."""


def stacked_squarely(series: Volume) -> Floats | None:
    """Where ITK puts the slices of a tilted DICOM series. It reads any other series rightly."""
    matrix = series.ijk_to_lps.copy()
    matrix[:3, 2] = np.cross(*series.direction.T[:2]) * series.spacing_mm[2]
    return None if np.allclose(matrix, series.ijk_to_lps, atol=1e-4) else matrix


def squared(scan: Volume, outline: Outline) -> tuple[Volume, Outline]:
    """Both on a square grid: each slice slides by whole pixels to where it belongs.

    No voxel moves by more than half a pixel. Interpolating would smooth the noise, which texture
    features measure, and would change the outline's volume.
    """
    if shear_of(scan.ijk_to_lps) <= SQUARE_WITHIN:
        return scan, outline
    if isinstance(scan, PaddedScan):
        padded, outline = squared(scan.with_padding, outline)
        return PaddedScan(padded, scan.dtype), outline
    scan, outline = scan.in_lps_order(), outline.tight().in_lps_order()
    axes, steps_mm = np.linalg.qr(scan.ijk_to_lps[:3, :3])
    slant = steps_mm / np.diag(steps_mm)[:, None]

    def slide(axis: int, j: Any, k: Any) -> Integers:
        pixels = slant[axis, 2] * k + (slant[0, 1] * j if axis == 0 else 0)
        # The nudge sends half a pixel to one side, whatever its last bits are.
        return np.asarray(np.floor(pixels + 0.501), dtype=np.int64)

    def moved(ijk: Integers) -> Integers:
        i, j, k = ijk.T
        return np.column_stack([i + slide(0, j, k), j + slide(1, j, k), k])

    corners = moved(UNIT_CORNERS.astype(np.int64) * (scan.size - 1))
    first = corners.min(axis=0)

    def read(region: Region) -> NDArray[Any]:
        slices, rows, columns = (np.arange(axis.start, axis.stop) for axis in region)
        planes = []
        for k in slices:
            # Beyond a slice's edge, its last pixel repeats.
            j = np.clip(rows[:, None] + first[1] - slide(1, 0, k), 0, scan.size[1] - 1)
            i = np.clip(columns + first[0] - slide(0, j, k), 0, scan.size[0] - 1)
            part = scan.crop((i.min(), j.min(), k), (i.max() + 1, j.max() + 1, k + 1))
            planes.append(part.array[0, j - j.min(), i - i.min()])
        return np.stack(planes)

    matrix = scan.ijk_to_lps.copy()
    matrix[:3, :3] = axes * np.diag(steps_mm)
    matrix[:3, 3] += matrix[:3, :3] @ first
    square = LazyVolume(corners.max(axis=0) - first + 1, matrix, read)

    voxels = moved(np.argwhere(outline.array)[:, ::-1] + outline.offset_in(scan)) - first
    start = voxels.min(axis=0)
    array = np.zeros(np.ptp(voxels, axis=0)[::-1] + 1, dtype=bool)
    array[tuple((voxels - start).T[::-1])] = True
    return square, Outline(array, square.matrix_from(start))
