"""Placing a mask that has no geometry, or whose NIfTI file or scan has two that disagree.

Programs choose differently between the sform and the qform. Slicer and ITK write the one that they
chose into both fields of a mask, and nibabel writes the sform alone.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulekit.errors import InputError, NodulekitError
from nodulekit.imaging.alignment import align
from nodulekit.imaging.outline import BareOutline, Outline
from nodulekit.imaging.scan import Scan
from nodulekit.imaging.volume import UNIT_CORNERS, Floats, Volume

_SAME_WITHIN_VOXELS = 0.1
_SHELL_VOXELS, _SOFT_TISSUE_HU = 2, 100


def in_frame_of(scan: Scan, drawn: Outline, grid: Volume, transforms: dict[str, Floats]) -> Outline:
    """The outline where its author saw it on the scan. `grid` and `transforms` are its file's."""
    volume = scan.runs[0]
    if scan.shown is not None and "qform" not in scan.transforms and _lies_on(scan.shown, grid):
        # Slicer gives a mask this grid whether it shows the slices stacked or in their true places.
        to_true = volume.ijk_to_lps @ np.linalg.inv(scan.shown)
        moved = Outline(drawn.array, to_true @ drawn.ijk_to_lps)
        return max(moved, drawn, key=lambda each: _contrast_hu(volume, each))
    own, theirs = _rivals(grid, transforms), _rivals(volume, scan.transforms)
    if not (own or theirs):
        return _voxel_for_voxel(drawn, grid, volume) if _is_bare(grid, volume) else drawn
    pairs = list(itertools.product([grid.ijk_to_lps, *own], [volume.ijk_to_lps, *theirs]))
    if own or len(transforms) == 1:
        shared = [name for name in transforms if name in scan.transforms]
        pairs = [(transforms[name], scan.transforms[name]) for name in shared] + pairs
    in_grid = np.linalg.solve(grid.ijk_to_lps, drawn.ijk_to_lps)

    def fit(to_scan: Floats) -> tuple[bool, bool, bool]:
        """Whether it has the scan's whole grid, lies within the scan, and lies on its voxels."""
        shifts = _shifts(to_scan, grid)
        offset = np.rint(shifts[0])
        is_on_voxels = np.abs(shifts - offset).max() < _SAME_WITHIN_VOXELS
        is_whole = is_on_voxels and not offset.any() and (grid.size == volume.size).all()
        middle = (to_scan @ in_grid @ np.append((drawn.size - 1) / 2, 1))[:3]
        is_within = ((middle >= -0.5) & (middle <= volume.size - 0.5)).all()
        return bool(is_whole), bool(is_within), bool(is_on_voxels)

    best = max((np.linalg.solve(of_scan, of_mask) for of_mask, of_scan in pairs), key=fit)
    if not fit(best)[0] and _is_bare(grid, volume):
        return _voxel_for_voxel(drawn, grid, volume)
    return Outline(drawn.array, volume.ijk_to_lps @ best @ in_grid)


def _lies_on(matrix: Floats, grid: Volume) -> bool:
    """Whether the grid's voxels are among those of this matrix, in whatever order."""
    to_voxels = np.linalg.solve(matrix, grid.ijk_to_lps)
    shifts = _shifts(np.eye(4) + to_voxels - np.rint(to_voxels), grid)
    return bool(np.abs(shifts).max() < _SAME_WITHIN_VOXELS)


def _contrast_hu(scan: Volume, drawn: Outline) -> float:
    """How much denser the outline is than the pixels round it."""
    from scipy import ndimage  # Slow to load, and few scans are tilted.

    try:
        part, outline = align(drawn, scan).with_scan(scan, _SHELL_VOXELS)
    except NodulekitError:
        return -np.inf
    shell = ndimage.binary_dilation(outline.array, iterations=_SHELL_VOXELS) & ~outline.array
    hu = np.minimum(part.array, _SOFT_TISSUE_HU)
    return float(hu[outline.array].mean() - hu[shell].mean()) if shell.any() else -np.inf


def _is_bare(grid: Volume, scan: Volume) -> bool:
    """It has the scan's size but lies elsewhere, with voxels of 1 mm or its origin at 0."""
    is_same = (grid.size == scan.size).all() and (grid.ijk_to_lps == scan.ijk_to_lps).all()
    if is_same or sorted(grid.size) != sorted(scan.size):
        return False
    lacks_spacing = np.allclose(grid.spacing_mm, 1) and not np.allclose(scan.spacing_mm, 1, 0.01)
    own, wanted = (each.in_lps_order().corners_mm() for each in (grid, scan))
    is_elsewhere = np.abs(own - wanted).max() > scan.spacing_mm.min()
    return bool(is_elsewhere and (lacks_spacing or not grid.origin_mm.any()))


def _voxel_for_voxel(drawn: Outline, grid: Volume, scan: Volume) -> Outline:
    if (grid.size != scan.size).any():
        raise InputError(
            "the mask has the scan's size with the axes in another order, and lacks its geometry, "
            "as when it is saved from a bare array. Save it with the scan's: in SimpleITK with "
            "mask.CopyInformation(scan), in nibabel with the scan's affine"
        )
    return BareOutline(drawn.array, scan.matrix_from(drawn.offset_in(grid)))


def _rivals(grid: Volume, transforms: dict[str, Floats]) -> list[Floats]:
    """The transforms that put the voxels elsewhere than `grid` does."""
    return [
        matrix
        for matrix in transforms.values()
        if np.abs(matrix - grid.ijk_to_lps).max() > 1e-5
        and np.abs(_shifts(np.linalg.solve(grid.ijk_to_lps, matrix), grid)).max() > 0.5
    ]


def _shifts(matrix: NDArray[Any], grid: Volume) -> Floats:
    corners = UNIT_CORNERS * grid.size
    return np.asarray(corners @ matrix[:3, :3].T + matrix[:3, 3] - corners)
