"""Ways to spoil a scan or its outline, for the tests and the validation of the checks."""

import numpy as np

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume


def whole(outline, scan):
    return outline.on_grid_of(scan).array


def with_mark(scan, outline, gap_mm, size_mm=(0, 0)):
    """A mark of this length and width, in the largest slice, beyond the outline's last column."""
    mask = whole(outline, scan)
    level = mask.sum(axis=(1, 2)).argmax()
    column = np.flatnonzero(mask[level].any(axis=0))[-1]
    row = int(np.median(np.flatnonzero(mask[level, :, column])))
    start = column + 1 + round(gap_mm / scan.spacing_mm[0])
    length, width = np.maximum(np.rint(size_mm / scan.spacing_mm[:2]), 1).astype(int)
    mask[level, row - width // 2 : row - width // 2 + width, start : start + length] = True
    return Outline(mask, scan.ijk_to_lps)


def shifted(scan, outline, voxels):
    outline = outline.tight()
    return Outline(outline.array, scan.matrix_from(outline.offset_in(scan) + voxels))


def doubled(scan, outline):
    """The scan beside its mirror image, with both nodules in one outline."""
    hu, mask = (np.dstack([each, each[..., ::-1]]) for each in (scan.array, whole(outline, scan)))
    return Volume(hu, scan.ijk_to_lps), Outline(mask, scan.ijk_to_lps)


def touching(scan, outline):
    """As `doubled`, with the mirror at the outline's last column, so that the two nodules touch."""
    return doubled(*cut(scan, outline, 1, axis=0))


def cut(scan, outline, share, axis=2):
    """The scan ends after this share of the outline's length."""
    outline, stop = outline.tight(), scan.size
    stop[axis] = outline.offset_in(scan)[axis] + max(1, round(share * outline.size[axis]))
    part = scan.crop(np.zeros(3, dtype=int), stop)
    return part, outline.on_grid_of(part).tight()


def padded(scan, outline):
    """The reconstructed field ends in the middle of the outline."""
    part, rest = cut(scan, outline, 0.5, axis=0)
    hu = scan.array.copy()
    hu[..., part.size[0] :] = -1024
    return Volume(hu, scan.ijk_to_lps), rest


def windowed(scan, low, high):
    return Volume(np.clip(scan.array, low, high), scan.ijk_to_lps)
