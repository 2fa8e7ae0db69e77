"""Whether a small crop shows the same fine vessels as the place that it was aligned with.

At a coarse scale, any nodule beside a wall looks like any other. So both are left out here.
"""

import numpy as np
from scipy import ndimage

from nodulekit.imaging.volume import Floats, Volume
from nodulekit.screening.sampling import Singles, correlation, sample, voxel_indices
from nodulekit.screening.tissue import USUAL_LUNG_HU
from nodulekit.screening.warp import Warp

THICK_HU, THICK_MM = -650, 5
# Brighter vessels count as this bright, so that one large vessel cannot decide.
FAINT_VESSEL_HU = 60
FINEST_DETAIL_MM, SEARCH_MM = 1.8, 2
# Two places look a little alike by chance, and more so the less lung is compared.
LEAST_LIKENESS, CHANCE_IN_1_ML = 0.25, 0.45


def have_same_vessels(crop: Volume, other: Volume, warp: Warp, resolution_mm: Floats) -> bool:
    corners_mm = crop.corners_mm()
    size = np.ptp(corners_mm, axis=0).astype(int) + 1 + 2 * SEARCH_MM
    center_mm, offsets_mm = corners_mm.mean(axis=0), voxel_indices(size) - (size - 1) / 2
    blur_mm = np.maximum(resolution_mm, FINEST_DETAIL_MM)
    inner = (slice(SEARCH_MM, -SEARCH_MM),) * 3
    own = _fine_vessels(sample(crop, center_mm + offsets_mm, blur_mm))[inner]
    places_mm = warp(center_mm) + offsets_mm @ warp.axes_at(center_mm)
    others = _fine_vessels(sample(other, places_mm, blur_mm))
    likeness, overlap = correlation(own, np.ones_like(own), others)
    compared_ml = np.maximum(overlap * np.isfinite(own).sum() / 1000, 1e-6)
    return bool((likeness >= LEAST_LIKENESS + CHANCE_IN_1_ML / np.sqrt(compared_ml)).any())


def _fine_vessels(hu: Singles) -> Singles:
    """On an even lung, and NaN near whatever is thick. The voxels are cubes of 1 mm."""
    is_seen = np.isfinite(hu)
    ground = ndimage.grey_opening(np.where(is_seen, hu, np.inf), (1, THICK_MM, THICK_MM))
    near_thick = ndimage.maximum_filter(is_seen & (ground > THICK_HU), (3, THICK_MM, THICK_MM))
    vessels = np.minimum(hu - ground, FAINT_VESSEL_HU) + USUAL_LUNG_HU
    return np.where(near_thick, np.nan, vessels).astype(np.float32)
