"""Whether a nodule touches the chest wall, the mediastinum or the diaphragm."""

import numpy as np
from scipy import ndimage

from nodulekit.features.findings.sections import Sections
from nodulekit.imaging.small_arrays import grown

TISSUE_HU = -250.0
# Tissue that is at least twice this thick is no vessel of the lung's periphery.
WALL_RADIUS_MM = 3.5
GAP_MM, LEAST_CONTACT_MM = 1.9, 2.5


def touches_pleura(nodule: Sections) -> bool:
    """In any of its three largest slices. A fissure is too thin to count."""
    pixel_mm = nodule.spacing_mm[1::-1]
    largest = np.argsort(-nodule.areas_mm2, kind="stable")[:3]
    tissues = nodule.blurred(nodule.hu[largest], 0.6) > TISSUE_HU
    masks = nodule.mask[largest]
    # Most nodules have no tissue in view that could hold even the square within such a circle.
    is_thin = grown(masks | ~tissues, (0, *WALL_RADIUS_MM / np.sqrt(2) / pixel_mm)).all(axis=(1, 2))
    for mask, tissue in zip(masks[~is_thin], tissues[~is_thin], strict=True):
        if not mask.any() or (tissue | mask).all():
            continue
        deep = ndimage.distance_transform_edt(tissue & ~mask, pixel_mm) > WALL_RADIUS_MM
        if deep.any():
            from_wall_mm = ndimage.distance_transform_edt(~deep, pixel_mm) - WALL_RADIUS_MM
            rim = mask & ~ndimage.binary_erosion(mask)
            if (rim & (from_wall_mm <= GAP_MM)).sum() * pixel_mm.mean() >= LEAST_CONTACT_MM:
                return True
    return False
