"""A speck of calcium in a small, faint nodule draws the outline in round itself.

The networks then take the ground glass for the speck's blur, and the smaller outline lowers the
score. So such a nodule is outlined again with the speck painted over.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.small_arrays import grown, percentiles
from nodulekit.imaging.volume import Integers, Volume
from nodulekit.segmentation.learned import BoxOutline
from nodulekit.segmentation.regions import center_of_mass_mm

# The limits were chosen on the training nodules, with and without simulated specks.
LARGEST_OUTLINE_MM3, LARGEST_SPECK_MM3 = 520.0, 30.0
PEAK_HU, SPECK_HU, SOLID_HU = 350, 250, -100
LEAST_BODY_MM3, LEAST_OFFSET_MM = 90.0, 1.7
"""The blur round a wholly calcified nodule looks like ground glass, but is small and centred."""
THIN_SLICE_MM, PAINT_MM, NEAR_MM, VIEW_MM = 1.3, 0.8, 5.0, 40.0


def despite_a_speck(
    scan: Volume, found: BoxOutline, outline_on: Callable[[Volume], BoxOutline]
) -> BoxOutline:
    """`found`, or the wider outline that `outline_on` gives for the scan without the speck."""
    speck = _speck_in(scan, found.outline)
    if speck is None:
        return found
    painted = _painted_over(scan, speck)
    again = outline_on(painted)
    first, second, hidden = (
        each.on_grid_of(painted).array for each in (found.outline, again.outline, speck)
    )
    is_same_nodule = (first & second).sum() > first.sum() / 4
    offset_mm = np.linalg.norm(center_of_mass_mm(again.outline) - center_of_mass_mm(speck))
    body_mm3 = (second & ~hidden).sum() * scan.voxel_mm3
    if not is_same_nodule or body_mm3 < LEAST_BODY_MM3 or offset_mm < LEAST_OFFSET_MM:
        return found
    return replace(again, outline=Outline(first | second, painted.ijk_to_lps).tight())


def _speck_in(scan: Volume, outline: Outline) -> Outline | None:
    """With its blurred rim. None if the nodule is large or solid, as then no speck misleads."""
    if np.count_nonzero(outline.array) * outline.voxel_mm3 > LARGEST_OUTLINE_MM3:
        return None
    part, outline = outline.with_scan(scan, _voxels(scan, NEAR_MM))
    hu, mask = part.array, outline.array
    if hu[mask].max() < PEAK_HU:
        return None
    labels, _ = ndimage.label(hu > SPECK_HU)
    dense = np.isin(labels, labels[mask]) & (labels > 0)
    speck = grown(dense, (scan.spacing_mm[2].round(4) < THIN_SLICE_MM, 1, 1))
    rest = hu[mask & ~speck]
    is_solid = rest.size and percentiles(rest, 75)[0] > SOLID_HU
    if is_solid or dense.sum() * scan.voxel_mm3 > LARGEST_SPECK_MM3:
        return None
    return Outline(speck, part.ijk_to_lps).tight()


def _painted_over(scan: Volume, speck: Outline) -> Volume:
    """The speck's surroundings, in which each of its voxels is the mean of those near it."""
    view, _ = speck.with_scan(scan, _voxels(scan, VIEW_MM))
    painted = Volume(view.array.astype(np.float32), view.ijk_to_lps)
    near, speck = speck.with_scan(painted, _voxels(scan, NEAR_MM))
    sigma, known = PAINT_MM / scan.spacing_mm[::-1].round(4), ~speck.array
    sums, weights = (
        ndimage.gaussian_filter(each.astype(np.float64), sigma, truncate=6)
        for each in (near.array * known, known)
    )
    near.array[speck.array] = (sums / (weights + 1e-12))[speck.array]
    return painted


def _voxels(scan: Volume, reach_mm: float) -> Integers:
    return np.ceil(np.round(reach_mm / scan.spacing_mm, 4)).astype(np.int64)
